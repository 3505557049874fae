/* Hosting: the host's threads and signals, and RACE's own threads. */

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "logs.h"
#include "proc.h"

static race_logger *logger;

static const int FAULTS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};

/* Not SIGKILL and SIGSTOP, nor glibc's own 32 and 33. */
static const unsigned long long BLOCKABLE = ~(1ull << (SIGKILL - 1) | 1ull << (SIGSTOP - 1) | 3ull << 31);

/* Waits until the thread that opened the log has left /proc, and RACE's three others have begun to run. */
static void await_own_threads(void) {
    for (int sleeping = 0; sleeping < 3; usleep(1000)) {
        glob_t tasks;
        EQUAL(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
        sleeping = 0;
        for (size_t index = 0; tasks.gl_pathc == 4 && index < tasks.gl_pathc; ++index) {
            char path[64];
            snprintf(path, sizeof path, "%s/status", tasks.gl_pathv[index]);
            sleeping += *status_field(path, "State") == 'S';
        }
        globfree(&tasks);
    }
}

static void own_threads_are_named_and_block_every_signal_but_faults(void) {
    static const char *const RETAINING[] = {"retain-age", "1h", NULL};
    sigset_t before, after;
    glob_t tasks;
    sigprocmask(SIG_BLOCK, NULL, &before);
    const unsigned long long caught = strtoull(status_field("/proc/self/status", "SigCgt"), NULL, 16);
    logger = open_with(options_of(RETAINING));
    OK(append_text(logger, "x"));
    OK(race_sync(logger));
    await_own_threads();

    unsigned long long blocked = BLOCKABLE;
    for (size_t index = 0; index < COUNT(FAULTS); ++index) blocked &= ~(1ull << (FAULTS[index] - 1));
    EQUAL(glob("/proc/self/task/*/status", 0, NULL, &tasks), 0);
    for (size_t index = 0; index < tasks.gl_pathc; ++index) {
        const char *task = tasks.gl_pathv[index];
        if (atol(status_field(task, "Pid")) == getpid()) continue;
        CHECK(strncmp(status_field(task, "Name"), "race-", 5) == 0);
        EQUAL(strtoull(status_field(task, "SigBlk"), NULL, 16) & BLOCKABLE, blocked);
    }
    globfree(&tasks);

    sigprocmask(SIG_BLOCK, NULL, &after);
    for (int number = 1; number < NSIG; ++number) EQUAL(sigismember(&after, number), sigismember(&before, number));
    EQUAL(strtoull(status_field("/proc/self/status", "SigCgt"), NULL, 16) & BLOCKABLE, caught & BLOCKABLE);
    OK(race_close(logger));
}

static void exit_with_the_signals_number(int number) { _exit(number); }

static void write_to_a_forbidden_page(void *context, race_offset offset) {
    (void)context, (void)offset;
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static void raise_the_signal(void *number, race_offset offset) {
    (void)offset;
    raise(*(const int *)number);
}

/* How a host ends that handles the signal, and whose callback is `fault`. */
static int status_after(void (*fault)(void *, race_offset), int number) {
    const pid_t child = fork_checked();
    if (child != 0) return wait_for(child);
    const race_draft draft = draft_of(1, 0);
    const race_callbacks callbacks = {sizeof callbacks, &number, fault, NULL};
    signal(number, exit_with_the_signals_number);
    logger = open_small();
    OK(race_gather(logger, &draft, NULL, 0, &callbacks, NULL));
    OK(race_close(logger));
    _exit(0);
}

static void a_fault_in_a_callback_reaches_the_hosts_handler(void) {
    EQUAL(status_after(write_to_a_forbidden_page, SIGSEGV), SIGSEGV);
    for (size_t index = 0; index < COUNT(FAULTS); ++index)
        EQUAL(status_after(raise_the_signal, FAULTS[index]), FAULTS[index]);
    EQUAL(status_after(raise_the_signal, SIGPIPE), 0);
    EQUAL(status_after(raise_the_signal, SIGXFSZ), 0);
}

static volatile sig_atomic_t inside_append, interruptions;
static volatile uint64_t handled;

static void append_from_handler(int number) {
    const uint64_t next_number = handled;
    const int saved_errno = errno;
    const race_status status = race_try_append(logger, 1, &next_number, sizeof next_number);
    if (number != SIGALRM || (status != RACE_OK && status != RACE_FULL) || errno != saved_errno) abort();
    handled += status == RACE_OK;
    interruptions += inside_append && status == RACE_OK;
}

static void a_signal_handler_may_try_to_append_in_the_middle_of_an_append(void) {
    const suseconds_t interval = RUNNING_ON_VALGRIND ? 5000 : 100;
    const struct itimerval often = {{0, interval}, {0, interval}}, never = {{0, 0}, {0, 0}};
    uint64_t number = 0, counts[2];
    logger = open_small();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = append_from_handler}, NULL);
    setitimer(ITIMER_REAL, &often, NULL);
    while (interruptions < SCALED(1000)) {
        inside_append = 1;
        const race_status status = append_number(logger, 0, number++);
        inside_append = 0;
        OK(status);
    }
    setitimer(ITIMER_REAL, &never, NULL);
    /* Valgrind delivers signals late, and the last one must not meet a closed logger. */
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    EQUAL(pthread_sigmask(SIG_BLOCK, &alarm_only, NULL), 0);
    signal(SIGALRM, SIG_IGN);
    OK(race_close(logger));
    count_numbers(counts, 2);
    CHECK(counts[0] == number && counts[1] == handled);
}

