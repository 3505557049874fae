// Statements in {fmt}'s syntax. This is built as C++14 without {fmt}, and as C++20 with it.

#include <algorithm>
#include <array>
#include <race.hpp>
#include <vector>

#ifdef WITH_FMT
#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <race_fmt.hpp>
#include <string_view>
#endif

#include "texts.h"

using namespace std::chrono_literals;

namespace net {

constexpr char RACE_CATEGORY[] = "net";

template <class Handle> void connect(const Handle &logger) { RACE_DEBUG(logger, "connect"); }

} // namespace net

namespace {

enum Plain { PLAIN = 10 };
enum class Tiny : char { one = 1 };
enum Side { BUY };

std::ostream &operator<<(std::ostream &out, Side) { return out << "buy"; }

struct Point {
    int x, y;
};

std::ostream &operator<<(std::ostream &out, const Point &point) {
    if (point.x < 0) throw std::range_error("off the map");
    return out << point.x << ',' << point.y;
}

const char *closed(race::Logger &logger) {
    logger.close();
    return texts_in(LOG);
}

void each_kind_of_argument_is_deferred_with_its_type() {
    race::Logger logger(LOG);
    const std::string venue = "XNAS";
    const char unended[] = {'a', 'b'}, *const nothing = nullptr;
    const std::array<std::uint8_t, 2> digest = {{0xbe, 0xef}};
    const volatile std::int8_t tiny = -8;
    const std::chrono::time_point<std::chrono::system_clock, std::chrono::milliseconds> when(1772373600250ms);
    const auto *where = reinterpret_cast<const Point *>(0x10);
    RACE_INFO(logger, "{} {} {} {} {} {} {} {} {} {} {}", true, 'c', tiny, 0.1f, venue, unended, nothing, digest, where,
              42ms, when);
    RACE_INFO(logger, "{:X} {} {:p} {} {}", race::Bytes("\x01\xab", 2), nullptr, nothing, std::string(), 1.5s);
    RACE_INFO(logger, "{} {{}}", std::chrono::steady_clock::time_point(5ns));
    SAME_TEXT(closed(logger),
              "true c -8 0.1 XNAS ab (null) beef 0x10 42ms 2026-03-01 14:00:00.250|01AB 0x0 0x0  1.5s|5ns {}");

    race_reader *reader = read_log(nullptr);
    race_statement statement;
    CHECK(next_statement(reader, &statement));
    EQUAL(argument_of(reader, 0, "arg0", RACE_ARGUMENT_BOOL).unsigned_value, 1);
    EQUAL(argument_of(reader, 1, "arg1", RACE_ARGUMENT_CHAR).unsigned_value, 'c');
    EQUAL(argument_of(reader, 2, "tiny", RACE_ARGUMENT_I8).signed_value, -8);
    CHECK(argument_of(reader, 3, "arg3", RACE_ARGUMENT_F32).float_value == static_cast<double>(0.1f));
    EQUAL(argument_of(reader, 4, "venue", RACE_ARGUMENT_STRING).len, 4);
    EQUAL(argument_of(reader, 5, "unended", RACE_ARGUMENT_STRING).len, 2);
    CHECK(!argument_of(reader, 6, "nothing", RACE_ARGUMENT_STRING).data);
    EQUAL(argument_of(reader, 7, "digest", RACE_ARGUMENT_BYTES).len, 2);
    EQUAL(argument_of(reader, 8, "where", RACE_ARGUMENT_ADDRESS).unsigned_value, 16);
    EQUAL(argument_of(reader, 9, "arg9", RACE_ARGUMENT_DURATION).signed_value, 42000000);
    EQUAL(argument_of(reader, 10, "when", RACE_ARGUMENT_TIME).signed_value, 1772373600250000000);
    race_reader_free(reader);
}

void a_name_in_the_format_takes_the_next_argument() {
    race::Logger logger(LOG);
    const int lots = 3;
    RACE_ERROR(logger, "order {id} filled {} @ {price:.{}f}, {id:#x}", 255, lots, 101.5, 2);
    logger.close();
    int seen = 0;
    for (const race::Entry &entry : race::Log(LOG).read()) {
        CHECK(entry.is_statement());
        SAME_TEXT(entry.statement().text, "order 255 filled 3 @ 101.50, 0xff");
        EQUAL(entry.statement().level, RACE_LEVEL_ERROR);
        for (const char *name : {"id", "lots", "price", "arg3"}) {
            const race_value value = entry.argument(static_cast<size_t>(seen++));
            CHECK(std::string(value.name, value.name_len) == name);
        }
    }
    EQUAL(seen, 4);
}

void strings_of_any_length_are_whole() {
    race::Logger logger(LOG);
    std::string text;
    for (int size = 0; size < 1200; text += static_cast<char>('a' + size++ % 26))
        RACE_INFO(logger, "{}{}{}", text, size, text);
    logger.close();
    size_t size = 0;
    for (const race::Entry &entry : race::Log(LOG).read()) {
        CHECK(entry.statement().text == text.substr(0, size) + std::to_string(size) + text.substr(0, size));
        ++size;
    }
    EQUAL(size, 1200);
}

void other_types_go_by_their_operator_or_their_number() {
    race::Logger logger(LOG);
    RACE_INFO(logger, "{:>5} {} {:x} {}", Point{1, 2}, BUY, PLAIN, Tiny::one);
    RACE_INFO(logger, "{}", Point{-1, 0});
    SAME_TEXT(closed(logger), "  1,2 buy a 1|(the formatter threw: off the map)");
}

void the_padding_of_a_struct_is_not_recorded() {
    struct Padded {
        std::uint8_t first;
        std::uint16_t second;
    } padded;
    std::memset(&padded, 0xee, sizeof padded);
    padded.first = 1, padded.second = 0x0202;
    race::Logger logger(LOG);
    RACE_INFO(logger, "{}", race::Bytes(padded));
    SAME_TEXT(closed(logger), "01000202");
}

void arguments_are_evaluated_once_or_not_at_all() {
    race::Logger logger(LOG);
    int calls = 0;
    const struct { unsigned bits : 3; } field = {5};
    const auto count = [&](auto &&...) { return ++calls; };
    RACE_DEBUG(logger, "{}", count());
    if (calls == 0)
        RACE_INFO(logger, "{} {}", count([](int a, int b) { return a < b; }, std::pair<int, int>()), field.bits);
    else
        RACE_CRITICAL(logger, "never");
    for (int i = 0; i < 5; ++i) RACE_EVERY_NTH(logger, RACE_LEVEL_INFO, 4, "nth {}", count());
    for (int i = 0; i < 5; ++i) RACE_AT_MOST_EVERY(logger, RACE_LEVEL_INFO, 1h, "hourly {}", count());
    SAME_TEXT(closed(logger), "1 5|nth 2|nth 3+3|hourly 4");
}

void any_handle_will_do_and_a_scope_has_its_category() {
    const auto logger = std::make_shared<race::Logger>(LOG);
    net::connect(*logger);
    logger->set_levels("net=debug");
    RACE_DEBUG(logger, "not of the net");
    net::connect(*logger), net::connect(logger), net::connect(logger.get()), net::connect(logger->get());
    net::connect(std::unique_ptr<race::Logger>());
    RACE_INFOF(logger, "%s", "printf");
    SAME_TEXT(closed(*logger), "connect|connect|connect|connect|printf");
}

} // namespace

