// Described structs as payloads: their shapes, writing them, and reading them by name. Part of race.hpp.

#ifndef RACE_RECORD_HPP
#define RACE_RECORD_HPP

#include <initializer_list>
#include <new>

#include "codec.hpp"
#include "padding.hpp"

namespace race {
namespace detail {

/// A pack expansion in its braces runs in order.
inline void in_order(std::initializer_list<int>) noexcept {}

/// The sum, or 0 if any is.
constexpr std::size_t sum_of_flat(std::size_t only) { return only; }
template <class... More> constexpr std::size_t sum_of_flat(std::size_t first, std::size_t second, More... more) {
    return first && second ? sum_of_flat(first + second, more...) : 0;
}

/// Whether a member is, or holds, an enum that has no names. Its numbers could change unseen.
template <class T, class = void> struct LacksNames : std::false_type {};
template <class T> struct LacksNames<T, If<std::is_enum<T>::value && !IsDescribed<T>::value>> : std::true_type {};
template <class T, std::size_t Count> struct LacksNames<T[Count]> : LacksNames<T> {};
template <class T> struct LacksNames<std::unique_ptr<T>> : LacksNames<T> {};
template <class T> struct LacksNames<std::shared_ptr<T>> : LacksNames<T> {};
template <class T>
struct LacksNames<T, If<!IsDescribed<T>::value && !std::is_same<T, typename T::value_type>::value>>
    : LacksNames<typename T::value_type> {};
#ifdef __cpp_lib_byte
template <> struct LacksNames<std::byte> : std::false_type {};
#endif

template <class T> struct MemberCodec : Codec<T> {
    static_assert(!LacksNames<T>::value, "RACE: this member's enum needs a RACE_ENUM, so that it is read by name");
    static_assert(HasShape<T>::value,
                  "RACE: this member's type has no shape. Give it a RACE_RECORD, or see docs/types.md "
                  "for the types that have one. A plain pointer has none");
};

template <class Described> struct RecordCodec;

template <class T, class... Each> struct RecordCodec<Members<T, Each...>> {
    static constexpr std::size_t FLAT_BYTES =
        std::is_trivially_copyable<T>::value ? sum_of_flat(MemberCodec<typename Each::Type>::FLAT_BYTES...) : 0;

    static race_field describe(Description &text) {
        return text.around(text.is_flat ? RACE_KIND_STRUCT : RACE_KIND_RECORD, sizeof(T), [&text] {
            return named({MemberCodec<typename Each::Type>::describe(text)...},
                         {(text.is_flat ? Each::offset_bytes() : 0)...});
        });
    }

    template <class Out> __attribute__((always_inline)) static void store(const T *record, Out &out) noexcept {
        in_order({(MemberCodec<typename Each::Type>::store(Each::in(record), out), 0)...});
    }

    static void copy(const T *record, unsigned char *to) noexcept {
        in_order({(MemberCodec<typename Each::Type>::copy(Each::in(record), to + Each::offset_bytes()), 0)...});
    }

    static void take(T *record, Input &from) {
        in_order({(take_number<bool>(from) ? MemberCodec<typename Each::Type>::take(Each::in(record), from) : void(),
                   0)...});
    }

private:
    static std::vector<race_field> named(const std::vector<race_field> &shapes,
                                         const std::vector<std::size_t> &offsets) {
        const Names names = race_describe_(Tag<T>()).names;
        std::vector<race_field> fields;
        for (std::size_t index = 0; index < names.size(); ++index) {
            for (std::size_t which = 0; names[index][which]; ++which) {
                fields.push_back(which == 0 ? shapes[index] : Description::leaf(RACE_KIND_FORMER_NAME));
                fields.back().name = names[index][which], fields.back().offset_bytes = offsets[index];
            }
        }
        return fields;
    }
};

template <class T> struct Codec<T, If<IsRecord<T>::value>> : RecordCodec<DescriptionOf<T>> {};

/// Whether a described struct is recorded in the layout that it has in memory.
template <class T> using IsFlat = std::integral_constant<bool, (Codec<T>::FLAT_BYTES > 0)>;

/// Whether it is a described struct whose memory is not its payload.
template <class T, bool = IsRecord<T>::value> struct IsPacked : std::false_type {};
template <class T> struct IsPacked<T, true> : std::integral_constant<bool, !IsFlat<T>::value> {};

template <class T> Handle<race_shape> new_shape(bool is_flat) {
    Description text{is_flat, 0, {}, {}};
    const race_field whole = Codec<T>::describe(text);
    return open<race_shape>(race_shape_of_field, &whole);
}

/// It is never freed, so that destructors may use it. Hidden, since GCC's shared copy of the static
/// would keep a plugin from being unloaded.
template <class T> __attribute__((visibility("hidden"))) const race_shape *packed_shape() {
    static const race_shape *const shape = new_shape<T>(false).release();
    return shape;
}

struct ByteCounter {
    void write(const void *, std::size_t size) noexcept { total += size; }
    std::size_t total;
};

struct ByteWriter {
    void write(const void *bytes, std::size_t size) noexcept {
        if (size > 0) std::memcpy(next, bytes, size);
        next += size;
    }

