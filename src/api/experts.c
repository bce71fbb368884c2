/* tilemm_sort_choices and tilemm_gather_sum: checks the calls, and hands them to the back end. */
#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/types.h"
#include "job/canonical.h"
#include "job/overlap.h"
#include "job/queue.h"
#include "job/span.h"

#define refuse(...) tm_fail(TILEMM_ERROR_ARGUMENT, __VA_ARGS__)

static tilemm_status check_count(const char *name, int64_t count, int least) {
    if (count >= least && count <= INT32_MAX) return TILEMM_OK;
    return refuse("%s is %" PRId64 "; it must be from %d to 2^31 - 1", name, count, least);
}

static tilemm_status lacks(const tilemm_queue *queue, const char *function) {
    return tm_fail(TILEMM_ERROR_UNSUPPORTED, "%s has no %s; use CUDA or the CPU", queue->backend->name, function);
}

static bool is_empty(const tm_array *array) { return !array->matrix->type || !array->shape.rows || !array->shape.cols; }

/* The first `results` of the arrays are written. */
static tilemm_status check_places(const tilemm_queue *queue, const tm_array *arrays, int count, int results) {
    for (const tm_array *array = arrays; array < arrays + count; array++) {
        const tilemm_matrix *matrix = array->matrix;
        if (is_empty(array)) continue;
        if (!matrix->data) return refuse("%s is NULL", array->name);
        if ((uintptr_t)matrix->data % tilemm_type_size(matrix->type))
            return refuse("%s is %p, which is not aligned to its elements", array->name, matrix->data);
        if (tm_is_on_host(matrix) && !tm_is_cpu(queue))
            return tm_fail(TILEMM_ERROR_UNSUPPORTED, "%s has TILEMM_HOST, but here a GPU takes only its own memory",
                           array->name);
        for (const tm_array *result = arrays; result < array && result < arrays + results; result++)
            if (!is_empty(result)) TM_TRY(tm_check_apart(*result, *array));
    }
    return TILEMM_OK;
}

tilemm_status tilemm_sort_choices(tilemm_queue *queue, const tilemm_sorting *sorting) {
    const tilemm_queue *target = tm_queue_or_cpu(queue);
    TM_TRY(tm_check_sized_input("sorting", sorting, TM_SIZES(tilemm_sorting, places)));
    if (sorting->type != TILEMM_I32 && sorting->type != TILEMM_I64)
        return refuse("type is %d; it must be TILEMM_I32 or TILEMM_I64", sorting->type);
    TM_TRY(check_count("tokens", sorting->tokens, 0));
    TM_TRY(check_count("choices", sorting->choices, 0));
    TM_TRY(check_count("groups", sorting->groups, 1));
    TM_TRY(check_count("tokens times choices", sorting->tokens * sorting->choices, 0));
    if (!target->backend->sort_choices) return lacks(target, "tilemm_sort_choices");
    const tm_shape all = {1, sorting->tokens * sorting->choices, 1};
    const tilemm_matrix ends = tilemm_by_rows(sorting->ends, TILEMM_I32, 0),
                        rows = tilemm_by_rows(sorting->rows, TILEMM_I32, 0),
                        places = tilemm_by_rows(sorting->places, TILEMM_I32, 0),
                        chosen = tilemm_by_rows(sorting->chosen, (tilemm_type)sorting->type, 0);
    const tm_array arrays[] = {{"ends", &ends, {1, sorting->groups, 1}},
                               {"rows", &rows, all},
                               {"places", &places, all},
                               {"chosen", &chosen, all}};
    TM_TRY(check_places(target, arrays, TM_COUNT(arrays), 3));
    return target->backend->sort_choices(target->state, sorting);
}

static tilemm_status check_floats(const char *name, const tilemm_matrix *matrix) {
    if (matrix->type != TILEMM_F32 && matrix->type != TILEMM_F16 && matrix->type != TILEMM_BF16)
        return refuse("%s.type is %d; it must be TILEMM_F32, TILEMM_F16 or TILEMM_BF16", name, matrix->type);
    if (matrix->flags & ~(uint32_t)TILEMM_HOST)
        return refuse("%s.flags is 0x%x; it takes only TILEMM_HOST", name, matrix->flags);
    return TILEMM_OK;
}

static tilemm_status check_gathering(const tilemm_gathering *call) {
    TM_TRY(tm_check_sized_input("gathering", call, TM_SIZES(tilemm_gathering, d)));
    if (call->reserved) return refuse("reserved is %u; it must be 0", call->reserved);
    TM_TRY(check_count("m", call->m, 0));
    TM_TRY(check_count("n", call->n, 0));
    TM_TRY(check_count("terms", call->terms, 0));
    TM_TRY(check_count("x_rows", call->x_rows, 0));
    TM_TRY(check_floats("x", &call->x));
    TM_TRY(check_floats("d", &call->d));
    if (call->d.type != call->x.type)
        return refuse("d.type is %s, but x.type is %s", tm_types[call->d.type].name, tm_types[call->x.type].name);
    return call->weights.type ? check_floats("weights", &call->weights) : TILEMM_OK;
}

tilemm_status tilemm_gather_sum(tilemm_queue *queue, const tilemm_gathering *gathering) {
    const tilemm_queue *target = tm_queue_or_cpu(queue);
    TM_TRY(check_gathering(gathering));
    if (!target->backend->gather_sum) return lacks(target, "tilemm_gather_sum");
    tilemm_gathering call = *gathering;
    if (!call.m || !call.n) return TILEMM_OK;
    if (!call.x_rows || !call.terms) call.x_rows = call.terms = 0;
    const tilemm_matrix places = tilemm_by_rows(call.places, TILEMM_I32, call.terms);
    const tm_array arrays[] = {{"d.data", &call.d, {call.m, call.n, 1}},
                               {"x.data", &call.x, {call.x_rows, call.n, 1}},
                               {"weights.data", &call.weights, {call.m, call.terms, 1}},
                               {"places", &places, {call.m, call.terms, 1}}};
    tm_span span;
    TM_TRY(check_places(target, arrays, TM_COUNT(arrays), 1));
    TM_TRY(tm_find_span(arrays[0], &span));
    TM_TRY(tm_check_distinct(arrays[0]));
    tilemm_matrix *const matrices[] = {&call.d, &call.x, &call.weights};
    for (int i = 0; i < (int)TM_COUNT(matrices); i++) {
        if (is_empty(&arrays[i]))
            *matrices[i] = (tilemm_matrix){0};
        else
            tm_tidy_matrix(matrices[i], arrays[i].shape, true);
    }
    return target->backend->gather_sum(target->state, &call, tm_queue_threads(target));
}
