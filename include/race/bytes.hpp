// What can be a payload or a key. Part of race.hpp.

#ifndef RACE_BYTES_HPP
#define RACE_BYTES_HPP

#include <algorithm>
#include <cstring>
#include <string>
#include <type_traits>

#include "error.hpp"

namespace race {
namespace detail {

/// Whether the bytes of a T are all there is to it. A pointer's bytes are not what it means.
template <class T>
struct IsPlain : std::integral_constant<bool, std::is_trivially_copyable<T>::value && !std::is_pointer<T>::value> {};

template <class T> race_slice slice_of_elements(const T *elements, std::size_t count) noexcept {
    static_assert(IsPlain<T>::value, "RACE records bytes: use a trivially copyable type that is no pointer");
    return race_slice{elements, count * sizeof(T)};
}

// The last parameter ranks these: a container is its elements, even if it is trivially copyable.
template <class T>
auto slice_of(const T &container, int) noexcept -> decltype(slice_of_elements(container.data(), container.size())) {
    return slice_of_elements(container.data(), container.size());
}

template <std::size_t N> race_slice slice_of(const char (&text)[N], int) noexcept {
    return race_slice{text, static_cast<std::size_t>(std::find(text, text + N, '\0') - text)};
}

template <class T, class = typename std::enable_if<std::is_same<const T, const char>::value>::type>
race_slice slice_of(T *const &text, int) noexcept {
    // NULL with a length is what race.h refuses.
    return race_slice{text, text ? std::strlen(text) : 1};
}

template <class T> race_slice slice_of(const T &object, long) noexcept { return slice_of_elements(&object, 1); }

} // namespace detail

/// A view of bytes. These convert to it:
///
/// - a C string or a char array, up to its NUL;
/// - a container with data() and size(), such as a string, a vector or a span;
/// - a plain struct, a number, or an array of them.
class Bytes {
public:
    Bytes() noexcept : slice_{nullptr, 0} {}
    Bytes(const void *data, std::size_t size) noexcept : slice_{data, size} {}
    Bytes(race_slice slice) noexcept : slice_(slice) {}
    template <class T> Bytes(const T &value) noexcept : slice_(detail::slice_of(value, 0)) {}

    const char *data() const noexcept { return static_cast<const char *>(slice_.data); }
    std::size_t size() const noexcept { return slice_.len; }
    race_slice slice() const noexcept { return slice_; }

    /// A copy.
    std::string str() const {
        if (!data() && size() > 0) throw Error(RACE_INVALID_ARGUMENT, "the bytes are NULL");
        return std::string(data(), data() + size());
    }

private:
    race_slice slice_;
};

} // namespace race

#endif
