// How values of each type are described, stored and read. Part of race.hpp.
//
// A Codec<T> has
//
//     FLAT_BYTES        the size of the values in it, if a copy of its memory is a value too; else 0
//     describe(text)    its shape
//     store(value, out) adds it as a record stores it
//     copy(value, to)   if it is flat: copies it, without its padding
//     take(value, from) sets it from the front of what race_entry_convert has given

#ifndef RACE_CODEC_HPP
#define RACE_CODEC_HPP

#include <array>
#include <chrono>
#include <deque>
#include <memory>
#include <utility>

#include "describe.hpp"
#include "error.hpp"
#include "field.hpp"

namespace race {
namespace detail {

template <bool condition> using If = typename std::enable_if<condition>::type;
using Input = const unsigned char *;

/// Owns the fields that a shape is made from.
struct Description {
    /// Whether structs have their offsets. Otherwise they are packed records.
    bool is_flat;
    std::size_t depth;
    std::deque<std::vector<race_field>> fields;
    std::deque<std::vector<race_variant>> variants;

    static race_field leaf(race_field_kind kind, std::size_t width_bytes = 0) noexcept {
        auto field = sized<race_field>();
        field.name = "", field.kind = kind, field.width_bytes = width_bytes;
        return field;
    }

    /// A field around those that `members()` gives.
    template <class Make> race_field around(race_field_kind kind, std::size_t width_bytes, Make members) {
        if (++depth > RACE_MAX_DEPTH) throw Error(RACE_TOO_LARGE, "the type holds itself, or is nested over 16 deep");
        fields.push_back(members());
        --depth;
        race_field field = leaf(kind, width_bytes);
        field.fields = fields.back().data(), field.member_count = fields.back().size();
        return field;
    }

