// The compile-time check takes the formats that {fmt} takes, and readers render them as it does.

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <race.hpp>
#include <vector>

#include "draw.h"

namespace {

using namespace race::detail;
using namespace std::chrono;

template <class T> using Capture = typename Argument<T>::Capture;

struct Trial {
    race_logger *logger = open_small();
    std::vector<std::string> expected;
    int refused = 0, wrong = 0;

    void complain(const std::string &format, const std::string &gave, const std::string &wanted) {
        if (++wrong <= 20) fprintf(stderr, "%s\n  gave %s\n  not  %s\n", format.c_str(), gave.c_str(), wanted.c_str());
    }

    /// RACE_INFO takes only literals, so this does at run time what that does at compile time.
    template <class... Args> void compare(const std::string &format, const Args &...args) {
        const FormatCheck<sizeof...(Args)> check(format.c_str(), Capture<Args>::SORT...);
        if (check.mistake == Mistake::none && check.forms[0] != Form::value) return;
        try {
            const std::string text = fmt::vformat(format, fmt::make_format_args(args...));
            if (check.mistake != Mistake::none) return complain(format, "a mistake", text);
            expected.push_back(text);
        } catch (const fmt::format_error &error) {
            if (check.mistake == Mistake::none) complain(format, "no mistake", error.what());
            return void(++refused);
        }
        // A limited site passes words, and any other packs its payload.
        const race_site_flags flags = RACE_SITE_FMT | (below(2) ? RACE_SITE_LIMITED : 0);
        race_site site = {};
        Call<Capture<Args>...>::ask(logger, &site, RACE_LEVEL_INFO, flags, "", "", 0, "", "", format.c_str());
        Ways<Argument<Args>...>::append(logger, &site, args...);
    }

    /// A spec whose type is mostly one of `types`, and whose flags are mostly ones that `types` allow.
    template <class T> void one(const T &value, const std::string &types) {
        static const char *const ALIGNS[] = {"", "", "", "<", ">", "^", "*<", "0>", "é^", "🦀>", "<<"};
        const bool is_number = Capture<T>::SORT <= Sort::floating, has_precision = types[0] == 'e' || types[0] == 's';
        const auto sometimes = [](bool is_usual) { return below(is_usual ? 3 : 40) == 0; };
        std::string spec = ONE_OF(ALIGNS);
        int counts = 0;
        const auto count = [&](int least) { return below(4) ? std::to_string(least + below(24)) : (++counts, "{}"); };
        if (sometimes(is_number)) spec += "+- "[below(3)];
        if (sometimes(is_number)) spec += '#';
        if (sometimes(is_number)) spec += '0';
        if (below(2)) spec += count(1);
        if (sometimes(has_precision) || sometimes(has_precision)) spec += '.' + (below(30) ? count(0) : "400");
        if (below(3)) spec += below(20) ? types[static_cast<size_t>(below(types.size()))] : "dfs?pxcz"[below(8)];

        const std::string format = "{{[{:" + spec + "}]}}";
        const int first = below(30);
        const unsigned char second = static_cast<unsigned char>(below(20));
        counts == 0   ? compare(format, value)
        : counts == 1 ? compare(format, value, first)
                      : compare(format, value, first, second);
    }

    template <class T> void integer() { one(static_cast<T>(draw_integer()), "dxXobBc"); }

    template <class T> void chrono(const T &value) {
        static const char *const FORMATS[] = {"{}", "{:}", "{:12}", "{:>34}", "{:*^40}"};
        compare(ONE_OF(FORMATS), value);
    }

    template <class Period> void ticks() {
        const auto count = static_cast<std::int64_t>(draw_integer());
        chrono(duration<std::int64_t, Period>(count));
        chrono(duration<double, Period>(draw_double()));
    }

    /// Within 3,000 years of 1970, or what 64 bits hold.
    template <class Duration> void date() {
        const double most = std::min(1e11 * Duration::period::den / Duration::period::num, 9e18);
        const auto count = static_cast<std::int64_t>(draw_integer()) % static_cast<std::int64_t>(most);
        chrono(time_point<system_clock, Duration>(Duration(count)));
    }

    void round() {
        integer<signed char>(), integer<short>(), integer<int>(), integer<long>();
        integer<unsigned char>(), integer<unsigned short>(), integer<unsigned>(), integer<unsigned long long>();
        const __uint128_t wide = __uint128_t(draw_integer()) << 64 | draw_integer();
        one(wide, "dxob"), one(static_cast<__int128_t>(wide), "dxob");
        for (int i = 0; i < 4; ++i) one(draw_double(), "eEfFgGaA"), one(static_cast<float>(draw_double()), "eEfFgGaA");
        compare("{} {}", draw_double(), static_cast<float>(draw_double()));
        one(below(2) == 0, "dsxb"), one(static_cast<char>(draw()), "c?dx");
        one(reinterpret_cast<const void *>(draw_integer()), "p");

        // Given a width or a precision, {fmt} forgets to close the quotes of an empty string.
        const std::string text = draw_text();
        text.empty() ? compare("{0:3}{0:?}", text) : below(2) ? one(text, "s?") : one(text.c_str(), "s?");
        compare("{2:>{1}} {0:.{1}f} {2:?}", draw_double(), below(9), text);

        ticks<std::nano>(), ticks<std::micro>(), ticks<std::ratio<60>>(), ticks<std::ratio<7>>(),
            ticks<std::ratio<1, 3>>();
        date<std::chrono::nanoseconds>(), date<milliseconds>(), date<seconds>(), date<hours>();
    }
};

void thousands_of_formats_and_values_read_as_fmt_formats_them() {
    Trial trial;
    start_drawing();
    while (trial.expected.size() < setting("RACE_FORMATS", 40000) && trial.wrong < 20) trial.round();
    CHECK(trial.refused > 1000 || trial.wrong);
    OK(race_close(trial.logger));

    race_reader *reader = read_log(NULL);
    race_statement statement;
    for (const std::string &expected : trial.expected) {
        CHECK(next_statement(reader, &statement));
        const std::string text(statement.text, statement.text_len);
        if (text != expected) trial.complain(statement.format, text, expected);
    }
    EQUAL(trial.wrong, 0);
    race_reader_free(reader);
}

} // namespace

int main() { RUN(thousands_of_formats_and_values_read_as_fmt_formats_them); }
