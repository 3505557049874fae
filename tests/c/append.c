/* Every way to append. */

#include "logs.h"

typedef struct {
    race_logger *logger;
    race_offset offset;
    int informed, released;
    race_status appended, flushed, closed;
} witness;

static void inform(void *context, race_offset offset) {
    witness *self = context;
    EQUAL(self->released, 0);
    self->offset = offset;
    ++self->informed;
}

static void release(void *context) { ++((witness *)context)->released; }

static race_callbacks callbacks_to(witness *self) {
    return (race_callbacks){sizeof(race_callbacks), self, inform, release};
}

static race_entry first_entry(race_reader *reader) {
    race_entry entry;
    CHECK(next(reader, &entry));
    return entry;
}

static void the_everyday_calls_have_their_published_types(void) {
    race_options *(*new_options)(void) = race_options_new;
    race_status (*set)(race_options *, const char *, const char *) = race_options_set;
    race_status (*open)(const char *, const race_options *, race_logger **) = race_open;
    race_status (*append)(race_logger *, uint32_t, const void *, size_t) = race_append;
    race_status (*put)(race_logger *, uint32_t, const void *, size_t, const void *, size_t) = race_put;
    race_status (*erase)(race_logger *, uint32_t, const void *, size_t) = race_delete;
    race_status (*finish[])(race_logger *) = {race_snapshot, race_flush, race_sync, race_close};

    race_options *options = new_options();
    race_logger *logger;
    OK(set(options, "queue-size", "1MiB"));
    OK(open(LOG, options, &logger));
    race_options_free(options);
    OK(append(logger, 1, "one", 3));
    OK(put(logger, 1, "k", 1, "two", 3));
    OK(erase(logger, 1, "k", 1));
    OK(append(logger, 1, NULL, 0));
    OK(race_try_append(logger, 1, "three", 5));
    for (size_t index = 0; index < COUNT(finish); ++index) OK(finish[index](logger));
    SAME_TEXT(whole_log(), "one k=two -k  three");
}

static void a_second_writer_is_told_the_first_ones_pid(void) {
    race_logger *logger = open_small(), *second = NULL;
    char pid[16];
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    EXPECT(race_open(LOG, NULL, &second), RACE_LOCKED);
    CHECK(strstr(race_last_error(), pid) && !second);
    OK(race_close(logger));
}

static void a_draft_gives_type_key_and_time_to_joined_fragments(void) {
    race_logger *logger = open_small();
    const race_time time = -5;
    const race_draft draft = {.size = sizeof draft, .type = 9, .key = "k", .key_len = 1, .time = &time};
    const race_draft erase = {.size = sizeof erase, .type = 9, .key = "k", .key_len = 1, .flags = RACE_DELETED};
    const race_slice fragments[] = {slice_of("a"), {NULL, 0}, slice_of("bc")};
    OK(race_gather(logger, &draft, fragments, 3, NULL, NULL));
    OK(race_try_gather(logger, &draft, fragments, 1, NULL));
    OK(race_gather(logger, &erase, NULL, 0, NULL, NULL));
    OK(race_close(logger));

    SAME_TEXT(whole_log(), "k=abc k=a -k");
    race_reader *reader = read_log(NULL);
    const race_entry entry = first_entry(reader);
    CHECK(entry.type == 9 && entry.time == time);
    race_reader_free(reader);
}

static void a_claim_is_filled_in_place_and_an_abandoned_one_hides_nothing(void) {
    race_logger *logger = open_small();
    const race_draft draft = draft_of(1, 0);
    race_claim kept, dropped;
    race_ticket ticket;
    OK(race_claim_begin(logger, &draft, 100, &dropped));
    OK(race_claim_begin(logger, &draft, 4, &kept));
    OK(append_text(logger, "after"));
    CHECK(kept.len == 4 && (uintptr_t)kept.data % 8 == 0);
    memcpy(kept.data, "kept", 4);
    OK(race_claim_commit(&kept, &ticket));
    OK(race_claim_abandon(&dropped));
    EXPECT(race_claim_commit(&kept, NULL), RACE_INVALID_ARGUMENT);
    OK(race_wait_written(logger, ticket));
    OK(race_close(logger));
    SAME_TEXT(whole_log(), "kept after");
}

