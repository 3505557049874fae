/* A host program that does to librace what real ones do. See run.sh. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <race.h>

/* The status names the line, since standard error may be closed. */
#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "host.c:%d: %s: %s\n", __LINE__, #condition, race_last_error()); \
            exit(__LINE__); \
        } \
    } while (0)

enum { NOBODY = 65534 };

/* The arguments are the log's directory, and then names and values of options. */
static race_logger *open_log(char **arguments) {
    race_options *options = race_options_new();
    race_logger *logger;
    for (char **pair = arguments + 1; *pair; pair += 2) CHECK(race_options_set(options, pair[0], pair[1]) == RACE_OK);
    CHECK(race_open(arguments[0], options, &logger) == RACE_OK);
    race_options_free(options);
    return logger;
}

/* Puts of the numbers from 1 up, each of at least `width` bytes. */
static void put_numbers(race_logger *logger, int count, int width) {
    for (int number = 1; number <= count; number++) {
        char text[1024];
        int length = snprintf(text, sizeof text, "%*d", width, number);
        CHECK(race_put(logger, 0, text + length - 1, 1, text, (size_t)length) == RACE_OK);
    }
}

static void wait_for_end_of_input(void) {
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) continue;
}

static void die_behind_claim(char **arguments, int waits) {
    race_logger *logger = open_log(arguments);
    race_draft draft = {.size = sizeof draft};
    race_claim claim;
    CHECK(race_claim_begin(logger, &draft, 8, &claim) == RACE_OK);
    if (waits) wait_for_end_of_input();
    put_numbers(logger, 100, 0);
    raise(SIGKILL);
}

static void become_service(char **arguments) {
    race_logger *logger = open_log(arguments);
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    put_numbers(logger, 4000, 1000);
    CHECK(race_close(logger) == RACE_OK);
}

static void *print_for_ever(void *unused) {
    for (;;)
        for (int descriptor = 0; descriptor < 3; descriptor++) {
            char noise[100];
            memset(noise, '!', sizeof noise);
            CHECK(write(descriptor, noise, sizeof noise) == -1);
        }
    return unused;
}

static void print_while_closed(char **arguments) {
    pthread_t printer;
    for (int descriptor = 0; descriptor < 3; descriptor++) close(descriptor);
    CHECK(pthread_create(&printer, NULL, print_for_ever, NULL) == 0);
    race_logger *logger = open_log(arguments);
    put_numbers(logger, 600, 1000);
    CHECK(race_close(logger) == RACE_OK);
    for (int descriptor = 0; descriptor < 3; descriptor++) CHECK(fcntl(descriptor, F_GETFD) == -1);
}

/* Dies, and leaves a child that could not append and that lives until its input ends. */
static void leave_child(char **arguments) {
    race_logger *logger = open_log(arguments);
    put_numbers(logger, 100, 0);
    if (fork() != 0) raise(SIGKILL);
    CHECK(race_append(logger, 0, "child", 5) == RACE_FORKED);
    wait_for_end_of_input();
}

/* Locks a status file as format 1 does: with a descriptor that only a mapping keeps open. */
static void lock_as_format_1(const char *path) {
    struct flock lock = {.l_type = F_WRLCK, .l_len = getpid()};
    int status = open(path, O_RDWR), locked = open(path, O_RDWR);
    CHECK(status >= 0 && fcntl(locked, F_OFD_SETLK, &lock) == 0);
    CHECK(mmap(NULL, 1, PROT_READ, MAP_SHARED, locked, 0) != MAP_FAILED && close(locked) == 0);
    wait_for_end_of_input();
}

/* Runs a command in which the calls that RACE can do without fail with `error`. */
static void run_in_sandbox(int error, char **command) {
#define DENY(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)error)
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        DENY(fallocate), DENY(fchmod), DENY(fchown), DENY(fstatfs), DENY(getrandom), DENY(inotify_init1),
        DENY(ioctl), DENY(madvise), DENY(prctl), DENY(statx),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    CHECK(execvp(command[0], command) == 0);
}

int main(int count, char **arguments) {
    CHECK(count > 2);
    const char *act = arguments[1];
    arguments += 2;
    if (strcmp(act, "die-behind-claim") == 0) die_behind_claim(arguments, 0);
    else if (strcmp(act, "wait-and-die-behind-claim") == 0) die_behind_claim(arguments, 1);
    else if (strcmp(act, "become-service") == 0) become_service(arguments);
    else if (strcmp(act, "print-while-closed") == 0) print_while_closed(arguments);
    else if (strcmp(act, "leave-child") == 0) leave_child(arguments);
    else if (strcmp(act, "lock-as-format-1") == 0) lock_as_format_1(arguments[0]);
    else if (strcmp(act, "sandbox") == 0) run_in_sandbox(strcmp(arguments[0], "EPERM") ? ENOSYS : EPERM, arguments + 1);
    else CHECK(!"a known act");
    return 0;
}
