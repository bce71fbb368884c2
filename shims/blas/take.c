#include <stdio.h>

#include "blas/copies.h"
#include "blas/entry.h"
#include "blas/route.h"
#include "blas/speed.h"
#include "blas/xerbla.h"

/* Even a BLAS of plain loops does this many multiply-adds before tilemm has planned them. */
static const double SURELY_SMALL = 4096;

SHIM_THREAD_LOCAL const void *blas_passed_result;

static tilemm_problem problem_of(const shim_call *call) {
    tilemm_problem problem = shim_problem_of(call);
    shim_read_scalars(call, call->type, &problem);
    problem.a = tilemm_on_host(problem.a);
    problem.b = tilemm_on_host(problem.b);
    problem.d = tilemm_on_host(problem.d);
    if (problem.c.type) problem.c = problem.d;
    problem.flags = TILEMM_FINISH_ON_CPU;
    return problem;
}

/* The reference then returns before it looks at any matrix, so C may be anything. */
static bool leaves_c_alone(const tilemm_problem *problem) {
    return !blas_reads_inputs(problem) && problem->beta.real == 1 && problem->beta.imag == 0;
}

static const char *first_null_matrix(const shim_call *call, const tilemm_problem *problem) {
    const bool reads_inputs = blas_reads_inputs(problem);
    if (reads_inputs && !call->a) return "a";
    if (reads_inputs && !(problem->a.data && problem->b.data)) return "b";
    if (problem->d.data) return NULL;
    return shim_is_triangular(call->routine) ? "b" : "c";
}

/* Gives the argument to blame if the result is still to be made, and no one else will make it. */
static const char *try_call(const blas_entry *entry, shim_binding *own, const shim_call *call, blas_verdict *verdict) {
    const char *bad = shim_first_bad_argument(call);
    verdict->record.outcome = SHIM_BAD_ARGUMENT;
    if (bad) return bad;
    const tilemm_problem problem = problem_of(call);
    const blas_rival rival = !own->function || shim_settings.device[0] ? BLAS_NO_RIVAL : blas_speed_of(entry, own);
    tilemm_status status = blas_route(call, &problem, rival, verdict);
    if (status == TILEMM_OK || leaves_c_alone(&problem)) return NULL;
    if ((bad = first_null_matrix(call, &problem))) {
        verdict->record = (shim_verdict){.outcome = SHIM_BAD_ARGUMENT};
        return bad;
    }
    const char *failure = tilemm_last_error();
    if (status == TILEMM_ERROR_ARGUMENT && rival == BLAS_NO_RIVAL) failure = blas_run_on_copies(call, problem, verdict);
    if (!failure) return NULL;
    verdict->record = (shim_verdict){SHIM_REFUSED, .reason = failure};
    if (own->function && status != TILEMM_ERROR_DEVICE) return NULL;
    fprintf(stderr, "tilemm: %s failed, and its result is not there: %s\n", entry->symbol.name, failure);
    verdict->is_lost = true;
    return shim_is_triangular(call->routine) ? "b" : "c";
}

/* Whether the call is finished with. */
__attribute__((noinline)) static bool consider(const blas_entry *entry, shim_binding *own, const shim_call *call) {
    blas_verdict verdict;
    verdict.record = (shim_verdict){.start_seconds = shim_settings.is_verbose ? shim_seconds() : 0};
    verdict.is_lost = false;
    const char *blamed = try_call(entry, own, call, &verdict);
    const bool reports = blamed && (!own->function || verdict.is_lost);
    if (reports)
        blas_report(entry, blamed);
    else
        shim_record(SHIM_BLAS, entry->symbol.name, call, &verdict.record);
    return reports || shim_was_taken(verdict.record.outcome);
}

void *blas_take(blas_entry *entry, const void *caller, shim_call *call) {
    shim_binding *own = shim_bind(&entry->symbol, caller);
    const void *result = call->c ? call->c : call->b;
    if (blas_passed_result && blas_passed_result == result && own->function && !entry->is_cblas) {
        blas_passed_result = NULL;
        return own->function;
    }
    shim_complete_sizes(call);
    const double most_passed = blas_is_known_fast(own) ? BLAS_LEAST_FOR_GPU : SURELY_SMALL;
    if (own->function && !shim_settings.device[0] && shim_multiply_adds(call) < most_passed)
        shim_record(SHIM_BLAS, entry->symbol.name, call, &(shim_verdict){.outcome = SHIM_SMALL});
    else if (consider(entry, own, call))
        return NULL;
    if (entry->is_cblas) blas_passed_result = result;
    return own->function;
}
