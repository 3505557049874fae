// Structs that RACE_RECORD describes: recording them, reading them by name, and keys that are numbers.

#include <list>
#include <set>

#include <race.hpp>

#include "check.h"

namespace {

enum { ORDER = 1, FILLER = 2 };

namespace v1 {

enum class Side : std::uint8_t { buy, sell };
RACE_ENUM(Side, buy, sell)

struct Quote {
    std::int64_t bid, ask;
};
RACE_RECORD(Quote, bid, ask)

struct Fill {
    Side side;
    race::Decimal<2> price;
    const char *not_recorded;
};
RACE_RECORD(Fill, side, price)

struct Order {
    std::int32_t qty;
    std::string note;
    std::vector<Fill> fills;
    std::unique_ptr<Quote> quote;
    std::vector<bool> flags;
    std::chrono::milliseconds took;
};
RACE_RECORD(Order, qty, note, fills, quote, flags, took)

} // namespace v1

namespace v2 {

enum Side { ask = -1, buy };
RACE_ENUM(Side, (ask, "sell"), buy)

struct __attribute__((packed)) Quote {
    char flag;
    std::int64_t ask, bid;
};
RACE_RECORD(Quote, flag, ask, bid)

struct Fill {
    race::Decimal<4> price;
    Side side;
    int fee = 3;
};
RACE_RECORD(Fill, price, side, fee)

class Order {
public:
    std::int64_t get_lots() const { return lots; }

    std::string venue = "XNAS", note;
    std::list<Fill> fills;
    std::shared_ptr<Quote> quote;
    std::set<bool> flags;
    std::chrono::microseconds took;

private:
    std::int64_t lots;

