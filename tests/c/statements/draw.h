/* Seeded values for the property tests, with more than their share of edge cases.
 * RACE_SEED asks for others, and RACE_FORMATS for more. */

#ifndef DRAW_H
#define DRAW_H

#include <math.h>

#include "texts.h"

static uint64_t seed;

static inline uint64_t setting(const char *name, uint64_t otherwise) {
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : otherwise;
}

static inline void start_drawing(void) { seed = setting("RACE_SEED", 1); }

/* SplitMix64 */
static inline uint64_t draw(void) {
    uint64_t mixed = seed += 0x9e3779b97f4a7c15u;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9u;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebu;
    return mixed ^ mixed >> 31;
}

static inline int below(size_t bound) { return (int)(draw() % bound); }

#define ONE_OF(array) ((array)[below(COUNT(array))])

static inline uint64_t draw_integer(void) {
    const uint64_t bits = below(4) ? draw() : UINT64_MAX;
    const uint64_t magnitude = below(10) ? bits >> below(64) : 0;
    return below(3) ? magnitude : below(2) ? ~magnitude : 0 - magnitude;
}

static inline double draw_double(void) {
    static const double EDGES[] = {
        0,    1,    0.5,  1.5,     2.5,           0.125,     9.5,    99.95,  1e-4,   1e-5,
        1e7,  1e15, 1e16, 1e22,    5e-324,        0x1p-1022, 0x1p52, 0x1p53, 0x1p64, 0x1.fffffffffffffp1023,
        1e23, 1e6,  1e5,  9999999, 0.00009999995, INFINITY,  NAN};
    const double sign = below(3) ? 1 : -1, digits = (double)(draw_integer() % 100000000);
    const uint64_t bits = draw();
    double any;
    memcpy(&any, &bits, sizeof any);
    switch (below(5)) {
    case 0: return copysign(ONE_OF(EDGES), sign);
    case 1: return any;
    case 2: return sign * ldexp(digits, -below(16)); /* These have ties. */
    default: return sign * digits * pow(10, below(28) - 16);
    }
}

static inline const char *draw_text(void) {
    static const char *const TEXTS[] = {"",
                                        "x",
                                        "XNAS",
                                        "two\nlines\t\r\x1b[2J\x7f",
                                        "100%s {} \"it's\" \\",
                                        "naïve café",
                                        "日本語のテキスト",
                                        "🦀 e\xcc\x81 \xe2\x80\x8b\xc2\xa0\xf3\xa0\x80\x81",
                                        "cut\xe2\x82 \xff\xfe\xc3",
                                        "a text that is longer than any width or precision that is drawn"};
    return ONE_OF(TEXTS);
}

#endif
