/* Short ways for a test to write a log, and to see what it holds. */

#ifndef LOGS_H
#define LOGS_H

#include <semaphore.h>
#include <sys/resource.h>

#include "check.h"

/* Options from pairs of name and value, up to a NULL. */
static inline race_options *options_of(const char *const *pairs) {
    race_options *options = race_options_new();
    for (; pairs && *pairs; pairs += 2) OK(race_options_set(options, pairs[0], pairs[1]));
    return options;
}

/* Frees the options. */
static inline race_logger *open_with(race_options *options) {
    race_logger *logger = NULL;
    OK(race_open(LOG, options, &logger));
    race_options_free(options);
    return logger;
}

static inline race_logger *open_small(void) {
    static const char *const SMALL[] = {"queue-size", "256KiB", NULL};
    return open_with(options_of(SMALL));
}

static inline race_log *open_log(void) {
    race_log *log = NULL;
    OK(race_log_open(LOG, &log));
    return log;
}

static inline race_reader *read_log(const race_query *query) {
    race_log *log = open_log();
    race_reader *reader = NULL;
    OK(race_log_read(log, query, &reader));
    race_log_free(log);
    return reader;
}

/* False at the end. A gap fails the test. */
static inline int next(race_reader *reader, race_entry *entry) {
    RACE_INIT(*entry);
    const race_status status = race_reader_next(reader, entry);
    if (status != RACE_END) OK(status);
    return status == RACE_OK;
}

static inline uint64_t count_entries(const race_query *query) {
    race_reader *reader = read_log(query);
    race_entry entry;
    uint64_t count = 0;
    while (next(reader, &entry)) ++count;
    race_reader_free(reader);
    return count;
}

enum { TEXT_BYTES = 4096 };

/* Adds a word to `text`: "payload", "key=payload", or "-key" for a delete. */
static inline void describe(char *text, const race_entry *entry) {
    const size_t used = strlen(text);
    const int deleted = (entry->flags & RACE_DELETED) != 0;
    snprintf(text + used, TEXT_BYTES - used, "%s%s%.*s%s%.*s", used ? " " : "", deleted ? "-" : "", (int)entry->key_len,
             entry->key ? (const char *)entry->key : "", entry->key && !deleted ? "=" : "", (int)entry->len,
             (const char *)entry->data);
}

/* Describes all that a reader gives, and frees it. */
static inline const char *drain(race_reader *reader) {
    static char text[TEXT_BYTES];
    race_entry entry;
    text[0] = '\0';
    while (next(reader, &entry)) describe(text, &entry);
    race_reader_free(reader);
    return text;
}

static inline const char *whole_log(void) { return drain(read_log(NULL)); }

static inline race_draft draft_of(uint32_t type, race_flags flags) {
    race_draft draft;
    RACE_INIT(draft);
    draft.type = type;
    draft.flags = flags;
    return draft;
}

static inline race_slice slice_of(const char *text) {
    const race_slice slice = {text, strlen(text)};
    return slice;
}

static inline race_status append_text(race_logger *logger, const char *text) {
    return race_append(logger, 1, text, strlen(text));
}

static inline race_counters counters_of(race_logger *logger) {
    race_counters counters;
    RACE_INIT(counters);
    OK(race_get_counters(logger, &counters));
    return counters;
}

/* Holds the logger's thread in the callback of an entry "stall", as a stalled disk would. */
typedef struct {
    sem_t held, freed;
} stall;

static inline void hold(void *context, race_offset offset) {
    (void)offset;
    sem_post(&((stall *)context)->held);
    sem_wait(&((stall *)context)->freed);
}

static inline void stall_begin(stall *self, race_logger *logger) {
    const race_draft draft = draft_of(1, 0);
    const race_slice payload = slice_of("stall");
    race_callbacks callbacks;
    RACE_INIT(callbacks);
    callbacks.context = self;
    callbacks.inform_offset = hold;
    sem_init(&self->held, 0, 0);
    sem_init(&self->freed, 0, 0);
    OK(race_gather(logger, &draft, &payload, 1, &callbacks, NULL));
    EQUAL(sem_wait(&self->held), 0);
}

static inline void stall_end(stall *self) { sem_post(&self->freed); }

/* As on a full disk, no file can be written until `allow_writes`. */
static inline void forbid_writes(void) {
    struct rlimit limit;
    EQUAL(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = 0;
    EQUAL(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static inline void allow_writes(void) {
    struct rlimit limit;
    EQUAL(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = limit.rlim_max;
    EQUAL(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

/* Numbered entries: the type is the writer, and the payload counts from 0. */
static inline race_status append_number(race_logger *logger, uint32_t writer, uint64_t number) {
    return race_append(logger, writer, &number, sizeof number);
}

/* Checks that each writer's numbers are there once and in order, and counts them. */
static inline void count_numbers(uint64_t *counts, uint32_t writers) {
    race_reader *reader = read_log(NULL);
    race_entry entry;
    memset(counts, 0, writers * sizeof *counts);
    while (next(reader, &entry)) {
        CHECK(entry.type < writers && entry.len == sizeof(uint64_t));
        EQUAL(*(const uint64_t *)entry.data, counts[entry.type]++);
    }
    race_reader_free(reader);
}

#endif
