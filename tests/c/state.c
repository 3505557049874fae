/* Ranges, states, snapshots and recovery. */

#include <fcntl.h>

#include "logs.h"

#define QUERY(...) (&(race_query){.size = sizeof(race_query), __VA_ARGS__})
#define TIME(time) (&(race_time){time})

/* A NULL value is a delete. */
static void put_at(race_logger *logger, race_time time, uint32_t type, const char *key, const char *value) {
    const race_draft draft = {sizeof draft, type, value ? 0 : RACE_DELETED, key, strlen(key), &time};
    const race_slice payload = slice_of(value ? value : "");
    OK(race_gather(logger, &draft, &payload, 1, NULL, NULL));
}

static void write_history(void) {
    race_logger *logger = open_small();
    put_at(logger, 10, 1, "a", "1");
    put_at(logger, 20, 1, "b", "2");
    OK(race_snapshot(logger));
    put_at(logger, 30, 2, "c", "3");
    OK(race_close(logger));
    logger = open_small();
    put_at(logger, 40, 1, "a", "4");
    put_at(logger, 50, 1, "b", NULL);
    OK(race_close(logger));
}

static race_offset offset_at(race_time time) {
    race_reader *reader = read_log(QUERY(.since = &time));
    race_entry entry;
    CHECK(next(reader, &entry));
    race_reader_free(reader);
    return entry.offset;
}

static void a_query_selects_by_time_type_key_offset_and_count(void) {
    write_history();
    SAME_TEXT(whole_log(), "a=1 b=2 c=3 a=4 -b");
    SAME_TEXT(drain(read_log(QUERY(.since = TIME(20), .until = TIME(40)))), "b=2 c=3 a=4");
    SAME_TEXT(drain(read_log(QUERY(.types = (uint32_t[]){2, 7}, .type_count = 2))), "c=3");
    SAME_TEXT(drain(read_log(QUERY(.key = "b", .key_len = 1))), "b=2 -b");
    SAME_TEXT(drain(read_log(QUERY(.from = offset_at(30)))), "c=3 a=4 -b");
    SAME_TEXT(drain(read_log(QUERY(.tail = &(uint64_t){2}))), "a=4 -b");
}

static void the_state_is_known_at_any_time_and_offset(void) {
    write_history();
    race_log *log = open_log();
    race_reader *reader;
    OK(race_log_verify(log));
    OK(race_log_state(log, NULL, &reader));
    SAME_TEXT(drain(reader), "c=3 a=4");
    OK(race_log_state(log, QUERY(.key = "a", .key_len = 1), &reader));
    SAME_TEXT(drain(reader), "a=4");
    OK(race_log_state_at_time(log, 39, QUERY(.types = (uint32_t[]){1}, .type_count = 1), &reader));
    SAME_TEXT(drain(reader), "a=1 b=2");
    OK(race_log_state_at_offset(log, offset_at(40), NULL, &reader));
    SAME_TEXT(drain(reader), "b=2 c=3 a=4");
    OK(race_log_state_before(log, QUERY(.since = TIME(30)), &reader));
    SAME_TEXT(drain(reader), "a=1 b=2");
    race_log_free(log);
}

static void a_collection_replaces_the_one_before(void) {
    race_logger *logger = open_small();
    race_reader *reader;
    OK(race_collect(logger, 1, "old", 3));
    OK(race_collect(logger, 1, "new", 3));
    OK(race_close(logger));
    race_log *log = open_log();
    OK(race_log_state(log, NULL, &reader));
    race_log_free(log);
    SAME_TEXT(drain(reader), "=new");
}

static race_status take_entry(void *text, const race_entry *entry) {
    describe(text, entry);
    return RACE_OK;
}

static race_status take_supplied(void *text, uint32_t type, const void *data, size_t len) {
    EQUAL(type, 5);
    describe(text, &(race_entry){.key = "supplied", .key_len = 8, .data = data, .len = len});
    return RACE_OK;
}

static const char *recovered(void) {
    static char text[TEXT_BYTES];
    const race_semantic semantic = {sizeof semantic, text, take_entry, take_supplied, NULL};
    race_log *log = open_log();
    text[0] = '\0';
    OK(race_log_recover(log, &semantic));
    race_log_free(log);
    return text;
}

static void without_a_supplied_snapshot_only_a_semantic_that_could_take_one_gets_all_entries(void) {
    race_logger *logger = open_small();
    put_at(logger, 1, 1, "a", "1");
    put_at(logger, 2, 1, "a", "2");
    OK(race_close(logger));
    SAME_TEXT(recovered(), "a=1 a=2");

    char text[TEXT_BYTES] = "";
    race_log *log = open_log();
    OK(race_log_recover(log, &(race_semantic){sizeof(race_semantic), text, take_entry, NULL, NULL}));
    race_log_free(log);
    SAME_TEXT(text, "a=2");
}

static void *supply_new(void *promise) {
    OK(race_promise_supply(promise, "new", 3));
    return NULL;
}

static void recovery_takes_the_newest_cut_even_if_an_older_snapshot_completes_later(void) {
    race_logger *logger = open_small();
    const uint32_t type = 5;
    race_promise *older, *newer;
    put_at(logger, 1, 1, "a", "1");
    OK(race_snapshot_with(logger, &type, 1, &older));
    put_at(logger, 2, 1, "a", "2");
    OK(race_snapshot_with(logger, &type, 1, &newer));
    OK(append_text(logger, "after"));
    join(spawn(supply_new, newer));
    OK(race_flush(logger));
    CHECK(counters_of(logger).snapshots_settled + 2 == counters_of(logger).snapshots_begun);
    OK(race_promise_supply(older, "old", 3));
    OK(race_flush(logger));
    EQUAL(counters_of(logger).snapshots_settled, counters_of(logger).snapshots_begun);
    EXPECT(race_promise_supply(older, "again", 5), RACE_INVALID_ARGUMENT);
    race_promise_free(older);
    race_promise_free(newer);

    SAME_TEXT(recovered(), "supplied=new a=2 after");
    OK(race_close(logger));
}

