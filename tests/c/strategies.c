/* A full queue, and the two strategies. */

#include "logs.h"

static const char *const IMPATIENT[] = {"queue-size", "256KiB", "full-timeout", "200ms", NULL};
static const char KILOBYTE[1024];

typedef struct {
    race_reaction reaction;
    int timeouts, released;
} policy;

static void discard_above_a_quarter(void *context, uint64_t capacity, uint64_t *discard, uint64_t *full) {
    (void)context;
    CHECK(*discard < *full && *full <= capacity);
    *discard = capacity / 4;
}

static race_reaction react(void *context) {
    policy *self = context;
    ++self->timeouts;
    return self->reaction;
}

static void release(void *context) { ++((policy *)context)->released; }

static race_logger *open_with_policy(policy *self) {
    race_options *options = options_of(IMPATIENT);
    const race_queue_strategy strategy = {sizeof strategy, self, discard_above_a_quarter, react, release};
    OK(race_options_set_queue_strategy(options, &strategy));
    return open_with(options);
}

/* Appends until the first failure, which must be `expected`. Returns how many were accepted. */
static uint64_t fill(race_logger *logger, race_flags flags, race_status expected) {
    const race_draft draft = draft_of(2, flags);
    const race_slice payload = {KILOBYTE, sizeof KILOBYTE};
    uint64_t accepted = 0;
    race_status status;
    while ((status = race_gather(logger, &draft, &payload, 1, NULL, NULL)) == RACE_OK) ++accepted;
    EXPECT(status, expected);
    return accepted;
}

static void discardable_entries_go_first_and_leave_a_gap(void) {
    race_logger *logger = open_with(options_of(IMPATIENT));
    stall stalled;
    stall_begin(&stalled, logger);
    const uint64_t discardable = fill(logger, RACE_DISCARDABLE, RACE_DISCARDED);
    const uint64_t others = fill(logger, RACE_NO_WAIT, RACE_FULL);
    CHECK(discardable > 0 && others > 0);
    EXPECT(race_try_append(logger, 2, KILOBYTE, sizeof KILOBYTE), RACE_FULL);
    EQUAL(fill(logger, 0, RACE_TIMED_OUT), 0);

    const race_counters counters = counters_of(logger);
    EQUAL(counters.accepted, 1 + discardable + others);
    CHECK(counters.discarded == 1 && counters.refused == 3);
    stall_end(&stalled);
    OK(race_close(logger));

    race_reader *reader = read_log(NULL);
    race_entry entry = {.size = sizeof entry};
    race_gap gap = {.size = sizeof gap};
    uint64_t entries = 0, gaps = 0;
    for (race_status status; (status = race_reader_next(reader, &entry)) != RACE_END;) {
        CHECK(status == RACE_OK || status == RACE_GAP);
        ++*(status == RACE_OK ? &entries : &gaps);
    }
    OK(race_reader_gap(reader, &gap));
    race_reader_free(reader);
    CHECK(entries == counters.accepted && gaps == 1);
    CHECK(gap.cause == RACE_GAP_DISCARDED && gap.entries == 1 && !gap.is_damage && gap.since > 0);
}

static void a_queue_strategy_sets_the_levels_and_is_released_with_its_last_user(void) {
    policy self = {0};
    race_logger *logger = open_with_policy(&self);
    stall stalled;
    stall_begin(&stalled, logger);
    const uint64_t accepted = fill(logger, RACE_DISCARDABLE, RACE_DISCARDED);
    CHECK(accepted > 50 && accepted <= 64);
    stall_end(&stalled);
    EQUAL(self.released, 0);
    OK(race_close(logger));
    EQUAL(self.released, 1);
}

/* Lets one append time out, and returns how many timeouts it and the next one came to. */
static int timeouts_under(race_reaction reaction, race_status first, race_status second) {
    policy self = {.reaction = reaction};
    race_logger *logger = open_with_policy(&self);
    stall stalled;
    stall_begin(&stalled, logger);
    fill(logger, 0, first);
    fill(logger, 0, second);
    stall_end(&stalled);
    OK(race_close(logger));
    return self.timeouts;
}

static void a_queue_strategy_chooses_what_follows_a_timeout(void) {
    EQUAL(timeouts_under(RACE_FAIL_FAST, RACE_TIMED_OUT, RACE_TIMED_OUT), 1);
    EQUAL(timeouts_under(RACE_KEEP_WAITING, RACE_TIMED_OUT, RACE_TIMED_OUT), 2);
    EQUAL(timeouts_under(RACE_STOP, RACE_TIMED_OUT, RACE_STOPPED), 1);
    EQUAL(timeouts_under(12345, RACE_TIMED_OUT, RACE_TIMED_OUT), 1);
}

static void a_small_first_part(void *context, const race_part *part, uint64_t *soft, uint64_t *hard) {
    (void)context;
    if (part->number == 1) *soft = *hard = 128 * 1024;
}

static void a_switch_strategy_sets_the_limits_of_each_part(void) {
    policy self = {0};
    race_options *options = race_options_new();
    const race_switch_strategy strategy = {sizeof strategy, &self, a_small_first_part, release};
    OK(race_options_set_switch_strategy(options, &strategy));
    race_logger *logger = open_with(options);
    for (int index = 0; index < 1000; ++index) OK(race_append(logger, 1, KILOBYTE, sizeof KILOBYTE));
    OK(race_close(logger));
    EQUAL(self.released, 1);

    struct stat first;
    race_log_info info = {.size = sizeof info};
    race_log *log = open_log();
    OK(race_log_get_info(log, &info));
    race_log_free(log);
    EQUAL(RACE_OFFSET_PART(info.end), 2);
    CHECK(stat(LOG "/race_000001.log", &first) == 0 && first.st_size <= 128 * 1024);
    EQUAL(count_entries(NULL), 1000);
}

int main(void) {
    RUN(discardable_entries_go_first_and_leave_a_gap);
    RUN(a_queue_strategy_sets_the_levels_and_is_released_with_its_last_user);
    RUN(a_queue_strategy_chooses_what_follows_a_timeout);
    RUN(a_switch_strategy_sets_the_limits_of_each_part);
    return 0;
}
