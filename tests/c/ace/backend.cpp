// race::ace::Backend, in C++98.

#include "ace/Log_Category.h"
#include "ace/Task.h"

#include <fcntl.h>

#include <race_ace.hpp>

#include "../logs.h"

namespace {

using race::ace::Backend;
using race::ace::Settings;

struct Line {
    race_time time;
    uint32_t pid, thread;
    int level;
    std::string category, text;
};

/// The messages in the log, decoded as docs/format.md describes them.
std::vector<Line> recorded() {
    std::vector<Line> lines;
    race_reader *reader = read_log(NULL);
    race_entry entry;
    RACE_INIT(entry);
    for (race_status status; (status = race_reader_next(reader, &entry)) != RACE_END;) {
        CHECK(status == RACE_OK || status == RACE_GAP);
        if (status == RACE_GAP || entry.type != 0xace) continue;
        const unsigned char *const bytes = static_cast<const unsigned char *>(entry.data);
        const unsigned char *const text = bytes + 12 + bytes[10];
        const uint32_t *const words = static_cast<const uint32_t *>(entry.data);
        const Line line = {entry.time,
                           le32toh(words[0]),
                           le32toh(words[1]),
                           bytes[8],
                           std::string(bytes + 12, text),
                           std::string(text, bytes + entry.len)};
        lines.push_back(line);
    }
    race_reader_free(reader);
    return lines;
}

/// Collects standard error in a file.
class Capture {
public:
    Capture() : saved_(dup(STDERR_FILENO)), file_(open("stderr", O_CREAT | O_RDWR | O_APPEND, 0600)) {
        dup2(file_, STDERR_FILENO);
    }

    std::string finish() {
        dup2(saved_, STDERR_FILENO);
        std::string text(lseek(file_, 0, SEEK_END), '\0');
        EQUAL(pread(file_, &text[0], text.size(), 0), text.size());
        close(saved_);
        close(file_);
        return text;
    }

private:
    int saved_, file_;
};

void a_record_keeps_its_time_priority_pid_thread_and_category() {
    const ACE_Log_Priority PRIORITIES[] = {LM_TRACE,    LM_DEBUG, LM_INFO,      LM_NOTICE,  LM_WARNING, LM_ERROR,
                                           LM_CRITICAL, LM_ALERT, LM_EMERGENCY, LM_STARTUP, LM_SHUTDOWN};
    Backend backend;
    OK(backend.start(Settings(LOG)));
    for (size_t level = 0; level < COUNT(PRIORITIES); ++level) ACE_DEBUG((PRIORITIES[level], "level\n"));
    static ACE_Log_Category orders("orders");
    orders.per_thr_obj()->log(LM_INFO, "%d late\n", 3);
    ACE_Log_Record relayed(LM_INFO, ACE_Time_Value(1700000000, 123456), 4242);
    relayed.msg_data("relayed");
    ACE_LOG_MSG->log(relayed);
    OK(backend.stop());

    const std::vector<Line> lines = recorded();
    EQUAL(lines.size(), 13);
    for (int level = 0; level < 11; ++level) CHECK(lines[level].level == level && lines[level].category.empty());
    CHECK(lines[11].category == "orders" && lines[11].text == "3 late\n");
    EQUAL(lines[11].pid, getpid());
    EQUAL(lines[12].pid, 4242);
    EQUAL(lines[12].time, static_cast<race_time>(1700000000) * 1000000000 + 123456000);
}

/// Logs once with a queue that is more than three quarters full, and returns what was recorded.
size_t recorded_under_load(bool discardable, ACE_Log_Priority priority) {
    static const char KILOBYTE[1024] = {0};
    Settings settings(LOG);
    settings.discardable = discardable;
    Backend backend;
    OK(backend.start(settings.set("queue-size", "256KiB")));
    const size_t before = recorded().size();
    stall stalled;
    stall_begin(&stalled, backend.logger());
    while (counters_of(backend.logger()).queue_bytes < 200 * 1024) OK(race_append(backend.logger(), 1, KILOBYTE, 1024));
    ACE_DEBUG((priority, "under load\n"));
    stall_end(&stalled);
    OK(backend.stop());
    return recorded().size() - before;
}

void trace_and_debug_are_discardable_only_on_request() {
    EQUAL(recorded_under_load(false, LM_TRACE), 1);
    EQUAL(recorded_under_load(false, LM_DEBUG), 1);
    EQUAL(recorded_under_load(true, LM_TRACE), 0);
    EQUAL(recorded_under_load(true, LM_DEBUG), 0);
    EQUAL(recorded_under_load(true, LM_INFO), 1);
}

void reopening_or_closing_aces_logging_does_not_end_the_recording() {
    Backend backend;
    OK(backend.start(Settings(LOG)));
    EQUAL(ACE_LOG_MSG->open("test", ACE_Log_Msg::CUSTOM), 0);
    EQUAL(ACE_LOG_MSG->open("test", ACE_Log_Msg::STDERR), 0);
    ACE_Log_Msg::msg_backend()->close();
    ACE_DEBUG((LM_INFO, "still here\n"));
    OK(backend.stop());
    EQUAL(recorded().size(), 1);
}

void what_cannot_be_recorded_goes_to_standard_error() {
    Backend backend;
    EXPECT(backend.start(Settings(LOG).set("colour", "red")), RACE_INVALID_OPTION);
    CHECK(strstr(race_last_error(), "colour") && !backend.logger());
    Capture capture;
    ACE_DEBUG((LM_INFO, "before;"));
    backend.start(Settings(LOG));
    ACE_DEBUG((LM_INFO, "recorded;"));
    race_shutdown(backend.logger());
    ACE_DEBUG((LM_INFO, "refused;"));
    backend.stop();
    ACE_DEBUG((LM_INFO, "after;"));
    CHECK(capture.finish() == "before;refused;after;");
    CHECK(recorded().size() == 1 && !ACE_Log_Msg::msg_backend() && !(ACE_LOG_MSG->flags() & ACE_Log_Msg::CUSTOM));
}

void every_stop_after_a_failed_one_reports_the_failure_until_the_next_start() {
    Backend backend;
    OK(backend.start(Settings(LOG)));
    forbid_writes();
    ACE_DEBUG((LM_INFO, "kept\n"));
    const race_status first = backend.stop();
    allow_writes();
    EQUAL(first, RACE_DISK_FULL);
    const std::string reason = race_last_error();

    EXPECT(race_flush(NULL), RACE_INVALID_ARGUMENT); // It replaces the last error.
    EXPECT(backend.stop(), RACE_DISK_FULL);
    SAME_TEXT(race_last_error(), reason.c_str());
    OK(backend.start(Settings(LOG)));
    OK(backend.stop());
    OK(backend.stop());
    EQUAL(recorded().size(), 1);
}

class Chatter : public ACE_Task_Base {
public:
    Chatter() : said(0), stopping(0) {}

