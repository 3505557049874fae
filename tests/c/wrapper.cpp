// race.hpp.

#include <array>
#include <map>
#include <thread>

#include <race.hpp>

#include "logs.h"

#define THROWS(statement, expected)          \
    do {                                     \
        race_status thrown_ = RACE_OK;       \
        try {                                \
            statement;                       \
        } catch (const race::Error &error) { \
            thrown_ = error.status();        \
            CHECK(*error.what());            \
        }                                    \
        EQUAL(thrown_, expected);            \
    } while (0)

namespace {

struct Point {
    std::int32_t x, y;
};

race::Logger small_logger() { return race::Logger(LOG, race::Options().set("queue-size", "256KiB")); }

std::string words(race::Reader reader) {
    std::string text;
    for (const race::Entry &entry : reader)
        text +=
            (entry.has_key() ? entry.key().str() + (entry.is_delete() ? "-" : "=") : "") + entry.payload().str() + ";";
    return text;
}

void strings_containers_and_plain_structs_are_payloads() {
    {
        race::Logger logger = small_logger();
        const char full[2] = {'c', 'd'};
        char roomy[8] = "e";
        char *pointer = roomy;
        const char *none = nullptr;
        CHECK(logger.append(1, "ab") && logger.append(1, full) && logger.append(1, roomy) && logger.append(1, pointer));
        CHECK(logger.append(1, std::string("f")) && logger.append(1, std::vector<char>{'g', 'h'}));
        CHECK(logger.append(1, race::Bytes("ijk", 2)));
        EQUAL(logger.try_append(1, std::array<char, 1>{{'l'}}), RACE_OK);
        EQUAL(logger.append(1, none).status(), RACE_INVALID_ARGUMENT);
        CHECK(logger.put(2, 7, Point{3, -4}));
    }
    const race::Log log(LOG);
    CHECK(words(log.read(race::Query().type(1))) == "ab;cd;e;e;f;gh;ij;l;");
    race::Reader points = log.state(race::Query().key(7));
    const race::Entry entry = *points.begin();
    CHECK(entry.type() == 2 && entry.as<Point>().x == 3 && entry.as<Point>().y == -4);
    THROWS(entry.as<char>(), RACE_INVALID_ARGUMENT);
}

void appends_return_their_failures_and_other_calls_throw_them() {
    THROWS(race::Options().set("colour", "red"), RACE_INVALID_OPTION);
    THROWS(race::Log(".").info(), RACE_NOT_A_LOG);
    race::Logger first = small_logger();
    THROWS(small_logger(), RACE_LOCKED);
    race::Logger second = std::move(first);
    EQUAL(first.append(1, "x").status(), RACE_INVALID_ARGUMENT);
    second.close();
    EQUAL(second.append(1, "x").status(), RACE_CLOSED);
    THROWS(second.append(1, "x").check(), RACE_CLOSED);
    THROWS(second.entry(1).copy("x").ticket(), RACE_CLOSED);
}

void every_close_after_a_failed_one_throws() {
    race::Logger logger = small_logger();
    forbid_writes();
    logger.append(1, "x").check();
    THROWS(logger.close(), RACE_DISK_FULL);
    allow_writes();
    THROWS(logger.close(), RACE_DISK_FULL);
}

void ranges_and_states_are_read_with_a_range_for() {
    race::Logger logger = small_logger();
    logger.entry(1).time(10).key("a").copy("1").check();
    logger.entry(1).time(20).key("b").gather({"2", std::string("2")}).check();
    logger.entry(1).time(30).erase("a").copy().check();
    logger.collect(2, "all").check();
    logger.wait_durable(logger.entry(1).no_wait().copy("plain").ticket());
    EQUAL(logger.counters().durable, 5);

    const race::Log log(LOG);
    log.verify();
    EQUAL(log.info().writer, getpid());
    CHECK(words(log.read()) == "a=1;b=22;a-;=all;plain;");
    CHECK(words(log.read(race::Query().since(20).until(30))) == "b=22;a-;");
    CHECK(words(log.read(race::Query().tail(1))) == "plain;");
    CHECK(words(log.state()) == "b=22;=all;");
    CHECK(words(log.state_at_time(25)) == "a=1;b=22;");
    CHECK(words(log.state_at_offset(log.read().begin()->offset())) == "a=1;");
    CHECK(words(log.state_before(race::Query().since(20))) == "a=1;");
}

void a_claim_whose_filling_throws_leaves_no_entry() {
    race::Logger logger = small_logger();
    THROWS(logger.entry(1).claim(8, [](void *) { throw race::Error(RACE_CANCELLED, "no"); }), RACE_CANCELLED);
    logger.wait_written(logger.entry(1).claim(2, [](void *payload) { memcpy(payload, "in", 2); }).ticket());
    CHECK(words(race::Log(LOG).read()) == "in;");
}

struct Fate {
    race_offset offset = 0;
    int destroyed = 0;
};

class Letters : public race::Dumpable {
public:
    Letters(std::string text, Fate &fate) : text_(std::move(text)), fate_(fate) {}
    ~Letters() override { ++fate_.destroyed; }

