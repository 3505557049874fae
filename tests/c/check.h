/* What the C and C++ tests share. Each test runs in an empty directory of its own. */

#ifndef CHECK_H
#define CHECK_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <race.h>
#include <valgrind/valgrind.h>

#define FAIL(...) (fprintf(stderr, "%s:%d: ", __FILE__, __LINE__), fprintf(stderr, __VA_ARGS__), _exit(1))
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false\n", #condition))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define EQUAL(actual, expected)                                                      \
    do {                                                                             \
        const long long got_ = (long long)(actual), wanted_ = (long long)(expected); \
        if (got_ != wanted_) FAIL("%s is %lld, not %lld\n", #actual, got_, wanted_); \
    } while (0)

#define SAME_TEXT(actual, expected)                                                            \
    do {                                                                                       \
        const char *const got_ = (actual), *const wanted_ = (expected);                        \
        if (strcmp(got_, wanted_)) FAIL("%s is \"%s\", not \"%s\"\n", #actual, got_, wanted_); \
    } while (0)

#define RUN(test)                     \
    do {                              \
        EQUAL(mkdir(#test, 0700), 0); \
        EQUAL(chdir(#test), 0);       \
        test();                       \
        EQUAL(chdir(".."), 0);        \
        printf("ok  %s\n", #test);    \
        fflush(stdout);               \
    } while (0)

/* Ends the test if a call of race.h returns another status. */
#define EXPECT(call, expected)                                                                                     \
    do {                                                                                                           \
        const race_status status_ = (call);                                                                        \
        if (status_ != (expected)) FAIL("%s gave %d, not %s: %s\n", #call, status_, #expected, race_last_error()); \
    } while (0)
#define OK(call) EXPECT(call, RACE_OK)

#ifndef SANITIZED
#define SANITIZED 0
#endif

/* The long tests run twice: at full size, and at a fiftieth of it under Valgrind. */
#define SCALED(count) (RUNNING_ON_VALGRIND ? (count) / 50 : (count))

/* The log of the current test. */
#define LOG "log"

static inline pthread_t spawn(void *(*body)(void *), void *argument) {
    pthread_t thread;
    EQUAL(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

static inline void join(pthread_t thread) { EQUAL(pthread_join(thread, NULL), 0); }

static inline pid_t fork_checked(void) {
    const pid_t child = fork();
    CHECK(child >= 0);
    return child;
}

/* What a shell's $? would be. */
static inline int wait_for(pid_t child) {
    int status = 0;
    EQUAL(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

#endif
