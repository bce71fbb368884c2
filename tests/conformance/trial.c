#include "trial.h"

#include <stdio.h>

#include "indices.h"

enum { WORKSPACE_GUARD_BYTES = 4096, CHEAP_COPY_BYTES = 1 << 15 };

typedef struct {
    fixture *setup;
    multiply_function *multiply;
    const char *first_result;
} second_call;

static bool with_context(fixture *setup, const char *context) {
    char reason[sizeof setup->message];
    snprintf(reason, sizeof reason, "%s", setup->message);
    return fixture_fails(setup, "%s: %s", context, reason);
}

static bool rows_are_same(const second_call *call, int64_t first_row, int64_t rows) {
    fixture *setup = call->setup;
    const int64_t bytes = types[setup->problem.d.type].bytes, n = setup->test->n;
    const char *before = call->first_result + first_row * n * bytes, *after = setup->result + first_row * n * bytes;
    if (memcmp(before, after, (size_t)(rows * n * bytes)) == 0) return true;
    int64_t differing = 0, first = 0;
    for (int64_t index = 0; index < rows * n; index++)
        if (memcmp(before + index * bytes, after + index * bytes, (size_t)bytes) != 0 && differing++ == 0)
            first = index;
    return fixture_fails(setup, "%lld elements have other bits, first (%lld,%lld) %.17g, not %.17g",
                         (long long)differing, (long long)first_row + first / n, (long long)(first % n),
                         load_number((tilemm_type)setup->problem.d.type, after + first * bytes).real,
                         load_number((tilemm_type)setup->problem.d.type, before + first * bytes).real);
}

/* With `may_lack_memory` the call may instead fail for that reason. */
static bool gives_same_bits(const second_call *call, const tilemm_problem *problem, bool may_lack_memory,
                            const char *context) {
    fixture *setup = call->setup;
    if (!prepare_operands(setup)) return false;
    const tilemm_status status = call->multiply(setup, problem);
    if (status == TILEMM_ERROR_MEMORY && may_lack_memory)
        return operand_is_unchanged(setup, D) || with_context(setup, "short of memory");
    return (succeeded(setup, status, "tilemm_gemm") && fetch_result(setup) &&
            rows_are_same(call, 0, operand_extent(setup->test, D).batches * problem->m)) ||
           with_context(setup, context);
}

static bool same_with_option(const second_call *call, tilemm_option option, int64_t value, bool may_lack_memory) {
    static const char *const names[] = {"", "threads", "scratch limit", "staging limit"};
    fixture *setup = call->setup;
    char context[64];
    snprintf(context, sizeof context, "with %s %lld", names[option], (long long)value);
    int64_t before = 0;
    if (option == TILEMM_OPTION_THREADS) tilemm_get_option(setup->queue, option, &before);
    if (!succeeded(setup, tilemm_set_option(setup->queue, option, value), "tilemm_set_option")) return false;
    const bool same = gives_same_bits(call, &setup->problem, may_lack_memory, context);
    tilemm_set_option(setup->queue, option, before);
    return same;
}

/* The workspace starts full of NaN, and what follows it must stay so. */
static bool same_with_workspace(const second_call *call, size_t bytes, bool may_lack_memory) {
    fixture *setup = call->setup;
    const size_t all_bytes = bytes + WORKSPACE_GUARD_BYTES;
    char context[64];
    snprintf(context, sizeof context, "with a workspace of %zu bytes", bytes);
    char *image = memset(reserve_host(&setup->download, all_bytes), 0xff, all_bytes);
    if (!succeeded(setup, reserve_device(setup->queue, &setup->workspace, all_bytes, false), "tilemm_alloc"))
        return false;
    tilemm_problem problem = setup->problem;
    problem.workspace = setup->workspace.memory;
    problem.workspace_bytes = bytes;
    char guard[WORKSPACE_GUARD_BYTES];
    return succeeded(setup, tilemm_copy(setup->queue, TILEMM_TO_DEVICE, problem.workspace, 0, image, 0, all_bytes),
                     "tilemm_copy") &&
           gives_same_bits(call, &problem, may_lack_memory, context) &&
           succeeded(setup, tilemm_copy(setup->queue, TILEMM_TO_HOST, guard, 0, problem.workspace, bytes, sizeof guard),
                     "tilemm_copy") &&
           (first_damage(guard, sizeof guard, 0xff) < 0 || fixture_fails(setup, "%s: wrote past it", context));
}

/* The groups of a problem that has only some of the rows. */
static bool cut_groups(fixture *setup, int64_t first_row, tilemm_problem *part) {
    int32_t *ends = make_ends(setup->test);
    for (int64_t group = 0; group < part->batch; group++)
        ends[group] = (int32_t)least(most(ends[group] - first_row, 0), part->m);
    return place_indices(setup, OTHER_ENDS, ends, part->batch, &part->ends);
}