    virtual int svc() {
        for (; !__sync_fetch_and_add(&stopping, 0); sched_yield()) {
            ACE_DEBUG((LM_INFO, "x"));
            __sync_fetch_and_add(&said, 1);
        }
        return 0;
    }

    void await(long more) {
        for (const long goal = __sync_fetch_and_add(&said, 0) + more; __sync_fetch_and_add(&said, 0) < goal;)
            usleep(200);
    }

    long said, stopping;
};

void a_backend_can_end_while_threads_are_logging() {
    const int THREADS = 3, ROUNDS = 10, EACH_ROUND = 300;
    Capture capture;
    Chatter chatter;
    chatter.activate(THR_NEW_LWP | THR_JOINABLE, THREADS);
    for (int round = 0; round < ROUNDS; ++round) {
        Backend backend;
        backend.start(Settings(LOG).set("queue-size", "256KiB"));
        chatter.await(EACH_ROUND + THREADS);
    }
    __sync_fetch_and_add(&chatter.stopping, 1);
    chatter.wait();
    const size_t printed = capture.finish().size();

    const std::vector<Line> lines = recorded();
    CHECK(lines.size() >= ROUNDS * EACH_ROUND && lines[0].thread != lines[0].pid);
    // ACE can drop the one message that a thread has under way when a backend leaves.
    const long missing = chatter.said - static_cast<long>(lines.size() + printed);
    CHECK(missing >= 0 && missing <= THREADS * ROUNDS);
}

void wide_text_becomes_utf8() {
    const wchar_t WIDE[] = {'a', 0xe9, 0x20ac, 0x1f980, 0xd800, 0};
    CHECK(std::string(race::ace::detail::Utf8(WIDE).c_str()) == "a\xc3\xa9\xe2\x82\xac\xf0\x9f\xa6\x80\xef\xbf\xbd");
}

} // namespace

int ACE_TMAIN(int, ACE_TCHAR *[]) {
    RUN(a_record_keeps_its_time_priority_pid_thread_and_category);
    RUN(trace_and_debug_are_discardable_only_on_request);
    RUN(reopening_or_closing_aces_logging_does_not_end_the_recording);
    RUN(what_cannot_be_recorded_goes_to_standard_error);
    RUN(every_stop_after_a_failed_one_reports_the_failure_until_the_next_start);
    RUN(a_backend_can_end_while_threads_are_logging);
    RUN(wide_text_becomes_utf8);
    return 0;
}
