// The sink for spdlog.

#include <spdlog/async.h>
#include <spdlog/spdlog.h>
#include <sys/syscall.h>

#include <race_spdlog.hpp>

#include "texts.h"

namespace {

void one_line_moves_a_program_over_and_spdlogs_levels_decide() {
    spdlog::set_default_logger(race::spdlog_logger("app", LOG));
    spdlog::debug("off");
    spdlog::set_level(spdlog::level::debug);
    spdlog::debug("on {}", 1);
    const std::uint32_t line = __LINE__ + 1;
    SPDLOG_ERROR("{} at {:.1f}", "{}", 2.25);
    spdlog::shutdown();
    SAME_TEXT(texts_in(LOG), "on 1|{} at 2.2");

    race_reader *reader = read_log(nullptr);
    race_statement statement;
    CHECK(next_statement(reader, &statement));
    EQUAL(statement.level, RACE_LEVEL_DEBUG);
    CHECK(next_statement(reader, &statement));
    EQUAL(statement.level, RACE_LEVEL_ERROR);
    SAME_TEXT(statement.category, "app");
    SAME_TEXT(statement.file, __FILE__);
    SAME_TEXT(statement.function, __func__);
    EQUAL(statement.line, line);
    race_reader_free(reader);
}

void an_asynchronous_message_keeps_its_time_and_its_thread() {
    const auto shared = std::make_shared<race::Logger>(LOG);
    {
        const auto pool = std::make_shared<spdlog::details::thread_pool>(16, 1);
        const auto logger =
            std::make_shared<spdlog::async_logger>("late", std::make_shared<race::SpdlogSink>(shared), pool);
        logger->log(spdlog::log_clock::time_point(std::chrono::seconds(7)), {}, spdlog::level::warn, "queued");
    }
    shared->close();
    int count = 0;
    for (const race::Entry &entry : race::Log(LOG).read()) {
        EQUAL(entry.time(), 7000000000);
        EQUAL(entry.statement().thread, syscall(SYS_gettid));
        EQUAL(entry.statement().level, RACE_LEVEL_WARNING);
        ++count;
    }
    EQUAL(count, 1);
}

void a_failure_goes_to_spdlogs_error_handler() {
    const auto shared = std::make_shared<race::Logger>(LOG);
    spdlog::logger logger("app", std::make_shared<race::SpdlogSink>(shared));
    std::string error;
    logger.set_error_handler([&](const std::string &text) { error = text; });
    shared->close();
    logger.info("too late");
    CHECK(error.find("closed") != std::string::npos);
}

} // namespace

int main() {
    RUN(one_line_moves_a_program_over_and_spdlogs_levels_decide);
    RUN(an_asynchronous_message_keeps_its_time_and_its_thread);
    RUN(a_failure_goes_to_spdlogs_error_handler);
}
