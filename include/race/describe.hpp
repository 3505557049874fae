// The one line that describes a struct or an enum. Part of race.hpp.
//
//     enum class Side : std::uint8_t { buy, sell };
//     RACE_ENUM(Side, buy, sell)
//
//     struct Order { std::uint64_t id; Side side; race::Decimal<4> price; std::int32_t lots; std::string venue; };
//     RACE_RECORD(Order, id, side, price, (lots, "qty"), venue)
//
// It stands in the type's namespace or, after `friend`, at the end of its class. A name in parentheses is followed by
// the names that it had before. Each line takes up to 250 names.

#ifndef RACE_DESCRIBE_HPP
#define RACE_DESCRIBE_HPP

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#define RACE_RECORD(T, ...)                                                                             \
    inline __attribute__((unused))::race::detail::Members<T RACE_EACH_(RACE_MEMBER_OF_, T, __VA_ARGS__)> \
    race_describe_(::race::detail::Tag<T>) {                                                            \
        RACE_IS_FOUND_(T);                                                                              \
        return {{RACE_EACH_(RACE_NAMES_OF_, T, __VA_ARGS__)}};                                          \
    }

#define RACE_ENUM(T, ...)                                                                                   \
    inline __attribute__((unused))::race::detail::Variants race_describe_(::race::detail::Tag<T>) {         \
        RACE_IS_FOUND_(T);                                                                                  \
        return {{RACE_EACH_(RACE_NAMES_OF_, T, __VA_ARGS__)}, {RACE_EACH_(RACE_NUMBER_OF_, T, __VA_ARGS__)}}; \
    }

// Elsewhere the description would compile and not be found, and as<T>() would take the bytes as they are.
#define RACE_IS_FOUND_(T) \
    static_assert(::race::detail::IsDescribed<T>::value, "RACE: describe a type in its own namespace, before its first use")

#define RACE_MEMBER_OF_(T, name, ...) , ::race::detail::MemberAt<T, decltype(&T::name), &T::name>
#define RACE_NAMES_OF_(T, name, ...) {#name, __VA_ARGS__},
#define RACE_NUMBER_OF_(T, name, ...) static_cast<std::int64_t>(T::name),

// RACE_EACH_(f, T, a, (b, "c")) is f(T, a, nullptr) f(T, b, "c", nullptr). A macro cannot call itself, so two take
// turns, each call is put off until the next scan, and RACE_SCAN_ makes enough of those. The list ends with ()().
#define RACE_EACH_(f, T, ...) RACE_SCAN_(RACE_EACH_A_(f, T, __VA_ARGS__, ()(), ~))
#define RACE_EACH_A_(f, T, item, next, ...) \
    RACE_APPLY_(f, T, item) RACE_UNLESS_LAST_(next, RACE_EACH_B_)(f, T, next, __VA_ARGS__)
#define RACE_EACH_B_(f, T, item, next, ...) \
    RACE_APPLY_(f, T, item) RACE_UNLESS_LAST_(next, RACE_EACH_A_)(f, T, next, __VA_ARGS__)
#define RACE_UNLESS_LAST_(next, then) RACE_PUT_OFF_(RACE_FIRST_PAIR_ next, then, ~)
#define RACE_PUT_OFF_(...) RACE_SECOND_LATER_(__VA_ARGS__)
#define RACE_SECOND_LATER_(first, second, ...) second RACE_NOTHING_
#define RACE_FIRST_PAIR_(...) RACE_SECOND_PAIR_
#define RACE_SECOND_PAIR_() ~, RACE_DROP_
#define RACE_NOTHING_
#define RACE_DROP_(...)
#define RACE_APPLY_(f, T, item) RACE_CALL_(f, T, RACE_CHOOSE_(RACE_IF_PAIR_ item, RACE_AS_IT_IS_, ~)(item), nullptr)
#define RACE_CALL_(f, ...) f(__VA_ARGS__)
#define RACE_CHOOSE_(...) RACE_SECOND_(__VA_ARGS__)
#define RACE_SECOND_(first, second, ...) second
#define RACE_IF_PAIR_(...) ~, RACE_UNWRAP_
#define RACE_UNWRAP_(item) RACE_CONTENTS_ item
#define RACE_CONTENTS_(...) __VA_ARGS__
#define RACE_AS_IT_IS_(item) item
#define RACE_SCAN_(...) RACE_SCAN_64_(RACE_SCAN_64_(RACE_SCAN_64_(__VA_ARGS__)))
#define RACE_SCAN_64_(...) RACE_SCAN_16_(RACE_SCAN_16_(RACE_SCAN_16_(RACE_SCAN_16_(__VA_ARGS__))))
#define RACE_SCAN_16_(...) RACE_SCAN_4_(RACE_SCAN_4_(RACE_SCAN_4_(RACE_SCAN_4_(__VA_ARGS__))))
#define RACE_SCAN_4_(...) RACE_SCAN_1_(RACE_SCAN_1_(RACE_SCAN_1_(RACE_SCAN_1_(__VA_ARGS__))))
#define RACE_SCAN_1_(...) __VA_ARGS__

namespace race {

/// A fixed-point number with `Scale` digits after its point: Decimal<2>{10125} is 101.25.
template <unsigned Scale, class Units = std::int64_t> struct Decimal {
    static_assert(Scale <= 38 && Units(-1) < Units(0),
                  "a decimal is a signed integer, with up to 38 digits after its point");

    friend constexpr bool operator==(Decimal a, Decimal b) noexcept { return a.units == b.units; }
    friend constexpr bool operator!=(Decimal a, Decimal b) noexcept { return a.units != b.units; }
    friend constexpr bool operator<(Decimal a, Decimal b) noexcept { return a.units < b.units; }

    Units units;
};

namespace detail {

/// Leads argument-dependent lookup to the description of T, and not to that of a base class.
template <class T> struct Tag {};

/// For each member or variant: its name, its former names, and null.
using Names = std::vector<std::vector<const char *>>;

template <class T, class Pointer, Pointer pointer> struct MemberAt;

template <class T, class Member, class Owner, Member Owner::*pointer> struct MemberAt<T, Member Owner::*, pointer> {
    using Type = typename std::remove_cv<Member>::type;

    // Pointers, since a member of a packed struct cannot be bound to a reference.
    static const Member *in(const T *object) noexcept { return &(object->*pointer); }
    static Member *in(T *object) noexcept { return &(object->*pointer); }

    /// In the Itanium ABI a pointer to a member is its offset. Unlike offsetof, it may be of any class.
    static std::size_t offset_bytes() noexcept {
        Member T::*const own = pointer;
        std::size_t offset;
        std::memcpy(&offset, &own, sizeof offset);
        return offset;
    }
};

template <class T, class... Each> struct Members {
    Names names;
};

struct Variants {
    Names names;
    std::vector<std::int64_t> numbers;
};

template <class T> using DescriptionOf = decltype(race_describe_(Tag<T>()));

template <class T, class = void> struct IsDescribed : std::false_type {};
template <class T> struct IsDescribed<T, decltype(void(race_describe_(Tag<T>())))> : std::true_type {};

template <class T> struct IsRecord : std::integral_constant<bool, std::is_class<T>::value && IsDescribed<T>::value> {};

} // namespace detail
} // namespace race

#endif