static void a_ticket_waits_until_its_entry_is_written_and_durable(void) {
    race_logger *logger = open_small();
    const race_draft draft = draft_of(1, 0);
    const race_slice payload = slice_of("x");
    race_ticket ticket;
    OK(race_gather(logger, &draft, &payload, 1, NULL, &ticket));
    OK(race_wait_written(logger, ticket));
    EQUAL(count_entries(&(race_query){.size = sizeof(race_query), .reach = RACE_REACH_WRITTEN}), 1);
    OK(race_wait_durable(logger, ticket));
    EQUAL(count_entries(&(race_query){.size = sizeof(race_query), .reach = RACE_REACH_DURABLE}), 1);

    const race_counters counters = counters_of(logger);
    CHECK(counters.accepted == 1 && counters.written == 1 && counters.durable == 1);
    EQUAL(counters.queue_capacity_bytes, 256 * 1024);
    OK(race_close(logger));
}

static void a_dump_is_read_from_the_callers_memory_and_then_informed_and_released(void) {
    race_logger *logger = open_small();
    const race_draft draft = draft_of(2, 0);
    char buffer[] = "early";
    witness seen = {0};
    const race_callbacks callbacks = callbacks_to(&seen);
    stall stalled;
    stall_begin(&stalled, logger);
    OK(race_dump(logger, &draft, (race_slice[]){{buffer, 5}, {"!", 1}}, 2, &callbacks, NULL));
    CHECK(seen.informed == 0 && seen.released == 0);
    EQUAL(counters_of(logger).reference_bytes, 6);
    memcpy(buffer, "later", 5); /* A program may not, but only this shows that nothing was copied. */
    stall_end(&stalled);
    OK(race_close(logger));

    CHECK(seen.informed == 1 && seen.released == 1);
    SAME_TEXT(drain(read_log(&(race_query){.size = sizeof(race_query), .from = seen.offset})), "later!");
}

static void a_dump_may_have_more_fragments_than_writev_takes(void) {
    enum { FRAGMENTS = 3000 };
    static char letters[FRAGMENTS + 1];
    static race_slice fragments[FRAGMENTS];
    for (size_t index = 0; index < FRAGMENTS; ++index) {
        letters[index] = (char)('a' + index % 26);
        fragments[index] = (race_slice){letters + index, 1};
    }
    race_logger *logger = open_small();
    const race_draft draft = draft_of(1, 0);
    OK(race_dump(logger, &draft, fragments, FRAGMENTS, NULL, NULL));
    memset(fragments, 0, sizeof fragments);
    OK(race_close(logger));
    SAME_TEXT(whole_log(), letters);
}

static void a_copy_can_ask_for_its_offset(void) {
    race_logger *logger = open_small();
    const race_draft draft = draft_of(1, 0);
    const race_slice payload = slice_of("x");
    witness seen = {0};
    const race_callbacks callbacks = callbacks_to(&seen);
    OK(race_gather(logger, &draft, &payload, 1, &callbacks, NULL));
    OK(race_close(logger));

    race_reader *reader = read_log(NULL);
    CHECK(seen.informed == 1 && seen.released == 1);
    EQUAL(first_entry(reader).offset, seen.offset);
    EQUAL(RACE_OFFSET_PART(seen.offset), 1);
    race_reader_free(reader);
}

