// Hosting: calls from the code that runs while a thread or the process ends.

#include <thread>

#include "logs.h"

namespace {

race_logger *logger;

void use_everything(const char *who) {
    OK(append_text(logger, who));
    EXPECT(race_append(logger, 1, nullptr, 1), RACE_INVALID_ARGUMENT);
    CHECK(strstr(race_last_error(), "`data`"));
    EXPECT(race_put(logger, 1, nullptr, 1, "x", 1), RACE_INVALID_ARGUMENT);
    CHECK(strstr(race_last_error(), "`key`"));
    OK(race_snapshot(logger));
    OK(race_sync(logger));
}

struct Farewell {
    const char *who;

    ~Farewell() { use_everything(who); }
};

struct Closer {
    ~Closer() { OK(race_close(logger)); }
};

// Each destructor is registered before the thread's first call, and so runs after any of RACE's.
void end_a_thread() {
    pthread_key_t key;
    EQUAL(pthread_key_create(&key, [](void *) { use_everything("key"); }), 0);
    EQUAL(pthread_setspecific(key, &key), 0);
    thread_local Farewell farewell{"thread_local"};
    use_everything("thread");
}

void end_the_process() {
    static Closer closer;
    static Farewell farewell{"static"};
    thread_local Farewell main_farewell{"main_thread_local"};
    atexit([] { use_everything("atexit"); });
    logger = open_small();
    std::thread(end_a_thread).join();
    exit(0);
}

void destructors_and_exit_handlers_can_append_wait_fail_and_close() {
    const pid_t child = fork_checked();
    if (child == 0) end_the_process();
    EQUAL(wait_for(child), 0);
    SAME_TEXT(whole_log(), "thread thread_local key main_thread_local atexit static");

    race_opening opening;
    RACE_INIT(opening);
    logger = open_small();
    OK(race_get_opening(logger, &opening));
    CHECK(opening.clean);
    OK(race_close(logger));
}

} // namespace

int main() { RUN(destructors_and_exit_handlers_can_append_wait_fail_and_close); }
