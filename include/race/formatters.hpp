// Arguments that readers cannot format, and so are formatted on the spot. Part of race.hpp, from C++14 on.

#ifndef RACE_FORMATTERS_HPP
#define RACE_FORMATTERS_HPP

#include <exception>
#include <sstream>
#include <string>

#include "argument.hpp"

#ifdef __cpp_lib_format
#include <format>
#endif

namespace race {
namespace detail {

/// A field's spec, as a type.
template <char... characters> struct Spec {};

/// Those that exist have `format(Spec, value)`. race_fmt.hpp fills in the first.
template <class T, class = void> struct FmtFormatter : std::false_type {};
template <class T, class = void> struct StdFormatter : std::false_type {};

#ifdef __cpp_lib_format
template <class T> struct StdFormatter<T, When<std::is_default_constructible_v<std::formatter<T>>>> : std::true_type {
    template <char... spec> static std::string format(Spec<spec...>, const T &value) {
        static constexpr char field[] = {'{', ':', spec..., '}', '\0'};
        return std::format(field, value);
    }
};
#endif

template <class T> using Formatter = std::conditional_t<FmtFormatter<T>::value, FmtFormatter<T>, StdFormatter<T>>;

/// Whether a T has an operator<< of its own. A stream would take a plain enum or a wchar_t for an int.
template <class T>
auto streams(const T &value, When<std::is_class<T>::value || std::is_union<T>::value> *)
    -> decltype(void(std::declval<std::ostream &>() << value), std::true_type());
template <class T>
auto streams(const T &value, When<std::is_enum<T>::value> *)
    -> decltype(void(operator<<(std::declval<std::ostream &>(), value)), std::true_type());
template <class T> std::false_type streams(const T &, ...);
template <class T> using Streams = decltype(streams(std::declval<const T &>(), nullptr));

/// A statement may stand in a destructor, so a formatter's failure is recorded in place of its text.
template <class Format> std::string text_from(Format format) {
    try {
        return format();
    } catch (const std::exception &error) {
        return std::string("(the formatter threw: ") + error.what() + ")";
    }
}

template <class T, class TheSpec = Spec<>, bool has_formatter = Formatter<T>::value> struct OnTheSpot {
    using Capture = View<Sort::custom, RACE_ARGUMENT_FORMATTED>;
    static Owned<Capture> of(const T &value) {
        return {text_from([&] { return Formatter<T>::format(TheSpec(), value); })};
    }
};

template <class T, class TheSpec> struct OnTheSpot<T, TheSpec, false> {
    using Capture = View<Sort::custom, RACE_ARGUMENT_FORMATTED>;
    static Capture of(const T &) {
        static_assert(Formatter<T>::value,
                      "RACE: this argument needs a formatter, for its type or for its spec: give it an "
                      "operator<<, a std::formatter, or a fmt::formatter and #include <race_fmt.hpp>");
        return {};
    }
};

/// The text becomes a string argument, which readers pad and cut.
template <class T> struct Streamed {
    using Capture = StringView;
    static Owned<Capture> of(const T &value) {
        return {text_from([&] {
            std::ostringstream stream;
            stream << value;
            return stream.str();
        })};
    }
};

template <class T> struct AsNumber {
    using Integer = decltype(+std::underlying_type_t<T>());
    using Capture = typename Deferred<Integer>::Capture;
    static Capture of(T value) noexcept { return Deferred<Integer>::of(static_cast<Integer>(value)); }
};

/// A value as a record stores it, which lies elsewhere.
template <class T> struct ShapedView {
    static constexpr Sort SORT = Sort::shaped;

    /// Without a shape the site is refused, and its statements leave a gap.
    static race_argument description() noexcept try {
        return {RACE_ARGUMENT_SHAPED, 1, 1, packed_shape<T>()};
    } catch (...) {
        return {RACE_ARGUMENT_SHAPED, 1, 1, nullptr};
    }

    std::size_t text_bytes() const noexcept { return bytes.text_bytes(); }
    char *pack(char *at) const noexcept {
        return static_cast<char *>(std::memcpy(at, bytes.data, bytes.size)) + bytes.size;
    }
    std::uint64_t *store(std::uint64_t *word) const noexcept { return bytes.store(word); }

    View<SORT, RACE_ARGUMENT_SHAPED> bytes;
};

/// Keeps those bytes until the statement has been appended. Only over 1 KiB of them allocate.
template <class T> class AsShaped {
public:
    using Capture = ShapedView<T>;
    static AsShaped of(const T &value) noexcept { return AsShaped(value); }
    operator Capture() const noexcept { return {{size_ > sizeof stack_ ? heap_.get() : stack_, size_}}; }

private:
    explicit AsShaped(const T &value) noexcept
        : size_(packed_bytes(value)), heap_(size_ > sizeof stack_ ? new (std::nothrow) unsigned char[size_] : nullptr) {
        if (size_ <= sizeof stack_ || heap_) pack(value, heap_ ? heap_.get() : stack_);
    }

    std::size_t size_;
    std::unique_ptr<unsigned char[]> heap_;
    unsigned char stack_[1024];
};

/// It has the shape of a list of numbers, which is not what anybody means by it.
template <class T, class = void> struct IsWideText : std::false_type {};
template <class T>
struct IsWideText<T, When<!std::is_same<typename T::traits_type::char_type, char>::value>> : std::true_type {};
template <class Unit, std::size_t Count>
struct IsWideText<Unit[Count]>
    : std::integral_constant<bool, std::is_same<const Unit, const wchar_t>::value ||
                                       std::is_same<const Unit, const char16_t>::value ||
                                       std::is_same<const Unit, const char32_t>::value> {};

template <class T>
struct Unformatted
    : std::conditional_t<
          std::is_enum<T>::value && !IsDescribed<T>::value, AsNumber<T>,
          std::conditional_t<HasShape<T>::value && !std::is_arithmetic<T>::value && !IsWideText<T>::value,
                             AsShaped<T>, OnTheSpot<T>>> {};

/// A type that is not deferred goes to the first of these that it has: a formatter, an operator<<, a number or a shape.
template <class T, class = void>
struct Argument : std::conditional_t<Formatter<T>::value, OnTheSpot<T>,
                                     std::conditional_t<Streams<T>::value, Streamed<T>, Unformatted<T>>> {};

template <class T> struct Argument<T, When<(Deferred<T>::Capture::SORT != Sort::custom)>> : Deferred<T> {};

} // namespace detail
} // namespace race

#endif
