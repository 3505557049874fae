// Finds addresses in a type at compile time. Part of race.hpp.
//
// C++ cannot list a struct's members. But it can ask whether `T{{}, {}, probe}` would compile, where
// the probe converts only to addresses: if so, the third member is one.

#ifndef RACE_ADDRESS_HPP
#define RACE_ADDRESS_HPP

// The trial initializers are partial on purpose, and are no reason to warn a program.
#pragma GCC system_header

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <type_traits>
#include <utility>

#if __cplusplus >= 201703L
#include <optional>
#include <variant>
#endif

namespace race {
namespace detail {

template <bool Value> using Bool = std::integral_constant<bool, Value>;
template <bool Condition> using If = typename std::enable_if<Condition>::type;

/// `||` and `&&` that leave the second question unasked if the first decides.
template <class First, class Second> using Or = typename std::conditional<First::value, First, Second>::type;
template <class First, class Second> using And = typename std::conditional<First::value, Second, First>::type;

#if __GNUC__ >= 7 || __clang_major__ >= 5
template <class T> struct IsAggregate : Bool<__is_aggregate(T)> {};
#else
template <class T> struct IsAggregate : std::false_type {};
#endif

template <class T> struct HoldsAddress;

/// Whether a probe for a member of Outer is asked for an address. A compiler may also ask for Outer itself.
template <class Outer, class T> using WantsAddress = And<Bool<!std::is_same<Outer, T>::value>, HoldsAddress<T>>;

template <class Outer> struct OnlyAddress {
    template <class T, class = If<WantsAddress<Outer, T>::value>> operator T() const;
};

template <class Outer> struct NoAddress {
    template <class T, If<!WantsAddress<Outer, T>::value> * = nullptr> operator T() const;
    template <class T, If<WantsAddress<Outer, T>::value> * = nullptr> operator T() const = delete;
};

struct Anything {
    template <class T> operator T() const;
};

struct Nothing {};

/// Whether T has a member at Index, and whether Probe converts to it or to its elements.
template <class T, std::size_t Index, class = void> struct HasMember : std::false_type {};
template <class T, std::size_t Index, class Probe, class = void> struct MemberTakes : std::false_type {};

// No template can repeat `{}`, so these macros write out the cases of the first 128 members.
#define RACE_SKIP_1 {},
#define RACE_SKIP_4 RACE_SKIP_1 RACE_SKIP_1 RACE_SKIP_1 RACE_SKIP_1
#define RACE_SKIP_16 RACE_SKIP_4 RACE_SKIP_4 RACE_SKIP_4 RACE_SKIP_4
#define RACE_SKIP_64 RACE_SKIP_16 RACE_SKIP_16 RACE_SKIP_16 RACE_SKIP_16
#define RACE_CASES_1(index, ...)                                                                          \
    template <class T> struct HasMember<T, index, decltype(void(T{__VA_ARGS__{}}))> : std::true_type {}; \
    template <class T, class Probe>                                                                       \
    struct MemberTakes<T, index, Probe, decltype(void(T{__VA_ARGS__ Probe()}))> : std::true_type {};
#define RACE_CASES_4(index, ...)                                                                  \
    RACE_CASES_1(index, __VA_ARGS__) RACE_CASES_1(index + 1, __VA_ARGS__ RACE_SKIP_1)             \
    RACE_CASES_1(index + 2, __VA_ARGS__ RACE_SKIP_1 RACE_SKIP_1)                                  \
    RACE_CASES_1(index + 3, __VA_ARGS__ RACE_SKIP_1 RACE_SKIP_1 RACE_SKIP_1)
#define RACE_CASES_16(index, ...)                                                                 \
    RACE_CASES_4(index, __VA_ARGS__) RACE_CASES_4(index + 4, __VA_ARGS__ RACE_SKIP_4)             \
    RACE_CASES_4(index + 8, __VA_ARGS__ RACE_SKIP_4 RACE_SKIP_4)                                  \
    RACE_CASES_4(index + 12, __VA_ARGS__ RACE_SKIP_4 RACE_SKIP_4 RACE_SKIP_4)
#define RACE_CASES_64(index, ...)                                                                 \
    RACE_CASES_16(index, __VA_ARGS__) RACE_CASES_16(index + 16, __VA_ARGS__ RACE_SKIP_16)         \
    RACE_CASES_16(index + 32, __VA_ARGS__ RACE_SKIP_16 RACE_SKIP_16)                              \
    RACE_CASES_16(index + 48, __VA_ARGS__ RACE_SKIP_16 RACE_SKIP_16 RACE_SKIP_16)
RACE_CASES_64(0, )
RACE_CASES_64(64, RACE_SKIP_64)
#undef RACE_CASES_64
#undef RACE_CASES_16
#undef RACE_CASES_4
#undef RACE_CASES_1
#undef RACE_SKIP_64
#undef RACE_SKIP_16
#undef RACE_SKIP_4
#undef RACE_SKIP_1

/// A member whose constructor takes anything at all is no address for taking the probe.
template <class T, std::size_t Index>
struct MemberIsAddress : Bool<MemberTakes<T, Index, OnlyAddress<T>>::value && !MemberTakes<T, Index, Nothing>::value> {};

template <class T, std::size_t Index = 0>
struct AddressFrom : And<HasMember<T, Index>, Or<MemberIsAddress<T, Index>, AddressFrom<T, Index + 1>>> {};

template <class T, class... Probes> auto takes(int) -> decltype(void(T{Probes()...}), std::true_type());
template <class T, class... Probes> std::false_type takes(long);
template <class Probe, class> using Replace = Probe;

/// `{}` cannot skip a member that has no default. Then every member and array element gets a probe,
/// up to 128 of them.
template <class T, class... Probes>
struct AddressAmong
    : Or<Bool<decltype(takes<T, Probes...>(0))::value && !decltype(takes<T, Replace<NoAddress<T>, Probes>...>(0))::value>,
         And<Bool<(sizeof...(Probes) < 128 && sizeof...(Probes) < sizeof(T))>, AddressAmong<T, Anything, Probes...>>> {};

/// A reference makes its struct all three of these.
template <class T>
struct HasReference : Bool<!std::is_default_constructible<T>::value && !std::is_copy_assignable<T>::value &&
                           !std::is_standard_layout<T>::value> {};

template <class T>
struct AddressInAggregate
    : std::conditional<HasMember<T, 0>::value, AddressFrom<T>, Or<HasReference<T>, AddressAmong<T>>>::type {};

// Classes hide their pointers. String views, spans and iterators are known by what only they can do.
template <class T> auto is_view(int) -> decltype(void(std::declval<T &>().remove_prefix(0)), std::true_type());
template <class T> auto is_view(long) -> decltype(void(std::declval<T &>().subspan(0)), std::true_type());
template <class T, class = typename T::iterator_category> std::true_type is_view(unsigned);
template <class T> std::false_type is_view(...);

template <class T>
struct AddressIn : Or<Bool<std::is_pointer<T>::value || std::is_member_function_pointer<T>::value>,
                      typename std::conditional<IsAggregate<T>::value, AddressInAggregate<T>,
                                                decltype(is_view<T>(0))>::type> {};

template <class T> struct AddressIn<std::reference_wrapper<T>> : std::true_type {};
template <class T> struct AddressIn<std::initializer_list<T>> : std::true_type {};
#if __cplusplus >= 201703L
template <class T> struct AddressIn<std::optional<T>> : HoldsAddress<T> {};
template <class... T> struct AddressIn<std::variant<T...>> : std::disjunction<HoldsAddress<T>...> {};
#endif

/// Whether a T can be seen to be, or to hold, an address.
template <class T>
struct HoldsAddress : AddressIn<typename std::remove_cv<typename std::remove_all_extents<T>::type>::type> {};

} // namespace detail
} // namespace race

#endif