    friend RACE_RECORD(Order, (lots, "size", "qty"), venue, note, fills, quote, flags, took)
};

} // namespace v2

struct Narrow {
    std::int32_t bid;
};
RACE_RECORD(Narrow, bid)

struct Login {
    std::uint64_t user;
    char password[8];
};
RACE_RECORD(Login, user)

struct Tree {
    std::vector<Tree> branches;
};
RACE_RECORD(Tree, branches)

template <class Call> std::string error_of(Call call) {
    try {
        call();
    } catch (const race::Error &error) {
        return error.what();
    }
    return "";
}

bool has(const std::string &text, const char *part) { return text.find(part) != std::string::npos; }

v1::Order order_with(std::size_t note_bytes) {
    return {-7,
            std::string(note_bytes, 'x'),
            {{v1::Side::sell, {950}, "p"}},
            std::unique_ptr<v1::Quote>(new v1::Quote{1, 2}),
            {true, true},
            std::chrono::milliseconds(5)};
}

void a_later_version_reads_records_of_any_size_by_name() {
    const std::vector<std::size_t> sizes{0, 1000, 5000, 300000};
    race::Logger logger(LOG, race::Options().set("queue-size", "256KiB"));
    logger.declare<v1::Order>(ORDER, "order");
    for (std::size_t size : sizes) logger.append(ORDER, order_with(size)).check();
    EQUAL(logger.counters().refused, 0);
    logger.close();

    std::vector<std::size_t> found;
    for (const race::Entry &entry : race::Log(LOG).read()) {
        const auto order = entry.as<v2::Order>();
        const v2::Fill &fill = order.fills.front();
        CHECK(order.get_lots() == -7 && order.venue == "XNAS" && order.took.count() == 5000 && order.flags.size() == 1);
        CHECK(order.fills.size() == 1 && fill.price.units == 95000 && fill.side == v2::ask && fill.fee == 3);
        CHECK(order.quote->bid == 1 && order.quote->ask == 2);
        found.push_back(order.note.size());
    }
    CHECK(found == sizes);
}

void swapped_fields_are_converted_and_nothing_is_reinterpreted() {
    race::Logger logger(LOG);
    logger.append(ORDER, v1::Quote{1, 2}).check();
    logger.declare<v1::Quote>(ORDER, "quote");
    logger.collect(ORDER, v1::Quote{1, 2}).check();
    logger.erase(ORDER, "").check();
    logger.close();

    race::Reader reader = race::Log(LOG).read();
    auto entry = reader.begin();
    CHECK(has(error_of([&] { entry->as<v1::Quote>(); }), "not declared"));
    const auto quote = (++entry)->as<v2::Quote>();
    CHECK(quote.bid == 1 && quote.ask == 2 && quote.flag == 0);
    CHECK(has(error_of([&] { entry->as<Narrow>(); }), "field \"bid\": it is stored as i64, not as i32"));
    CHECK(has(error_of([&] { (++entry)->as<v1::Quote>(); }), "is a delete"));
}

void a_fixed_struct_keeps_its_layout_with_zeros_for_all_that_is_not_described() {
    v1::Fill fill;
    std::memset(&fill, 0xff, sizeof fill);
    fill.side = v1::Side::sell, fill.price.units = 2;
    race::Logger logger(LOG);
    logger.append(ORDER, fill).check();
    logger.entry(ORDER).time(1).copy(fill).check();
    logger.close();
    const std::uint64_t expected[] = {1, 2, 0};
    std::string all;
    for (const race::Entry &entry : race::Log(LOG).read()) all += entry.payload().str();
    CHECK(all == race::Bytes(expected).str() + race::Bytes(expected).str());
}

void a_fixed_struct_that_is_taken_as_bytes_has_those_zeros_too() {
    const Login logins[2] = {{1, "secret"}, {2, "secret"}};
    race::Logger logger(LOG);
    OK(logger.try_append(ORDER, logins[0]));
    logger.entry(ORDER).gather({logins, logins[1]}).check();
    logger.close();
    std::string all;
    for (const race::Entry &entry : race::Log(LOG).read()) all += entry.payload().str();
    const std::uint64_t expected[] = {1, 0, 1, 0, 2, 0, 2, 0};
    CHECK(all == race::Bytes(expected).str());
}

void an_integer_key_is_converted_to_the_declared_one_or_refused() {
    race::Logger logger(LOG);
    logger.declare<v1::Quote>(ORDER, "quote");
    logger.declare_key<std::uint64_t>(ORDER);
    logger.put(ORDER, 1042, v1::Quote{1, 1}).check();
    logger.entry(ORDER).key(std::int16_t(1042)).copy(v1::Quote{2, 2}).check();
    logger.put(ORDER, 7u, v1::Quote{3, 3}).check();
    logger.erase(ORDER, std::uint8_t(7)).check();
    EXPECT(logger.put(ORDER, -1, v1::Quote{}).status(), RACE_INVALID_ARGUMENT);
    EXPECT(logger.put(ORDER, "ACME", v1::Quote{}).status(), RACE_INVALID_ARGUMENT);
    logger.put(FILLER, -2, "its own bytes").check();
    logger.close();

    const race::Log log(LOG);
    std::string seen;
    for (const race::Entry &entry : log.state()) seen += std::to_string(entry.key().size());
    for (const race::Entry &entry : log.state(race::Query().type(FILLER).key(-2))) {
        CHECK(entry.key_as<int>() == -2 && has(error_of([&] { entry.key_as<long>(); }), "no key that is declared"));
        seen += entry.payload().str();
    }
    for (const race::Entry &entry : log.state(race::Query().type(ORDER).key(1042))) {
        CHECK(has(error_of([&] { entry.key_as<std::uint8_t>(); }), "out of the range"));
        seen += std::to_string(entry.key_as<int>() + entry.as<v1::Quote>().bid);
    }
    SAME_TEXT(seen.c_str(), "84its own bytes1044");
}

void a_type_that_holds_itself_is_refused() {
    race::Logger logger(LOG);
    CHECK(has(error_of([&] { logger.declare<Tree>(ORDER, "tree"); }), "holds itself"));
}

#if __cplusplus >= 201402L
void a_statement_records_such_values_whole() {
    race::Logger logger(LOG);
    const std::vector<int> none;
    RACE_INFO(logger, "{:>5}|{:7}|{}|{}", v1::Side::sell, race::Decimal<2>{-5}, none, order_with(2));
    RACE_INFO(logger, "{} {}", order_with(2000), 7);
    logger.close();

    race::Reader reader = race::Log(LOG).read();
    auto entry = reader.begin();
    SAME_TEXT(entry->statement().text, " sell|  -0.05|[]|{qty=-7 note=\"xx\" fills=[{side=sell price=9.50}] "
                                       "quote={bid=1 ask=2} flags=[true,true] took=5000000ns}");
    CHECK(entry->argument(3).kind == RACE_VALUE_RECORD && entry->argument(3).len == 6);
    CHECK((++entry)->statement().text_len > 2000 && entry->argument(1).signed_value == 7);
}
#endif

} // namespace

int main() {
    RUN(a_later_version_reads_records_of_any_size_by_name);
    RUN(swapped_fields_are_converted_and_nothing_is_reinterpreted);
    RUN(a_fixed_struct_keeps_its_layout_with_zeros_for_all_that_is_not_described);
    RUN(a_fixed_struct_that_is_taken_as_bytes_has_those_zeros_too);
    RUN(an_integer_key_is_converted_to_the_declared_one_or_refused);
    RUN(a_type_that_holds_itself_is_refused);
#if __cplusplus >= 201402L
    RUN(a_statement_records_such_values_whole);
#endif
}
