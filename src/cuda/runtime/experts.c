#include "cuda/runtime/experts.h"

#include "base/error.h"
#include "cuda/abi/experts.h"
#include "cuda/plan/operands.h"
#include "cuda/runtime/quantised.h"

/* Every block reads the counts of all chunks, so more of them would not be quicker. */
enum { LEAST_CHUNK_CHOICES = 1024, MOST_CHUNKS = 64 };

tilemm_status tm_launch_sort(tm_target to, const tilemm_sorting *call) {
    const int64_t count = call->tokens * call->choices;
    const int64_t chunks = tm_max(1, tm_min(count / tm_max(LEAST_CHUNK_CHOICES, call->groups), MOST_CHUNKS));
    tm_sort arguments = {.chosen = call->chosen,
                         .ends = call->ends,
                         .rows = call->rows,
                         .places = call->places,
                         .count = (uint32_t)count,
                         .groups = (uint32_t)call->groups,
                         .chunks = (uint32_t)chunks,
                         .has_64_bits = call->type == TILEMM_I64,
                         .choices = tm_make_divisor((uint32_t)tm_max(call->choices, 1))};
    if (chunks == 1) return tm_launch_support(to, TM_SUPPORT_sort_place, 1, &arguments);
    TM_TRY(tm_launch_support(to, TM_SUPPORT_sort_count, chunks, &arguments));
    TM_TRY(tm_launch_support(to, TM_SUPPORT_sort_place, chunks, &arguments));
    return tm_launch_support(to, TM_SUPPORT_sort_invert, tm_divide_up(count, TM_SUPPORT_THREADS), &arguments);
}

/* The kernels for f32, f16 and bf16 follow one another, as those types do. */
tilemm_status tm_launch_gather_sum(tm_target to, const tilemm_gathering *call) {
    tm_gather_sum arguments = {.x = tm_view_of(&call->x, call->x_rows, call->n),
                               .weights = tm_view_of(&call->weights, call->m, call->terms),
                               .d = tm_view_of(&call->d, call->m, call->n),
                               .places = call->places,
                               .n = (uint32_t)call->n,
                               .terms = (uint32_t)call->terms,
                               .x_rows = (uint32_t)call->x_rows};
    TM_TRY(tm_cut_into_pieces((tm_shape){call->m, call->n, 1}, 1, TM_OCTET, &arguments.pieces));
    return tm_launch_support(to, (tm_support)(TM_SUPPORT_gather_sum_f32 + call->d.type - TILEMM_F32),
                             tm_divide_up(arguments.pieces.count, TM_SUPPORT_THREADS), &arguments);
}
