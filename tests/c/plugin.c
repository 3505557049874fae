/* A plugin for loading.c. Its constructor and destructor run under the loader's lock, which
 * RACE's own threads therefore must never need. */

#include "logs.h"

static race_logger *logger;

__attribute__((constructor)) static void start(void) {
    static const char *const BUSY[] = {
        "queue-size", "256KiB", "part-soft-limit", "64KiB", "part-hard-limit", "128KiB", "retain-size", "1MiB", NULL};
    logger = open_with(options_of(BUSY));
    for (uint64_t number = 0; number < 50000; ++number) OK(race_put(logger, 1, &number, 1, &number, sizeof number));
    OK(race_snapshot(logger));
    OK(race_sync(logger));
}

__attribute__((destructor)) static void finish(void) {
    OK(append_text(logger, "goodbye"));
    OK(race_close(logger));
}