    template <class Element> race_field around(race_field_kind kind) {
        return around(kind, 0, [this] { return std::vector<race_field>{Element::describe(*this)}; });
    }
};

template <class T, class = void> struct Codec {};

template <class T, class = void> struct HasCodec : std::false_type {};
template <class T> struct HasCodec<T, decltype(void(Codec<T>::FLAT_BYTES))> : std::true_type {};

/// It does not look into a described type, which may hold a list of itself.
template <class T> struct HasShape : std::conditional<IsDescribed<T>::value, std::true_type, HasCodec<T>>::type {};

template <class T> struct Scalar {
    static constexpr std::size_t FLAT_BYTES = sizeof(T);
    template <class Out> static void store(const void *value, Out &out) noexcept { out.write(value, sizeof(T)); }
    static void copy(const void *value, unsigned char *to) noexcept { std::memcpy(to, value, sizeof(T)); }
    static void take(void *value, Input &from) noexcept { std::memcpy(value, from, sizeof(T)), from += sizeof(T); }
};

template <class T> using IsScalar = std::is_base_of<Scalar<T>, Codec<T>>;

template <class T, class Out> void store_number(T number, Out &out) noexcept { Scalar<T>::store(&number, out); }

template <class T> T take_number(Input &from) noexcept {
    T number;
    Scalar<T>::take(&number, from);
    return number;
}

template <class T> struct Codec<T, If<std::is_arithmetic<T>::value && sizeof(T) <= 8>> : Scalar<T> {
    static race_field describe(Description &) { return Description::leaf(Kind<T>::value, sizeof(T)); }
};

#ifdef __SIZEOF_INT128__
template <class T>
struct Codec<T, If<std::is_same<T, __int128_t>::value || std::is_same<T, __uint128_t>::value>> : Scalar<T> {
    static race_field describe(Description &) {
        return Description::leaf(T(-1) < T(1) ? RACE_SIGNED : RACE_UNSIGNED, sizeof(T));
    }
};
#endif

/// An enum that has no description is its number.
template <class T> struct Codec<T, If<std::is_enum<T>::value>> : Scalar<T> {
    static race_field describe(Description &text) { return describe(text, IsDescribed<T>()); }
    static race_field describe(Description &, std::false_type) { return Description::leaf(Kind<T>::value, sizeof(T)); }

    static race_field describe(Description &text, std::true_type) {
        const Variants described = race_describe_(Tag<T>());
        text.variants.emplace_back();
        for (std::size_t index = 0; index < described.names.size(); ++index)
            for (const char *name : described.names[index])
                if (name) text.variants.back().push_back({name, described.numbers[index]});
        const bool is_signed = std::is_signed<typename std::underlying_type<T>::type>::value;
        race_field field = Description::leaf(is_signed ? RACE_SIGNED : RACE_UNSIGNED, sizeof(T));
        field.variants = text.variants.back().data(), field.member_count = text.variants.back().size();
        return field;
    }
};

template <unsigned Scale, class Units> struct Codec<Decimal<Scale, Units>> : Scalar<Decimal<Scale, Units>> {
    static race_field describe(Description &) {
        race_field field = Description::leaf(RACE_KIND_DECIMAL, sizeof(Units));
        field.scale = Scale;
        return field;
    }
};

template <class T, race_field_kind kind> struct TickCount : Scalar<T> {
    static race_field describe(Description &) {
        race_field field = Description::leaf(kind, sizeof(T));
        field.numerator = T::period::num, field.denominator = T::period::den;
        return field;
    }
};

template <class Rep> using IfTicks = If<std::is_integral<Rep>::value && std::is_signed<Rep>::value && sizeof(Rep) == 8>;

template <class Rep, class Period>
struct Codec<std::chrono::duration<Rep, Period>, IfTicks<Rep>>
    : TickCount<std::chrono::duration<Rep, Period>, RACE_DURATION> {};

/// Only the system clock knows the date. Any other time point is its distance from its clock's epoch.
template <class Clock, class Span>
struct Codec<std::chrono::time_point<Clock, Span>, IfTicks<typename Span::rep>>
    : TickCount<std::chrono::time_point<Clock, Span>,
                std::is_same<Clock, std::chrono::system_clock>::value ? RACE_TIME : RACE_DURATION> {};

/// A length of over 32 bits is cut, but no append takes such a payload.
template <class Out> void store_count(std::size_t count, Out &out) noexcept {
    store_number(static_cast<std::uint32_t>(count), out);
}

template <class T, class = void> struct IsText : std::false_type {};
template <class T>
struct IsText<T, If<std::is_same<typename T::traits_type::char_type, char>::value>> : std::true_type {};

/// Strings. A view can be stored, but not read into.
template <class T> struct Codec<T, If<IsText<T>::value>> {
    static constexpr std::size_t FLAT_BYTES = 0;
    static race_field describe(Description &) { return Description::leaf(RACE_KIND_TEXT); }

    template <class Out> static void store(const T *text, Out &out) noexcept {
        store_count(text->size(), out);
        out.write(text->data(), text->size());
    }

    template <class Text> static void take(Text *text, Input &from) {
        const auto size = take_number<std::uint32_t>(from);
        text->assign(reinterpret_cast<const char *>(from), size);
        from += size;
    }
};

template <class Element, class Out> void store_each(const Element *first, std::size_t count, Out &out) noexcept {
    if (IsScalar<Element>::value) return out.write(first, count * sizeof(Element));
    for (std::size_t index = 0; index < count; ++index) Codec<Element>::store(first + index, out);
}

template <class Element, std::size_t Count> struct Codec<Element[Count], If<HasShape<Element>::value>> {
    static constexpr std::size_t FLAT_BYTES = Count * Codec<Element>::FLAT_BYTES;

    static race_field describe(Description &text) {
        race_field field = text.around<Codec<Element>>(RACE_KIND_ARRAY);
        field.count = Count;
        return field;
    }

    template <class Out> static void store(const void *array, Out &out) noexcept {
        store_each(static_cast<const Element *>(array), Count, out);
    }

    static void copy(const void *array, unsigned char *to) noexcept {
        for (std::size_t index = 0; index < Count; ++index)
            Codec<Element>::copy(static_cast<const Element *>(array) + index, to + index * sizeof(Element));
    }

    static void take(void *array, Input &from) {
        for (std::size_t index = 0; index < Count; ++index)
            Codec<Element>::take(static_cast<Element *>(array) + index, from);
    }
};

template <class Element, std::size_t Count>
struct Codec<std::array<Element, Count>, If<(Count > 0) && HasShape<Element>::value>> : Codec<Element[Count]> {};

template <class T> struct IsArray : std::false_type {};
template <class Element, std::size_t Count> struct IsArray<std::array<Element, Count>> : std::true_type {};

template <class T, class = void> struct IsList : std::false_type {};
template <class T>
struct IsList<T, decltype(void(std::declval<const T &>().size()), void(std::declval<const T &>().begin()),
                          If<!std::is_same<T, typename T::value_type>::value>())> : HasShape<typename T::value_type> {};

/// Vectors, and other containers. A span can be stored, but not read into.
template <class T>
struct Codec<T, If<IsList<T>::value && !IsText<T>::value && !IsArray<T>::value && !IsDescribed<T>::value>> {
    using Element = typename T::value_type;
    static constexpr std::size_t FLAT_BYTES = 0;

