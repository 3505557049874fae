// Lets statements take any type that has a fmt::formatter, and the specs of <fmt/chrono.h>.
// race.hpp includes this by itself if {fmt} was included before it. It needs C++14, and {fmt} 8 or later.

#ifndef RACE_FMT_HPP
#define RACE_FMT_HPP

// A copy that is already there, such as spdlog's, is the one to use.
#ifndef FMT_VERSION
#include <fmt/format.h>
#endif

#include <iterator>

#include "race/formatters.hpp"

namespace race {
namespace detail {

/// Before its version 10, {fmt} takes any plain enum for an int, even one that has an operator<<.
template <class T>
using HasFmtFormatter =
    std::conditional_t<std::is_enum<T>::value, std::is_default_constructible<fmt::formatter<T>>, fmt::is_formattable<T>>;

template <class T> struct FmtFormatter<T, When<HasFmtFormatter<T>::value>> : std::true_type {
    static_assert(!fmt::detail::is_named_arg<T>::value,
                  "RACE: pass the value without fmt::arg; {name} takes the next argument");

    static std::string format(Spec<>, const T &value) { return format("{}", value); }

    /// Hidden, since GCC's shared copy of `field` would keep a plugin from being unloaded.
    template <char... spec>
    __attribute__((visibility("hidden"))) static std::string format(Spec<spec...>, const T &value) {
        static constexpr char field[] = {'{', ':', spec..., '}', '\0'};
#ifdef FMT_STRING
        // The formatter checks its spec at compile time.
        return fmt::format(FMT_STRING(field), value);
#else
        return format(field, value);
#endif
    }

    static std::string format(const char *field, const T &value) {
        std::string text;
        fmt::vformat_to(std::back_inserter(text), field, fmt::make_format_args(value));
        return text;
    }
};

} // namespace detail
} // namespace race

#endif
