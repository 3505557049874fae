/* The two macros that clear a struct's padding. It is built as C99 and as C++98, by GCC and by Clang. */

#include "check.h"

struct order {
    char side;
    int32_t lots[2];
    char note;
    int16_t venue;
    char flag;
};

static void fill(struct order *order, int background) {
    memset(order, background, sizeof *order);
    order->side = 'b';
    order->lots[0] = order->lots[1] = -1;
    order->note = 'n';
    order->venue = -1;
    order->flag = 'f';
}

static void keeping_fields_zeroes_all_else_whatever_their_order_and_overlap(void) {
    static const race_field FIELDS[] = {
        RACE_FIELD(struct order, venue, RACE_SIGNED),   RACE_ARRAY(struct order, lots, RACE_SIGNED),
        RACE_FIELD(struct order, lots[0], RACE_SIGNED), RACE_FIELD(struct order, flag, RACE_CHAR),
        RACE_FIELD(struct order, side, RACE_CHAR),
    };
    struct order order, expected;
    fill(&order, 0xaa);
    fill(&expected, 0);
    expected.note = 0;
    OK(RACE_KEEP_FIELDS(order, FIELDS));
    EQUAL(memcmp(&order, &expected, sizeof order), 0);
}

#ifndef __clang__
static void the_compiler_clears_the_padding_of_a_struct_or_a_whole_array(void) {
    struct order orders[3], expected;
    fill(&expected, 0);
    for (size_t index = 0; index < COUNT(orders); ++index) fill(&orders[index], 0xaa);
    RACE_CLEAR_PADDING(orders[0]);
    CHECK(memcmp(&orders[0], &expected, sizeof expected) == 0 && memcmp(&orders[1], &expected, sizeof expected) != 0);
    RACE_CLEAR_PADDING(orders);
    EQUAL(memcmp(&orders[2], &expected, sizeof expected), 0);
}
#endif

int main(void) {
    RUN(keeping_fields_zeroes_all_else_whatever_their_order_and_overlap);
#ifndef __clang__
    RUN(the_compiler_clears_the_padding_of_a_struct_or_a_whole_array);
#endif
    return 0;
}
