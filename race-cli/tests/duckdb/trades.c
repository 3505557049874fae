/* Logs a struct that has all that is awkward: padding, negative numbers, a NaN and a string without a terminator. */

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <race.h>

enum { TRADE = 7 };

struct trade {
    bool sold;
    double price;
    int16_t change;
    char symbol[4];
    uint64_t id;
    int32_t lots[3];
};

static const race_field FIELDS[] = {
    RACE_FIELD(struct trade, sold, RACE_BOOL),     RACE_FIELD(struct trade, price, RACE_FLOAT),
    RACE_FIELD(struct trade, change, RACE_SIGNED), RACE_STRING(struct trade, symbol),
    RACE_FIELD(struct trade, id, RACE_UNSIGNED),   RACE_ARRAY(struct trade, lots, RACE_SIGNED),
};

static void check(race_status status) {
    if (status != RACE_OK) {
        fprintf(stderr, "%s\n", race_last_error());
        exit(1);
    }
}

int main(void) {
    race_logger *logger;
    struct trade trade;

    check(race_open("log", NULL, &logger));
    check(RACE_DECLARE(logger, TRADE, "trade", struct trade, FIELDS));

    memset(&trade, '#', sizeof trade); /* Padding that leaks into a field shows. */
    trade.sold = true;
    trade.price = NAN;
    trade.change = -12;
    memcpy(trade.symbol, "ACME", 4);
    trade.id = UINT64_MAX;
    trade.lots[0] = 1, trade.lots[1] = -2, trade.lots[2] = INT32_MIN;
    check(race_append(logger, TRADE, &trade, sizeof trade));

    trade.sold = false;
    trade.price = -0.25;
    strcpy(trade.symbol, "GO");
    check(race_put(logger, TRADE, "go", 2, &trade, sizeof trade));

    check(race_append(logger, TRADE, "\xff\x01", 2));
    check(race_close(logger));
    return 0;
}