/* Of the last batch; but groups all stay. */
static bool same_in_fewer_rows(const second_call *call, int64_t wanted_rows) {
    fixture *setup = call->setup;
    tilemm_problem part = setup->problem;
    const int64_t rows = least(wanted_rows, part.m), first_row = (part.m - rows) / 16 * 8;
    const int64_t batch = part.ends ? 0 : part.batch - 1;
    tilemm_matrix *const moved[] = {&part.a, &part.b, &part.c, &part.bias, &part.d};
    for (int operand = 0; operand < OPERANDS; operand++)
        moved[operand]->offset +=
            batch * moved[operand]->batch_stride +
            (operand == B || (operand == A && part.rows) ? 0 : first_row * moved[operand]->row_stride);
    tilemm_matrix *const scalings[] = {&part.a_scaling.scale, &part.a_scaling.zero, &part.b_scaling.scale,
                                       &part.b_scaling.zero};
    for (int index = 0; index < COUNT(scalings); index++)
        scalings[index]->offset +=
            batch * scalings[index]->batch_stride +
            (index < 2 && !part.rows && part.a_scaling.block_rows ? first_row * scalings[index]->row_stride : 0);
    part.m = rows;
    if (part.rows) part.rows += first_row;
    if (!part.ends) part.batch = 1;
    if (has_groups_of_rows(setup->test) && !cut_groups(setup, first_row, &part)) return false;
    if (!prepare_operands(setup)) return false;
    const tilemm_status status = call->multiply(setup, &part);
    if (status == TILEMM_ERROR_UNSUPPORTED && part.kernel) return true;
    char context[64];
    snprintf(context, sizeof context, "batch-invariant, %lld rows alone", (long long)rows);
    return (succeeded(setup, status, "tilemm_gemm") && fetch_result(setup) &&
            rows_are_same(call, (operand_extent(setup->test, D).batches - 1) * setup->problem.m + first_row, rows)) ||
           with_context(setup, context);
}

static bool overlap_is_refused(const second_call *call) {
    fixture *setup = call->setup;
    tilemm_problem problem = setup->problem;
    problem.b = problem.d = problem.a;
    const tilemm_status status = call->multiply(setup, &problem);
    if (status != TILEMM_ERROR_ARGUMENT) return fixture_fails(setup, "one buffer as A, B and D gave status %d", status);
    return operand_is_unchanged(setup, A);
}

static int64_t host_bytes(const fixture *setup) {
    int64_t bytes = 0;
    for (int operand = 0; operand < OPERANDS; operand++)
        if (setup->test->operands[operand].flags & TILEMM_HOST && !(operand == C && setup->test->in_place))
            bytes += element_count(operand_extent(setup->test, operand)) *
                     types[setup->test->operands[operand].type].bytes * (operand != BIAS);
    return bytes;
}

/* The unforced choice must get by with somewhat less memory. With far less, or with a forced kernel, a call may fail.
 */
static bool second_call_agrees(fixture *setup, const tilemm_plan_info *plan, multiply_function *multiply) {
    const second_call call = {
        setup, multiply, memcpy(reserve_host(&setup->saved, setup->result_bytes), setup->result, setup->result_bytes)};
    const bool forced = setup->problem.kernel != NULL;
    const int64_t scratch = (int64_t)plan->workspace_bytes;
    const bool is_least = setup->test->ends && scratch < 2048; /* no panel does without its list of tiles */
    switch (setup->test->then) {
    case THEN_REPEAT: return gives_same_bits(&call, &setup->problem, false, "repeated");
    case THEN_THREADS:
        return same_with_option(&call, TILEMM_OPTION_THREADS, 1, false) &&
               same_with_option(&call, TILEMM_OPTION_THREADS, 5, false);
    case THEN_WORKSPACE:
        return scratch == 0 || (same_with_workspace(&call, (size_t)scratch, false) &&
                                same_with_workspace(&call, (size_t)scratch * 2 / 3, true));
    case THEN_SCRATCH_LIMIT:
        return same_with_option(&call, TILEMM_OPTION_SCRATCH_LIMIT, scratch * 2 / 3 + 1, forced || is_least) &&
               same_with_option(&call, TILEMM_OPTION_SCRATCH_LIMIT, scratch / 5 + 1, true);
    case THEN_STAGING_LIMIT:
        return same_with_option(&call, TILEMM_OPTION_STAGING_LIMIT, host_bytes(setup) * 2 / 3, true);
    case THEN_FEWER_ROWS:
        return same_in_fewer_rows(&call, 1) && same_in_fewer_rows(&call, 17) && same_in_fewer_rows(&call, 130);
    case THEN_OVERLAP: return overlap_is_refused(&call);
    default: return true;
    }
}

static bool inputs_are_unchanged(fixture *setup) {
    for (int operand = 0; operand < D; operand++)
        if (setup->operands[operand].place.image_bytes <= (setup->is_cpu                   ? 1 << 20
                                                           : setup->test->operands[C].type ? CHEAP_COPY_BYTES
                                                                                           : 0) &&
            !operand_is_unchanged(setup, operand))
            return false;
    return true;
}

verdict run_trial(fixture *setup, const tilemm_plan_info *plan, multiply_function *multiply) {
    if (!prepare_operands(setup)) return TRIAL_FAILED;
    const tilemm_status status = multiply(setup, &setup->problem);
    if (status == TILEMM_ERROR_UNSUPPORTED && setup->problem.kernel)
        return operand_is_unchanged(setup, D) ? TRIAL_REFUSED : TRIAL_FAILED;
    if (succeeded(setup, status, "tilemm_gemm") && result_is_right(setup) && inputs_are_unchanged(setup) &&
        (setup->test->then == THEN_NOTHING || second_call_agrees(setup, plan, multiply)))
        return TRIAL_PASSED;
    for (int operand = 0; operand < OPERANDS; operand++) setup->operands[operand].written = false;
    return TRIAL_FAILED;
}