    static race_field describe(Description &text) {
        if (std::is_same<Element, char>::value) return Description::leaf(RACE_KIND_TEXT);
        const race_field list = text.around<Codec<Element>>(RACE_KIND_LIST);
        const race_field &element = *static_cast<const race_field *>(list.fields);
        const bool is_byte = element.kind == RACE_UNSIGNED && element.width_bytes == 1 && !element.variants;
        return is_byte ? Description::leaf(RACE_KIND_BYTES) : list;
    }

    template <class Out> static void store(const T *list, Out &out) noexcept {
        store_count(list->size(), out);
        store_elements(*list, out, 0);
    }

    template <class List> static void take(List *list, Input &from) {
        list->clear();
        for (auto count = take_number<std::uint32_t>(from); count > 0; --count) {
            Element element = Element();
            Codec<Element>::take(&element, from);
            list->insert(list->end(), std::move(element));
        }
    }

private:
    template <class List, class Out>
    static auto store_elements(const List &list, Out &out, int) noexcept -> decltype(store_each(list.data(), 0, out)) {
        store_each(list.data(), list.size(), out);
    }

    template <class Out> static void store_elements(const T &list, Out &out, long) noexcept {
        for (auto next = list.begin(); next != list.end(); ++next) {
            const Element &element = *next;
            Codec<Element>::store(&element, out);
        }
    }
};

template <class T, class Element> struct Nullable {
    static constexpr std::size_t FLAT_BYTES = 0;
    static race_field describe(Description &text) { return text.around<Codec<Element>>(RACE_KIND_OPTIONAL); }

    template <class Out> static void store(const T *value, Out &out) noexcept {
        store_number(static_cast<bool>(*value), out);
        if (*value) Codec<Element>::store(&**value, out);
    }

    static void take(T *value, Input &from) {
        value->reset();
        if (take_number<bool>(from)) Codec<Element>::take(Codec<T>::make(*value), from);
    }
};

/// std::optional, and its like.
template <class T>
struct Codec<T, decltype(void(std::declval<const T &>().has_value()), If<HasShape<typename T::value_type>::value>())>
    : Nullable<T, typename T::value_type> {
    static typename T::value_type *make(T &optional) { return void(optional.emplace()), &*optional; }
};

/// A smart pointer is followed, and is an optional.
template <class T, class Element> struct Followed : Nullable<T, Element> {
    static Element *make(T &pointer) { return pointer.reset(new Element()), pointer.get(); }
};

template <class T> struct Codec<std::unique_ptr<T>, If<HasShape<T>::value>> : Followed<std::unique_ptr<T>, T> {};
template <class T> struct Codec<std::shared_ptr<T>, If<HasShape<T>::value>> : Followed<std::shared_ptr<T>, T> {};

} // namespace detail
} // namespace race

#endif
