/* Readers render printf's formats as the C library does. */

#include <errno.h>
#include <stddef.h>

#include "draw.h"

enum { VALUES = 4, MAX_TEXT_BYTES = 2048 };

#pragma GCC diagnostic ignored "-Wformat-security"

/* RACE_INFOF takes only literals, so these formats go to what it expands to. */
#define BOTH(...)                                                                   \
    (errno = error, snprintf(expected, MAX_TEXT_BYTES, __VA_ARGS__), errno = error, \
     race_printf_(logger, site, __VA_ARGS__))
#define WITH_STARS(value)                             \
    (stars == 0   ? BOTH(format, value, "end")        \
     : stars == 1 ? BOTH(format, first, value, "end") \
                  : BOTH(format, first, second, value, "end"))

typedef struct {
    char format[64], conversion;
    const char *length;
    int stars;
} directive;

static int add_extent(char *format, int most) {
    const int kind = below(4);
    if (kind == 0) strcat(format, "*");
    if (kind >= 2) sprintf(format + strlen(format), "%d", 1 + below((size_t)most) - (strchr(format, '.') != NULL));
    return kind == 0;
}

static directive draw_directive(void) {
    static const char *const LENGTHS[] = {"", "", "hh", "h", "l", "ll", "z", "j", "t"};
    static const char CONVERSIONS[] = "diuoxXbfFeEgGaAfgcsspm";
    directive drawn = {"100%% [%", CONVERSIONS[below(sizeof CONVERSIONS - 1)], "", 0};
    if (strchr("diuoxXb", drawn.conversion)) drawn.length = ONE_OF(LENGTHS);
    for (int flags = below(4); flags > 0; --flags)
        strncat(drawn.format, &"-+ 0#"[below(drawn.conversion == 'm' ? 4 : 5)], 1);
    drawn.stars = add_extent(drawn.format, 30);
    if (below(2)) {
        strcat(drawn.format, ".");
        drawn.stars += add_extent(drawn.format, below(20) ? 24 : 1200);
    }
    sprintf(drawn.format + strlen(drawn.format), "%s%c] %%s", drawn.length, drawn.conversion);
    return drawn;
}

static void print_both_ways(race_logger *logger, race_site *site, const directive *drawn, char *expected) {
    const char *format = drawn->format, *text = below(8) ? draw_text() : NULL;
    const int stars = drawn->stars, first = below(60) - 25, second = below(30) - 5, error = below(140);
    const uint64_t integer = draw_integer();
    const double real = draw_double();
    if (drawn->conversion == 'm') {
        WITH_STARS("end");
    } else if (drawn->conversion == 's') {
        WITH_STARS(text);
    } else if (drawn->conversion == 'p') {
        WITH_STARS((void *)(uintptr_t)integer);
    } else if (drawn->conversion == 'c') {
        WITH_STARS((int)(integer | 1));
    } else if (strchr("fFeEgGaA", drawn->conversion)) {
        WITH_STARS(real);
    } else if (drawn->length[0] == '\0' || drawn->length[0] == 'h') {
        WITH_STARS((int)integer);
    } else {
        WITH_STARS(integer);
    }
}

/* Where rounding carries %#.2g into an exponent, glibc drops the zeros that C demands: 1.e+02 for 1.0e+02. */
static int is_glibcs_bug(const char *format, const char *printed) {
    return strchr(format, '#') && strcasestr(format, "g]") && strcasestr(printed, "1.e+");
}

static void thousands_of_formats_and_values_read_as_snprintf_prints_them(void) {
    const size_t formats = setting("RACE_FORMATS", 10000);
    char **expected = calloc(formats * VALUES, sizeof *expected), text[MAX_TEXT_BYTES];
    race_logger *logger = open_small();
    start_drawing();
    for (size_t at = 0; at < formats * VALUES;) {
        const directive drawn = draw_directive();
        race_site site = {0};
        OK(race_site_describe(&site, &(race_site_info){.size = sizeof(race_site_info), .format = drawn.format}));
        for (int value = 0; value < VALUES; ++value) {
            print_both_ways(logger, &site, &drawn, text);
            expected[at++] = strdup(text);
        }
    }
    OK(race_close(logger));

    race_reader *reader = read_log(NULL);
    race_statement statement;
    int wrong = 0;
    for (size_t at = 0; at < formats * VALUES; ++at) {
        CHECK(next_statement(reader, &statement));
        CHECK(strchr(statement.format, '[')); /* It was not formatted on the spot. */
        if (strcmp(statement.text, expected[at]) != 0 && !is_glibcs_bug(statement.format, expected[at]) &&
            ++wrong <= 20)
            fprintf(stderr, "%s\n  gave %s\n  not  %s\n", statement.format, statement.text, expected[at]);
        free(expected[at]);
    }
    EQUAL(wrong, 0);
    race_reader_free(reader);
    free(expected);
}

int main(void) { RUN(thousands_of_formats_and_values_read_as_snprintf_prints_them); }
