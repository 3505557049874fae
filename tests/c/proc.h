/* What /proc says about this process. */

#ifndef PROC_H
#define PROC_H

#include <glob.h>

#include "check.h"

/* The value of a line of a status file, such as "SigBlk". */
static inline const char *status_field(const char *path, const char *name) {
    static char line[256];
    const size_t length = strlen(name);
    FILE *file = fopen(path, "r");
    CHECK(file);
    do CHECK(fgets(line, sizeof line, file));
    while (strncmp(line, name, length) != 0 || line[length] != ':');
    fclose(file);
    return line + length + 2;
}

/* The figures in `status` are off by what each thread or processor has yet to add. These are exact. */
static inline long own_memory_kib(const char *name) { return atol(status_field("/proc/self/smaps_rollup", name)); }

static inline size_t open_descriptors(void) {
    glob_t found;
    EQUAL(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

#endif
