// Every statement that returned is readable after kill -9, from the log's directory alone.

#include <dlfcn.h>
#include <glob.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include <atomic>
#include <memory>
#include <race.hpp>
#include <thread>
#include <vector>

#include "texts.h"

namespace {

[[noreturn]] void die() {
    raise(SIGKILL);
    abort();
}

/// Runs `body` in a child, which must be killed.
template <class Body> void killed(Body body) {
    const pid_t child = fork_checked();
    if (child == 0) body(), _exit(0);
    EQUAL(wait_for(child), 128 + SIGKILL);
}

void say(race::Logger &logger, const char *what) {
    RACE_INFO(logger, "{}", what);
    RACE_DEBUGF(logger, "%s!", what);
}

constexpr int THREADS = 8, SITES = 64;

/// A site of its own for each number.
template <int site> void numbered(race::Logger &logger, int thread) {
    static const char RACE_CATEGORY[] = {'A' + site / 4, static_cast<char>('A' + site % 4), '\0'};
    if (site % 2)
        RACE_INFO(logger, "{} {}", thread, site);
    else
        RACE_INFOF(logger, "%d %d", thread, site);
}

template <int... sites>
void race_through(race::Logger &logger, int thread, std::atomic<int> *returned, std::atomic<int> &arrivals,
                  std::integer_sequence<int, sites...>) {
    int round = 0;
    for (const auto statement : {numbered<sites>...}) {
        for (++arrivals, ++round; arrivals < round * THREADS;) std::this_thread::yield();
        statement(logger, thread);
        returned[thread] = round;
    }
}

void first_uses_that_8_threads_race_for_survive_a_kill_at_any_moment() {
    void *shared = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int last = 1; last <= SITES; last += 3) {
        const std::string dir = std::to_string(last);
        auto *returned = new (shared) std::atomic<int>[THREADS]();
        killed([&] {
            race::Logger logger(dir, race::Options().set("queue-size", "256KiB"));
            std::atomic<int> arrivals(0);
            for (int thread = 0; thread < THREADS; ++thread)
                std::thread([&, thread] {
                    race_through(logger, thread, returned, arrivals, std::make_integer_sequence<int, SITES>());
                }).detach();
            while (returned[last % THREADS] < last) std::this_thread::yield();
            die();
        });

        // A thread that was killed inside a statement may leave a gap for that one.
        int found[THREADS] = {};
        for (const race::Entry &entry :
             race::Log(dir).read().on_gap([](const race_gap &gap) { EQUAL(gap.cause, RACE_GAP_CRASH); })) {
            int thread = -1, site = -1;
            EQUAL(sscanf(entry.statement().text, "%d %d", &thread, &site), 2);
            EQUAL(site, found[thread]++);
        }
        for (int thread = 0; thread < THREADS; ++thread) CHECK(found[thread] >= returned[thread]);
    }
}

// Only a handler that is older than the process's first log runs within RACE's own.
void a_fork_handler_may_make_a_first_statement() {
    killed([] {
        static race_logger *handle;
        EQUAL(pthread_atfork([] { RACE_INFO(handle, "forking"); }, [] { RACE_INFOF(handle, "forked"); }, nullptr), 0);
        race::Logger logger(LOG);
        handle = logger.get();
        killed(die);
        die();
    });
    SAME_TEXT(texts_in(LOG), "forking|forked");
}

void a_temporary_owner_of_the_logger_lasts_for_the_statement() {
    RACE_INFO(std::make_shared<race::Logger>(LOG), "{}", 1);
    RACE_INFOF(std::make_shared<race::Logger>(LOG), "%d", 2);
    SAME_TEXT(texts_in(LOG), "1|2");
}

void talk_and_unload(race::Logger &logger, int round) {
    void *plugin = dlopen("$ORIGIN/talker.so", RTLD_NOW);
    if (!plugin) FAIL("%s\n", dlerror());
    reinterpret_cast<void (*)(race_logger *, int)>(dlsym(plugin, "talk"))(logger.get(), round);
    EQUAL(dlclose(plugin), 0);
    CHECK(!dlopen("$ORIGIN/talker.so", RTLD_NOW | RTLD_NOLOAD));
}

void a_plugin_may_be_unloaded_before_its_statements_are_written() {
    killed([] {
        race::Logger logger(LOG);
        const race_draft draft = draft_of(1, 0);
        race_claim holds_the_queue;
        OK(race_claim_begin(logger.get(), &draft, 1, &holds_the_queue));
        talk_and_unload(logger, 1);
        logger.set_levels("plugin=off");
        talk_and_unload(logger, 2);
        OK(race_claim_abandon(&holds_the_queue));
        die();
    });
    SAME_TEXT(texts_in(LOG), "loaded 1|unloading 1|unloading 2");
}