static void *append_once_and_fail_once(void *number) {
    OK(append_number(logger, 0, (uintptr_t)number));
    SAME_TEXT(race_last_error(), "");
    EXPECT(race_append(logger, 0, NULL, 1), RACE_INVALID_ARGUMENT);
    if ((uintptr_t)number % 10 == 0) OK(race_flush(logger));
    return NULL;
}

static void ten_thousand_short_lived_threads_leave_memory_flat(void) {
    long warm_kib = 0;
    uint64_t count;
    logger = open_small();
    for (uintptr_t number = 0; number < SCALED(11000u); ++number) {
        if (number == SCALED(1000u)) {
            OK(race_sync(logger)); /* The first sync takes memory too, and would come at any time. */
            warm_kib = own_memory_kib("Anonymous");
        }
        join(spawn(append_once_and_fail_once, (void *)number));
    }
    /* The smallest leak, 32 bytes a thread, would come to 312 KiB. */
    /* Valgrind and the sanitizers keep memory of their own for each thread. */
    if (!RUNNING_ON_VALGRIND && !SANITIZED) CHECK(own_memory_kib("Anonymous") - warm_kib < 160);
    OK(race_close(logger));
    count_numbers(&count, 1);
    EQUAL(count, SCALED(11000));
}

static void *work_while_cancelled(void *finished) {
    static const char *const TIGHT[] = {"queue-size", "64KiB", NULL};
    static const char LARGE[100000];
    pthread_cancel(pthread_self());
    logger = open_with(options_of(TIGHT));
    for (uint64_t number = 0; number < 100000; ++number) OK(append_number(logger, 0, number));
    OK(race_append(logger, 0, LARGE, sizeof LARGE));
    OK(race_close(logger));
    *(uint64_t *)finished = count_entries(NULL);
    pthread_testcancel();
    return NULL;
}

static void no_call_is_a_cancellation_point(void) {
    uint64_t finished = 0;
    void *result;
    EQUAL(pthread_join(spawn(work_while_cancelled, &finished), &result), 0);
    CHECK(result == PTHREAD_CANCELED && finished == 100001);
}

static uint64_t accepted[2];

static void *append_until_closed(void *argument) {
    const uintptr_t writer = (uintptr_t)argument;
    race_status status;
    while ((status = append_number(logger, (uint32_t)writer, accepted[writer])) == RACE_OK) ++accepted[writer];
    EXPECT(status, RACE_CLOSED);
    return NULL;
}

static void a_shutdown_among_appending_threads_keeps_all_that_was_accepted(void) {
    uint64_t counts[2];
    for (int round = 0; round < SCALED(50); ++round) {
        logger = open_small();
        const pthread_t first = spawn(append_until_closed, (void *)0), second = spawn(append_until_closed, (void *)1);
        while (counters_of(logger).written < 1000) usleep(100);
        OK(race_shutdown(logger));
        join(first);
        join(second);
        OK(race_close(logger));
    }
    count_numbers(counts, 2);
    CHECK(counts[0] == accepted[0] && counts[1] == accepted[1]);
}

int main(void) {
    /* Valgrind has signal masks of its own, and reports a fault as an error. */
    if (!RUNNING_ON_VALGRIND) {
        /* ThreadSanitizer has a thread of its own. */
        if (!SANITIZED) RUN(own_threads_are_named_and_block_every_signal_but_faults);
        RUN(a_fault_in_a_callback_reaches_the_hosts_handler);
    }
    RUN(a_signal_handler_may_try_to_append_in_the_middle_of_an_append);
    RUN(ten_thousand_short_lived_threads_leave_memory_flat);
    RUN(no_call_is_a_cancellation_point);
    RUN(a_shutdown_among_appending_threads_keeps_all_that_was_accepted);
    return 0;
}
