// The types whose values a statement records as they are, for readers to format. Part of race.hpp, from C++14 on.

#ifndef RACE_ARGUMENT_HPP
#define RACE_ARGUMENT_HPP

#include <chrono>
#include <cstddef>
#include <utility>

#include "bytes.hpp"
#include "capture.hpp"

namespace race {
namespace detail {

template <bool condition> using When = std::enable_if_t<condition>;
template <class T, class A, class B>
using IsEither = std::integral_constant<bool, std::is_same<T, A>::value || std::is_same<T, B>::value>;
template <class T>
using IsCharacter =
    std::integral_constant<bool, IsEither<T, char, wchar_t>::value || IsEither<T, char16_t, char32_t>::value>;

/// For each such type it has a `Capture`, and `of(value)`, which gives something that converts to that.
template <class T, class = void> struct Deferred {};

template <Sort sort, race_argument_kind kind, class T> struct AsItIs {
    using Capture = Number<sort, kind, T>;
    static Capture of(T value) noexcept { return {value}; }
};

template <> struct Deferred<bool> : AsItIs<Sort::boolean, RACE_ARGUMENT_BOOL, bool> {};
template <> struct Deferred<char> : AsItIs<Sort::character, RACE_ARGUMENT_CHAR, char> {};
template <> struct Deferred<float> : AsItIs<Sort::floating, RACE_ARGUMENT_F32, float> {};
template <> struct Deferred<double> : AsItIs<Sort::floating, RACE_ARGUMENT_F64, double> {};

#ifdef __SIZEOF_INT128__
template <> struct Deferred<__int128_t> : AsItIs<Sort::signed_integer, RACE_ARGUMENT_I128, __int128_t> {};
template <> struct Deferred<__uint128_t> : AsItIs<Sort::unsigned_integer, RACE_ARGUMENT_U128, __uint128_t> {};
#endif

/// The kinds of each sign are in the order of their sizes.
template <class T>
struct Deferred<T, When<std::is_integral<T>::value && !IsCharacter<T>::value>>
    : AsItIs<std::is_signed<T>::value ? Sort::signed_integer : Sort::unsigned_integer,
             (std::is_signed<T>::value ? RACE_ARGUMENT_I8 : RACE_ARGUMENT_U8) + __builtin_ctz(sizeof(T)), T> {};

template <class T> struct Deferred<T *, When<!IsCharacter<std::remove_const_t<T>>::value>> {
    using Capture = Number<Sort::pointer, RACE_ARGUMENT_ADDRESS, std::uint64_t>;
    static Capture of(T *pointer) noexcept { return {reinterpret_cast<std::uintptr_t>(pointer)}; }
};

template <> struct Deferred<std::nullptr_t> : Deferred<const void *> {};

template <class T> struct Deferred<T *, When<std::is_same<const T, const char>::value>> {
    using Capture = View<Sort::c_string, RACE_ARGUMENT_STRING>;
    static Capture of(const char *text) noexcept { return {text, text ? std::strlen(text) : 1}; }
};

template <> struct Deferred<char[]> : Deferred<const char *> {};

/// An array ends at its NUL, or else at its end.
template <std::size_t N> struct Deferred<char[N]> {
    using Capture = View<Sort::c_string, RACE_ARGUMENT_STRING>;

    static Capture of(const char (&text)[N]) noexcept {
        const auto *end = static_cast<const char *>(std::memchr(text, '\0', N));
        return {text, end ? static_cast<std::size_t>(end - text) : N};
    }
};

template <class T, class = void> struct IsString : std::false_type {};
template <class T>
struct IsString<T, When<std::is_same<typename T::traits_type::char_type, char>::value>> : std::true_type {};

#ifdef __cpp_lib_byte
template <class T> using IsByte = IsEither<T, unsigned char, std::byte>;
#else
template <class T> using IsByte = std::is_same<T, unsigned char>;
#endif

template <class T>
using ElementOf = std::decay_t<decltype(void(std::declval<const T &>().size()), *std::declval<const T &>().data())>;

using StringView = View<Sort::string, RACE_ARGUMENT_STRING>;
using BytesView = View<Sort::bytes, RACE_ARGUMENT_BYTES>;

/// Strings and their views, and contiguous containers of bytes.
template <class T> struct Deferred<T, When<IsByte<ElementOf<T>>::value || IsString<T>::value>> {
    using Capture = std::conditional_t<IsString<T>::value, StringView, BytesView>;
    static Capture of(const T &view) noexcept { return {view.data(), static_cast<std::size_t>(view.size())}; }
};

template <class T, std::size_t N> struct Deferred<T[N], When<IsByte<T>::value>> {
    using Capture = BytesView;
    static Capture of(const T (&bytes)[N]) noexcept { return {bytes, N}; }
};

/// A struct with padding is copied, to clear that.
template <> struct Deferred<Bytes> {
    using Capture = BytesView;

    struct Cleared {
        operator Capture() const noexcept { return {copy.empty() ? bytes.data() : copy.data(), bytes.size()}; }

        Bytes bytes;
        std::string copy;
    };

    static Cleared of(Bytes bytes) { return {bytes, bytes.is_padded() ? bytes.str() : std::string()}; }
};

template <> struct Deferred<race_slice> : Deferred<Bytes> {};

template <class Rep, class Period>
struct Deferred<std::chrono::duration<Rep, Period>, When<std::is_arithmetic<Rep>::value>> {
    using Count = std::conditional_t<std::is_integral<Rep>::value, std::int64_t, double>;
    using Capture =
        Number<Sort::chrono, std::is_integral<Rep>::value ? RACE_ARGUMENT_DURATION : RACE_ARGUMENT_F64_DURATION, Count,
               Period>;
    static Capture of(std::chrono::duration<Rep, Period> span) noexcept { return {static_cast<Count>(span.count())}; }
};

template <class Duration>
struct Deferred<std::chrono::time_point<std::chrono::system_clock, Duration>,
                When<std::is_integral<typename Duration::rep>::value>> {
    using Capture = Number<Sort::chrono, RACE_ARGUMENT_TIME, std::int64_t, typename Duration::period>;

    static Capture of(std::chrono::time_point<std::chrono::system_clock, Duration> time) noexcept {
        return {static_cast<std::int64_t>(time.time_since_epoch().count())};
    }
};

/// Only the system clock knows the date. Any other time point is its distance from its clock's epoch.
template <class Clock, class Duration>
struct Deferred<std::chrono::time_point<Clock, Duration>,
                When<!std::is_same<Clock, std::chrono::system_clock>::value>> {
    using Capture = typename Deferred<Duration>::Capture;
    static Capture of(std::chrono::time_point<Clock, Duration> time) noexcept {
        return Deferred<Duration>::of(time.time_since_epoch());
    }
};

} // namespace detail
} // namespace race

#endif
