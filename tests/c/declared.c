/* Writes declared types for declared.sh. As C it uses the macros of race.h, as C++ those of race.hpp. */

#include <math.h>
#include <stdbool.h>

#ifdef __cplusplus
#include <race.hpp>
#endif

#include "logs.h"

enum { QUOTE = 1, NOTE = 2 };

struct quote {
    bool open;
    double price;
    int16_t change;
    char symbol[4];
    uint64_t volume;
    float spread[2];
};

static void declare(race_logger *logger) {
    static const race_field FIELDS[] = {
#ifdef __cplusplus
        RACE_MEMBER(quote, open),   RACE_MEMBER(quote, price),  RACE_MEMBER(quote, change),
        RACE_MEMBER(quote, symbol), RACE_MEMBER(quote, volume), RACE_MEMBER(quote, spread),
#else
        RACE_FIELD(struct quote, open, RACE_BOOL),       RACE_FIELD(struct quote, price, RACE_FLOAT),
        RACE_FIELD(struct quote, change, RACE_SIGNED),   RACE_STRING(struct quote, symbol),
        RACE_FIELD(struct quote, volume, RACE_UNSIGNED), RACE_ARRAY(struct quote, spread, RACE_FLOAT),
#endif
    };
    OK(RACE_DECLARE(logger, QUOTE, "quote", struct quote, FIELDS));
    OK(race_declare(logger, NOTE, "note", RACE_ENCODING_TEXT));
}

int main(void) {
    struct quote quote;
    memset(&quote, 0xaa, sizeof quote); /* The padding must not show. */
    quote.open = true;
    quote.price = NAN;
    quote.change = -7;
    memcpy(quote.symbol, "ACME", 4);
    quote.volume = UINT64_MAX;
    quote.spread[0] = 0.5f;
    quote.spread[1] = -2.25f;

    race_logger *logger = open_small();
    declare(logger);
    OK(race_append(logger, QUOTE, &quote, sizeof quote));
    OK(race_append(logger, QUOTE, "\x01\x02\x03", 3));
    OK(race_append(logger, NOTE, "closed", 6));
    OK(race_close(logger));

    race_reader *reader = read_log(NULL);
    race_entry entry;
    CHECK(next(reader, &entry) && entry.type_name_len == 5 && memcmp(entry.type_name, "quote", 5) == 0);
    race_reader_free(reader);
    return 0;
}