static void a_refused_entry_is_released_once_and_never_informed(void) {
    race_logger *logger = open_small();
    const race_draft draft = draft_of(1, 0), reserved = draft_of(1u << 31, 0);
    const race_slice good = slice_of("x"), bad = {NULL, 1};
    witness seen = {0};
    const race_callbacks callbacks = callbacks_to(&seen);
    EXPECT(race_dump(NULL, &draft, &good, 1, &callbacks, NULL), RACE_INVALID_ARGUMENT);
    EXPECT(race_dump(logger, &draft, &bad, 1, &callbacks, NULL), RACE_INVALID_ARGUMENT);
    EXPECT(race_dump(logger, &reserved, &good, 1, &callbacks, NULL), RACE_INVALID_ARGUMENT);
    OK(race_shutdown(logger));
    EXPECT(race_dump(logger, &draft, &good, 1, &callbacks, NULL), RACE_CLOSED);
    EXPECT(race_gather(logger, &draft, &good, 1, &callbacks, NULL), RACE_CLOSED);
    OK(race_close(logger));
    CHECK(seen.informed == 0 && seen.released == 5);
}

static void call_back_into_the_logger(void *context, race_offset offset) {
    witness *self = context;
    (void)offset;
    self->appended = append_text(self->logger, "second");
    self->flushed = race_flush(self->logger);
    self->closed = race_close(self->logger);
}

static void a_callback_may_append_but_not_wait(void) {
    witness seen = {.logger = open_small()};
    const race_draft draft = draft_of(1, 0);
    const race_slice payload = slice_of("first");
    const race_callbacks callbacks = {sizeof callbacks, &seen, call_back_into_the_logger, NULL};
    OK(race_dump(seen.logger, &draft, &payload, 1, &callbacks, NULL));
    OK(race_flush(seen.logger));
    OK(race_close(seen.logger));
    CHECK(seen.appended == RACE_OK && seen.flushed == RACE_IN_CALLBACK && seen.closed == RACE_IN_CALLBACK);
    SAME_TEXT(whole_log(), "first second");
}

static void a_copy_may_be_larger_than_the_queue(void) {
    static char large[1 << 20];
    memset(large, 'x', sizeof large);
    race_logger *logger = open_small();
    OK(race_append(logger, 1, large, sizeof large));
    EXPECT(race_try_append(logger, 1, large, sizeof large), RACE_TOO_LARGE);
    OK(race_close(logger));

    race_reader *reader = read_log(NULL);
    const race_entry entry = first_entry(reader);
    CHECK(entry.len == sizeof large && memcmp(entry.data, large, sizeof large) == 0);
    race_reader_free(reader);
}

static void every_close_after_a_failed_one_reports_the_failure(void) {
    char reason[TEXT_BYTES];
    race_logger *logger = open_small();
    forbid_writes();
    const race_status appended = append_text(logger, "kept"), first = race_shutdown(logger);
    allow_writes();
    CHECK(appended == RACE_OK && first == RACE_DISK_FULL);
    strcpy(reason, race_last_error());

    EXPECT(race_shutdown(logger), RACE_DISK_FULL);
    EXPECT(race_flush(NULL), RACE_INVALID_ARGUMENT); /* It replaces the last error. */
    EXPECT(race_close(logger), RACE_DISK_FULL);
    SAME_TEXT(race_last_error(), reason);
    OK(race_close(open_small()));
    SAME_TEXT(whole_log(), "kept");
}

int main(void) {
    RUN(the_everyday_calls_have_their_published_types);
    RUN(a_second_writer_is_told_the_first_ones_pid);
    RUN(a_draft_gives_type_key_and_time_to_joined_fragments);
    RUN(a_claim_is_filled_in_place_and_an_abandoned_one_hides_nothing);
    RUN(a_ticket_waits_until_its_entry_is_written_and_durable);
    RUN(a_dump_is_read_from_the_callers_memory_and_then_informed_and_released);
    RUN(a_dump_may_have_more_fragments_than_writev_takes);
    RUN(a_copy_can_ask_for_its_offset);
    RUN(a_refused_entry_is_released_once_and_never_informed);
    RUN(a_callback_may_append_but_not_wait);
    RUN(a_copy_may_be_larger_than_the_queue);
    RUN(every_close_after_a_failed_one_reports_the_failure);
    return 0;
}