    unsigned char *next;
};

template <class T> std::size_t packed_bytes(const T &value) noexcept {
    ByteCounter counter{0};
    Codec<T>::store(&value, counter);
    return counter.total;
}

template <class T> void pack(const T &value, void *to) noexcept {
    ByteWriter writer{static_cast<unsigned char *>(to)};
    Codec<T>::store(&value, writer);
}

/// The payload of a described struct: `size(record)` bytes, which `fill(record, to)` writes.
template <class T, bool = IsFlat<T>::value> struct Payload {
    static constexpr bool IS_THE_OBJECT = false;
    static std::size_t size(const T &record) noexcept { return packed_bytes(record); }
    static void fill(const T &record, void *to) noexcept { pack(record, to); }
};

template <class T> struct Payload<T, true> {
    static constexpr bool IS_THE_OBJECT = Codec<T>::FLAT_BYTES == sizeof(T);
    static std::size_t size(const T &) noexcept { return sizeof(T); }

    static void fill(const T &record, void *to) noexcept {
        std::memset(to, 0, sizeof(T));
        Codec<T>::copy(&record, static_cast<unsigned char *>(to));
    }
};

/// What clears a T or an array of them. Of a described struct, it leaves only the described members.
template <class T, class = void> struct Clearing {
    static constexpr Clear clear() { return clear_of<T>(); }
};

template <class T> struct Clearing<T, If<IsRecord<T>::value && !IsPacked<T>::value>> {
    static constexpr Clear clear() { return Payload<T>::IS_THE_OBJECT ? nullptr : &clear_each; }

private:
    static void clear_each(unsigned char *objects, std::size_t size_bytes) {
        for (std::size_t at = 0; at < size_bytes; at += sizeof(T)) {
            alignas(T) unsigned char copy[sizeof(T)];
            const void *const record = std::memcpy(copy, objects + at, sizeof(T));
            Payload<T>::fill(*static_cast<const T *>(record), objects + at);
        }
    }
};

/// Returns `call(data, len)` for a record's payload, or `otherwise()` if that is too large for the stack.
template <class T, class Call, class Otherwise>
__attribute__((always_inline)) inline auto with_payload(const T &record, Call call, Otherwise otherwise) noexcept
    -> decltype(otherwise()) {
    if (Payload<T>::IS_THE_OBJECT) return call(&record, sizeof record);
    alignas(8) unsigned char stack[1024];
    const std::size_t size = Payload<T>::size(record);
    if (size > sizeof stack) return otherwise();
    Payload<T>::fill(record, stack);
    return call(stack, size);
}

template <class T> void read_by_name(const race_entry &entry, T &record) {
    unsigned char stack[1024];
    std::unique_ptr<unsigned char[]> heap;
    unsigned char *buffer = stack;
    // Usually this is enough. If not, the library says how much is.
    std::size_t capacity = sizeof stack, size = entry.len + entry.len / 2;
    do {
        if (size > capacity) heap.reset(buffer = new unsigned char[capacity = size]);
        check(race_entry_convert(&entry, packed_shape<T>(), buffer, capacity, &size));
    } while (size > capacity);
    Input from = buffer;
    Codec<T>::take(&record, from);
}

} // namespace detail
} // namespace race

#endif
