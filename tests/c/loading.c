/* Hosting: librace as a plugin. This program is not linked with it, and counts its own mallocs. */

#include <dlfcn.h>

#include "check.h"
#include "proc.h"

static void *library;

/* A function of the library, with the type that race.h gives it. */
#define LOADED(function) (__extension__(__typeof__(&function)) dlsym(library, #function))

static void load(void) {
    library = dlopen("librace.so.0", RTLD_NOW);
    if (!library) FAIL("%s\n", dlerror());
}

static race_logger *open_small(void) {
    race_options *options = LOADED(race_options_new)();
    race_logger *logger;
    EQUAL(LOADED(race_options_set)(options, "queue-size", "64KiB"), RACE_OK);
    EQUAL(LOADED(race_open)(LOG, options, &logger), RACE_OK);
    LOADED(race_options_free)(options);
    return logger;
}

static int count_entries(void) {
    race_log *log;
    race_reader *reader;
    race_entry entry = {.size = sizeof entry};
    int count = 0;
    EQUAL(LOADED(race_log_open)(LOG, &log), RACE_OK);
    EQUAL(LOADED(race_log_read)(log, NULL, &reader), RACE_OK);
    while (LOADED(race_reader_next)(reader, &entry) == RACE_OK) ++count;
    LOADED(race_reader_free)(reader);
    LOADED(race_log_free)(log);
    return count;
}

static void a_thousand_rounds_of_dlopen_and_dlclose_leave_nothing_behind(void) {
    const size_t descriptors = open_descriptors();
    long warm_kib = 0;
    for (int round = 0; round < SCALED(1000); ++round) {
        if (round == SCALED(200)) warm_kib = own_memory_kib("Rss");
        load();
        race_logger *logger = open_small();
        EQUAL(LOADED(race_append)(logger, 1, "x", 1), RACE_OK);
        EQUAL(LOADED(race_append)(logger, 1, NULL, 1), RACE_INVALID_ARGUMENT);
        EQUAL(LOADED(race_close)(logger), RACE_OK);
        EQUAL(dlclose(library), 0);
    }
    if (!RUNNING_ON_VALGRIND) CHECK(own_memory_kib("Rss") - warm_kib < 2048);
    EQUAL(open_descriptors(), descriptors);
    load();
    EQUAL(count_entries(), SCALED(1000));
    EQUAL(dlclose(library), 0);
}

static void dlclose_with_an_open_logger_does_no_harm(void) {
    load();
    race_logger *logger = open_small();
    for (int index = 0; index < 10000; ++index) EQUAL(LOADED(race_append)(logger, 1, "x", 1), RACE_OK);
    EQUAL(dlclose(library), 0);
    CHECK(dlopen("librace.so.0", RTLD_NOW | RTLD_NOLOAD));
    EQUAL(LOADED(race_close)(logger), RACE_OK);
    EQUAL(count_entries(), 10000);
}

static void a_plugin_may_open_and_close_a_logger_while_it_is_loaded_and_unloaded(void) {
    void *plugin = dlopen("$ORIGIN/plugin.so", RTLD_NOW);
    if (!plugin) FAIL("%s\n", dlerror());
    EQUAL(dlclose(plugin), 0);
    load();
    race_logger *logger = open_small();
    race_opening opening = {.size = sizeof opening};
    CHECK(LOADED(race_get_opening)(logger, &opening) == RACE_OK && opening.clean);
    EQUAL(LOADED(race_close)(logger), RACE_OK);
}

static __thread long allocations;

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

void *malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return ++allocations, __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return ++allocations, __libc_realloc(block, size); }

static void ignore_offset(void *context, race_offset offset) { (void)context, (void)offset; }

/* On a new thread, where the first use of a plugin's thread-local storage would allocate. */
static void *append_in_every_way(void *logger) {
    const race_draft draft = {.size = sizeof draft, .type = 1};
    const race_callbacks callbacks = {sizeof callbacks, NULL, ignore_offset, NULL};
    const race_slice eight[] = {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}, {"e", 1}, {"f", 1}, {"g", 1}, {"h", 1}};
    race_claim claim;
    EQUAL(LOADED(race_append)(logger, 1, "x", 1), RACE_OK);
    EQUAL(LOADED(race_put)(logger, 1, "k", 1, "x", 1), RACE_OK);
    EQUAL(LOADED(race_delete)(logger, 1, "k", 1), RACE_OK);
    EQUAL(LOADED(race_gather)(logger, &draft, eight, 8, &callbacks, NULL), RACE_OK);
    EQUAL(LOADED(race_dump)(logger, &draft, eight, 8, &callbacks, NULL), RACE_OK);
    EQUAL(LOADED(race_try_append)(logger, 1, NULL, 1), RACE_INVALID_ARGUMENT);
    EQUAL(LOADED(race_try_append)(logger, 1u << 31, "x", 1), RACE_INVALID_ARGUMENT);

    /* The open claim keeps the queue from draining. */
    race_status status;
    EQUAL(LOADED(race_try_claim_begin)(logger, &draft, 1, &claim), RACE_OK);
    EQUAL(LOADED(race_try_claim_commit)(&claim, NULL), RACE_OK);
    EQUAL(LOADED(race_try_claim_commit)(&claim, NULL), RACE_INVALID_ARGUMENT);
    EQUAL(LOADED(race_claim_begin)(logger, &draft, 1, &claim), RACE_OK);
    while ((status = LOADED(race_try_append)(logger, 1, "x", 1)) == RACE_OK) continue;
    EQUAL(status, RACE_FULL);
    while ((status = LOADED(race_try_gather)(logger, &draft, eight, 8, NULL)) == RACE_OK) continue;
    EQUAL(status, RACE_FULL);
    EQUAL(LOADED(race_claim_commit)(&claim, NULL), RACE_OK);
    EQUAL(allocations, 0);

    LOADED(race_options_free)(LOADED(race_options_new)());
    CHECK(allocations > 0);
    return NULL;
}

static void appends_and_the_failures_of_a_try_append_allocate_nothing(void) {
    load();
    race_logger *logger = open_small();
    join(spawn(append_in_every_way, logger));
    EQUAL(LOADED(race_close)(logger), RACE_OK);
}

int main(void) {
    RUN(a_thousand_rounds_of_dlopen_and_dlclose_leave_nothing_behind);
    RUN(dlclose_with_an_open_logger_does_no_harm);
    RUN(a_plugin_may_open_and_close_a_logger_while_it_is_loaded_and_unloaded);
    RUN(appends_and_the_failures_of_a_try_append_allocate_nothing);
    return 0;
}