static void a_promise_that_is_never_kept_does_not_hold_up_close(void) {
    race_logger *logger = open_small();
    race_promise *promises[2];
    put_at(logger, 1, 1, "a", "1");
    OK(race_snapshot_with(logger, (uint32_t[]){5, 6}, 2, promises));
    race_promise_free(promises[1]);
    OK(race_close(logger));
    EXPECT(race_promise_supply(promises[0], "late", 4), RACE_CLOSED);
    race_promise_free(promises[0]);
    SAME_TEXT(recovered(), "a=1");
}

static race_status cancel(void *calls, const race_entry *entry) {
    (void)entry;
    ++*(int *)calls;
    return RACE_CANCELLED;
}

static void a_callback_ends_a_recovery_with_its_own_status(void) {
    write_history();
    int calls = 0;
    race_log *log = open_log();
    EXPECT(race_log_recover(log, &(race_semantic){sizeof(race_semantic), &calls, cancel, NULL, NULL}), RACE_CANCELLED);
    EQUAL(calls, 1);
    race_log_free(log);
}

static void damage_is_a_gap_and_reading_goes_on(void) {
    write_history();
    const int part = open(LOG "/race_000001.log", O_WRONLY);
    EQUAL(pwrite(part, "X", 1, RACE_OFFSET_BYTE(offset_at(10)) + 24), 1);
    close(part);

    race_reader *reader = read_log(NULL);
    race_entry entry = {.size = sizeof entry};
    race_gap gap = {.size = sizeof gap};
    EXPECT(race_reader_next(reader, &entry), RACE_GAP);
    OK(race_reader_gap(reader, &gap));
    CHECK(gap.cause == RACE_GAP_DAMAGED && gap.is_damage && gap.from < gap.to);
    SAME_TEXT(drain(reader), "b=2 c=3 a=4 -b");
    race_log *log = open_log();
    EXPECT(race_log_verify(log), RACE_DAMAGED);
    race_log_free(log);
}

static void a_key_outlives_its_part_but_a_time_before_the_horizon_is_refused(void) {
    static const char *const BRIEF[] = {"part-soft-limit", "64KiB", "part-hard-limit", "128KiB", "retain-size",
                                        "512KiB",          NULL};
    static const char FILLER[1000];
    race_logger *logger = open_with(options_of(BRIEF));
    OK(race_put(logger, 1, "once", 4, "kept", 4));
    while (access(LOG "/race_000001.log", F_OK) == 0) {
        for (int index = 0; index < 100; ++index) OK(race_append(logger, 2, FILLER, sizeof FILLER));
        OK(race_sync(logger));
    }
    OK(race_check_retention(logger));
    OK(race_check_failure(logger));
    OK(race_close(logger));

    race_log *log = open_log();
    race_log_info info = {.size = sizeof info};
    race_reader *reader;
    OK(race_log_get_info(log, &info));
    CHECK(RACE_OFFSET_PART(info.start) > 1 && info.writer == 0);
    EXPECT(race_log_state_at_time(log, info.horizon - 1, NULL, &reader), RACE_EXPIRED);
    OK(race_log_state_at_time(log, info.horizon, NULL, &reader));
    SAME_TEXT(drain(reader), "once=kept");
    char text[TEXT_BYTES] = "";
    const race_semantic needs_all = {sizeof needs_all, text, take_entry, take_supplied, NULL};
    EXPECT(race_log_recover(log, &needs_all), RACE_EXPIRED);
    race_log_free(log);
}

static race_status count_entry(void *count, const race_entry *entry) {
    (void)entry;
    ++*(int *)count;
    return RACE_OK;
}

static void a_log_of_keys_alone_is_recovered_after_its_start_has_expired(void) {
    static const char *const BRIEF[] = {"part-soft-limit", "16KiB", "retain-age", "1ns", NULL};
    race_logger *logger = open_with(options_of(BRIEF));
    OK(race_put(logger, 1, "once", 4, "kept", 4));
    while (access(LOG "/race_000001.log", F_OK) == 0) {
        for (int index = 0; index < 100; ++index) OK(race_put(logger, 1, "often", 5, "", 0));
        OK(race_sync(logger));
    }
    OK(race_close(logger));

    race_log *log = open_log();
    int entries = 0;
    const race_semantic could_supply = {sizeof could_supply, &entries, count_entry, take_supplied, NULL};
    OK(race_log_recover(log, &could_supply));
    CHECK(entries >= 2);
    race_log_free(log);
}

int main(void) {
    RUN(a_query_selects_by_time_type_key_offset_and_count);
    RUN(the_state_is_known_at_any_time_and_offset);
    RUN(a_collection_replaces_the_one_before);
    RUN(recovery_takes_the_newest_cut_even_if_an_older_snapshot_completes_later);
    RUN(without_a_supplied_snapshot_only_a_semantic_that_could_take_one_gets_all_entries);
    RUN(a_promise_that_is_never_kept_does_not_hold_up_close);
    RUN(a_callback_ends_a_recovery_with_its_own_status);
    RUN(damage_is_a_gap_and_reading_goes_on);
    RUN(a_key_outlives_its_part_but_a_time_before_the_horizon_is_refused);
    RUN(a_log_of_keys_alone_is_recovered_after_its_start_has_expired);
    return 0;
}
