#include "cpu/experts.h"

#include "cpu/pass.h"

enum { PIECE = 1024 };

/* -1 for a choice that is left out. */
static int64_t group_of(const tilemm_sorting *call, int64_t index) {
    const int64_t group =
        call->type == TILEMM_I32 ? ((const int32_t *)call->chosen)[index] : ((const int64_t *)call->chosen)[index];
    return group >= 0 && group < call->groups ? group : -1;
}

/* A counting sort. Each group's next place is kept in `ends`, which leaves its end there. */
tilemm_status tm_cpu_sort_choices(void *state, const tilemm_sorting *call) {
    (void)state;
    const int64_t count = call->tokens * call->choices;
    memset(call->ends, 0, (size_t)call->groups * sizeof *call->ends);
    for (int64_t index = 0; index < count; index++) {
        const int64_t group = group_of(call, index);
        if (group >= 0) call->ends[group]++;
    }
    int32_t kept = 0;
    for (int64_t group = 0; group < call->groups; group++) {
        kept += call->ends[group];
        call->ends[group] = kept - call->ends[group];
    }
    for (int64_t index = 0; index < count; index++) {
        const int64_t group = group_of(call, index);
        call->places[index] = group < 0 ? -1 : call->ends[group]++;
        if (group >= 0) call->rows[call->places[index]] = (int32_t)(index / call->choices);
    }
    for (int64_t place = kept; place < count; place++) call->rows[place] = 0;
    return TILEMM_OK;
}

static void sum_piece(const pass *work, const tm_area *piece) {
    const tilemm_gathering *call = work->gathering;
    _Alignas(TM_MAX_VECTOR_BYTES) float sums[PIECE], line[PIECE];
    memset(sums, 0, (size_t)piece->cols * sizeof *sums);
    for (int64_t term = 0; term < call->terms; term++) {
        const int32_t place = call->places[piece->row * call->terms + term];
        if (place < 0 || place >= call->x_rows) continue;
        float weight = 1;
        if (call->weights.type) tm_read_floats(work, &call->weights, &(tm_area){0, piece->row, term, 1, 1}, &weight);
        tm_read_floats(work, &call->x, &(tm_area){0, place, piece->col, 1, piece->cols}, line);
        for (int64_t i = 0; i < piece->cols; i++) sums[i] += weight * line[i];
    }
    tm_finish(work->routines, work->store, piece, &(tm_sums){(char *)sums, 0, TILEMM_F32});
}

tilemm_status tm_cpu_gather_sum(void *state, const tilemm_gathering *call, int threads) {
    (void)state;
    const tm_job store = {.d = call->d, .batch_invariant = true};
    pass work = {.gathering = call, .store = &store, .each = sum_piece, {call->m, call->n, 1}, 1, PIECE};
    return tm_run_pass(&work, threads);
}
