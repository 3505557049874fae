/* What the statement macros call. Part of race.h, and nothing in it is for you. */

#ifndef RACE_SITE_H
#define RACE_SITE_H

#pragma GCC system_header

#include <errno.h>
#include <stdarg.h>

#include "../race.h"

/* What a race_logger begins with. */
typedef struct __attribute__((may_alias)) {
    /* For each category, the lowest level that is recorded plus one; or 0 if the library must be asked. */
    const uint8_t *floors;
    uint32_t pid;
} race_front_;

static __inline__ __attribute__((always_inline)) int race_floor_of_(race_logger *logger, const race_site *site) {
    const uint16_t slot = __atomic_load_n(&site->slot, __ATOMIC_ACQUIRE);
    if (__builtin_expect(!logger, 0)) return 256;
    return __atomic_load_n(((const race_front_ *)logger)->floors + slot, __ATOMIC_RELAXED);
}

/* Whether a statement is enabled. The arguments have yet to be evaluated, so errno must stay as it is. */
static __inline__ __attribute__((cold)) int race_ask_(race_logger *logger, race_site *site, race_level level,
                                                      race_site_flags flags, const char *category, const char *file,
                                                      uint32_t line, const char *function, const char *source,
                                                      const char *format, const race_argument *arguments,
                                                      size_t argument_count) {
    const int callers_errno = errno;
    int is_enabled;
    race_site_info info;
    RACE_INIT(info);
    info.level = level;
    info.flags = flags;
    info.category = category;
    info.file = file;
    info.line = line;
    info.function = function;
    info.source = source;
    info.format = format;
    info.arguments = arguments;
    info.argument_count = argument_count;
    race_site_describe(site, &info);
    is_enabled = race_site_is_enabled(logger, site);
    errno = callers_errno;
    return is_enabled;
}

/* A statement whose strings have more than this in all is passed as words. */
#define RACE_PACKED_TEXT_BYTES_ 512

/* The library's own thread-local storage would cost each statement a call. The pid reveals a fork. */
static __inline__ __attribute__((always_inline)) char *race_pack_thread_(char *at, race_logger *logger) {
    static __thread uint32_t pid_and_thread[2];
    if (__builtin_expect(pid_and_thread[0] != ((const race_front_ *)logger)->pid, 0)) {
        pid_and_thread[1] = race_thread_id(logger);
        pid_and_thread[0] = ((const race_front_ *)logger)->pid;
    }
    __builtin_memcpy(at, &pid_and_thread[1], 4);
    return at + 4;
}

/* Short strings are copied in line, since a call of memcpy would be a fifth of the statement's time. */
static __inline__ __attribute__((always_inline)) char *race_pack_text_(char *at, const char *text, size_t size) {
    const uint32_t length = (uint32_t)size;
    __builtin_memcpy(at, &length, 4);
    at += 4;
    if (size - 4 < 4) {
        __builtin_memcpy(at, text, 4);
        __builtin_memcpy(at + size - 4, text + size - 4, 4);
    } else if (size - 8 <= 8) {
        __builtin_memcpy(at, text, 8);
        __builtin_memcpy(at + size - 8, text + size - 8, 8);
    } else if (size > 16) {
        size_t unknown = size;
        __asm__("" : "+r"(unknown)); /* GCC would use `rep movs` for a size that it knows to be bounded. */
        __builtin_memcpy(at, text, unknown);
    } else if (size > 0) {
        at[0] = text[0], at[size / 2] = text[size / 2], at[size - 1] = text[size - 1];
    }
    return at + size;
}

/* For the few formats that readers cannot render. The library has disarmed any %n in `format`. */
static __inline__ __attribute__((cold)) void race_format_now_(race_logger *logger, race_site *site, const char *format,
                                                              va_list arguments) {
    const int callers_errno = errno;
    char small[512], *large = NULL;
    uint64_t words[2];
    va_list again;
    int length;
    __builtin_va_copy(again, arguments);
    length = __builtin_vsnprintf(small, sizeof small, format, arguments);
    if (length >= (int)sizeof small) {
        large = (char *)__builtin_malloc((size_t)length + 1);
        if (large) errno = callers_errno;
        length = large ? __builtin_vsnprintf(large, (size_t)length + 1, format, again) : -1;
    }
    va_end(again);
    words[0] = (uintptr_t)(large && length >= 0 ? large : small);
    if (length < 0)
        length = __builtin_snprintf(small, sizeof small, "(cannot format \"%.300s\": %.100s)", format, strerror(errno));
    words[1] = (uint64_t)length;
    race_site_append(logger, site, words);
    __builtin_free(large);
}

/* The way that takes every statement. */
static __inline__ void race_vprintf_(race_logger *logger, race_site *site, va_list arguments) {
    const char *type = __atomic_load_n(&site->types, __ATOMIC_ACQUIRE);
    uint64_t words[RACE_MAX_ARGUMENTS], *word = words;
    if (type && *type == '=') {
        race_format_now_(logger, site, type + 1, arguments);
        return;
    }
    for (; type && *type; ++type, ++word) {
        if (*type == 'i') {
            *word = va_arg(arguments, unsigned);
        } else if (*type == 'l') {
            *word = va_arg(arguments, uint64_t);
        } else if (*type == 'd') {
            const double value = va_arg(arguments, double);
            __builtin_memcpy(word, &value, sizeof value);
        } else {
            *word = (uintptr_t)va_arg(arguments, const void *);
        }
    }
    race_site_append(logger, site, word == words ? NULL : words);
}

/* Only C can read variable arguments. The library has told the site which types to expect. */
static __inline__ __attribute__((format(printf, 3, 4))) void race_printf_(race_logger *logger, race_site *site,
                                                                          const char *format, ...) {
    va_list again;
    if (__builtin_expect(__atomic_load_n(&site->packed, __ATOMIC_ACQUIRE) != NULL, 1)) {
        char payload[RACE_PACKED_TEXT_BYTES_ + 8 * RACE_MAX_ARGUMENTS + 8], *at = race_pack_thread_(payload, logger);
        const char *type = __atomic_load_n(&site->types, __ATOMIC_RELAXED);
        va_list arguments;
        va_start(arguments, format);
        for (; *type; ++type) {
            if (*type == 'i') {
                const int value = va_arg(arguments, int);
                __builtin_memcpy(at, &value, 4);
                at += 4;
            } else if (*type == 's') {
                const char *const text = va_arg(arguments, const char *);
                const size_t size = text ? __builtin_strlen(text) : RACE_PACKED_TEXT_BYTES_;
                if (__builtin_expect((size_t)(at - payload) + size > RACE_PACKED_TEXT_BYTES_, 0)) break;
                at = race_pack_text_(at, text, size);
            } else if (*type == 'd') {
                const double value = va_arg(arguments, double);
                __builtin_memcpy(at, &value, 8);
                at += 8;
            } else {
                const uint64_t value =
                    *type == 'l' ? va_arg(arguments, uint64_t) : (uintptr_t)va_arg(arguments, const void *);
                __builtin_memcpy(at, &value, 8);
                at += 8;
            }
        }
        va_end(arguments);
        if (!*type) {
            race_site_append_packed(logger, site, payload, (size_t)(at - payload));
            return;
        }
    }
    va_start(again, format);
    race_vprintf_(logger, site, again);
    va_end(again);
}

#endif
