/* Opens drivers and peers at run time, so that the command line builds and runs without them. */
#ifndef CLI_BENCH_LOADER_H
#define CLI_BENCH_LOADER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;
    size_t offset; /* of the function pointer in the table */
} bench_symbol;

/* Opens the file that the environment variable names if it is set, and else the first of `names` (ended by NULL) that
 * loads. A name may be a path with wildcards and $VARIABLE at its start. `variable` may be NULL.
 * Libraries stay open: several of them keep threads. On failure bench_last_error says why. */
void *bench_load_library(const char *variable, const char *const *names);

/* Fills `table` with the functions that `symbols` (ended by a NULL name) lists. */
bool bench_load_symbols(void *library, const bench_symbol *symbols, void *table);

/* Stores one function, or NULL, in the function pointer at `slot`. */
bool bench_load_symbol(void *library, const char *name, void *slot);

/* What follows ".so." in the name of the library's file, for one that cannot be asked. May be empty. */
void bench_library_version(void *library, char *version, size_t bytes);

#endif