    std::size_t fragment_count() const noexcept override { return text_.size(); }
    race::Bytes fragment(std::size_t index) const noexcept override { return text_[index]; }
    bool discardable() const noexcept override { return true; }

    void inform_offset(race_offset offset) override {
        fate_.offset = offset;
        throw std::runtime_error("this must not reach the logger's thread");
    }

private:
    std::string text_;
    Fate &fate_;
};

race::Receipt dump(race::Logger &logger, const std::string &text, Fate &fate) {
    return logger.entry(1).dump(std::unique_ptr<race::Dumpable>(new Letters(text, fate)));
}

void a_dumpable_learns_its_offset_and_is_destroyed_once() {
    Fate few, many, refused;
    race::Logger logger = small_logger();
    CHECK(dump(logger, "few", few) && dump(logger, "more than eight", many));
    EQUAL(logger.entry(1).dump(nullptr).status(), RACE_INVALID_ARGUMENT);
    logger.close();
    EQUAL(dump(logger, "late", refused).status(), RACE_CLOSED);
    CHECK(few.destroyed == 1 && many.destroyed == 1 && refused.destroyed == 1 && refused.offset == 0);
    CHECK(words(race::Log(LOG).read(race::Query().from(few.offset))) == "few;more than eight;");
    CHECK(words(race::Log(LOG).read(race::Query().from(many.offset))) == "more than eight;");
}

struct DiscardEarly : race::QueueStrategy {
    void levels(std::uint64_t, std::uint64_t &discard_bytes, std::uint64_t &) noexcept override {
        discard_bytes = 4096;
    }
};

void a_gap_throws_unless_it_has_a_handler() {
    Fate discarded;
    race::Logger logger(LOG, race::Options().queue_strategy(std::unique_ptr<race::QueueStrategy>(new DiscardEarly)));
    stall stalled;
    stall_begin(&stalled, logger.get());
    logger.append(1, std::string(8192, 'x')).check();
    EQUAL(dump(logger, "lost", discarded).status(), RACE_DISCARDED);
    EQUAL(discarded.destroyed, 1);
    stall_end(&stalled);
    logger.close();

    THROWS(words(race::Log(LOG).read()), RACE_GAP);
    std::uint64_t entries = 0, missing = 0;
    for (const race::Entry &entry : race::Log(LOG).read().on_gap([&](const race_gap &gap) { missing += gap.entries; }))
        entries += entry.type();
    CHECK(entries == 2 && missing == 1);
}

struct SmallParts : race::SwitchStrategy {
    void limits(const race_part &, std::uint64_t &soft_bytes, std::uint64_t &hard_bytes) noexcept override {
        soft_bytes = hard_bytes = 128 * 1024;
    }
};

void a_switch_strategy_is_a_class() {
    race::Logger logger(LOG, race::Options().switch_strategy(std::unique_ptr<race::SwitchStrategy>(new SmallParts)));
    for (int index = 0; index < 10; ++index) logger.append(1, std::string(100000, 'x')).check();
    logger.close();
    CHECK(RACE_OFFSET_PART(race::Log(LOG).info().end) >= 10);
    THROWS(race::Options().switch_strategy(nullptr), RACE_INVALID_ARGUMENT);
}

struct Table : race::Semantic {
    std::map<std::string, std::string> rows;

