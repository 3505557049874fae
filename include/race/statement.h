/*
 * Statements in printf's syntax, for C99 and C++98. Part of race.h.
 *
 *     RACE_INFOF(logger, "order %llu filled %d @ %.2f on %s", id, lots, price, venue);
 *
 * The format is a literal, which the compiler checks. The arguments are recorded as they are, and
 * readers do the formatting. A statement that is disabled, or whose logger is NULL, evaluates none.
 * Names that end in an underscore are not for you.
 */

#if !defined(RACE_STATEMENT_H) && defined(__GNUC__)
#define RACE_STATEMENT_H

/* C++98 has no variadic macros, but its compilers do. */
#pragma GCC system_header

#include "site.h"

/** Statements below this level are checked, but not compiled in. Define it before the #include. */
#ifndef RACE_LEVEL_FLOOR
#define RACE_LEVEL_FLOOR RACE_LEVEL_TRACE
#endif

/** The category of the statements that follow. Hide this with a macro, or a constant in a scope. */
#ifndef RACE_CATEGORY
static const char RACE_CATEGORY[] __attribute__((unused)) = "";
#endif

#define RACE_TRACEF(logger, ...) RACE_LOGF(logger, RACE_LEVEL_TRACE, RACE_CATEGORY, __VA_ARGS__)
#define RACE_DEBUGF(logger, ...) RACE_LOGF(logger, RACE_LEVEL_DEBUG, RACE_CATEGORY, __VA_ARGS__)
#define RACE_INFOF(logger, ...) RACE_LOGF(logger, RACE_LEVEL_INFO, RACE_CATEGORY, __VA_ARGS__)
#define RACE_NOTICEF(logger, ...) RACE_LOGF(logger, RACE_LEVEL_NOTICE, RACE_CATEGORY, __VA_ARGS__)
#define RACE_WARNINGF(logger, ...) RACE_LOGF(logger, RACE_LEVEL_WARNING, RACE_CATEGORY, __VA_ARGS__)
#define RACE_ERRORF(logger, ...) RACE_LOGF(logger, RACE_LEVEL_ERROR, RACE_CATEGORY, __VA_ARGS__)
#define RACE_CRITICALF(logger, ...) RACE_LOGF(logger, RACE_LEVEL_CRITICAL, RACE_CATEGORY, __VA_ARGS__)
#define RACE_WARNF RACE_WARNINGF

/** A statement of any level and category. Both are constants. */
#define RACE_LOGF(logger, level, category, ...) RACE_PRINTF_(logger, level, category, 0, 1, __VA_ARGS__)

/** Records the first call and every `n`th after it, with how many were left out. */
#define RACE_EVERY_NTHF(logger, level, n, ...) \
    RACE_PRINTF_(logger, level, RACE_CATEGORY, RACE_SITE_LIMITED, race_site_every_nth(&race_site_, n), __VA_ARGS__)

/** Records at most one call in `interval_ns`, with how many were left out. */
#define RACE_AT_MOST_EVERYF(logger, level, interval_ns, ...) \
    RACE_PRINTF_(logger, level, RACE_CATEGORY, RACE_SITE_LIMITED, \
                 race_site_at_most_every(&race_site_, interval_ns), __VA_ARGS__)

#define RACE_PRINTF_(logger, level, category, flags, is_due, ...) \
    RACE_STATEMENT_(logger, level, category, is_due, \
                    race_ask_(RACE_SITE_(flags, __VA_ARGS__), RACE_FIRST_(__VA_ARGS__, ~), NULL, 0), \
                    race_printf_(race_logger_, &race_site_, __VA_ARGS__))

/* The frame of every statement. The enum and the static refuse what is not constant. The site is all
 * zeros, so it takes no room in the program's file, and the loader has nothing to relocate. */
#define RACE_STATEMENT_(logger, level, category, is_due, ask, append) \
    do { \
        enum { race_level_ = (level) }; \
        static RACE_CONSTEXPR_ const char *const race_category_ = (category); \
        if ((int)race_level_ >= (int)(RACE_LEVEL_FLOOR)) { \
            RACE_OWN_SITE_; \
            RACE_HOLD_(logger); \
            const int race_floor_ = race_floor_of_(race_logger_, &race_site_); \
            if (race_floor_ <= (int)race_level_ + 1 && (__builtin_expect(race_floor_ != 0, 1) || ask) && (is_due)) append; \
        } \
    } while (0)

#define RACE_FIRST_(first, ...) "" first
#define RACE_REST_AS_TEXT_(first, ...) #__VA_ARGS__
#define RACE_SITE_(flags, ...) \
    race_logger_, &race_site_, race_level_, flags, race_category_, __FILE__, __LINE__, __func__, \
        RACE_REST_AS_TEXT_(__VA_ARGS__, ~)

#if defined(__cplusplus) && __cplusplus >= 201103L
#define RACE_CONSTEXPR_ constexpr
#define RACE_TYPE_OF_(value) auto
/* GCC would share an inline function's own static among plugins, and never unload them. */
extern "C++" {
template <class Tag> struct __attribute__((visibility("hidden"))) race_home_ { static race_site site; };
template <class Tag> race_site race_home_<Tag>::site;
}
#define RACE_OWN_SITE_ \
    struct race_tag_; \
    race_site &race_site_ = race_home_<race_tag_>::site
#else
#define RACE_CONSTEXPR_
#define RACE_TYPE_OF_(value) __typeof__(value)
#define RACE_OWN_SITE_ static race_site race_site_
#endif

#ifdef __cplusplus
/* C++ may also pass a race::Logger, or any pointer to one. */
extern "C++" {
inline race_logger *race_handle_(race_logger *logger) { return logger; }
template <class T> race_logger *race_handle_(T *owner);
template <class T> race_logger *race_handle_(const T &owner) { return race_handle_(owner.get()); }
template <class T> race_logger *race_handle_(T *owner) { return owner ? race_handle_(*owner) : NULL; }
}
/* The reference keeps a temporary owner alive, such as a locked weak_ptr. */
#define RACE_HOLD_(logger) \
    const RACE_TYPE_OF_(logger) &race_owner_ = (logger); \
    race_logger *const race_logger_ = race_handle_(race_owner_)
#else
#define RACE_HOLD_(logger) race_logger *const race_logger_ = (logger)
#endif

#endif