void reloading_a_plugin_takes_no_more_memory() {
    race::Logger logger(LOG, race::Options().set("level", "off"));
    size_t warm_bytes = 0;
    for (int round = 0; round < 1000; ++round) {
        if (round == 100) warm_bytes = mallinfo2().uordblks;
        talk_and_unload(logger, round);
    }
    CHECK(mallinfo2().uordblks < warm_bytes + 16384);
}

void one_site_serves_two_loggers_with_their_own_levels() {
    killed([] {
        race::Logger first("first"), second("second", race::Options().set("level", "debug"));
        say(first, "a"), say(second, "b"), say(first, "c"), say(second, "d");
        die();
    });
    SAME_TEXT(texts_in("first"), "a|c");
    SAME_TEXT(texts_in("second"), "b|b!|d|d!");
}

void a_reopened_log_has_the_statements_of_every_run() {
    for (const char *run : {"one", "two"}) {
        killed([run] {
            race::Logger logger(LOG);
            say(logger, run);
            logger.close();
            logger = race::Logger(LOG);
            say(logger, "again");
            die();
        });
    }
    SAME_TEXT(texts_in(LOG), "one|again|two|again");
}

void a_forked_child_has_its_own_log_and_its_own_thread_id() {
    killed([] {
        race::Logger parent("parent");
        say(parent, "before");
        killed([&] {
            race::Logger child("child");
            say(parent, "not the child's");
            say(child, "child");
            RACE_INFO(child, "{}", getpid());
            die();
        });
        say(parent, "after");
        die();
    });
    SAME_TEXT(texts_in("parent"), "before|after");
    std::string texts;
    race_statement last = {};
    for (const race::Entry &entry : race::Log("child").read()) texts += (last = entry.statement()).text;
    CHECK(texts == "child" + std::to_string(last.thread));
}

struct Farewell {
    race::Logger &logger;
    const char *who;
    bool is_last;

    ~Farewell() {
        RACE_INFO(logger, "goodbye from {}", who);
        if (is_last) die();
    }
};

void static_and_thread_local_destructors_may_be_the_first_to_use_a_site() {
    killed([] {
        static race::Logger logger(LOG);
        static Farewell last{logger, "a static", true};
        atexit([] { RACE_INFOF(logger, "atexit"); });
        std::thread([] {
            thread_local Farewell farewell{logger, "a thread", false};
            say(logger, "thread");
        }).join();
        exit(0);
    });
    SAME_TEXT(texts_in(LOG), "thread|goodbye from a thread|atexit|goodbye from a static");
}

void one_late_part_is_enough_to_read_its_statements() {
    constexpr int STATEMENTS = 20000;
    killed([] {
        race::Logger logger(LOG, race::Options().set("part-soft-limit", "64KiB").set("part-hard-limit", "128KiB"));
        for (int i = 0; i < STATEMENTS; i += 2) {
            RACE_INFO(logger, "statement {}", i);
            RACE_INFOF(logger, "statement %d", i + 1);
        }
        logger.flush();
        die();
    });
    glob_t parts;
    EQUAL(glob(LOG "/race_*.log", 0, nullptr, &parts), 0);
    CHECK(parts.gl_pathc > 3);
    const std::string late = parts.gl_pathv[parts.gl_pathc - 2];
    globfree(&parts);
    EQUAL(mkdir("alone", 0700), 0);
    EQUAL(link(late.c_str(), ("alone" + late.substr(strlen(LOG))).c_str()), 0);

    std::int64_t expected = 0, count = 0;
    for (const race::Entry &entry : race::Log("alone").read().on_gap([](const race_gap &) {})) {
        if (count++ == 0) expected = entry.argument(0).signed_value;
        CHECK(entry.statement().text == "statement " + std::to_string(expected++));
    }
    CHECK(count > 1000 && expected > STATEMENTS / 2);
}

} // namespace

int main() {
    RUN(a_fork_handler_may_make_a_first_statement);
    RUN(a_temporary_owner_of_the_logger_lasts_for_the_statement);
    RUN(first_uses_that_8_threads_race_for_survive_a_kill_at_any_moment);
    RUN(a_plugin_may_be_unloaded_before_its_statements_are_written);
    RUN(one_site_serves_two_loggers_with_their_own_levels);
    RUN(a_reopened_log_has_the_statements_of_every_run);
    RUN(a_forked_child_has_its_own_log_and_its_own_thread_id);
    RUN(static_and_thread_local_destructors_may_be_the_first_to_use_a_site);
    RUN(one_late_part_is_enough_to_read_its_statements);
    RUN(reloading_a_plugin_takes_no_more_memory);
}