#ifdef WITH_FMT
struct Price {
    int cents;
};

template <> struct fmt::formatter<Price> : fmt::formatter<double> {
    auto format(Price price, format_context &out) const { return formatter<double>::format(price.cents / 100.0, out); }
};

static void a_formatter_formats_on_the_spot_and_the_rest_stays_typed() {
    race::Logger logger(LOG);
    const std::vector<int> lots = {1, 2};
    const std::string_view venue = "XNAS";
    RACE_INFO(logger, "{:+8.2f} {} {} {:%M:%S} {:L} {} {}", Price{150}, venue, lots, 61s, 7, 0.5L, std::string_view());
    SAME_TEXT(closed(logger), "   +1.50 XNAS [1, 2] 01:01 7 0.5 ");

    race_reader *reader = read_log(nullptr);
    race_statement statement;
    CHECK(next_statement(reader, &statement));
    argument_of(reader, 1, "venue", RACE_ARGUMENT_STRING);
    argument_of(reader, 2, "lots", RACE_ARGUMENT_FORMATTED);
    race_reader_free(reader);
}
#endif

int main() {
    RUN(each_kind_of_argument_is_deferred_with_its_type);
    RUN(a_name_in_the_format_takes_the_next_argument);
    RUN(strings_of_any_length_are_whole);
    RUN(other_types_go_by_their_operator_or_their_number);
    RUN(the_padding_of_a_struct_is_not_recorded);
    RUN(arguments_are_evaluated_once_or_not_at_all);
    RUN(any_handle_will_do_and_a_scope_has_its_category);
#ifdef WITH_FMT
    RUN(a_formatter_formats_on_the_spot_and_the_rest_stays_typed);
#endif
}
