// RACE through librace.so. mode= picks the call, and each option.NAME=VALUE sets an option.
#include <race.h>

#include <fstream>
#include <sstream>

#include "harness.hpp"

namespace {

constexpr uint32_t TYPE = 1;

void check(race_status status) {
    if (status != RACE_OK) [[unlikely]] bench::fail(race_last_error());
}

// The sum of a field such as "Rss:" in a file of /proc, over the mappings whose heading holds `mapping`.
double proc_bytes(const char *path, std::string_view field, std::string_view mapping = "") {
    std::ifstream file(path);
    double total_kib = 0;
    bool wanted = mapping.empty();
    for (std::string line; std::getline(file, line);) {
        std::istringstream words(line);
        std::string name;
        words >> name;
        if (!name.ends_with(':')) wanted = line.find(mapping) != std::string::npos;
        if (double kib = 0; wanted && name == field && words >> kib) total_kib += kib;
    }
    return total_kib * 1024;
}

// The kernel counts a page of the queue once for each address it is mapped at.
double peak_resident_bytes() {
    const char *maps = "/proc/self/smaps";
    const double counted_again = proc_bytes(maps, "Rss:", ".queue") - proc_bytes(maps, "Pss:", ".queue");
    return proc_bytes("/proc/self/status", "VmHWM:") - counted_again;
}

class Append : public bench::Defaults {
  public:
    explicit Append(const bench::Job &job) : durable_(job.is("until", "durable")), close_(job.is("then", "close")) {
        constexpr std::string_view prefix = "option.";
        race_options *options = race_options_new();
        for (const auto &[name, value] : job.all()) {
            if (name.starts_with(prefix)) check(race_options_set(options, name.c_str() + prefix.size(), value.c_str()));
        }
        check(race_open(job.text("dir").c_str(), options, &logger_));
        race_options_free(options);
    }

    void append(std::string_view payload) { check(race_append(logger_, TYPE, payload.data(), payload.size())); }
    void finish() { check(durable_ ? race_sync(logger_) : race_flush(logger_)); }

    void report() {
        race_counters counters{};
        counters.size = sizeof counters;
        check(race_get_counters(logger_, &counters));
        bench::print("snapshots", static_cast<double>(counters.snapshots_settled));
        bench::print("queue_bytes", static_cast<double>(counters.queue_capacity_bytes));
        bench::print("resident_bytes", peak_resident_bytes());
        if (close_) check(race_close(logger_));
    }

  protected:
    static race_draft draft() {
        race_draft draft{};
        draft.size = sizeof draft;
        draft.type = TYPE;
        return draft;
    }

    race_logger *logger_ = nullptr;

  private:
    bool durable_, close_;
};

// The payload outlives the run, so there is nothing to release.
struct Reference : Append {
    using Append::Append;

    void append(std::string_view payload) {
        const race_draft entry = draft();
        const race_slice fragment{payload.data(), payload.size()};
        check(race_dump(logger_, &entry, &fragment, 1, nullptr, nullptr));
    }
};

struct Commit : Append {
    using Append::Append;

    void append(std::string_view payload) {
        const race_draft entry = draft();
        const race_slice fragment{payload.data(), payload.size()};
        race_ticket ticket = 0;
        check(race_gather(logger_, &entry, &fragment, 1, nullptr, &ticket));
        check(race_wait_durable(logger_, ticket));
    }
};

// The payload is the system clock, for a follower to compare with its own reading.
struct Stamped : Append {
    using Append::Append;

    void append(std::string_view) {
        const int64_t now_ns = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
        check(race_append(logger_, TYPE, &now_ns, sizeof now_ns));
    }
};

// Goes round keys= keys of 16 bytes in a scattered order, on one thread. The suite's `key` makes the same keys.
class Put : public Append {
  public:
    explicit Put(const bench::Job &job) : Append(job), count_(job.number("keys")), step_(LARGE_PRIME % count_) {}

    void append(std::string_view payload) {
        advance();
        put(payload);
    }

  protected:
    static constexpr uint64_t LARGE_PRIME = 2654435761;

    void advance() {
        key_.number += step_;
        if (key_.number >= count_) key_.number -= count_;
    }

    void put(std::string_view payload) {
        check(race_put(logger_, TYPE, &key_, sizeof key_, payload.data(), payload.size()));
    }

    const uint64_t count_, step_;
    struct {
        char prefix[8] = "sensor/";
        uint64_t number = 0;
    } key_;
};

// Draws each key at random, so that no round is like the one before.
struct RandomPut : Put {
    using Put::Put;

    void append(std::string_view payload) {
        state_ = state_ * 6364136223846793005 + 1;
        key_.number = (state_ >> 32) * count_ >> 32;
        put(payload);
    }

  private:
    uint64_t state_ = 0;
};

// Commits every three puts as one batch.
struct BatchedPut : Put {
    using Put::Put;

    void append(std::string_view payload) {
        advance();
        check(race_batch_put(batch_, TYPE, &key_, sizeof key_, payload.data(), payload.size()));
        if (++puts_ % 3 == 0) check(race_batch_commit(logger_, batch_, nullptr));
    }

    void finish() {
        check(race_batch_commit(logger_, batch_, nullptr));
        Put::finish();
    }

  private:
    race_batch *batch_ = race_batch_new();
    uint64_t puts_ = 0;
};

// Counts the puts that find the queue full, which are those that have to wait.
class CountedPut : public Put {
  public:
    using Put::Put;

    void append(std::string_view payload) {
        advance();
        race_draft entry = draft();
        entry.key = &key_;
        entry.key_len = sizeof key_;
        const race_slice fragment{payload.data(), payload.size()};
        if (race_try_gather(logger_, &entry, &fragment, 1, nullptr) == RACE_OK) return;
        ++waited_;
        put(payload);
    }

    void report() {
        bench::print("waited", static_cast<double>(waited_));
        Put::report();
    }

  private:
    uint64_t waited_ = 0;
};

} // namespace

int main(int argc, char **argv) {
    const bench::Job job(argc, argv);
    if (!job.has("mode")) bench::drive<Append>(job);
    if (job.is("mode", "reference")) bench::drive<Reference>(job);
    if (job.is("mode", "commit")) bench::drive<Commit>(job);
    if (job.is("mode", "stamped")) bench::drive<Stamped>(job);
    if (job.is("mode", "put")) bench::drive<Put>(job);
    if (job.is("mode", "random-put")) bench::drive<RandomPut>(job);
    if (job.is("mode", "batched-put")) bench::drive<BatchedPut>(job);
    if (job.is("mode", "counted-put")) bench::drive<CountedPut>(job);
    bench::fail("unknown mode " + job.text("mode"));
}
