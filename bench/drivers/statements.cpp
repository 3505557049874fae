// RACE's statements and records through librace.so. RACE_INFOF is the same code here as in a C file.
#include <race.hpp>

#include "harness.hpp"
#include "order.hpp"
#include "records.hpp"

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

struct Plain : Statements {
    using Statements::Statements;

    void append(std::string_view payload) { logger.append(1, payload).check(); }
};

template <class Record> struct Typed : Statements {
    explicit Typed(const bench::Job &job) : Statements(job) { logger.declare<Record>(1, "record"); }

    void append(std::string_view) { ++record.id, logger.append(1, record).check(); }

    Record record;
};

} // namespace

int main(int argc, char **argv) {
    const bench::Job job(argc, argv);
    if (job.is("record", "plain")) bench::drive<Plain>(job);
    if (job.is("record", "fixed")) bench::drive<Typed<records::Quote>>(job);
    if (job.is("record", "order")) bench::drive<Typed<records::Order>>(job);
    if (job.is("as", "race-c")) bench::drive<Printf>(job);
    bench::drive<Fmt>(job);
}
