// RACE's statements through librace.so. RACE_INFOF is the same code here as in a C file.
#include <race.hpp>

#include "harness.hpp"
#include "order.hpp"

namespace {

race::Options options_of(const bench::Job &job) {
    constexpr std::string_view prefix = "option.";
    race::Options options;
    for (const auto &[name, value] : job.all()) {
        if (name.starts_with(prefix)) options.set(name.substr(prefix.size()), value);
    }
    return options;
}

struct Statements : bench::Defaults, bench::Order {
    explicit Statements(const bench::Job &job) : logger(job.text("dir"), options_of(job)) {}

    void finish() { logger.flush(); }

    race::Logger logger;
};

struct Fmt : Statements {
    using Statements::Statements;

    void append(std::string_view) { RACE_INFO(logger, "order {} filled {} @ {} on {}", ++id, lots, price, venue); }
};

struct Printf : Statements {
    using Statements::Statements;

    void append(std::string_view) {
        RACE_INFOF(logger, "order %lu filled %d @ %.2f on %s", ++id, lots, price, venue.c_str());
    }
};

} // namespace

int main(int argc, char **argv) {
    const bench::Job job(argc, argv);
    if (job.is("as", "race-c")) bench::drive<Printf>(job);
    bench::drive<Fmt>(job);
}
