/* Reading, states and writing on, in a log that the command has packed. */

#include "logs.h"

enum { NUMBERS = 5000 };

static off_t first_part_bytes(void) {
    struct stat part;
    EQUAL(stat(LOG "/race_000001.log", &part), 0);
    return part.st_size;
}

static void a_packed_log_reads_as_before_and_can_be_continued(void) {
    race_logger *logger = open_small();
    for (uint64_t number = 0; number < NUMBERS; ++number) OK(race_put(logger, 0, "k", 1, &number, sizeof number));
    OK(race_close(logger));
    const off_t plain_bytes = first_part_bytes();
    EQUAL(system("race pack " LOG " >/dev/null 2>&1"), 0);
    CHECK(first_part_bytes() < plain_bytes / 2);

    logger = open_small();
    OK(append_number(logger, 0, NUMBERS));
    OK(race_close(logger));
    uint64_t count;
    count_numbers(&count, 1);
    EQUAL(count, NUMBERS + 1);

    race_log *log = open_log();
    race_reader *state;
    race_entry entry;
    OK(race_log_verify(log));
    OK(race_log_state(log, NULL, &state));
    CHECK(next(state, &entry));
    EQUAL(*(const uint64_t *)entry.data, NUMBERS - 1);
    EQUAL(count_entries(&(race_query){.size = sizeof(race_query), .from = entry.offset}), 2);
    race_reader_free(state);
    race_log_free(log);
}

int main(void) {
    RUN(a_packed_log_reads_as_before_and_can_be_continued);
    return 0;
}
