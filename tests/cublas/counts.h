/* Stands in for `tilemm run`, to learn what the drop-in did with each call. */
#ifndef TEST_CUBLAS_COUNTS_H
#define TEST_CUBLAS_COUNTS_H

#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "tally/tally.h"

static shim_tally *tally;

static inline void start_counting(void) {
    const int descriptor = memfd_create("tally", 0);
    REQUIRE(descriptor >= 0 && ftruncate(descriptor, sizeof *tally) == 0);
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    REQUIRE(tally != MAP_FAILED);
    snprintf(tally->name, sizeof tally->name, "/proc/self/fd/%d:test", descriptor);
    setenv("TILEMM_TALLY", tally->name, 1);
}

/* That of the one call since the last time; -1 if there was none, or more. */
static inline int last_outcome(void) {
    shim_sheet *sheet = &tally->sheets[SHIM_CUBLAS][0];
    int outcome = -1;
    uint64_t calls = 0;
    for (int at = 0; at < SHIM_ROUTINE_COUNT * SHIM_TYPE_COUNT; at++)
        for (int each = 0; each < SHIM_OUTCOME_COUNT; each++) {
            const uint64_t count = sheet->counts[at / SHIM_TYPE_COUNT][at % SHIM_TYPE_COUNT][each].calls;
            calls += count;
            if (count) outcome = each;
        }
    memset(sheet, 0, sizeof *sheet);
    return calls == 1 ? outcome : -1;
}

#endif
