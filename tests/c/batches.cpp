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

} // namespace

int main() {
    RUN(a_standby_is_fed_whole_batches);
    RUN(an_entry_that_is_refused_fails_the_commit_until_the_batch_is_cleared);
    RUN(padding_is_recorded_as_zeros);
}
