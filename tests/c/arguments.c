/* NULL, oversize and out-of-range arguments. installed.sh checks that no function is left out. */

#include "logs.h"

/* The call fails with this status, and a message that has this word. */
#define REFUSED(call, status, word)                                                               \
    do {                                                                                          \
        forget_last_error();                                                                      \
        EXPECT(call, status);                                                                     \
        if (!strstr(race_last_error(), word)) FAIL("%s said \"%s\"\n", #call, race_last_error()); \
        CHECK(strcmp(race_last_error(), forgotten) != 0);                                         \
    } while (0)
#define INVALID(call, word) REFUSED(call, RACE_INVALID_ARGUMENT, word)
#define TOO_LARGE(call, word) REFUSED(call, RACE_TOO_LARGE, word)
#define DRAFT(...) (&(race_draft){.size = sizeof(race_draft), __VA_ARGS__})
#define QUERY(...) (&(race_query){.size = sizeof(race_query), __VA_ARGS__})

static const uint32_t RESERVED = 1u << 31;
static const race_slice ONE = {"x", 1};
static char forgotten[1024];

static void forget_last_error(void) {
    race_options *options = race_options_new();
    EXPECT(race_options_set(options, "sync-interval", "forgotten"), RACE_INVALID_OPTION);
    race_options_free(options);
    strcpy(forgotten, race_last_error());
}

static void bad_options_and_directories_are_refused(void) {
    race_options *options = race_options_new();
    race_logger *logger = NULL;
    race_log *log = NULL;
    static char long_path[20000];
    memset(long_path, 'x', sizeof long_path - 1);

    INVALID(race_options_set(NULL, "queue-size", "1M"), "options");
    INVALID(race_options_set(options, NULL, "1M"), "name");
    INVALID(race_options_set(options, "queue-size", NULL), "value");
    INVALID(race_options_set(options, "\xff", "1M"), "UTF-8");
    REFUSED(race_options_set(options, "colour", "red"), RACE_INVALID_OPTION, "colour");
    REFUSED(race_options_set(options, "queue-size", "99999999999999999999G"), RACE_INVALID_OPTION, "queue-size");
    INVALID(race_options_set_queue_strategy(NULL, &(race_queue_strategy){.size = sizeof(race_queue_strategy)}),
            "options");
    INVALID(race_options_set_queue_strategy(options, NULL), "strategy");
    INVALID(race_options_set_switch_strategy(NULL, NULL), "options");
    INVALID(race_options_set_switch_strategy(options, NULL), "strategy");
    INVALID(race_options_set_switch_strategy(options, &(race_switch_strategy){.size = sizeof(race_switch_strategy)}),
            "limits");

    INVALID(race_open(NULL, options, &logger), "dir");
    INVALID(race_open("", options, &logger), "dir");
    INVALID(race_open(LOG, options, NULL), "out");
    REFUSED(race_open(long_path, options, &logger), RACE_IO, "too long");
    INVALID(race_log_open(NULL, &log), "dir");
    INVALID(race_log_open(LOG, NULL), "out");
    REFUSED(race_log_open(".", &log), RACE_NOT_A_LOG, "log");
    CHECK(!logger && !log && access(LOG, F_OK) != 0);
    race_options_free(options);
}

static void a_null_logger_is_refused(void) {
    race_claim claim;
    race_promise *promise;
    const race_field field = {.size = sizeof field, .name = "a", .kind = RACE_BOOL, .width_bytes = 1};
    INVALID(race_append(NULL, 1, "x", 1), "logger");
    INVALID(race_put(NULL, 1, "k", 1, "x", 1), "logger");
    INVALID(race_delete(NULL, 1, "k", 1), "logger");
    INVALID(race_collect(NULL, 1, "x", 1), "logger");
    INVALID(race_gather(NULL, DRAFT(.type = 1), &ONE, 1, NULL, NULL), "logger");
    INVALID(race_dump(NULL, DRAFT(.type = 1), &ONE, 1, NULL, NULL), "logger");
    INVALID(race_claim_begin(NULL, DRAFT(.type = 1), 1, &claim), "logger");
    INVALID(race_append_message(NULL, DRAFT(.type = 1), &(race_message){.size = sizeof(race_message)}), "logger");
    INVALID(race_declare(NULL, 1, "name", RACE_ENCODING_TEXT), "logger");
    INVALID(race_declare_packet(NULL, 1, "name", 1, 0), "logger");
    INVALID(race_declare_struct(NULL, 1, "name", 1, RACE_NATIVE_ENDIAN, &field, 1), "logger");
    INVALID(race_snapshot(NULL), "logger");
    INVALID(race_release_supplied(NULL), "logger");
    INVALID(race_snapshot_with(NULL, (uint32_t[]){1}, 1, &promise), "logger");
    INVALID(race_flush(NULL), "logger");
    INVALID(race_sync(NULL), "logger");
    INVALID(race_wait_written(NULL, 0), "logger");
    INVALID(race_wait_durable(NULL, 0), "logger");
    INVALID(race_wait_cursor(NULL, "name", 0, 0), "logger");
    INVALID(race_get_counters(NULL, &(race_counters){.size = sizeof(race_counters)}), "logger");
    INVALID(race_get_opening(NULL, &(race_opening){.size = sizeof(race_opening)}), "logger");
    INVALID(race_check_failure(NULL), "logger");
    INVALID(race_check_retention(NULL), "logger");
    INVALID(race_shutdown(NULL), "logger");
    INVALID(race_close(NULL), "logger");
}

static void bad_appends_are_refused_and_leave_no_entry(void) {
    race_logger *logger = open_small();
    INVALID(race_append(logger, 1, NULL, 1), "data");
    INVALID(race_append(logger, RESERVED, "x", 1), "type");
    TOO_LARGE(race_append(logger, 1, "x", RACE_MAX_PAYLOAD_BYTES + 1), "data");
    TOO_LARGE(race_append(logger, 1, "x", SIZE_MAX), "data");
    INVALID(race_put(logger, 1, NULL, 1, "x", 1), "key");
    INVALID(race_put(logger, 1, "k", 1, NULL, 1), "data");
    INVALID(race_put(logger, RESERVED, "k", 1, "x", 1), "type");
    TOO_LARGE(race_put(logger, 1, "k", RACE_MAX_KEY_BYTES + 1, "x", 1), "key");
    TOO_LARGE(race_put(logger, 1, "k", 1, "x", SIZE_MAX), "data");
    INVALID(race_delete(logger, 1, NULL, 1), "key");
    INVALID(race_delete(logger, RESERVED, "k", 1), "type");
    TOO_LARGE(race_delete(logger, 1, "k", SIZE_MAX), "key");
    INVALID(race_collect(logger, 1, NULL, 1), "data");
    INVALID(race_collect(logger, RESERVED, "x", 1), "type");
    TOO_LARGE(race_collect(logger, 1, "x", SIZE_MAX), "data");
    OK(race_close(logger));
    EQUAL(count_entries(NULL), 0);
}

static void bad_drafts_and_fragments_are_refused_and_leave_no_entry(void) {
    race_status (*const calls[])(race_logger *, const race_draft *, const race_slice *, size_t, const race_callbacks *,
                                 race_ticket *) = {race_gather, race_dump};
    const race_slice too_much[] = {{"x", RACE_MAX_PAYLOAD_BYTES}, {"x", 1}};
    race_logger *logger = open_small();
    race_ticket ticket = 77;
    for (size_t index = 0; index < COUNT(calls); ++index) {
        INVALID(calls[index](logger, NULL, &ONE, 1, NULL, &ticket), "draft");
        INVALID(calls[index](logger, &(race_draft){0}, &ONE, 1, NULL, &ticket), "RACE_INIT");
        INVALID(calls[index](logger, &(race_draft){.size = SIZE_MAX}, &ONE, 1, NULL, &ticket), "RACE_INIT");
        INVALID(calls[index](logger, DRAFT(.flags = 1 << 20), &ONE, 1, NULL, &ticket), "flag");
        INVALID(calls[index](logger, DRAFT(.flags = RACE_DELETED), &ONE, 1, NULL, &ticket), "key");
        INVALID(calls[index](logger, DRAFT(.key_len = 1), &ONE, 1, NULL, &ticket), "key");
        INVALID(calls[index](logger, DRAFT(.type = RESERVED), &ONE, 1, NULL, &ticket), "type");
        INVALID(calls[index](logger, DRAFT(.type = 1), NULL, 1, NULL, &ticket), "fragments");
        INVALID(calls[index](logger, DRAFT(.type = 1), &(race_slice){NULL, 1}, 1, NULL, &ticket), "data");
        INVALID(calls[index](logger, DRAFT(.type = 1), &ONE, 1, &(race_callbacks){0}, &ticket), "callbacks");
        TOO_LARGE(calls[index](logger, DRAFT(.key = "k", .key_len = SIZE_MAX), &ONE, 1, NULL, &ticket), "key");
        TOO_LARGE(calls[index](logger, DRAFT(.type = 1), &ONE, SIZE_MAX, NULL, &ticket), "fragments");
        TOO_LARGE(calls[index](logger, DRAFT(.type = 1), too_much, 2, NULL, &ticket), "payload");
    }
    EQUAL(ticket, 77);

    race_claim claim = {0};
    INVALID(race_claim_begin(logger, NULL, 1, &claim), "draft");
    INVALID(race_claim_begin(logger, DRAFT(.type = 1), 1, NULL), "out");
    TOO_LARGE(race_claim_begin(logger, DRAFT(.type = 1), SIZE_MAX, &claim), "payload");
    TOO_LARGE(race_claim_begin(logger, DRAFT(.type = 1), 1 << 20, &claim), "queue");
    EXPECT(race_try_claim_begin(NULL, DRAFT(.type = 1), 1, &claim), RACE_INVALID_ARGUMENT);
    EXPECT(race_try_claim_begin(logger, DRAFT(.type = 1), 1, NULL), RACE_INVALID_ARGUMENT);
    EXPECT(race_try_claim_begin(logger, DRAFT(.type = 1), 1 << 20, &claim), RACE_TOO_LARGE);
    EXPECT(race_try_claim_commit(NULL, NULL), RACE_INVALID_ARGUMENT);
    INVALID(race_claim_commit(NULL, NULL), "claim");
    INVALID(race_claim_commit(&claim, NULL), "claim");
    INVALID(race_claim_abandon(NULL), "claim");
    INVALID(race_claim_abandon(&claim), "claim");

    static char long_category[70000];
    memset(long_category, 'x', sizeof long_category - 1);
    INVALID(race_append_message(logger, DRAFT(.type = 1), NULL), "message");
    INVALID(race_append_message(logger, DRAFT(.type = 1), &(race_message){.size = sizeof(race_message), .level = 256}),
            "level");
    INVALID(race_append_message(logger, DRAFT(.type = 1), &(race_message){.size = sizeof(race_message), .text_len = 1}),
            "NULL");
    TOO_LARGE(race_append_message(logger, DRAFT(.type = 1),
                                  &(race_message){.size = sizeof(race_message), .category = long_category}),
              "category");
    OK(race_close(logger));
    EQUAL(count_entries(NULL), 0);
}

static void the_signal_safe_calls_give_a_status_and_leave_the_last_error_alone(void) {
    race_logger *logger = open_small();
    forget_last_error();
    EXPECT(race_try_append(NULL, 1, "x", 1), RACE_INVALID_ARGUMENT);
    EXPECT(race_try_append(logger, 1, NULL, 1), RACE_INVALID_ARGUMENT);
    EXPECT(race_try_append(logger, RESERVED, "x", 1), RACE_INVALID_ARGUMENT);
    EXPECT(race_try_append(logger, 1, "x", SIZE_MAX), RACE_TOO_LARGE);
    EXPECT(race_try_gather(NULL, DRAFT(.type = 1), &ONE, 1, NULL), RACE_INVALID_ARGUMENT);
    EXPECT(race_try_gather(logger, NULL, &ONE, 1, NULL), RACE_INVALID_ARGUMENT);
    EXPECT(race_try_gather(logger, DRAFT(.type = 1), &ONE, SIZE_MAX, NULL), RACE_TOO_LARGE);
    SAME_TEXT(race_last_error(), forgotten);
    OK(race_close(logger));

    SAME_TEXT(race_status_message(-1), "unknown status");
    /* The strategy is only one of its causes. */
    SAME_TEXT(race_status_message(RACE_STOPPED), "the logging has stopped");
    for (race_status status = RACE_OK; status <= RACE_INTERNAL; ++status)
        CHECK(strcmp(race_status_message(status), "unknown status") != 0);
}

static void bad_tickets_promises_and_outputs_are_refused(void) {
    race_logger *logger = open_small();
    race_promise *promise = NULL;
    INVALID(race_wait_written(logger, UINT64_MAX), "ticket");
    INVALID(race_wait_durable(logger, UINT64_MAX), "ticket");
    INVALID(race_wait_cursor(logger, "name", UINT64_MAX, -1), "ticket");
    INVALID(race_wait_cursor(logger, NULL, 0, -1), "name");
    INVALID(race_wait_cursor(logger, "a/b", 0, -1), "name");
    INVALID(race_get_counters(logger, NULL), "out");
    INVALID(race_get_counters(logger, &(race_counters){0}), "RACE_INIT");
    INVALID(race_get_opening(logger, NULL), "out");
    INVALID(race_snapshot_with(logger, NULL, 1, &promise), "types");
    INVALID(race_snapshot_with(logger, (uint32_t[]){1}, 1, NULL), "out");
    INVALID(race_snapshot_with(logger, &RESERVED, 1, &promise), "type");
    TOO_LARGE(race_snapshot_with(logger, (uint32_t[]){1}, SIZE_MAX, &promise), "types");
    CHECK(!promise);
    OK(race_snapshot_with(logger, (uint32_t[]){1}, 1, &promise));
    INVALID(race_promise_supply(NULL, "x", 1), "promise");
    INVALID(race_promise_supply(promise, NULL, 1), "data");
    TOO_LARGE(race_promise_supply(promise, "x", SIZE_MAX), "data");
    OK(race_promise_supply(promise, "x", 1));
    race_promise_free(promise);
    OK(race_close(logger));
}

#define DECLARE(...) \
    race_declare_struct(logger, 1, "name", 8, RACE_NATIVE_ENDIAN, &(race_field){sizeof(race_field), __VA_ARGS__, .fields = NULL}, 1)

static void bad_declarations_are_refused(void) {
    race_logger *logger = open_small();
    const race_field field = {.size = sizeof field, .name = "a", .kind = RACE_BOOL, .width_bytes = 1};
    INVALID(race_declare(logger, 1, NULL, RACE_ENCODING_TEXT), "name");
    INVALID(race_declare(logger, 1, "", RACE_ENCODING_TEXT), "name");
    INVALID(race_declare(logger, 1, "name", 99), "encoding");
    INVALID(race_declare(logger, RESERVED, "name", RACE_ENCODING_TEXT), "type");
    INVALID(race_declare_packet(logger, 1, NULL, 1, 0), "name");
    INVALID(race_declare_struct(logger, 1, NULL, 1, RACE_NATIVE_ENDIAN, &field, 1), "name");
    INVALID(race_declare_struct(logger, 1, "name", 1, 99, &field, 1), "byte_order");
    INVALID(race_declare_struct(logger, 1, "name", 1, RACE_NATIVE_ENDIAN, NULL, 1), "fields");
    INVALID(race_declare_struct(logger, 1, "name", 1, RACE_NATIVE_ENDIAN, NULL, 0), "fields");
    TOO_LARGE(race_declare_struct(logger, 1, "name", 1, RACE_NATIVE_ENDIAN, &field, SIZE_MAX), "fields");
    TOO_LARGE(race_declare_struct(logger, 1, "name", SIZE_MAX, RACE_NATIVE_ENDIAN, &field, 1), "size_bytes");
    char object[8];
    INVALID(race_keep_fields(NULL, 8, &field, 1), "object");
    INVALID(race_keep_fields(object, 8, NULL, 1), "fields");
    INVALID(race_keep_fields(object, 0, &field, 1), "fields");
    TOO_LARGE(race_keep_fields(object, 8, &field, SIZE_MAX), "fields");
    TOO_LARGE(race_keep_fields(object, SIZE_MAX, &field, 1), "size_bytes");
    INVALID(DECLARE(NULL, RACE_BOOL, 0, 1, 0), "name");
    INVALID(DECLARE("price", 99, 0, 1, 0), "price");
    INVALID(DECLARE("price", RACE_FLOAT, 0, 2, 0), "price");
    INVALID(DECLARE("price", RACE_FLOAT, 4, 8, 0), "price");
    TOO_LARGE(DECLARE("price", RACE_FLOAT, SIZE_MAX, 8, 0), "offset_bytes");
    TOO_LARGE(DECLARE("price", RACE_FLOAT, 0, 8, SIZE_MAX), "count");
    OK(race_close(logger));
}

static void bad_queries_are_refused(void) {
    OK(race_close(open_small()));
    race_log *log = open_log();
    race_reader *reader = NULL;
    race_status (*const calls[])(const race_log *, const race_query *, race_reader **) = {race_log_read, race_log_state,
                                                                                          race_log_state_before};
    for (size_t index = 0; index < COUNT(calls); ++index) {
        INVALID(calls[index](NULL, NULL, &reader), "log");
        INVALID(calls[index](log, NULL, NULL), "out");
        INVALID(calls[index](log, &(race_query){0}, &reader), "RACE_INIT");
        INVALID(calls[index](log, QUERY(.type_count = 1), &reader), "types");
        INVALID(calls[index](log, QUERY(.key_len = 1), &reader), "key");
        INVALID(calls[index](log, QUERY(.reach = 99), &reader), "reach");
        TOO_LARGE(calls[index](log, QUERY(.types = &RESERVED, .type_count = SIZE_MAX), &reader), "types");
    }
    INVALID(race_log_state(log, QUERY(.until = &(race_time){1}), &reader), "state");
    INVALID(race_log_state_at_time(NULL, 0, NULL, &reader), "log");
    INVALID(race_log_state_at_time(log, 0, NULL, NULL), "out");
    INVALID(race_log_state_at_offset(NULL, 0, NULL, &reader), "log");
    INVALID(race_log_state_at_offset(log, 0, NULL, NULL), "out");
    INVALID(race_log_get_info(NULL, &(race_log_info){.size = sizeof(race_log_info)}), "log");
    INVALID(race_log_get_info(log, NULL), "out");
    INVALID(race_log_verify(NULL), "log");
    INVALID(race_log_recover(NULL, NULL), "NULL");
    INVALID(race_log_recover(log, NULL), "semantic");
    INVALID(race_log_recover(log, &(race_semantic){.size = sizeof(race_semantic)}), "entry");
    CHECK(!reader);
    race_log_free(log);
}

static void bad_calls_on_readers_and_cursors_are_refused(void) {
    OK(race_close(open_small()));
    race_log *log = open_log();
    race_reader *range = read_log(NULL), *state;
    race_cursor *cursor;
    race_offset offset;
    OK(race_log_state(log, NULL, &state));
    INVALID(race_reader_next(NULL, &(race_entry){.size = sizeof(race_entry)}), "reader");
    INVALID(race_reader_next(range, NULL), "out");
    INVALID(race_reader_next(range, &(race_entry){.size = 8}), "RACE_INIT");
    INVALID(race_reader_gap(NULL, &(race_gap){.size = sizeof(race_gap)}), "reader");
    INVALID(race_reader_gap(range, NULL), "out");
    INVALID(race_reader_gap(range, &(race_gap){.size = sizeof(race_gap)}), "no gap");
    INVALID(race_reader_wait(NULL, 0), "reader");
    INVALID(race_reader_wait(state, 0), "state");
    INVALID(race_reader_wait(range, 0), "follow");
    INVALID(race_reader_position(NULL, &offset), "reader");
    INVALID(race_reader_position(range, NULL), "out");
    INVALID(race_reader_position(state, &offset), "state");

    INVALID(race_cursor_open(NULL, "name", &cursor), "log");
    INVALID(race_cursor_open(log, NULL, &cursor), "name");
    INVALID(race_cursor_open(log, "a/b", &cursor), "name");
    INVALID(race_cursor_open(log, "name", NULL), "out");
    OK(race_cursor_open(log, "name", &cursor));
    INVALID(race_cursor_position(NULL, &offset), "cursor");
    INVALID(race_cursor_position(cursor, NULL), "out");
    INVALID(race_cursor_skip(NULL, 0, 0), "cursor");
    INVALID(race_cursor_commit(NULL, 0), "cursor");
    INVALID(race_cursor_commit(cursor, UINT64_MAX), "position");
    race_cursor_free(cursor);
    INVALID(race_cursor_remove(NULL, "name"), "log");
    INVALID(race_cursor_remove(log, NULL), "name");
    INVALID(race_cursor_remove(log, "a/b"), "name");
    OK(race_cursor_remove(log, "name"));
    race_reader_free(range);
    race_reader_free(state);
    race_log_free(log);
}

static void freeing_null_is_no_failure(void) {
    forget_last_error();
    race_options_free(NULL);
    race_promise_free(NULL);
    race_log_free(NULL);
    race_reader_free(NULL);
    race_cursor_free(NULL);
    SAME_TEXT(race_last_error(), forgotten);
}

static void a_struct_from_a_newer_header_works_unless_it_uses_what_is_new(void) {
    struct {
        race_draft known;
        uint64_t added;
    } draft = {{.size = sizeof draft}, 0};
    struct {
        race_counters known;
        uint64_t added;
    } counters = {{.size = sizeof counters}, 99};
    race_logger *logger = open_small();
    OK(race_gather(logger, &draft.known, &ONE, 1, NULL, NULL));
    draft.added = 1;
    INVALID(race_gather(logger, &draft.known, &ONE, 1, NULL, NULL), "newer");
    OK(race_get_counters(logger, &counters.known));
    CHECK(counters.known.size == sizeof counters && counters.known.accepted == 1 && counters.added == 0);
    OK(race_close(logger));
}

#define SITE_INFO(...) (&(race_site_info){.size = sizeof(race_site_info), __VA_ARGS__})
#define FMT_INFO(count, ...) SITE_INFO(.flags = RACE_SITE_FMT, .arguments = __VA_ARGS__, .argument_count = count)

static void bad_statements_are_refused(void) {
    static const race_argument many[RACE_MAX_ARGUMENTS + 1], timeless = {RACE_ARGUMENT_DURATION, 1, 0, NULL};
    static char long_format[70000];
    const uint64_t word = 7;
    race_logger *logger = open_small();
    race_site site = {0};
    memset(long_format, 'x', sizeof long_format - 1);

    INVALID(race_set_levels(NULL, "info"), "logger");
    INVALID(race_set_levels(logger, NULL), "levels");
    INVALID(race_set_levels(logger, "net=loud"), "loud");
    INVALID(race_site_describe(NULL, SITE_INFO()), "site");
    INVALID(race_site_describe(&site, NULL), "info");
    INVALID(race_site_describe(&site, SITE_INFO(.level = RACE_LEVEL_ALERT)), "level");
    INVALID(race_site_describe(&site, SITE_INFO(.flags = 4)), "flag");
    INVALID(race_site_describe(&site, SITE_INFO(.format = long_format)), "format is longer");
    INVALID(race_site_describe(&site, FMT_INFO(1, NULL)), "arguments");
    INVALID(race_site_describe(&site, FMT_INFO(1, many)), "kind");
    INVALID(race_site_describe(&site, FMT_INFO(1, &timeless)), "zero");
    TOO_LARGE(race_site_describe(&site, FMT_INFO(COUNT(many), many)), "arguments");
    CHECK(!race_site_is_enabled(NULL, &site) && !race_site_is_enabled(logger, NULL));
    CHECK(!race_site_every_nth(NULL, 1) && !race_site_at_most_every(NULL, 1));

    OK(race_site_describe(&site, SITE_INFO(.format = "%d")));
    INVALID(race_site_append(NULL, &site, &word), "logger");
    INVALID(race_site_append(logger, NULL, &word), "site");
    INVALID(race_site_append_as(logger, &site, NULL, 1, 1), "words");
    INVALID(race_site_append_packed(NULL, &site, &word, 8), "logger");
    INVALID(race_site_append_packed(logger, NULL, &word, 8), "site");
    INVALID(race_site_append_packed(logger, &(race_site){0}, &word, 8), "packed");
    INVALID(race_site_append_packed(logger, &site, NULL, 8), "data");
    EQUAL(race_thread_id(NULL), 0);
    OK(race_site_append(logger, &site, &word));
    OK(append_text(logger, "no statement"));
    INVALID(race_site_append(logger, &(race_site){0}, &word), "described");
    OK(race_close(logger));

    race_reader *reader = read_log(NULL);
    race_entry entry;
    race_statement statement = {.size = sizeof statement};
    race_value value = {.size = sizeof value};
    INVALID(race_reader_statement(reader, &statement), "not at a statement");
    while (RACE_INIT(entry), race_reader_next(reader, &entry) == RACE_GAP) continue;
    INVALID(race_reader_statement(NULL, &statement), "reader");
    INVALID(race_reader_statement(reader, NULL), "out");
    INVALID(race_reader_argument(NULL, 0, &value), "reader");
    INVALID(race_reader_argument(reader, 0, NULL), "out");
    INVALID(race_reader_argument(reader, 1, &value), "index");
    CHECK(next(reader, &entry));
    INVALID(race_reader_argument(reader, 0, &value), "not at a statement");
    race_reader_free(reader);
}

static void bad_shapes_keys_and_values_are_refused(void) {
    struct lot {
        int32_t size;
    } lot;
    static const race_field FIELDS[] = {RACE_FIELD(struct lot, size, RACE_SIGNED)};
    const race_entry undeclared = {.size = sizeof undeclared};
    race_declaration declaration = {.size = sizeof declaration};
    race_value blank = {.size = sizeof blank}, value = blank;
    race_logger *logger = open_small();
    race_shape *number, *shape;
    race_key key;
    size_t len;
    INVALID(race_shape_of_struct(sizeof lot, NULL, 1, &shape), "fields");
    INVALID(race_shape_of_struct(sizeof lot, FIELDS, 1, NULL), "out");
    INVALID(race_shape_of_struct(2, FIELDS, 1, &shape), "ends at byte 4");
    INVALID(race_shape_of_field(NULL, &shape), "field");
    OK(race_shape_of_struct(sizeof lot, FIELDS, 1, &shape));
    OK(race_shape_of_field(FIELDS, &number));
    INVALID(race_declare_shape(NULL, 1, "lot", shape), "logger");
    INVALID(race_declare_shape(logger, 1, NULL, shape), "name");
    INVALID(race_declare_shape(logger, 1, "lot", NULL), "shape");
    INVALID(race_declare_shape(logger, 1, "lot", number), "no fields");

    INVALID(race_declare_key(NULL, 1, RACE_SIGNED, 4), "logger");
    INVALID(race_declare_key(logger, 1, RACE_FLOAT, 4), "kind");
    INVALID(race_declare_key(logger, 1, RACE_SIGNED, 4), "declare type 1");
    INVALID(race_number_key(NULL, 1, RACE_SIGNED, 4, 0, &key), "logger");
    INVALID(race_number_key(logger, 1, RACE_SIGNED, 16, 0, &key), "width_bytes");
    INVALID(race_number_key(logger, 1, RACE_SIGNED, 4, 0, NULL), "out");
    INVALID(race_number_key(logger, 1, RACE_UNSIGNED, 1, 256, &key), "does not fit");
    INVALID(race_log_number_key(NULL, 1, RACE_SIGNED, 4, 0, &key), "log");

    INVALID(race_entry_declaration(NULL, &declaration), "entry");
    INVALID(race_entry_declaration(&undeclared, &declaration), "not declared");
    INVALID(race_entry_read(&undeclared, shape, &lot, sizeof lot), "not declared");
    INVALID(race_entry_read(&undeclared, shape, &lot, 1), "size_bytes");
    INVALID(race_entry_read(&undeclared, shape, NULL, sizeof lot), "object");
    INVALID(race_entry_convert(&undeclared, NULL, &lot, sizeof lot, &len), "shape");
    INVALID(race_entry_convert(&undeclared, shape, &lot, sizeof lot, NULL), "len");
    INVALID(race_entry_value(&undeclared, &value), "not declared");
    INVALID(race_entry_key(&undeclared, &value), "no key");
    INVALID(race_value_next(NULL, &value), "parent");
    INVALID(race_value_next(&blank, &value), "parent");
    INVALID(race_value_find(NULL, "size", &value), "parent");
    INVALID(race_value_find(&blank, "size", &value), "parent");
    race_shape_free(NULL);
    race_shape_free(number);
    race_shape_free(shape);
    OK(race_close(logger));
}

static void bad_batches_and_standbys_are_refused(void) {
    const race_semantic empty = {.size = sizeof empty};
    race_logger *logger = open_small();
    race_batch *batch = race_batch_new();
    INVALID(race_batch_append(NULL, 1, "a", 1), "batch");
    INVALID(race_batch_append(batch, 1, NULL, 1), "data");
    INVALID(race_batch_put(batch, RESERVED, "k", 1, "a", 1), "RACE's own");
    TOO_LARGE(race_batch_delete(batch, 1, "k", RACE_MAX_KEY_BYTES + 1), "key");
    void *room;
    INVALID(race_batch_claim(batch, 1, 0, NULL, 0, 1, NULL), "out");
    INVALID(race_batch_claim(batch, 1, RACE_SIGNED, NULL, 0, 1, &room), "key_kind");
    TOO_LARGE(race_batch_claim(batch, 1, 0, NULL, 0, RACE_MAX_PAYLOAD_BYTES + 1, &room), "payload");
    INVALID(race_batch_delete_number(batch, 1, RACE_UNSIGNED, "abc", 3), "key_kind");
    INVALID(race_batch_delete_number(batch, 1, RACE_FLOAT, "abcd", 4), "key_kind");
    INVALID(race_batch_set_time(NULL, 0), "batch");
    INVALID(race_batch_commit(NULL, batch, NULL), "logger");
    INVALID(race_batch_commit(logger, NULL, NULL), "batch");
    race_batch_clear(NULL);
    race_batch_free(NULL);
    OK(race_batch_commit(logger, batch, NULL));
    race_batch_free(batch);
    OK(race_close(logger));
    EQUAL(count_entries(NULL), 0);

    race_log *log = open_log();
    race_reader *reader = read_log(NULL);
    INVALID(race_log_recover_and_follow(NULL, &empty, &reader), "log");
    INVALID(race_log_recover_and_follow(log, &empty, NULL), "out");
    INVALID(race_log_recover_and_follow(log, &empty, &reader), "semantic.entry");
    INVALID(race_reader_feed(NULL, &empty), "reader");
    INVALID(race_reader_feed(reader, NULL), "semantic");
    race_reader_free(reader);
    race_log_free(log);
}

int main(void) {
    SAME_TEXT(race_last_error(), "");
    SAME_TEXT(race_version(), VERSION);
    RUN(bad_options_and_directories_are_refused);
    RUN(a_null_logger_is_refused);
    RUN(bad_appends_are_refused_and_leave_no_entry);
    RUN(bad_drafts_and_fragments_are_refused_and_leave_no_entry);
    RUN(the_signal_safe_calls_give_a_status_and_leave_the_last_error_alone);
    RUN(bad_tickets_promises_and_outputs_are_refused);
    RUN(bad_declarations_are_refused);
    RUN(bad_queries_are_refused);
    RUN(bad_calls_on_readers_and_cursors_are_refused);
    RUN(freeing_null_is_no_failure);
    RUN(a_struct_from_a_newer_header_works_unless_it_uses_what_is_new);
    RUN(bad_statements_are_refused);
    RUN(bad_shapes_keys_and_values_are_refused);
    RUN(bad_batches_and_standbys_are_refused);
    return 0;
}
