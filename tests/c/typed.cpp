// The typed calls of race.hpp record zeros for padding. It is built by GCC and by Clang.

#include <array>

#include <race.hpp>

#include "logs.h"

namespace {

struct Order {
    char side;
    double price;
    std::int16_t lots;

    void fill() { side = 'b', price = -1.1, lots = -1; }
};

/// A T whose padding holds `background`.
template <class T> class Filled {
public:
    explicit Filled(int background) {
        memset(bytes_, background, sizeof bytes_);
        reinterpret_cast<T *>(bytes_)->fill();
    }

    const T &get() const { return *reinterpret_cast<const T *>(bytes_); }
    std::string bytes() const { return std::string(bytes_, sizeof bytes_); }

private:
    alignas(T) char bytes_[sizeof(T)];
};

template <class T> std::string clean(std::size_t count = 1) {
    std::string bytes;
    while (count--) bytes += Filled<T>(0).bytes();
    return bytes;
}

using Strings = std::vector<std::string>;

/// The key and payload of each entry, joined.
Strings recorded(const race::Query &query = race::Query()) {
    Strings entries;
    for (const race::Entry &entry : race::Log(LOG).read(query))
        entries.push_back(entry.key().str() + entry.payload().str());
    return entries;
}

race::Logger small_logger() { return race::Logger(LOG, race::Options().set("queue-size", "1MiB")); }

struct Borrowed : race::Dumpable {
    explicit Borrowed(race::Bytes source, int &counter) : bytes(source), informed(counter) {}

    race::Bytes fragment(std::size_t) const noexcept override { return bytes; }
    void inform_offset(race_offset) override { ++informed; }

    race::Bytes bytes;
    int &informed;
};

void every_call_clears_a_payload_and_leaves_the_original() {
    const Filled<Order> dirty(0xaa);
    const Order &order = dirty.get();
    int informed = 0;
    race::Logger logger = small_logger();
    CHECK(logger.append(1, order) && logger.put(1, "", order) && logger.collect(1, order));
    OK(logger.try_append(1, order));
    CHECK(logger.entry(1).copy(order) && logger.entry(1).gather({"", order}));
    CHECK(logger.entry(1).dump(std::unique_ptr<race::Dumpable>(new Borrowed(order, informed))));
    CHECK(logger.entry(1).claim<Order>([&](Order &claimed) { memcpy(&claimed, &order, sizeof order); }));
    CHECK(logger.entry(1).gather({order, "odd", order}));
    logger.close();

    Strings expected(8, clean<Order>());
    expected.push_back(clean<Order>() + "odd" + clean<Order>());
    CHECK(recorded() == expected && informed == 1);
    CHECK(dirty.bytes() == Filled<Order>(0xaa).bytes() && dirty.bytes() != clean<Order>());
}

void keys_that_differ_only_in_padding_are_one_key() {
    const Filled<Order> first(0xaa), second(0xbb), third(0xcc);
    int informed = 0;
    race::Logger logger = small_logger();
    CHECK(logger.put(1, first.get(), "") && logger.entry(1).key(second.get()).copy());
    CHECK(logger.entry(1).key(second.get()).claim(0, [](void *) {}));
    CHECK(logger.entry(1).key(first.get()).dump(std::unique_ptr<race::Dumpable>(new Borrowed("", informed))));
    CHECK(logger.entry(1).erase(first.get()).copy() && logger.erase(1, third.get()));
    logger.close();
    CHECK(recorded(race::Query().key(Filled<Order>(0xdd).get())) == Strings(6, clean<Order>()));
}

struct Supplied : race::Semantic {
    void entry(const race::Entry &) override {}
    void supplied(std::uint32_t, race::Bytes bytes) override { state = bytes.str(); }

    std::string state;
};

void a_supplied_snapshot_is_cleared() {
    race::Logger logger = small_logger();
    logger.snapshot_with({1})[0].supply(Filled<Order>(0xaa).get());
    logger.close();
    Supplied supplied;
    race::Log(LOG).recover(supplied);
    CHECK(supplied.state == clean<Order>());
}

void containers_and_arrays_are_cleared_whatever_their_size() {
    const Filled<Order> dirty(0xaa);
    Order plain[2][2];
    std::array<Order, 3> array;
    std::vector<Order> fitting(1000), larger_than_the_queue(50000), none;
    const auto soil = [&](Order &order) { memcpy(&order, &dirty.get(), sizeof order); };
    for (auto &row : plain) std::for_each(row, row + 2, soil);
    std::for_each(array.begin(), array.end(), soil);
    for (auto *orders : {&fitting, &larger_than_the_queue}) std::for_each(orders->begin(), orders->end(), soil);

    race::Logger logger = small_logger();
    OK(logger.try_append(1, fitting));
    EQUAL(logger.try_append(1, larger_than_the_queue), RACE_TOO_LARGE);
    CHECK(logger.append(1, plain) && logger.append(1, array) && logger.append(1, none));
    CHECK(logger.append(1, larger_than_the_queue));
    logger.close();
    CHECK((recorded() == Strings{clean<Order>(1000), clean<Order>(4), clean<Order>(3), "", clean<Order>(50000)}));
}

class Private {
public:
    void fill() { tag_ = 't', orders_[0].fill(), orders_[1].fill(); }

private:
    char tag_;
    Order orders_[2];
};

struct alignas(64) Aligned {
    float value;

    void fill() { value = -1.1f; }
};

struct Precise {
    long double value;

    void fill() { value = -1.1L; }
};

struct Flags {
    unsigned low : 3;
    std::int64_t rest;

    void fill() { low = 7, rest = -1; }
};

union Either {
    char text[5];
    std::int32_t number;

    void fill() { memcpy(text, "fives", 5); }
};

template <class T> bool is_cleared() { return race::Bytes(Filled<T>(0xaa).get()).str() == clean<T>(); }

void padding_is_found_wherever_it_lies() {
    CHECK(is_cleared<Private>() && is_cleared<Aligned>() && is_cleared<Precise>());
#ifndef __clang__
    CHECK(is_cleared<Flags>() && is_cleared<Either>());
#endif
}

void a_struct_without_padding_is_not_copied() {
    struct Quote {
        double price;
        std::int32_t volume;
        char venue[4];
    };
    struct alignas(64) Line {
        double prices[8];
    };
    struct Book {
        double prices[1000];
    };
    CHECK(!race::Bytes(Quote()).is_padded() && !race::Bytes(std::vector<Quote>(2)).is_padded());
    CHECK(!race::Bytes(Line()).is_padded() && !race::Bytes(Book()).is_padded() && !race::Bytes(1.5).is_padded());
}

} // namespace

int main() {
    RUN(every_call_clears_a_payload_and_leaves_the_original);
    RUN(keys_that_differ_only_in_padding_are_one_key);
    RUN(a_supplied_snapshot_is_cleared);
    RUN(containers_and_arrays_are_cleared_whatever_their_size);
    RUN(padding_is_found_wherever_it_lies);
    RUN(a_struct_without_padding_is_not_copied);
}