    void entry(const race::Entry &entry) override { rows[entry.key().str()] = entry.payload().str(); }
    void supplied(std::uint32_t, race::Bytes state) override { rows["supplied"] = state.str(); }
};

struct Failing : race::Semantic {
    void entry(const race::Entry &) override { throw race::Error(RACE_INTERNAL, "the application's own"); }
};

void recovery_feeds_a_semantic_and_passes_on_its_exception() {
    race::Logger logger = small_logger();
    logger.put(1, "a", "1").check();
    std::vector<race::Promise> promises = logger.snapshot_with({5});
    logger.put(1, "b", "2").check();
    std::thread([&] { promises[0].supply("mine"); }).join();
    logger.close();

    Table table;
    race::Log(LOG).recover(table);
    CHECK((table.rows == std::map<std::string, std::string>{{"a", "1"}, {"b", "2"}, {"supplied", "mine"}}));
    Failing failing;
    THROWS(race::Log(LOG).recover(failing), RACE_INTERNAL);
}

struct KeysOnly : race::Semantic {
    int entries = 0;

    void entry(const race::Entry &) override { ++entries; }
};

class Supplying : public KeysOnly {
    void supplied(std::uint32_t, race::Bytes) override {}
};

void only_a_semantic_that_overrides_supplied_is_given_the_whole_log() {
    race::Logger logger = small_logger();
    logger.put(1, "a", "1").check();
    logger.put(1, "a", "2").check();
    logger.close();

    KeysOnly keys;
    Supplying supplying, disguised;
    const race::Log log(LOG);
    log.recover(keys);
    log.recover(supplying);
    log.recover(static_cast<KeysOnly &>(disguised));
    CHECK(keys.entries == 1 && supplying.entries == 2 && disguised.entries == 2);
}

void a_wait_for_a_cursor_tells_delivered_from_missed() {
    race::Logger logger(LOG, race::Options().set("retain-size", "16KiB").set("queue-size", "256KiB"));
    const race_ticket expired = logger.entry(1).copy("expired").ticket();
    THROWS(logger.wait_cursor("audit", expired, std::chrono::milliseconds(1)), RACE_TIMED_OUT);
    while (race::Log(LOG).info().start == 0) {
        logger.append(1, std::string(1000, '.')).check();
        logger.sync();
    }
    const race_ticket delivered = logger.entry(1).copy("delivered").ticket();
    logger.flush();
    const race_offset after_delivered = race::Log(LOG).info().end;
    const race_ticket skipped = logger.entry(1).copy("skipped").ticket();
    logger.close();

    race::Log log(LOG);
    race::Cursor cursor = log.cursor("audit");
    cursor.skip(after_delivered, log.info().end);
    cursor.commit(log.info().end);
    THROWS(logger.wait_cursor("audit", skipped, std::chrono::seconds(60)), RACE_GAP);
    EQUAL(race_wait_cursor(logger.get(), "audit", delivered, -1), RACE_OK);
    THROWS(logger.wait_cursor("audit", expired, std::chrono::seconds(60)), RACE_GAP);
}

void a_second_loop_follows_the_log_and_a_cursor_keeps_the_place() {
    race::Logger logger = small_logger();
    const race::Log log(LOG);
    race::Cursor cursor = log.cursor("audit");
    race::Reader reader = log.read(race::Query().from(cursor.position()).reach(RACE_REACH_WRITTEN));
    CHECK(reader.begin() == reader.end());
    logger.append(1, "seen").check();
    std::string seen;
    while (seen.empty()) {
        CHECK(reader.wait(std::chrono::seconds(60)));
        for (const race::Entry &entry : reader) seen += entry.payload().str();
    }
    cursor.commit(reader.position());
    logger.append(1, "unseen").check();
    logger.close();
    CHECK(seen == "seen" && words(race::Log(LOG).read(race::Query().from(cursor.position()))) == "unseen;");
}

} // namespace

int main() {
    RUN(strings_containers_and_plain_structs_are_payloads);
    RUN(appends_return_their_failures_and_other_calls_throw_them);
    RUN(every_close_after_a_failed_one_throws);
    RUN(ranges_and_states_are_read_with_a_range_for);
    RUN(a_claim_whose_filling_throws_leaves_no_entry);
    RUN(a_dumpable_learns_its_offset_and_is_destroyed_once);
    RUN(a_gap_throws_unless_it_has_a_handler);
    RUN(a_switch_strategy_is_a_class);
    RUN(recovery_feeds_a_semantic_and_passes_on_its_exception);
    RUN(only_a_semantic_that_overrides_supplied_is_given_the_whole_log);
    RUN(a_wait_for_a_cursor_tells_delivered_from_missed);
    RUN(a_second_loop_follows_the_log_and_a_cursor_keeps_the_place);
}
