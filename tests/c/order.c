/* One order for the whole log, at full size. */

#include "logs.h"

#define THREADS 4
#define EACH SCALED(2500000u)
#define TURNS SCALED(20000u)

static race_logger *logger;
static sem_t turn[2];

static void *count_up(void *writer) {
    for (uint64_t number = 0; number < EACH; ++number) OK(append_number(logger, (uint32_t)(uintptr_t)writer, number));
    return NULL;
}

static void ten_million_entries_from_four_threads_are_there_once_each_and_in_order(void) {
    static const char *const PARTS[] = {
        "part-soft-limit", "4MiB", "part-hard-limit", "8MiB", "full-timeout", "1m", NULL};
    pthread_t threads[THREADS];
    uint64_t counts[THREADS];
    logger = open_with(options_of(PARTS));
    for (uintptr_t writer = 0; writer < THREADS; ++writer) threads[writer] = spawn(count_up, (void *)writer);
    for (int writer = 0; writer < THREADS; ++writer) join(threads[writer]);
    OK(race_close(logger));

    count_numbers(counts, THREADS);
    for (int writer = 0; writer < THREADS; ++writer) EQUAL(counts[writer], EACH);
    if (!RUNNING_ON_VALGRIND) EQUAL(access(LOG "/race_000035.log", F_OK), 0);
}

static void *take_turns(void *argument) {
    const uintptr_t side = (uintptr_t)argument;
    for (uint64_t number = side; number < TURNS; number += 2) {
        EQUAL(sem_wait(&turn[side]), 0);
        OK(append_number(logger, 0, number));
        EQUAL(sem_post(&turn[1 - side]), 0);
    }
    return NULL;
}

static void two_threads_that_take_turns_appear_in_turn(void) {
    uint64_t count;
    logger = open_with(NULL);
    sem_init(&turn[0], 0, 1);
    sem_init(&turn[1], 0, 0);
    const pthread_t even = spawn(take_turns, (void *)0), odd = spawn(take_turns, (void *)1);
    join(even);
    join(odd);
    OK(race_close(logger));
    count_numbers(&count, 1);
    EQUAL(count, TURNS);
}

int main(void) {
    RUN(ten_million_entries_from_four_threads_are_there_once_each_and_in_order);
    RUN(two_threads_that_take_turns_appear_in_turn);
    return 0;
}
