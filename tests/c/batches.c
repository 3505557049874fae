/* Batches, and the reader that a recovery hands over. */

#include <signal.h>

#include "logs.h"

static void a_batch_is_read_back_with_one_time_and_its_ends_marked(void) {
    static const race_flags FLAGS[] = {RACE_MORE, RACE_MORE | RACE_CONTINUES, RACE_CONTINUES | RACE_DELETED};
    race_logger *logger = open_small();
    race_batch *batch = race_batch_new();
    race_ticket ticket;
    OK(race_batch_append(batch, 1, "a", 1));
    OK(race_batch_put(batch, 1, "k", 1, "b", 1));
    OK(race_batch_delete(batch, 1, "j", 1));
    OK(race_batch_set_time(batch, 42));
    OK(race_batch_commit(logger, batch, &ticket));
    OK(race_wait_written(logger, ticket));
    OK(race_batch_commit(logger, batch, NULL));
    race_batch_free(batch);
    OK(race_close(logger));

    SAME_TEXT(whole_log(), "a k=b -j");
    race_reader *reader = read_log(NULL);
    race_entry entry;
    for (size_t index = 0; next(reader, &entry); ++index) {
        EQUAL(entry.flags, FLAGS[index]);
        EQUAL(entry.time, 42);
    }
    race_reader_free(reader);
}

static void a_batch_that_is_too_large_is_refused_until_it_is_cleared(void) {
    static const char LARGE[128 << 10];
    race_logger *logger = open_small();
    race_batch *batch = race_batch_new();
    OK(race_batch_append(batch, 1, LARGE, sizeof LARGE));
    for (int attempt = 0; attempt < 2; ++attempt) EXPECT(race_batch_commit(logger, batch, NULL), RACE_TOO_LARGE);
    CHECK(strstr(race_last_error(), "the limit is 131072 bytes"));
    race_batch_clear(batch);
    OK(race_batch_append(batch, 1, "a", 1));
    OK(race_batch_commit(logger, batch, NULL));
    race_batch_free(batch);
    OK(race_close(logger));
    SAME_TEXT(whole_log(), "a");
}

/* Its entries wait in the queue, behind a claim that is never committed. */
static void commit_and_die(const char *letters) {
    const pid_t child = fork_checked();
    if (child == 0) {
        race_logger *logger = open_small();
        race_batch *batch = race_batch_new();
        const race_draft draft = draft_of(1, 0);
        race_claim claim;
        OK(race_claim_begin(logger, &draft, 8, &claim));
        for (; *letters; ++letters) OK(race_batch_append(batch, 1, letters, 1));
        OK(race_batch_commit(logger, batch, NULL));
        raise(SIGKILL);
    }
    EQUAL(wait_for(child), 128 + SIGKILL);
}

static race_status note(void *text, const race_entry *entry) {
    describe(text, entry);
    return RACE_OK;
}

static void a_standby_gets_each_entry_once_though_writers_die(void) {
    char text[TEXT_BYTES] = "";
    const race_semantic semantic = {.size = sizeof semantic, .context = text, .entry = note};
    commit_and_die("ab");
    race_log *log = open_log();
    race_reader *reader;
    OK(race_log_recover_and_follow(log, &semantic, &reader));
    race_log_free(log);
    SAME_TEXT(text, "a b");

    commit_and_die("cd");
    race_logger *logger = open_small();
    OK(race_reader_wait(reader, 0));
    OK(race_reader_feed(reader, &semantic));
    SAME_TEXT(text, "a b c d");
    race_reader_free(reader);
    OK(race_close(logger));
}

int main(void) {
    RUN(a_batch_is_read_back_with_one_time_and_its_ends_marked);
    RUN(a_batch_that_is_too_large_is_refused_until_it_is_cleared);
    RUN(a_standby_gets_each_entry_once_though_writers_die);
    return 0;
}
