/* Counts each call for `tilemm run`, and logs it under TILEMM_VERBOSE. */
#ifndef SHIM_RECORD_H
#define SHIM_RECORD_H

#include "common/call.h"
#include "common/settings.h"

/* This model costs one instruction, where the default one calls into the loader. */
#define SHIM_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

typedef struct {
    shim_outcome outcome;
    const char *reason; /* for the log; NULL for the outcome's own words */
    const char *device; /* where it ran, if tilemm took it */
    double start_seconds;
} shim_verdict;

extern SHIM_THREAD_LOCAL shim_sheet *shim_own_sheet;

void shim_take_sheet(shim_library library);
void shim_log(const char *symbol, const shim_call *call, const shim_verdict *verdict);
double shim_seconds(void);

static inline bool shim_was_taken(shim_outcome outcome) { return outcome <= SHIM_ON_CPU; }

static inline void shim_record(shim_library library, const char *symbol, const shim_call *call,
                               const shim_verdict *verdict) {
    if (shim_settings.is_verbose) shim_log(symbol, call, verdict);
    if (!shim_settings.tally) return;
    if (!shim_own_sheet) shim_take_sheet(library);
    shim_count *count = &shim_own_sheet->counts[call->routine][call->type][verdict->outcome];
    const double multiply_adds = shim_multiply_adds(call);
    count->calls++;
    if (multiply_adds > 0 && verdict->outcome != SHIM_BAD_ARGUMENT) count->multiply_adds += multiply_adds;
}

#endif
