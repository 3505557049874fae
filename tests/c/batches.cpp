// race::Batch, and a standby in C++.

#include <race.hpp>

#include "logs.h"

namespace {

struct Words : race::Semantic {
    std::string text;

    void entry(const race::Entry &entry) override {
        if (entry.payload().str() == "bad") throw std::domain_error("bad");
        text += (entry.begins_batch() ? "[" : " ") + (entry.is_delete() ? "-" : entry.payload().str());
        if (entry.ends_batch()) text += "]";
    }
};

void a_standby_is_fed_whole_batches() {
    race::Logger logger(LOG);
    race::Batch batch;
    Words words;
    race::Reader reader = race::Log(LOG).recover(words);
    logger.wait_written(logger.commit(batch.append(1, "a").put(2, "k", "b").erase(2, "j")).ticket());
    CHECK(reader.wait(std::chrono::seconds(60)));
    reader.feed(words);
    CHECK(words.text == "[a b -]");

    logger.wait_written(logger.commit(batch.append(1, "bad")).ticket());
    CHECK(reader.wait(std::chrono::seconds(60)));
    try {
        reader.feed(words);
        FAIL("the exception was lost\n");
    } catch (const std::domain_error &) {
    }
}

void an_entry_that_is_refused_fails_the_commit_until_the_batch_is_cleared() {
    race::Logger logger(LOG);
    race::Batch batch;
    EQUAL(logger.commit(batch.append(1, "a").append(1u << 31, "b").append(1, "c")).status(), RACE_INVALID_ARGUMENT);
    CHECK(strstr(race_last_error(), "RACE's own") && !logger.commit(batch));
    batch.clear();
    CHECK(logger.commit(batch.append(1, "d").time(7)));
    logger.close();
    SAME_TEXT(whole_log(), "d");
    EQUAL(race::Log(LOG).read().begin()->time(), 7);
}

void padding_is_recorded_as_zeros() {
    struct {
        char letter;
        std::int32_t number;
    } padded;
    memset(&padded, 'x', sizeof padded);
    race::Logger logger(LOG);
    race::Batch batch;
    CHECK(logger.commit(batch.put(1, padded, padded)));
    logger.close();
    for (const race::Entry &entry : race::Log(LOG).read())
        CHECK(entry.key().str() == std::string("x\0\0\0xxxx", 8) && entry.payload().str() == entry.key().str());
}

struct Quote {
    char side;
    std::int32_t lots;
};
RACE_RECORD(Quote, side, lots)

struct Order {
    std::string note;
};
RACE_RECORD(Order, note)

void records_of_any_size_go_under_keys_that_the_commit_converts() {
    race::Logger logger(LOG);
    race::Batch batch;
    batch.put(1, 1042, Order{std::string(5000, 'n')}).put(1, std::uint8_t(7), Order{"gone"}).erase(1, 7);
    batch.put(1, std::int16_t(8), race::Bytes("\1\0\0\0b", 5)).append(2, Quote{'s', 3}).put(2, "", Quote{'b', 4});
    logger.declare<Order>(1, "order");
    logger.declare_key<std::uint64_t>(1);
    logger.declare<Quote>(2, "quote");
    CHECK(logger.commit(batch));

    EQUAL(logger.commit(batch.put(1, 9, Order{}).erase(1, -1)).status(), RACE_INVALID_ARGUMENT);
    batch.clear();
    EQUAL(logger.commit(batch.put(1, "ACME", Order{})).status(), RACE_INVALID_ARGUMENT);
    CHECK(strstr(race_last_error(), "does not fit the integer"));
    batch.clear();
    EQUAL(logger.commit(batch.put(1, 9, race::Bytes(nullptr, 1))).status(), RACE_INVALID_ARGUMENT);
    logger.close();

    std::string seen;
    const race::Log log(LOG);
    for (const race::Entry &entry : log.state(race::Query().type(1)))
        seen += std::to_string(entry.key_as<int>()) + ":" + std::to_string(entry.as<Order>().note.size()) + " ";
    for (const race::Entry &entry : log.read(race::Query().type(2)))
        seen += std::to_string(entry.as<Quote>().lots) + (entry.has_key() ? "k" : " ");
    SAME_TEXT(seen.c_str(), "1042:5000 8:1 3 4k");
}

} // namespace

int main() {
    RUN(a_standby_is_fed_whole_batches);
    RUN(an_entry_that_is_refused_fails_the_commit_until_the_batch_is_cleared);
    RUN(padding_is_recorded_as_zeros);
    RUN(records_of_any_size_go_under_keys_that_the_commit_converts);
}
