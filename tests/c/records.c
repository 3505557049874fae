/* Nested structs, enums and decimals from C: reading by name, walking the fields, and keys that are numbers. */

#include "logs.h"

enum { ORDER = 1 };
enum side { BUY = 1, SELL };

struct fill {
    uint8_t lots;
    int32_t price;
};

struct order {
    char venue[4];
    enum side side;
    struct fill fills[2];
    int16_t qty;
};

static const race_variant SIDES[] = {RACE_VARIANT(BUY), RACE_VARIANT(SELL)};
static const race_field FILL[] = {RACE_FIELD(struct fill, lots, RACE_UNSIGNED), RACE_DECIMAL(struct fill, price, 2)};
static const race_field FIELDS[] = {
    RACE_STRING(struct order, venue),
    RACE_ENUM_FIELD(struct order, side, RACE_SIGNED, SIDES),
    RACE_STRUCTS(struct order, fills, FILL),
    RACE_FIELD(struct order, qty, RACE_SIGNED),
};

/* The order lies in memory that is not initialized, so Valgrind sees any padding that is written. */
static race_reader *one_order(race_entry *entry) {
    const uint64_t id = 1042;
    struct order *order = malloc(sizeof *order);
    race_logger *logger = open_small();
    memcpy(order->venue, "XNAS", 4);
    order->side = SELL, order->qty = -7;
    order->fills[0].lots = 1, order->fills[0].price = 950;
    order->fills[1].lots = 2, order->fills[1].price = -5;
    OK(RACE_DECLARE(logger, ORDER, "order", struct order, FIELDS));
    OK(race_declare_key(logger, ORDER, RACE_UNSIGNED, sizeof id));
    OK(RACE_KEEP_FIELDS(*order, FIELDS));
    EXPECT(race_put(logger, ORDER, &id, 4, order, sizeof *order), RACE_INVALID_ARGUMENT);
    OK(race_put(logger, ORDER, &id, sizeof id, order, sizeof *order));
    EXPECT(race_declare_key(logger, ORDER, RACE_UNSIGNED, 4), RACE_INVALID_ARGUMENT);
    OK(race_close(logger));
    free(order);

    race_reader *reader = read_log(NULL);
    CHECK(next(reader, entry));
    return reader;
}

static void a_later_version_reads_by_name_and_keeps_its_defaults(void) {
    struct new_fill {
        int64_t price;
        int fee;
    };
    struct new_order {
        struct new_fill fills[2];
        int64_t lots;
        uint8_t side;
        char venue[8];
        race_time expires;
    } order = {{{0, 3}, {0, 4}}, 0, 0, "default", 99};
    static const race_variant NEW_SIDES[] = {{"ASK", 7}, {"SELL", 7}};
    static const race_field NEW_FILL[] = {RACE_DECIMAL(struct new_fill, price, 4),
                                          RACE_FIELD(struct new_fill, fee, RACE_SIGNED)};
    static const race_field NEW_FIELDS[] = {
        RACE_STRUCTS(struct new_order, fills, NEW_FILL),
        RACE_FIELD(struct new_order, lots, RACE_SIGNED),
        RACE_WAS("qty"),
        RACE_ENUM_FIELD(struct new_order, side, RACE_UNSIGNED, NEW_SIDES),
        RACE_STRING(struct new_order, venue),
        RACE_FIELD(struct new_order, expires, RACE_TIME),
    };
    race_entry entry;
    race_shape *shape;
    race_reader *reader = one_order(&entry);
    OK(RACE_SHAPE_OF(struct new_order, NEW_FIELDS, &shape));
    EXPECT(race_entry_read(&entry, shape, &order, sizeof order - 1), RACE_INVALID_ARGUMENT);
    OK(race_entry_read(&entry, shape, &order, sizeof order));
    CHECK(order.fills[0].price == 95000 && order.fills[1].price == -500 && order.fills[1].fee == 4);
    CHECK(order.lots == -7 && order.side == 7 && order.expires == 99);
    SAME_TEXT(order.venue, "XNAS");
    race_shape_free(shape);
    race_reader_free(reader);
}

static void a_narrowed_field_is_named_and_the_object_stays_as_it_was(void) {
    struct narrow {
        char venue[4];
        int8_t qty;
    } order = {"abc", 1};
    static const race_field NARROW[] = {RACE_STRING(struct narrow, venue), RACE_FIELD(struct narrow, qty, RACE_SIGNED)};
    race_entry entry;
    race_shape *shape;
    race_reader *reader = one_order(&entry);
    OK(RACE_SHAPE_OF(struct narrow, NARROW, &shape));
    EXPECT(race_entry_read(&entry, shape, &order, sizeof order), RACE_INVALID_ARGUMENT);
    CHECK(strstr(race_last_error(), "field \"qty\": it is stored as i16, not as i8"));
    SAME_TEXT(order.venue, "abc");
    race_shape_free(shape);
    race_reader_free(reader);
}

