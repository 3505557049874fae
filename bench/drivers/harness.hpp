// The timing loops that every C++ contender shares. bench/README.md gives the protocol.
//
// A driver is a class and a main that calls bench::drive<Recorder>:
//
//   explicit Recorder(const bench::Job &);   opens a log in job.text("dir"); not timed
//   void attach();                           prepares the calling thread; not timed
//   void append(std::string_view payload);   a NUL follows the payload
//   void finish();                           returns once the kernel has every entry; called once
//   void report();                           prints further figures; not timed
#pragma once

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <latch>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;

[[noreturn]] inline void fail(const std::string &why) {
    std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, why.c_str());
    std::_Exit(1);
}

inline void print(const char *name, double value) { std::printf("%s %.17g\n", name, value); }

// The name=value arguments of one run.
class Job {
  public:
    Job(int argc, char **argv) {
        for (const std::string &argument : std::vector<std::string>(argv + 1, argv + argc)) {
            const size_t equals = argument.find('=');
            if (equals == std::string::npos) fail("expected name=value, got " + argument);
            values_[argument.substr(0, equals)] = argument.substr(equals + 1);
        }
    }

    const std::map<std::string, std::string> &all() const { return values_; }
    bool has(const std::string &name) const { return values_.contains(name); }
    bool is(const std::string &name, std::string_view value) const { return has(name) && text(name) == value; }
    uint64_t number(const std::string &name) const { return std::stoull(text(name)); }

    const std::string &text(const std::string &name) const {
        if (!has(name)) fail("the argument " + name + "= is missing");
        return values_.at(name);
    }

  private:
    std::map<std::string, std::string> values_;
};

// For recorders that need no preparation and have nothing more to say.
struct Defaults {
    void attach() {}
    void report() {}
};

// Printable, so that text loggers have nothing to escape.
inline std::string payload_of(const Job &job) {
    std::string payload(job.number("bytes"), ' ');
    for (size_t i = 0; i < payload.size(); ++i) payload[i] = static_cast<char>('a' + i % 26);
    return payload;
}

// Appends flat out. The clock runs from the threads' release until `finish` returns.
template <class Recorder> void rate(Recorder &recorder, const Job &job, std::string_view payload) {
    const uint64_t thread_count = job.number("threads");
    const uint64_t share = job.number("entries") / thread_count;
    std::latch attached(static_cast<ptrdiff_t>(thread_count)), released(1);
    std::vector<std::thread> threads;
    for (uint64_t t = 0; t < thread_count; ++t) {
        threads.emplace_back([&, share, payload] {
            recorder.attach();
            attached.count_down();
            released.wait();
            for (uint64_t i = 0; i < share; ++i) recorder.append(payload);
        });
    }
    attached.wait();
    const auto start = Clock::now();
    released.count_down();
    for (std::thread &thread : threads) thread.join();
    recorder.finish();
    print("seconds", std::chrono::duration<double>(Clock::now() - start).count());
}

// Gives the calling thread one core and the recorder's threads the others, as low-latency loggers ask.
inline void take_a_core() {
    cpu_set_t others, own;
    if (sched_getaffinity(0, sizeof others, &others) != 0) fail(std::strerror(errno));
    if (CPU_COUNT(&others) < 2) fail("timing calls needs two cores");
    int core = 0;
    while (!CPU_ISSET(core, &others)) ++core;
    CPU_CLR(core, &others);
    CPU_ZERO(&own);
    CPU_SET(core, &own);
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
        const pid_t thread = std::stoi(task.path().filename());
        if (sched_setaffinity(thread, sizeof others, &others) != 0 && errno != ESRCH) fail(std::strerror(errno));
    }
    if (sched_setaffinity(0, sizeof own, &own) != 0) fail(std::strerror(errno));
}

// Times `burst` calls together every `period_ns`, spinning in between. A time is that of a burst,
// one reading of the clock included, divided by its calls. The first `warm` entries are left out.
template <class Recorder> void calls(Recorder &recorder, const Job &job, std::string_view payload) {
    const uint64_t burst = job.number("burst");
    const std::chrono::nanoseconds period(job.number("period_ns"));
    std::vector<Clock::duration> times(job.number("entries") / burst);
    take_a_core();
    recorder.attach();
    auto due = Clock::now();
    for (Clock::duration &time : times) {
        due += period;
        while (Clock::now() < due) {}
        const auto start = Clock::now();
        for (uint64_t i = 0; i < burst; ++i) recorder.append(payload);
        time = Clock::now() - start;
    }
    recorder.finish();

    const uint64_t warm = job.number("warm") / burst;
    if (warm >= times.size()) fail("warm= leaves no call to time");
    times.erase(times.begin(), times.begin() + static_cast<ptrdiff_t>(warm));
    std::sort(times.begin(), times.end());
    for (const auto &[name, per_mille] : {std::pair{"p50_ns", 500u}, {"p99_ns", 990u}, {"p99.9_ns", 999u}}) {
        const std::chrono::duration<double, std::nano> time = times[times.size() * per_mille / 1000];
        print(name, time.count() / static_cast<double>(burst));
    }
}

// Appends every `period_ns` and sleeps in between, which leaves the cores to a reader.
template <class Recorder> void trickle(Recorder &recorder, const Job &job, std::string_view payload) {
    const std::chrono::nanoseconds period(job.number("period_ns"));
    recorder.attach();
    for (uint64_t left = job.number("entries"); left > 0; --left) {
        recorder.append(payload);
        std::this_thread::sleep_for(period);
    }
    recorder.finish();
}

// Ends without destructors, so whatever `finish` left unwritten is missing when the suite reads the log back.
template <class Recorder> [[noreturn]] void drive(const Job &job) try {
    const std::string payload = payload_of(job);
    Recorder recorder(job);
    if (job.is("workload", "rate")) {
        rate(recorder, job, payload);
    } else if (job.is("workload", "calls")) {
        calls(recorder, job, payload);
    } else if (job.is("workload", "trickle")) {
        trickle(recorder, job, payload);
    } else {
        fail("unknown workload " + job.text("workload"));
    }
    recorder.report();
    std::fflush(stdout);
    std::_Exit(0);
} catch (const std::exception &error) {
    fail(error.what());
}

} // namespace bench
