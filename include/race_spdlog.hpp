// A sink that makes spdlog's messages RACE's statements. It needs C++11.
//
//     spdlog::set_default_logger(race::spdlog_logger("app", "app.race"));
//
// spdlog still formats each text, and its levels decide what is logged. A statement has the message's
// time, thread, level and place in the source, and the logger's name as its category.

#ifndef RACE_SPDLOG_HPP
#define RACE_SPDLOG_HPP

#include <spdlog/logger.h>
#include <spdlog/sinks/sink.h>

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "race.hpp"

#if __cplusplus >= 201402L && defined(FMT_VERSION) && FMT_VERSION >= 80000
#include "race_fmt.hpp"
#endif

namespace race {

class SpdlogSink final : public spdlog::sinks::sink {
public:
    /// Opens the log, and closes it when the sink goes.
    explicit SpdlogSink(const std::string &dir, const Options &options = Options())
        : SpdlogSink(std::make_shared<Logger>(dir, options)) {}

    /// Shares a logger with your own statements and entries.
    explicit SpdlogSink(std::shared_ptr<Logger> logger) : logger_(std::move(logger)) {}

    /// A failure goes to spdlog's error handler.
    void log(const spdlog::details::log_msg &message) override {
        const std::uint64_t words[] = {reinterpret_cast<std::uintptr_t>(message.payload.data()),
                                       message.payload.size()};
        const auto time = std::chrono::duration_cast<std::chrono::nanoseconds>(message.time.time_since_epoch());
        const race_status status = race_site_append_as(logger_->get(), site_of(message), words,
                                                       static_cast<std::uint32_t>(message.thread_id), time.count());
        if (status != RACE_DISCARDED) check(status);
    }

    /// Waits for the kernel. Messages survive the process without it.
    void flush() override { logger_->flush(); }

    /// Readers lay a line out, so a pattern means nothing here.
    void set_pattern(const std::string &) override {}
    void set_formatter(std::unique_ptr<spdlog::formatter>) override {}

private:
    static race_level level_of(spdlog::level::level_enum level) noexcept {
        switch (level) {
        case spdlog::level::trace: return RACE_LEVEL_TRACE;
        case spdlog::level::debug: return RACE_LEVEL_DEBUG;
        case spdlog::level::info: return RACE_LEVEL_INFO;
        case spdlog::level::warn: return RACE_LEVEL_WARNING;
        case spdlog::level::err: return RACE_LEVEL_ERROR;
        default: return RACE_LEVEL_CRITICAL;
        }
    }

    /// Sites are known by their texts, since another plugin may come to lie at the same addresses.
    race_site *site_of(const spdlog::details::log_msg &message) {
        const race_argument text = {RACE_ARGUMENT_STRING, 0, 0, nullptr};
        auto info = detail::sized<race_site_info>();
        info.level = level_of(message.level);
        info.flags = RACE_SITE_FMT;
        info.file = message.source.filename ? message.source.filename : "";
        info.line = static_cast<std::uint32_t>(message.source.line);
        info.function = message.source.funcname ? message.source.funcname : "";
        info.format = "{message}";
        info.arguments = &text;
        info.argument_count = 1;

        const std::uint32_t numbers[] = {info.level, info.line};
        const std::lock_guard<std::mutex> lock(mutex_);
        key_.assign(message.logger_name.begin(), message.logger_name.end()).push_back('\0');
        key_.append(info.file).append(1, '\0').append(info.function);
        key_.append(reinterpret_cast<const char *>(numbers), sizeof numbers);
        info.category = key_.c_str();
        race_site *const site = &sites_[key_];
        if (!site->plan) check(race_site_describe(site, &info));
        return site;
    }

    const std::shared_ptr<Logger> logger_;
    std::mutex mutex_;
    std::string key_;
    std::unordered_map<std::string, race_site> sites_;
};

/// A logger of spdlog that writes to the log in `dir`.
inline std::shared_ptr<spdlog::logger> spdlog_logger(std::string name, const std::string &dir,
                                                     const Options &options = Options()) {
    return std::make_shared<spdlog::logger>(std::move(name), std::make_shared<SpdlogSink>(dir, options));
}

} // namespace race

#endif