static void the_declaration_and_the_fields_can_be_walked_without_a_type(void) {
    race_entry entry;
    race_declaration declaration;
    race_value order, field, fill;
    race_reader *reader = one_order(&entry);
    RACE_INIT(declaration), RACE_INIT(order), RACE_INIT(field), RACE_INIT(fill);
    OK(race_entry_declaration(&entry, &declaration));
    CHECK(declaration.encoding == RACE_ENCODING_STRUCT && declaration.struct_bytes == sizeof(struct order));
    CHECK(declaration.field_count == 4 && declaration.key_kind == RACE_UNSIGNED && declaration.key_width_bytes == 8);
    OK(race_entry_key(&entry, &field));
    EQUAL(field.unsigned_value, 1042);

    OK(race_entry_value(&entry, &order));
    EXPECT(race_value_find(&order, "lots", &field), RACE_END);
    OK(race_value_find(&order, "side", &field));
    CHECK(field.kind == RACE_VALUE_ENUM && field.signed_value == SELL && field.len == 4 &&
          !memcmp(field.data, "SELL", 4));
    EXPECT(race_value_next(&field, &fill), RACE_INVALID_ARGUMENT);
    OK(race_value_next(&order, &field));
    CHECK(field.kind == RACE_ARGUMENT_STRING && field.name_len == 5 && !memcmp(field.name, "venue", 5) &&
          field.len == 4);

    OK(race_value_find(&order, "fills", &field));
    CHECK(field.kind == RACE_VALUE_LIST && field.len == 2);
    OK(race_value_next(&field, &fill));
    OK(race_value_next(&field, &fill));
    EXPECT(race_value_next(&field, &fill), RACE_END);
    OK(race_value_find(&fill, "price", &field));
    CHECK(field.kind == RACE_VALUE_DECIMAL && field.signed_value == -5 && field.scale == 2);
    race_reader_free(reader);
}

static void fields_that_lead_back_to_themselves_or_multiply_are_refused(void) {
    static race_field levels[RACE_MAX_DEPTH][64];
    const race_field leaf = RACE_FIELD(struct fill, lots, RACE_UNSIGNED);
    race_shape *shape;
    char object = 0;
    for (size_t depth = 0; depth < COUNT(levels); depth++) {
        for (size_t index = 0; index < COUNT(levels[0]); index++) {
            race_field *field = &levels[depth][index];
            *field = leaf;
            if (depth > 0) field->kind = RACE_KIND_STRUCT, field->fields = levels[depth - 1], field->member_count = 64;
        }
    }
    EXPECT(RACE_SHAPE_OF(char, levels[RACE_MAX_DEPTH - 1], &shape), RACE_TOO_LARGE);
    levels[1][0].fields = levels[1];
    EXPECT(RACE_SHAPE_OF(char, levels[1], &shape), RACE_TOO_LARGE);
    EXPECT(RACE_KEEP_FIELDS(object, levels[1]), RACE_TOO_LARGE);
}

static void a_union_is_not_read_into_since_one_member_would_overwrite_another(void) {
    union either {
        int16_t qty;
        char venue[4];
    } either;
    static const race_field BOTH[] = {RACE_FIELD(union either, qty, RACE_SIGNED), RACE_STRING(union either, venue)};
    race_entry entry;
    race_shape *shape;
    race_reader *reader = one_order(&entry);
    OK(RACE_SHAPE_OF(union either, BOTH, &shape));
    EXPECT(race_entry_read(&entry, shape, &either, sizeof either), RACE_INVALID_ARGUMENT);
    CHECK(strstr(race_last_error(), "overlap"));
    race_shape_free(shape);
    race_reader_free(reader);
}

/* 0.1's race_field ended with `count`, and its race_entry with `type_name_len`. */
static void the_structs_of_an_older_program_are_still_taken(void) {
    struct old_field {
        size_t size;
        const char *name;
        race_field_kind kind;
        size_t offset_bytes, width_bytes, count;
    } fields[] = {{sizeof fields[0], "a", RACE_UNSIGNED, 0, 1, 0}, {sizeof fields[0], "b", RACE_UNSIGNED, 1, 1, 0}};
    race_entry entry;
    race_logger *logger = open_small();
    OK(race_declare_struct(logger, ORDER, "pair", 2, RACE_NATIVE_ENDIAN, (const race_field *)fields, 2));
    OK(race_append(logger, ORDER, "\1\2", 2));
    OK(race_close(logger));
    race_reader *reader = read_log(NULL);
    RACE_INIT(entry);
    entry.size = offsetof(race_entry, declared);
    OK(race_reader_next(reader, &entry));
    CHECK(entry.type_name_len == 4 && entry.declared == NULL);
    race_reader_free(reader);
}

int main(void) {
    RUN(a_later_version_reads_by_name_and_keeps_its_defaults);
    RUN(a_narrowed_field_is_named_and_the_object_stays_as_it_was);
    RUN(the_declaration_and_the_fields_can_be_walked_without_a_type);
    RUN(fields_that_lead_back_to_themselves_or_multiply_are_refused);
    RUN(a_union_is_not_read_into_since_one_member_would_overwrite_another);
    RUN(the_structs_of_an_older_program_are_still_taken);
    return 0;
}
