/* Following a log from another process, and cursors. */

#include <signal.h>

#include "logs.h"

enum { WRITERS = 4, EACH = 5000 };

static void write_and_die(uint64_t first) {
    static const char *const PARTS[] = {"queue-size", "256KiB", "part-soft-limit", "64KiB", "part-hard-limit",
                                        "128KiB",     NULL};
    race_logger *logger = open_with(options_of(PARTS));
    for (uint64_t number = first; number < first + EACH; ++number) OK(append_number(logger, 0, number));
    raise(SIGKILL);
}

static void run_writers(void) {
    for (uint64_t writer = 0; writer < WRITERS; ++writer) {
        const pid_t child = fork_checked();
        if (child == 0) write_and_die(writer * EACH);
        EQUAL(wait_for(child), 128 + SIGKILL);
    }
    OK(race_close(open_small()));
    _exit(0);
}

static void a_follower_sees_each_entry_once_across_parts_and_killed_writers(void) {
    OK(race_close(open_small()));
    const pid_t writers = fork_checked();
    if (writers == 0) run_writers();

    race_reader *reader = read_log(&(race_query){.size = sizeof(race_query), .reach = RACE_REACH_WRITTEN});
    race_entry entry;
    for (uint64_t number = 0; number < WRITERS * EACH; ++number) {
        while (!next(reader, &entry)) OK(race_reader_wait(reader, 60000));
        EQUAL(*(const uint64_t *)entry.data, number);
    }
    EQUAL(wait_for(writers), 0);
    CHECK(!next(reader, &entry));
    race_reader_free(reader);
}

static void waiting_on_a_quiet_log_ends_with_its_timeout(void) {
    OK(race_close(open_small()));
    race_reader *reader = read_log(&(race_query){.size = sizeof(race_query), .reach = RACE_REACH_WRITTEN});
    race_entry entry;
    CHECK(!next(reader, &entry));
    EXPECT(race_reader_wait(reader, 10), RACE_END);
    race_reader_free(reader);
}

/* Reads one entry at the cursor, and commits if asked to. */
static char consume(int commit) {
    race_log *log = open_log();
    race_query query = {.size = sizeof query, .reach = RACE_REACH_WRITTEN};
    race_cursor *cursor, *second;
    race_entry entry;
    race_offset position;
    OK(race_cursor_open(log, "billing", &cursor));
    EXPECT(race_cursor_open(log, "billing", &second), RACE_LOCKED);
    OK(race_cursor_position(cursor, &query.from));
    race_reader *reader = read_log(&query);
    const char letter = next(reader, &entry) ? *(const char *)entry.data : '.';
    OK(race_reader_position(reader, &position));
    if (commit) OK(race_cursor_commit(cursor, position));
    race_reader_free(reader);
    race_cursor_free(cursor);
    race_log_free(log);
    return letter;
}

static void a_cursor_resumes_where_it_was_committed(void) {
    race_logger *logger = open_small();
    OK(append_text(logger, "a"));
    OK(append_text(logger, "b"));
    OK(race_close(logger));
    EQUAL(consume(1), 'a');
    EQUAL(consume(0), 'b');
    EQUAL(consume(1), 'b');
    EQUAL(consume(1), '.');
}

int main(void) {
    RUN(a_follower_sees_each_entry_once_across_parts_and_killed_writers);
    RUN(waiting_on_a_quiet_log_ends_with_its_timeout);
    RUN(a_cursor_resumes_where_it_was_committed);
    return 0;
}
