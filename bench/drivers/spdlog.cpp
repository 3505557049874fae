// spdlog's asynchronous logger, with its default queue, which blocks when it is full.
#include <spdlog/async.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/spdlog.h>

#include "harness.hpp"

class Spdlog : public bench::Defaults {
  public:
    explicit Spdlog(const bench::Job &job)
        : logger_(spdlog::basic_logger_mt<spdlog::async_factory>("bench", job.text("dir") + "/log")) {
        logger_->set_pattern("%H:%M:%S.%F %v", spdlog::pattern_time_type::utc);
    }

    void append(std::string_view payload) { logger_->log(spdlog::level::info, spdlog::string_view_t(payload)); }

    // An asynchronous flush only queues a request; shutdown waits for the worker.
    void finish() {
        logger_->flush();
        spdlog::shutdown();
    }

  private:
    std::shared_ptr<spdlog::logger> logger_;
};

int main(int argc, char **argv) { bench::drive<Spdlog>({argc, argv}); }
