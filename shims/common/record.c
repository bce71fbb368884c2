#include "common/record.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

static_assert((int)TILEMM_C128 < SHIM_TYPE_COUNT && (int)SHIM_trsm == TILEMM_TRSM, "the tally's indices");

SHIM_THREAD_LOCAL shim_sheet *shim_own_sheet;

void shim_take_sheet(shim_library library) {
    shim_tally *tally = shim_settings.tally;
    shim_own_sheet = &tally->sheets[library][atomic_fetch_add(&tally->sheets_taken[library], 1) % SHIM_SHEET_COUNT];
}

double shim_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void shim_log(const char *symbol, const shim_call *call, const shim_verdict *verdict) {
    const char *reason = verdict->reason ? verdict->reason : shim_outcome_words(verdict->outcome);
    char batch[32] = "", where[96] = "passed on";
    if (call->batch != 1) snprintf(batch, sizeof batch, " batch=%" PRId64, call->batch);
    if (shim_was_taken(verdict->outcome))
        snprintf(where, sizeof where, "on %s in %.3f ms", verdict->device,
                 1e3 * (shim_seconds() - verdict->start_seconds));
    fprintf(stderr, "tilemm: %s m=%" PRId64 " n=%" PRId64 " k=%" PRId64 "%s %s: %s\n", symbol, call->m, call->n,
            call->k, batch, where, reason);
}
