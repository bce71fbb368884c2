#include "cuda/plan/query.h"

#include "base/arithmetic.h"
#include "base/types.h"
#include "cuda/plan/operands.h"
#include "cuda/plan/prepacked.h"
#include "cuda/plan/quantised.h"

static_assert(sizeof(tm_query) == offsetof(tm_query, unused) + 4, "tm_query has padding");

static tm_source source_of(const tm_job *job, bool is_b) {
    const tm_operand x = is_b ? tm_operand_b(job) : tm_operand_a(job);
    const int64_t mn_size = is_b ? job->whole_n : job->whole_m, k = job->k;
    const bool k_major = x.flags & TM_K_MAJOR, is_dense = (k_major ? x.k_stride : x.mn_stride) == 1;
    const int64_t counts = (k_major ? x.mn_stride | k : x.k_stride | mn_size) | x.batch_stride;
    const uint64_t bytes = (uintptr_t)x.data | (uint64_t)counts * (uint64_t)tm_types[x.type].bytes;
    return (tm_source){k_major,
                       is_dense,
                       is_dense && bytes % 4 == 0,
                       x.flags & TM_VECTORS,
                       x.batch_stride == 0,
                       tm_is_prepacked(job, &x, is_b)};
}

static bool has_column_vectors(const tm_job *job) {
    if (job->d.col_stride == 1 || job->whole_m * tm_element_bytes(&job->d) % 16) return false;
    const tilemm_matrix columns = tilemm_transposed(job->d);
    return tm_view_of(&columns, job->whole_n, job->whole_m).flags & TM_VECTORS;
}

tm_query tm_query_of(const tm_job *job) {
    const size_t limit = job->workspace ? job->workspace_bytes : job->scratch_limit_bytes;
    const tm_epilogue out = tm_epilogue_of(job);
    tm_query query = {.whole = {job->whole_m, job->whole_n, job->whole_batch},
                      .part = tm_extent_of(job),
                      .k = job->k,
                      .limit_bytes = limit < INT64_MAX ? (int64_t)limit : INT64_MAX,
                      .a = source_of(job, false),
                      .b = source_of(job, true),
                      .a_type = (uint8_t)job->a.type,
                      .d_type = (uint8_t)job->d.type,
                      .accuracy = (uint8_t)job->accuracy,
                      .has_c = job->c.type,
                      .is_plain = tm_is_plain(&out),
                      .has_real_epilogue = tm_is_plain(&out) && job->alpha.imag == 0,
                      .d_is_dense = job->d.col_stride == 1,
                      .d_has_vectors = out.d.flags & TM_VECTORS,
                      .batch_invariant = job->batch_invariant && !tm_is_integer(job->d.type),
                      .sees_all_rows = !job->batch_invariant && !job->is_staged,
                      .any_bits = job->any_bits,
                      .has_workspace = job->workspace,
                      .triangle = (uint8_t)(job->is_staged ? TM_ALL_OF_D : job->triangle),
                      .modulus_bits = job->modulus ? (uint8_t)(64 - __builtin_clzll(job->modulus - 1)) : 0,
                      .grouping = !job->groups.ends     ? TM_NO_GROUPS
                                  : job->groups.along_k ? TM_GROUPS_ALONG_K
                                                        : TM_GROUPS_OF_ROWS,
                      .gate = (uint8_t)job->gate,
                      .picks_rows = job->rows,
                      .is_swapped = job->is_swapped,
                      .d_has_column_vectors = has_column_vectors(job),
                      .adds_matrix = job->c.type || job->bias.row_stride,
                      .scale_form = job->is_quantised ? tm_scale_form_of(job) : TM_NOT_QUANTISED};
    tm_note_other_piece(&query, job->other_m, job->other_n);
    return query;
}
