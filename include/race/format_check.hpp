// Checks a format in {fmt}'s syntax against its arguments, at compile time. Part of race.hpp, from C++14 on.

#ifndef RACE_FORMAT_CHECK_HPP
#define RACE_FORMAT_CHECK_HPP

#include <cstddef>

namespace race {
namespace detail {

/// Arguments of one sort take the same specs.
enum class Sort {
    signed_integer,
    unsigned_integer,
    boolean,
    character,
    floating,
    string,
    c_string,
    pointer,
    bytes,
    chrono,
    /// A record, an enum, a decimal, a list or an optional.
    shaped,
    /// It has a formatter of its own, which knows its specs.
    custom,
};

enum class Mistake {
    none,
    lone_closing_brace,
    unclosed_field,
    bad_field,
    too_few_arguments,
    unused_argument,
    mixed_numbering,
    bad_spec,
    number_too_large,
    misplaced_flag,
    misplaced_precision,
    wrong_presentation,
    count_is_no_integer,
    nested_on_the_spot,
    two_forms,
};

/// The form in which an argument is recorded.
enum class Form {
    unused,
    value,
    /// A C string under {:p}.
    address,
    /// Text from its formatter, since readers do not know the type or the spec.
    on_the_spot,
};

struct Span {
    std::size_t begin = 0, size = 0;
};

/// The verdict on a format with N arguments.
template <std::size_t N> class FormatCheck {
public:
    Mistake mistake = Mistake::none;
    /// The argument that the mistake concerns, from 1; or 0.
    std::size_t culprit = 0;
    Form forms[N + 1] = {};
    /// The spec of each argument that is formatted on the spot.
    Span specs[N + 1] = {};

    template <class... Sorts>
    constexpr FormatCheck(const char *format, Sorts... sorts) : format_(format), sorts_{sorts...} {
        while (format_[at_] && mistake == Mistake::none) {
            const char c = format_[at_++];
            if (c == '{' && !take('{')) field();
            if (c == '}' && !take('}')) fail(Mistake::lone_closing_brace, NONE);
        }
        for (std::size_t argument = 0; argument != N; ++argument) {
            if (forms[argument] == Form::unused) fail(Mistake::unused_argument, argument);
        }
    }

private:
    /// The index of no argument. The arrays have an element for it, so checking can go on harmlessly.
    static constexpr std::size_t NONE = N;
    static constexpr std::size_t MAX_COUNT = 65535;

    static constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
    static constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

    static constexpr bool is_among(char c, const char *set) {
        while (*set && *set != c) ++set;
        return *set != '\0';
    }

    constexpr char peek() const { return format_[at_]; }
    constexpr bool take(char c) { return peek() == c && ++at_; }
    constexpr char take_any(const char *set) { return is_among(peek(), set) ? format_[at_++] : '\0'; }

    constexpr bool same(Span a, Span b) const {
        std::size_t i = 0;
        while (i < a.size && i < b.size && format_[a.begin + i] == format_[b.begin + i]) ++i;
        return i == a.size && i == b.size;
    }

    constexpr void fail(Mistake found, std::size_t argument) {
        if (mistake != Mistake::none) return;
        mistake = found;
        culprit = argument == NONE ? 0 : argument + 1;
    }

    constexpr std::size_t number() {
        std::size_t value = 0;
        for (; is_digit(peek()) && value <= MAX_COUNT; ++at_)
            value = 10 * value + static_cast<std::size_t>(peek() - '0');
        if (value > MAX_COUNT) fail(Mistake::number_too_large, NONE);
        return value;
    }

    /// Reads an index, a name or nothing. A name stands for the next argument when it first appears.
    constexpr std::size_t reference() {
        std::size_t argument = 0;
        if (is_digit(peek())) {
            argument = take('0') ? 0 : number();
            has_indexes_ = true;
        } else {
            Span name{at_, 0};
            for (; is_letter(peek()) || is_digit(peek()); ++at_) ++name.size;
            while (argument < next_ && (name.size == 0 || !same(names_[argument], name))) ++argument;
            if (argument == next_ && argument != N) names_[next_++] = name;
        }
        if (!is_among(peek(), ":}")) fail(peek() ? Mistake::bad_field : Mistake::unclosed_field, NONE);
        if (argument >= N) fail(Mistake::too_few_arguments, NONE);
        if (has_indexes_ && next_ > 0) fail(Mistake::mixed_numbering, NONE);
        return argument < N ? argument : NONE;
    }

    constexpr void use(std::size_t argument, Form form, Span spec) {
        const bool differs = forms[argument] != form || (form == Form::on_the_spot && !same(specs[argument], spec));
        if (forms[argument] != Form::unused && differs) fail(Mistake::two_forms, argument);
        forms[argument] = form;
        specs[argument] = spec;
    }

    constexpr void field() {
        const std::size_t argument = reference();
        const Sort sort = sorts_[argument];
        const bool has_spec = take(':');
        const std::size_t begin = at_;
        Form form = sort == Sort::custom ? Form::on_the_spot : Form::value;
        if (has_spec && form == Form::value) form = sort >= Sort::chrono ? padding_spec() : standard_spec(argument);
        if (form == Form::on_the_spot) {
            for (at_ = begin; peek() && peek() != '}'; ++at_) {
                if (peek() == '{') fail(Mistake::nested_on_the_spot, argument);
            }
        }
        use(argument, form, Span{begin, at_ - begin});
        if (!take('}')) fail(peek() ? Mistake::bad_spec : Mistake::unclosed_field, argument);
    }

    /// Reads [[fill]align]. The fill is any one character but a brace.
    constexpr bool alignment() {
        if (!peek() || is_among(peek(), "{}")) return false;
        const auto lead = static_cast<unsigned char>(peek());
        const std::size_t fill_bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 1;
        std::size_t after = at_ + 1;
        while (after < at_ + fill_bytes && format_[after]) ++after;
        if (is_among(format_[after], "<^>")) at_ = after;
        return take_any("<^>");
    }

    /// Reads a width or a precision: a number, or a field for an integer.
    constexpr bool count() {
        if (take('{')) {
            const std::size_t argument = reference();
            if (sorts_[argument] > Sort::unsigned_integer) fail(Mistake::count_is_no_integer, argument);
            if (!take('}')) fail(Mistake::bad_spec, argument);
            use(argument, Form::value, Span());
            return true;
        }
        const bool has_digits = is_digit(peek());
        number();
        return has_digits;
    }

    /// Readers can pad a duration, a time or a record. All else, such as %H:%M, is its formatter's business.
    constexpr Form padding_spec() {
        alignment();
        count();
        return peek() == '}' || !peek() ? Form::value : Form::on_the_spot;
    }

    /// [[fill]align][sign][#][0][width][.precision][L][type]
    constexpr Form standard_spec(std::size_t argument) {
        const Sort sort = sorts_[argument];
        const bool is_aligned = alignment(), has_sign = take_any("+- "), is_alternate = take('#'), has_zero = take('0');
        if (peek() != '0') count();
        const bool has_precision = take('.');
        if (has_precision && !count()) fail(Mistake::bad_spec, argument);
        const bool is_localized = take('L');
        const char type = is_letter(peek()) || peek() == '?' ? format_[at_++] : '\0';

        const bool is_number = sort <= Sort::floating, is_text = sort == Sort::string || sort == Sort::c_string;
        const bool is_glyph = sort == Sort::character && (!type || is_among(type, "c?"));
        if (type && !is_among(type, presentations(sort))) fail(Mistake::wrong_presentation, argument);
        if ((has_sign && sort != Sort::signed_integer && sort != Sort::floating) ||
            (!is_number && (is_alternate || has_zero || is_localized)) ||
            (is_glyph && (is_alternate || (has_zero && !is_aligned))))
            fail(Mistake::misplaced_flag, argument);
        if (has_precision && sort != Sort::floating && !is_text) fail(Mistake::misplaced_precision, argument);
        return is_localized ? Form::on_the_spot : sort == Sort::c_string && type == 'p' ? Form::address : Form::value;
    }

    static constexpr const char *presentations(Sort sort) {
        return sort <= Sort::unsigned_integer ? "dxXobBc"
               : sort == Sort::boolean        ? "dxXobBs"
               : sort == Sort::character      ? "dxXobBc?"
               : sort == Sort::floating       ? "eEfFgGaA"
               : sort == Sort::string         ? "s?"
               : sort == Sort::c_string       ? "s?p"
               : sort == Sort::pointer        ? "p"
                                              : "xX";
    }

    const char *format_;
    Sort sorts_[N + 1];
    Span names_[N + 1] = {};
    std::size_t at_ = 0, next_ = 0;
    bool has_indexes_ = false;
};

/// Puts a mistake into words. The compiler prints `argument`, which counts from 1, just above them.
template <Mistake mistake, std::size_t argument> struct Explain {
    static_assert(mistake != Mistake::lone_closing_brace,
                  "RACE: the format has a } that closes nothing; write }} to print one");
    static_assert(mistake != Mistake::unclosed_field,
                  "RACE: the format has a { that is never closed; write {{ to print one");
    static_assert(mistake != Mistake::bad_field,
                  "RACE: a field is {}, {index} or {name}, with any spec after a colon; write {{ to print a brace");
    static_assert(mistake != Mistake::too_few_arguments, "RACE: the format has more fields than there are arguments");
    static_assert(mistake != Mistake::unused_argument,
                  "RACE: an argument has no field in the format; fields are {}, and %d is for RACE_INFOF");
    static_assert(mistake != Mistake::mixed_numbering,
                  "RACE: the format mixes numbered fields, such as {0}, with {} or {name}");
    static_assert(mistake != Mistake::bad_spec,
                  "RACE: a spec is not of the form {:[[fill]align][sign][#][0][width][.precision][type]}");
    static_assert(mistake != Mistake::number_too_large, "RACE: a width or a precision is above 65535");
    static_assert(mistake != Mistake::misplaced_flag,
                  "RACE: a sign needs a signed number, and #, 0 and L need a number");
    static_assert(mistake != Mistake::misplaced_precision,
                  "RACE: a precision needs a floating-point number or a string");
    static_assert(
        mistake != Mistake::wrong_presentation,
        "RACE: a spec's type letter does not suit its argument, like {:d} for a string or {:f} for an integer");
    static_assert(mistake != Mistake::count_is_no_integer,
                  "RACE: an argument that gives a width or a precision must be an integer");
    static_assert(mistake != Mistake::nested_on_the_spot,
                  "RACE: an argument that is formatted on the spot cannot take a width or a precision from another");
    static_assert(mistake != Mistake::two_forms,
                  "RACE: two fields need one argument recorded in different forms; pass it twice");
};

} // namespace detail
} // namespace race

#endif
