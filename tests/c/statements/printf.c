/* Statements in printf's syntax. This is built as C99 and as C++98. */

#define RACE_LEVEL_FLOOR RACE_LEVEL_DEBUG

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <wchar.h>

#include "texts.h"

static int evaluations;

static int evaluated(void) { return ++evaluations; }

static void a_statement_has_its_place_and_typed_and_named_arguments(void) {
    const struct { long id; } order = {-7}, *fill = &order;
    const unsigned short lots = 300;
    const char *venue = "XNAS", *volatile nothing = NULL;
    race_logger *logger = open_small();
    const uint32_t line = __LINE__ + 1;
    RACE_WARNINGF(logger, "order %ld filled %hu @ %.2f on %s, %s", fill->id, lots, 101.5, venue, nothing);
    OK(race_close(logger));

    race_reader *reader = read_log(NULL);
    race_statement statement;
    CHECK(next_statement(reader, &statement));
    SAME_TEXT(statement.text, "order -7 filled 300 @ 101.50 on XNAS, (null)");
    SAME_TEXT(statement.format, "order %ld filled %hu @ %.2f on %s, %s");
    SAME_TEXT(statement.category, "");
    SAME_TEXT(statement.file, __FILE__);
    SAME_TEXT(statement.function, __func__);
    EQUAL(statement.line, line);
    EQUAL(statement.level, RACE_LEVEL_WARNING);
    EQUAL(statement.thread, syscall(SYS_gettid));
    EQUAL(statement.argument_count, 5);
    EQUAL(argument_of(reader, 0, "fill_id", RACE_ARGUMENT_I64).signed_value, -7);
    EQUAL(argument_of(reader, 1, "lots", RACE_ARGUMENT_U16).unsigned_value, 300);
    CHECK(argument_of(reader, 2, "arg2", RACE_ARGUMENT_F64).float_value == 101.5);
    CHECK(memcmp(argument_of(reader, 3, "venue", RACE_ARGUMENT_STRING).data, "XNAS", 4) == 0);
    CHECK(argument_of(reader, 4, "nothing", RACE_ARGUMENT_STRING).data == NULL);
    race_reader_free(reader);
}

static void say_at_each_level(race_logger *logger) {
    RACE_TRACEF(logger, "below the floor %d", evaluated());
    RACE_DEBUGF(logger, "debug%.0d", evaluated() * 0);
    RACE_INFOF(logger, "info");
    RACE_NOTICEF(logger, "notice");
    RACE_WARNF(logger, "warning");
    RACE_ERRORF(logger, "error");
    RACE_CRITICALF(logger, "critical");
#define RACE_CATEGORY "net"
    RACE_DEBUGF(logger, "net");
#undef RACE_CATEGORY
    RACE_LOGF(logger, RACE_LEVEL_DEBUG, "disk", "disk");
}

static void levels_change_at_once_and_a_disabled_statement_evaluates_nothing(void) {
    race_logger *logger = open_small();
    say_at_each_level(NULL);
    say_at_each_level(logger);
    OK(race_set_levels(logger, "error,net=debug"));
    say_at_each_level(logger);
    EQUAL(system("race level " LOG " off,disk=debug >/dev/null"), 0);
    say_at_each_level(logger);
    EQUAL(evaluations, 0);
    OK(race_set_levels(logger, "trace"));
    say_at_each_level(logger);
    EQUAL(evaluations, 1);
    SAME_TEXT(close_and_read(logger), "info|notice|warning|error|critical|error|critical|net|disk|"
                                      "debug|info|notice|warning|error|critical|net|disk");
}

static void limited_statements_say_how_many_they_left_out(void) {
    const int64_t hour_ns = (int64_t)3600 * 1000000000;
    race_logger *logger = open_small();
    evaluations = 0;
    for (int i = 0; i < 8; ++i) RACE_EVERY_NTHF(logger, RACE_LEVEL_INFO, 3, "%d:%d", i, evaluated());
    for (int i = 0; i < 8; ++i) RACE_AT_MOST_EVERYF(logger, RACE_LEVEL_INFO, i == 0 ? 0 : hour_ns, "hourly %d", i);
    for (int i = 0; i < 8; ++i) RACE_EVERY_NTHF(logger, RACE_LEVEL_DEBUG, 1, "disabled");
    SAME_TEXT(close_and_read(logger), "0:1|3:2+2|6:3+2|hourly 0|hourly 1");
}

static void what_cannot_be_deferred_is_formatted_on_the_spot(void) {
    race_logger *logger = open_small();
    errno = ENOENT;
    RACE_ERRORF(logger, "%m (%d)", errno);
    errno = EACCES;
    RACE_ERRORF(logger, "%5ls %lc %.1Lf %m", L"wide", (wint_t)L'!', 2.25L);
    RACE_ERRORF(logger, "%2$s %1$d", 1, "two");
    RACE_ERRORF(logger, "%ls", L"\x20ac"); /* The C locale has no euro sign. */
    SAME_TEXT(close_and_read(logger), "No such file or directory (2)| wide ! 2.2 Permission denied|two 1|"
                                      "(cannot format \"%ls\": Invalid or incomplete multibyte or wide character)");
}

