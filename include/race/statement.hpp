// Statements in {fmt}'s syntax, from C++14 on. Part of race.hpp.
//
//     RACE_INFO(logger, "order {} filled {} @ {:.2f} on {}", id, lots, price, venue);
//
// The format is a literal, and a wrong one does not compile. `logger` is a race::Logger, any pointer
// to one, or a race_logger *. statement.h has RACE_CATEGORY, RACE_LEVEL_FLOOR and the rest.

#ifndef RACE_STATEMENT_HPP
#define RACE_STATEMENT_HPP

#include "../race.h"

#define RACE_TRACE(logger, ...) RACE_LOG(logger, RACE_LEVEL_TRACE, RACE_CATEGORY, __VA_ARGS__)
#define RACE_DEBUG(logger, ...) RACE_LOG(logger, RACE_LEVEL_DEBUG, RACE_CATEGORY, __VA_ARGS__)
#define RACE_INFO(logger, ...) RACE_LOG(logger, RACE_LEVEL_INFO, RACE_CATEGORY, __VA_ARGS__)
#define RACE_NOTICE(logger, ...) RACE_LOG(logger, RACE_LEVEL_NOTICE, RACE_CATEGORY, __VA_ARGS__)
#define RACE_WARNING(logger, ...) RACE_LOG(logger, RACE_LEVEL_WARNING, RACE_CATEGORY, __VA_ARGS__)
#define RACE_ERROR(logger, ...) RACE_LOG(logger, RACE_LEVEL_ERROR, RACE_CATEGORY, __VA_ARGS__)
#define RACE_CRITICAL(logger, ...) RACE_LOG(logger, RACE_LEVEL_CRITICAL, RACE_CATEGORY, __VA_ARGS__)
#define RACE_WARN RACE_WARNING

/// A statement of any level and category. Both are constants.
#define RACE_LOG(logger, level, category, ...) RACE_FORMAT_(logger, level, category, 0, true, __VA_ARGS__)

/// Records the first call and every `n`th after it, with how many were left out.
#define RACE_EVERY_NTH(logger, level, n, ...) \
    RACE_FORMAT_(logger, level, RACE_CATEGORY, RACE_SITE_LIMITED, race_site_every_nth(&race_site_, n), __VA_ARGS__)

/// Records at most one call in `interval`, a std::chrono::duration, with how many were left out.
#define RACE_AT_MOST_EVERY(logger, level, interval, ...)                                       \
    RACE_FORMAT_(logger, level, RACE_CATEGORY, RACE_SITE_LIMITED,                              \
                 race_site_at_most_every(&race_site_, ::race::detail::nanoseconds(interval)), __VA_ARGS__)

#if __cplusplus < 201402L

#define RACE_FORMAT_(...) static_assert(false, "RACE: statements with {} need C++14; RACE_INFOF and its siblings do not")

#else

#include "formatters.hpp"

#if defined(FMT_VERSION) && FMT_VERSION >= 80000
#include "../race_fmt.hpp"
#endif

// The conditional yields the arguments' types without evaluating them. Unlike decltype, it allows lambdas.
#define RACE_FORMAT_(logger, level, category, flags, is_due, ...)                                                \
    do {                                                                                                         \
        struct race_format_ {                                                                                    \
            static constexpr const char *text() { return RACE_FIRST_(__VA_ARGS__, ~); }                          \
        };                                                                                                       \
        RACE_STATEMENT_(logger, level, category, is_due,                                                         \
                        (true ? ::race::detail::AnyCall() : ::race::detail::call_of<race_format_>(__VA_ARGS__))  \
                            .ask(RACE_SITE_(RACE_SITE_FMT | flags, __VA_ARGS__), RACE_FIRST_(__VA_ARGS__, ~)),   \
                        ::race::detail::append<race_format_>(race_logger_, &race_site_, __VA_ARGS__));           \
    } while (false)

namespace race {
namespace detail {

template <class Rep, class Period> constexpr std::int64_t nanoseconds(std::chrono::duration<Rep, Period> span) {
    return std::chrono::duration_cast<std::chrono::nanoseconds>(span).count();
}

/// The way that an argument of type T goes, if the format needs it in this form.
template <Form form, class T, class Format, std::size_t spec_begin, class SpecIndexes> struct Way;

template <class T, class Format, std::size_t begin, std::size_t... i>
struct Way<Form::on_the_spot, T, Format, begin, std::index_sequence<i...>> {
    using type = OnTheSpot<T, Spec<Format::text()[begin + i]...>>;
};

template <Form form, class T, class Format, std::size_t spec_begin, class SpecIndexes> struct Way {
    using type = std::conditional_t<form == Form::address, Deferred<const void *>, Argument<T>>;
};

template <class... Each> struct Ways {
    using TheCall = Call<typename Each::Capture...>;

    template <class... Args>
    __attribute__((always_inline)) static void append(race_logger *logger, race_site *site, const Args &...args) {
        TheCall::append(logger, site, Each::of(args)...);
    }
};

template <class Format, class Indexes, class... Args> struct Statement;

template <class Format, std::size_t... i, class... Args> struct Statement<Format, std::index_sequence<i...>, Args...> {
    static_assert(sizeof...(Args) <= RACE_MAX_ARGUMENTS, "RACE: a statement has at most 64 arguments");
    static constexpr FormatCheck<sizeof...(Args)> CHECK{Format::text(), Argument<Args>::Capture::SORT...};
    static_assert(sizeof(Explain<CHECK.mistake, CHECK.culprit>), "");

    using type = Ways<typename Way<CHECK.mistake == Mistake::none ? CHECK.forms[i] : Form::value, Args, Format,
                                   CHECK.specs[i].begin, std::make_index_sequence<CHECK.specs[i].size>>::type...>;
};

template <class Format, class... Args>
using WaysOf = typename Statement<Format, std::index_sequence_for<Args...>, std::remove_volatile_t<Args>...>::type;

struct AnyCall {
    template <class... Captures> constexpr operator Call<Captures...>() const noexcept { return {}; }
};

template <class Format, class... Args> inline auto call_of(const char *, const Args &...) noexcept {
    return typename WaysOf<Format, Args...>::TheCall();
}

template <class Format, class... Args>
__attribute__((always_inline)) inline void append(race_logger *logger, race_site *site, const char *, const Args &...args) {
    WaysOf<Format, Args...>::append(logger, site, args...);
}

} // namespace detail
} // namespace race

#endif
#endif
