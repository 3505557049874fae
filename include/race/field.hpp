// Fields of declared structs, with their kinds deduced. Part of race.hpp.

#ifndef RACE_FIELD_HPP
#define RACE_FIELD_HPP

#include <array>
#include <cstddef>
#include <type_traits>

#include "../race.h"

/// A race_field for a member of the struct T: a bool, number or enum, or an array of them.
///
///     logger.declare<Quote>(QUOTE, "quote", {RACE_MEMBER(Quote, price), RACE_MEMBER(Quote, symbol)});
#define RACE_MEMBER(T, member) \
    ::race::detail::Member<typename std::remove_cv<decltype(T::member)>::type>::field(#member, offsetof(T, member))

namespace race {
namespace detail {

template <class T, bool = std::is_enum<T>::value> struct Kind {
    static_assert(std::is_arithmetic<T>::value, "a field is a bool, a number or an enum, or an array of them");
    static constexpr race_field_kind value = std::is_same<T, bool>::value       ? RACE_BOOL
                                             : std::is_same<T, char>::value     ? RACE_CHAR
                                             : std::is_floating_point<T>::value ? RACE_FLOAT
                                             : std::is_signed<T>::value         ? RACE_SIGNED
                                                                                : RACE_UNSIGNED;
};

template <class T> struct Kind<T, true> : Kind<typename std::underlying_type<T>::type> {};

template <class T, std::size_t Count = 0> struct Member {
    static constexpr race_field field(const char *name, std::size_t offset_bytes) {
        return race_field{
            sizeof(race_field), name, Kind<T>::value, offset_bytes, sizeof(T), Count, nullptr, nullptr, 0, 0, 0, 0};
    }
};

template <class T, std::size_t Count> struct Member<T[Count], 0> : Member<T, Count> {};
template <class T, std::size_t Count> struct Member<std::array<T, Count>, 0> : Member<T, Count> {};

} // namespace detail
} // namespace race

#endif
