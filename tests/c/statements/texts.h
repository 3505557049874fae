/* What the tests of statements share. */

#ifndef TEXTS_H
#define TEXTS_H

#include "../logs.h"

/* False at the end. A gap, or an entry that is no statement, fails the test. */
static inline int next_statement(race_reader *reader, race_statement *statement) {
    race_entry entry;
    RACE_INIT(*statement);
    if (!next(reader, &entry)) return 0;
    EQUAL(entry.type, RACE_TYPE_STATEMENT);
    OK(race_reader_statement(reader, statement));
    return 1;
}

static inline race_value argument_of(race_reader *reader, size_t index, const char *name, race_argument_kind kind) {
    race_value value;
    RACE_INIT(value);
    OK(race_reader_argument(reader, index, &value));
    if (value.name_len != strlen(name) || memcmp(value.name, name, value.name_len) != 0)
        FAIL("argument %zu is called %.*s, not %s\n", index, (int)value.name_len, value.name, name);
    EQUAL(value.kind, kind);
    return value;
}

/* The texts of a log's statements, with a | between them, and +N after one that left N out. */
static inline const char *texts_in(const char *dir) {
    static char texts[TEXT_BYTES];
    race_log *log = NULL;
    race_reader *reader = NULL;
    race_statement statement;
    OK(race_log_open(dir, &log));
    OK(race_log_read(log, NULL, &reader));
    texts[0] = '\0';
    for (size_t used = 0; next_statement(reader, &statement); used = strlen(texts)) {
        snprintf(texts + used, TEXT_BYTES - used, "%s%s%s%.0u", used ? "|" : "", statement.text,
                 statement.left_out ? "+" : "", (unsigned)statement.left_out);
    }
    race_reader_free(reader);
    race_log_free(log);
    return texts;
}

static inline const char *close_and_read(race_logger *logger) {
    OK(race_close(logger));
    return texts_in(LOG);
}

#endif
