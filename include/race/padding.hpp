// Finds and clears a type's padding, which holds whatever was in that memory before. Part of race.hpp.

#ifndef RACE_PADDING_HPP
#define RACE_PADDING_HPP

#include <cstddef>
#include <cstring>
#include <type_traits>

#ifdef __has_builtin
#define RACE_HAS_BUILTIN(name) __has_builtin(name)
#else
#define RACE_HAS_BUILTIN(name) 0
#endif

namespace race {
namespace detail {

/// Zeroes the padding of objects that lie side by side, from an address that is aligned to 8.
using Clear = void (*)(unsigned char *objects, std::size_t size_bytes);

template <class Byte, std::size_t Count> struct ByteArray {
    Byte at[Count];
};

/// Whether a T is known to have no padding.
template <class T, class = void> struct IsDense : std::false_type {};

#if RACE_HAS_BUILTIN(__builtin_bit_cast)
struct One {
    char value = 1;
};

/// The bytes of a T that was made from ones. In a constant expression its padding has no value,
/// which only an unsigned char can bear.
template <class Byte, class T> constexpr ByteArray<Byte, sizeof(T)> bytes_of() {
    return __builtin_bit_cast(ByteArray<Byte, sizeof(T)>, __builtin_bit_cast(T, ByteArray<One, sizeof(T)>{}));
}

template <std::size_t Count>
constexpr bool are_ones(const ByteArray<signed char, Count> &bytes, std::size_t from, std::size_t count) {
    return count == 1 ? bytes.at[from] == 1
                      : are_ones(bytes, from, count / 2) && are_ones(bytes, from + count / 2, count - count / 2);
}

/// GCC gives the padding of a long double as zeros. A large struct is searched only if it may hold one.
template <class T> constexpr bool is_made_of_values() {
    return are_ones(bytes_of<signed char, T>(), 0, sizeof(T) <= 4096 || alignof(T) >= alignof(long double) ? sizeof(T) : 1);
}

template <class T, class = void> struct HasOnlyValues : std::false_type {};
template <class T> struct HasOnlyValues<T, typename std::enable_if<is_made_of_values<T>()>::type> : std::true_type {};

// The first test is quick and sees into unions, but fails for every float.
template <class T>
struct IsDense<T> : std::conditional<__has_unique_object_representations(T), std::true_type, HasOnlyValues<T>>::type {};
#endif

struct NoClear {
    static constexpr Clear clear() { return nullptr; }
};

/// How to clear the padding of a T, if this compiler can tell where it is.
template <class T, class = void> struct Padding : NoClear {};

#if RACE_HAS_BUILTIN(__builtin_clear_padding)

template <class T> struct Padding<T> {
    static constexpr Clear clear() { return &clear_each; }

private:
    static void clear_each(unsigned char *objects, std::size_t size_bytes) {
        for (std::size_t at = 0; at < size_bytes; at += sizeof(T))
            clear_one(objects + at, std::integral_constant<bool, alignof(T) <= 8>());
    }

    static void clear_one(void *object, std::true_type /*is_aligned*/) {
        __builtin_clear_padding(static_cast<T *>(object));
    }

    static void clear_one(void *object, std::false_type /*is_aligned*/) {
        alignas(T) unsigned char aligned[sizeof(T)];
        std::memcpy(aligned, object, sizeof(T));
        clear_one(aligned, std::true_type());
        std::memcpy(object, aligned, sizeof(T));
    }
};

#elif RACE_HAS_BUILTIN(__builtin_bit_cast) && RACE_HAS_BUILTIN(__make_integer_seq)

// Clang has no builtin for it, but says which bytes of `bytes_of` are constants. The mask is
// made in rows, since a pack as long as a large struct is slow to compile.
constexpr std::size_t ROW_BYTES = 64;
using MaskRow = ByteArray<unsigned char, ROW_BYTES>;

template <class, std::size_t...> struct Indices {};
template <std::size_t Count> using IndicesTo = __make_integer_seq<Indices, std::size_t, Count>;

template <std::size_t... Column>
constexpr MaskRow mask_row(const unsigned char *bytes, Indices<std::size_t, Column...>) {
    return {{static_cast<unsigned char>(__builtin_constant_p(bytes[Column] + 0) ? 0xff : 0)...}};
}

template <std::size_t Count, std::size_t... Row>
constexpr ByteArray<MaskRow, sizeof...(Row)> mask_of(const ByteArray<unsigned char, Count> &bytes,
                                                     Indices<std::size_t, Row...>) {
    return {{mask_row(bytes.at + Row * ROW_BYTES, IndicesTo<ROW_BYTES>())...}};
}

template <class T> struct Padding<T, typename std::enable_if<(bytes_of<unsigned char, T>(), true)>::type> {
    static constexpr Clear clear() { return &clear_each; }

private:
    static void clear_each(unsigned char *objects, std::size_t size_bytes) {
        static constexpr auto MASK =
            mask_of(bytes_of<unsigned char, T>(), IndicesTo<(sizeof(T) + ROW_BYTES - 1) / ROW_BYTES>());
        const auto *const mask = reinterpret_cast<const unsigned char *>(&MASK);
        for (std::size_t at = 0; at < size_bytes; at += sizeof(T))
            for (std::size_t index = 0; index < sizeof(T); ++index) objects[at + index] &= mask[index];
    }
};

#endif

/// What clears a T or an array of them, or null if there is nothing to do.
template <class T, class Element = typename std::remove_cv<typename std::remove_all_extents<T>::type>::type>
constexpr Clear clear_of() {
    return std::conditional<IsDense<Element>::value, NoClear, Padding<Element>>::type::clear();
}

} // namespace detail
} // namespace race

#undef RACE_HAS_BUILTIN

#endif