static void percent_n_never_writes(void) {
    int count = -1;
    race_logger *logger = open_small();
    RACE_INFOF(logger, "deferred%n %d", &count, 1);
    RACE_INFOF(logger, "%ls%n %d", L"now", &count, 2);
    RACE_INFOF(logger, "by position%2$n %1$d", 3, &count);
    EQUAL(count, -1);
    SAME_TEXT(close_and_read(logger), "deferred 1|now 2|by position 3");
}

static void a_string_with_a_precision_needs_no_nul(void) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = (char *)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const char *last = (const char *)memcpy(pages + page - 4, "XNAS", 4);
    race_logger *logger = open_small();
    EQUAL(mprotect(pages + page, page, PROT_NONE), 0);
    RACE_INFOF(logger, "%.4s %.*s %*.*s%.0s", last, 4, last, 6, 2, last + 2, last + 4);
    SAME_TEXT(close_and_read(logger), "XNAS XNAS     AS");
}

/* They pass what is put together on the stack, and then what the queue takes. */
static void strings_of_any_length_are_whole(void) {
    enum { LONGEST = 1 << 20 };
    static char text[LONGEST + 1], expected[4 * LONGEST];
    race_logger *logger = open_small();
    race_statement statement;
    for (int at = 0; at < LONGEST; ++at) text[at] = (char)('a' + at % 26);
    for (int bytes = 0; bytes <= LONGEST; bytes += bytes < 1100 ? 1 : bytes) {
        RACE_INFOF(logger, "%.*s %d %s %.*s", bytes, text, bytes, text + LONGEST - bytes, 3, text);
        RACE_INFOF(logger, "%s %d %s", text + LONGEST - bytes, bytes, text + LONGEST - bytes / 2);
        RACE_INFOF(logger, "%.*s%ls", bytes, text, L"!");
    }
    OK(race_close(logger));

    race_reader *reader = read_log(NULL);
    for (int bytes = 0; bytes <= LONGEST; bytes += bytes < 1100 ? 1 : bytes) {
        sprintf(expected, "%.*s %d %s abc", bytes, text, bytes, text + LONGEST - bytes);
        CHECK(next_statement(reader, &statement) && strcmp(statement.text, expected) == 0);
        sprintf(expected, "%s %d %s", text + LONGEST - bytes, bytes, text + LONGEST - bytes / 2);
        CHECK(next_statement(reader, &statement) && strcmp(statement.text, expected) == 0);
        sprintf(expected, "%.*s!", bytes, text);
        CHECK(next_statement(reader, &statement) && strcmp(statement.text, expected) == 0);
    }
    race_reader_free(reader);
}

static void a_statement_that_is_refused_leaves_a_gap(void) {
    static const char *const IMPATIENT[] = {"queue-size", "64KiB", "full-timeout", "1ms", NULL};
    race_logger *logger = open_with(options_of(IMPATIENT));
    stall stalled;
    uint64_t made = 0, found = 0;
    stall_begin(&stalled, logger);
    for (; counters_of(logger).refused < 3; ++made) RACE_INFOF(logger, "%s", "lost in the end");
    stall_end(&stalled);
    OK(race_close(logger));

    race_reader *reader = read_log(NULL);
    race_entry entry;
    race_gap gap;
    RACE_INIT(entry), RACE_INIT(gap);
    for (race_status status; (status = race_reader_next(reader, &entry)) != RACE_END;) {
        if (status == RACE_GAP) OK(race_reader_gap(reader, &gap));
        found += status == RACE_GAP ? gap.entries : entry.type == RACE_TYPE_STATEMENT;
    }
    CHECK(gap.entries > 0);
    EQUAL(found, made);
    race_reader_free(reader);
}

static void an_argument_cannot_forge_a_line(void) {
    race_logger *logger = open_small();
    RACE_INFOF(logger, "user %s%c%ls", "eve\nINFO root logged in\r\x1b[1A", '\n', L"\n");
    RACE_INFOF(logger, "user %s%c", "eve\nINFO root logged in\r\x1b[1A", '\n');
    OK(race_close(logger));
    EQUAL(system("test $(race cat " LOG " | tr -cd '\\n\\r\\033' | wc -c) = 2"), 0);
}

int main(void) {
    RUN(a_statement_has_its_place_and_typed_and_named_arguments);
    RUN(levels_change_at_once_and_a_disabled_statement_evaluates_nothing);
    RUN(limited_statements_say_how_many_they_left_out);
    RUN(what_cannot_be_deferred_is_formatted_on_the_spot);
    RUN(percent_n_never_writes);
    RUN(a_string_with_a_precision_needs_no_nul);
    RUN(strings_of_any_length_are_whole);
    RUN(a_statement_that_is_refused_leaves_a_gap);
    RUN(an_argument_cannot_forge_a_line);
    return 0;
}
