// Quill, set up as in its own benchmarks, with a shorter line.
#include <quill/Backend.h>
#include <quill/Frontend.h>
#include <quill/LogMacros.h>
#include <quill/Logger.h>
#include <quill/sinks/FileSink.h>
#include <quill/sinks/NullSink.h>

#include "harness.hpp"
#include "order.hpp"

// Not Quill's default, but as lossless, and faster flat out because it never allocates.
struct Bounded : quill::FrontendOptions {
    static constexpr quill::QueueType queue_type = quill::QueueType::BoundedBlocking;
    static constexpr uint32_t initial_queue_capacity = 1 << 20;
};

template <class Options> class Quill : public bench::Defaults {
    using Frontend = quill::FrontendImpl<Options>;
    using Logger = quill::LoggerImpl<Options>;

  public:
    explicit Quill(const bench::Job &job) {
        quill::BackendOptions backend;
        backend.sleep_duration = std::chrono::nanoseconds(0);
        backend.check_printable_char = {};
        backend.error_notifier = [](const std::string &) {}; // It announces each queue that grows.
        quill::Backend::start(backend);

        auto sink = Frontend::template create_or_get_sink<quill::FileSink>(job.text("dir") + "/log");
        const quill::PatternFormatterOptions line("%(time) %(message)", "%H:%M:%S.%Qns", quill::Timezone::GmtTime, false);
        logger_ = Frontend::create_or_get_logger("bench", std::move(sink), line);

        // The backend calibrates its clock on the first message, which must not be a timed one.
        auto nowhere = Frontend::template create_or_get_sink<quill::NullSink>("null");
        Logger *first = Frontend::create_or_get_logger("first", std::move(nowhere));
        LOG_INFO(first, "{}", "ready");
        first->flush_log();
    }

    void attach() { Frontend::preallocate(); }
    void append(std::string_view payload) { LOG_INFO(logger_, "{}", payload); }
    void finish() { logger_->flush_log(); }

  protected:
    Logger *logger_;
};

template <class Options> struct Statements : Quill<Options>, bench::Order {
    using Quill<Options>::Quill;

    void append(std::string_view) { LOG_INFO(this->logger_, "order {} filled {} @ {} on {}", ++id, lots, price, venue); }
};

int main(int argc, char **argv) {
    const bench::Job job(argc, argv);
    if (job.has("statement")) bench::drive<Statements<quill::FrontendOptions>>(job);
    if (job.is("as", "quill-bounded")) bench::drive<Quill<Bounded>>(job);
    bench::drive<Quill<quill::FrontendOptions>>(job);
}
