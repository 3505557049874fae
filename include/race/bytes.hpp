// What can be a payload or a key. Part of race.hpp.

#ifndef RACE_BYTES_HPP
#define RACE_BYTES_HPP

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <type_traits>

#include "address.hpp"
#include "error.hpp"
#include "padding.hpp"
#include "record.hpp"

namespace race {
namespace detail {

/// Whether the bytes of a T are all there is to it. A pointer's bytes are not what it means.
template <class T>
struct IsPlain : std::integral_constant<bool, std::is_trivially_copyable<T>::value && !std::is_pointer<T>::value> {};

/// Bytes, and what clears the padding in a copy of them.
struct Source {
    race_slice slice;
    Clear clear;
};

template <class T> Source source_of_elements(const T *elements, std::size_t count) noexcept {
    static_assert(IsPlain<T>::value, "RACE records bytes: use a trivially copyable type that is no pointer");
    static_assert(!And<IsPlain<T>, HoldsAddress<T>>::value,
                  "RACE records bytes, and this type holds an address (a pointer, reference, view or iterator): "
                  "record what it points to");
    static_assert(!IsPacked<T>::value,
                  "RACE: this record is not its bytes: give it whole to append, put, collect or copy");
    using Element = typename std::remove_cv<typename std::remove_all_extents<T>::type>::type;
    constexpr Clear clear = Clearing<typename std::conditional<IsPlain<T>::value, Element, char>::type>::clear();
    return Source{{elements, count * sizeof(T)}, clear};
}

// The last parameter ranks these: a container is its elements, even if it is trivially copyable.
template <class T>
auto source_of(const T &container, int) noexcept -> decltype(source_of_elements(container.data(), container.size())) {
    return source_of_elements(container.data(), container.size());
}

template <std::size_t N> Source source_of(const char (&text)[N], int) noexcept {
    return source_of_elements(text, static_cast<std::size_t>(std::find(text, text + N, '\0') - text));
}

template <class T, class = typename std::enable_if<std::is_same<const T, const char>::value>::type>
Source source_of(T *const &text, int) noexcept {
    // NULL with a length is what race.h refuses.
    return source_of_elements(text, text ? std::strlen(text) : 1);
}

template <class T> Source source_of(const T &object, long) noexcept { return source_of_elements(&object, 1); }

/// The kind of a T that a type may take as a number for its key, or 0.
template <class T> constexpr race_field_kind kind_of_key() {
    using IsNumber = std::integral_constant<bool, !std::is_same<T, bool>::value && !std::is_same<T, char>::value>;
    return std::is_integral<T>::value && IsNumber::value && sizeof(T) <= 8
               ? (std::is_signed<T>::value ? RACE_SIGNED : RACE_UNSIGNED)
               : 0;
}

} // namespace detail

/// A view of bytes. These convert to it:
///
/// - a C string or a char array, up to its NUL;
/// - a container with data() and size(), such as a string, a vector or a span;
/// - a plain struct, a number, or an array of them.
///
/// It remembers where a struct's padding is, and every call that takes it records zeros there.
/// A pointer and a size are recorded as they are.
class Bytes {
public:
    Bytes() noexcept : Bytes(nullptr, 0) {}
    Bytes(const void *data, std::size_t size) noexcept : source_{{data, size}, nullptr} {}
    Bytes(race_slice slice) noexcept : source_{slice, nullptr} {}
    template <class T>
    Bytes(const T &value) noexcept : source_(detail::source_of(value, 0)), kind_(detail::kind_of_key<T>()) {}

    /// The bytes where they lie, padding and all.
    const char *data() const noexcept { return static_cast<const char *>(source_.slice.data); }
    std::size_t size() const noexcept { return source_.slice.len; }
    race_slice slice() const noexcept { return source_.slice; }

    /// Whether a copy has padding to clear.
    bool is_padded() const noexcept { return source_.clear && data(); }

    /// Copies the bytes, with zeros for padding, to an address that is aligned to 8.
    void copy_to(void *target) const noexcept {
        if (data()) std::memcpy(target, data(), size());
        if (is_padded()) source_.clear(static_cast<unsigned char *>(target), size());
    }

    /// A copy, with zeros for padding.
    std::string str() const;

    /// RACE_SIGNED or RACE_UNSIGNED if it was made from an integer, or else 0.
    race_field_kind number_kind() const noexcept { return kind_; }

    /// That integer, cast.
    std::uint64_t number() const noexcept {
        std::uint64_t bits = 0;
        std::memcpy(&bits, data(), std::min(size(), sizeof bits));
        const std::uint64_t sign = kind_ == RACE_SIGNED ? std::uint64_t(1) << (8 * size() - 1) : 0;
        return (bits ^ sign) - sign;
    }

private:
    detail::Source source_;
    race_field_kind kind_ = 0;
};

namespace detail {

/// Room for copies whose padding is cleared. It is on the stack if they are small.
class Scratch {
public:
    static constexpr std::size_t STACK_BYTES = 1024;

    /// What a copy takes. One that race.h would refuse is not made.
    static std::size_t room_for(Bytes bytes) noexcept {
        return bytes.is_padded() && bytes.size() <= RACE_MAX_PAYLOAD_BYTES ? (bytes.size() + 7) / 8 * 8 : 0;
    }

    explicit Scratch(std::size_t size_bytes) noexcept
        : heap_(size_bytes > STACK_BYTES ? new (std::nothrow) unsigned char[size_bytes] : nullptr),
          next_(size_bytes > STACK_BYTES ? heap_.get() : stack_) {}

    /// The bytes themselves, or a copy if they are padded. Null if there is no room, which race.h then refuses.
    race_slice cleared(Bytes bytes) noexcept {
        if (room_for(bytes) == 0) return bytes.slice();
        const race_slice copy{next_, bytes.size()};
        if (next_) {
            bytes.copy_to(next_);
            next_ += room_for(bytes);
        }
        return copy;
    }

private:
    alignas(8) unsigned char stack_[STACK_BYTES];
    std::unique_ptr<unsigned char[]> heap_;
    unsigned char *next_;
};

template <class Call> __attribute__((noinline)) race_status with_copies(Bytes key, Bytes payload, Call call) noexcept {
    Scratch scratch(Scratch::room_for(key) + Scratch::room_for(payload));
    return call(scratch.cleared(key), scratch.cleared(payload));
}

/// Returns `call(key, payload)`, with their padding cleared. For types that have none, it compiles
/// to that call alone.
template <class Call> inline race_status with_cleared(Bytes key, Bytes payload, Call call) noexcept {
    return key.is_padded() || payload.is_padded() ? with_copies(key, payload, call) : call(key.slice(), payload.slice());
}

/// The same, with a key that is an integer converted to the one that its type declares.
template <class Call>
inline race_status with_key(race_logger *logger, std::uint32_t type, Bytes key, Bytes payload, Call call) noexcept {
    race_key number;
    if (key.number_kind()) {
        const race_status status = race_number_key(logger, type, key.number_kind(), key.size(), key.number(), &number);
        if (status != RACE_OK) return status;
        key = Bytes(number.data, number.len);
    }
    return with_cleared(key, payload, call);
}

} // namespace detail

inline std::string Bytes::str() const {
    detail::Scratch scratch(detail::Scratch::room_for(*this));
    const char *const text = static_cast<const char *>(scratch.cleared(*this).data);
    if (!text && size() > 0) throw Error(RACE_INVALID_ARGUMENT, "the bytes are NULL");
    return std::string(text, text + size());
}

} // namespace race

#endif
