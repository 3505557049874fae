/* Hosting: fork, exec, exit and chdir. */

#include <fcntl.h>
#include <signal.h>

#include "logs.h"

enum { THREADS = 2 };

static race_logger *logger;
static uint64_t appended[THREADS];
static int stopping;

static void *append_until_stopped(void *argument) {
    const uintptr_t writer = (uintptr_t)argument;
    while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
        OK(append_number(logger, (uint32_t)writer, appended[writer]));
        if (++appended[writer] % 50 == 0) usleep(100);
    }
    return NULL;
}

static void be_a_forked_child(int round) {
    const race_draft draft = draft_of(0, 0);
    race_claim claim;
    EXPECT(append_number(logger, 0, 0), RACE_FORKED);
    CHECK(strstr(race_last_error(), "fork"));
    EXPECT(race_try_append(logger, 0, "x", 1), RACE_FORKED);
    EXPECT(race_put(logger, 0, "k", 1, "x", 1), RACE_FORKED);
    EXPECT(race_claim_begin(logger, &draft, 1, &claim), RACE_FORKED);
    EXPECT(race_dump(logger, &draft, NULL, 0, NULL, NULL), RACE_FORKED);
    EXPECT(race_declare(logger, 0, "name", RACE_ENCODING_TEXT), RACE_FORKED);
    EXPECT(race_snapshot(logger), RACE_FORKED);
    EXPECT(race_check_retention(logger), RACE_OK);
    EXPECT(race_check_failure(logger), RACE_FORKED);
    counters_of(logger);
    EXPECT(race_flush(logger), RACE_FORKED);
    EXPECT(race_sync(logger), RACE_FORKED);
    EXPECT(race_close(logger), RACE_FORKED);
    if (round == 0) EXPECT(race_open(LOG, NULL, &logger), RACE_LOCKED);
    exit(0);
}

static void a_child_forked_under_load_is_refused_and_the_parents_log_is_whole(void) {
    pthread_t threads[THREADS];
    uint64_t counts[THREADS];
    logger = open_with(NULL);
    for (uintptr_t writer = 0; writer < THREADS; ++writer)
        threads[writer] = spawn(append_until_stopped, (void *)writer);
    for (int round = 0; round < SCALED(100); ++round) {
        const pid_t child = fork_checked();
        if (child == 0) be_a_forked_child(round);
        EQUAL(wait_for(child), 0);
    }
    __atomic_store_n(&stopping, 1, __ATOMIC_RELAXED);
    for (int writer = 0; writer < THREADS; ++writer) join(threads[writer]);
    OK(race_close(logger));

    count_numbers(counts, THREADS);
    for (int writer = 0; writer < THREADS; ++writer) CHECK(counts[writer] == appended[writer] && counts[writer] > 0);
}

static void a_child_that_outlives_its_parent_does_not_hold_the_lock(void) {
    int lifeline[2];
    char nothing;
    EQUAL(pipe(lifeline), 0);
    const pid_t parent = fork_checked();
    if (parent == 0) {
        OK(append_text(open_small(), "parent"));
        /* A child lets go of the lock as it begins to run, so it is the one to kill. */
        const pid_t writer = getpid();
        if (fork_checked() != 0) pause();
        kill(writer, SIGKILL);
        close(lifeline[1]);
        _exit((int)read(lifeline[0], &nothing, 1));
    }
    EQUAL(wait_for(parent), 128 + SIGKILL);
    OK(race_close(open_small()));
    SAME_TEXT(whole_log(), "parent");
    close(lifeline[0]);
    close(lifeline[1]);
}

static void closing_in_a_child_leaves_its_reused_descriptors_alone(void) {
    logger = open_small();
    const pid_t child = fork_checked();
    if (child == 0) {
        for (int descriptor = 3; descriptor < 64; ++descriptor) EQUAL(dup2(STDERR_FILENO, descriptor), descriptor);
        EXPECT(race_close(logger), RACE_FORKED);
        for (int descriptor = 3; descriptor < 64; ++descriptor) CHECK(fcntl(descriptor, F_GETFD) >= 0);
        exit(0);
    }
    EQUAL(wait_for(child), 0);
    OK(race_close(logger));
}

static void an_exit_without_close_loses_nothing(void) {
    uint64_t count;
    const pid_t child = fork_checked();
    if (child == 0) {
        logger = open_with(NULL);
        for (uint64_t number = 0; number < 100000; ++number) OK(append_number(logger, 0, number));
        exit(0);
    }
    EQUAL(wait_for(child), 0);
    count_numbers(&count, 1);
    EQUAL(count, 100000);

    race_opening opening = {.size = sizeof opening};
    logger = open_with(NULL);
    OK(race_get_opening(logger, &opening));
    CHECK(!opening.clean && opening.unreadable_bytes == 0);
    OK(race_close(logger));
    count_numbers(&count, 1);
    EQUAL(count, 100000);
}

static int descriptors_after_exec(void) {
    int count = -1;
    FILE *listing = popen("ls /proc/self/fd | wc -l", "r");
    CHECK(listing && fscanf(listing, "%d", &count) == 1);
    EQUAL(pclose(listing), 0);
    return count;
}

static void no_descriptor_leaks_through_exec(void) {
    const int before = descriptors_after_exec();
    race_cursor *cursor;
    race_entry entry;
    logger = open_small();
    OK(append_text(logger, "x"));
    OK(race_sync(logger));
    race_log *log = open_log();
    race_reader *reader = read_log(&(race_query){.size = sizeof(race_query), .reach = RACE_REACH_WRITTEN});
    OK(race_cursor_open(log, "name", &cursor));
    while (next(reader, &entry)) continue;
    EXPECT(race_reader_wait(reader, 1), RACE_END);
    EQUAL(descriptors_after_exec(), before);
    race_cursor_free(cursor);
    race_reader_free(reader);
    race_log_free(log);
    OK(race_close(logger));
}

static void a_later_chdir_does_no_harm(void) {
    static const char *const RELATIVE[] = {"part-soft-limit", "64KiB", "part-hard-limit", "128KiB", "queue-dir",
                                           "queues",          NULL};
    uint64_t count;
    CHECK(mkdir("queues", 0700) == 0 && mkdir("elsewhere", 0700) == 0);
    logger = open_with(options_of(RELATIVE));
    race_log *log = open_log();
    EQUAL(chdir("elsewhere"), 0);
    for (uint64_t number = 0; number < 50000; ++number) OK(append_number(logger, 0, number));
    OK(race_close(logger));
    OK(race_log_verify(log));
    race_log_free(log);
    CHECK(chdir("..") == 0 && rmdir("elsewhere") == 0);
    count_numbers(&count, 1);
    EQUAL(count, 50000);
}

int main(void) {
    RUN(a_child_forked_under_load_is_refused_and_the_parents_log_is_whole);
    RUN(a_child_that_outlives_its_parent_does_not_hold_the_lock);
    RUN(closing_in_a_child_leaves_its_reused_descriptors_alone);
    RUN(an_exit_without_close_loses_nothing);
    RUN(no_descriptor_leaks_through_exec);
    RUN(a_later_chdir_does_no_harm);
    return 0;
}
