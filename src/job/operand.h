/* A job's five matrices as a list, so that one loop serves them all. */
#ifndef TM_OPERAND_H
#define TM_OPERAND_H

#include "job/job.h"

typedef enum { TM_A, TM_B, TM_C, TM_BIAS, TM_D, TM_OPERANDS } tm_role;

/* For the loops that every call passes through. Unrolled, they lose all tests of the role. */
#define TM_FOR_EACH_OPERAND(operand)                                                                                   \
    _Pragma("GCC unroll 5") for (tm_role operand = TM_A; (operand) < TM_OPERANDS; (operand)++)

typedef struct {
    int64_t rows, cols, batch;
} tm_shape;

/* Any matrix of a call, with what the checks of its place need. */
typedef struct {
    const char *name;
    const tilemm_matrix *matrix;
    tm_shape shape;
} tm_array;

static inline const char *tm_operand_name(tm_role operand) {
    static const char *const names[TM_OPERANDS] = {"a", "b", "c", "bias", "d"};
    return names[operand];
}

static inline size_t tm_operand_position(tm_role operand) {
    static const size_t positions[TM_OPERANDS] = {offsetof(tm_job, a), offsetof(tm_job, b), offsetof(tm_job, c),
                                                  offsetof(tm_job, bias), offsetof(tm_job, d)};
    return positions[operand];
}

static inline const tilemm_matrix *tm_matrix_of(const tm_job *job, tm_role operand) {
    return (const tilemm_matrix *)((const char *)job + tm_operand_position(operand));
}

static inline tilemm_matrix *tm_editable_matrix_of(tm_job *job, tm_role operand) {
    return (tilemm_matrix *)((char *)job + tm_operand_position(operand));
}

static inline bool tm_has_groups_of_rows(const tm_job *job) { return job->groups.ends && !job->groups.along_k; }

/* Whether it has groups, rows by index or a gate. */
static inline bool tm_is_extended(const tm_job *job) { return job->groups.ends || job->rows || job->gate; }

/* Whether the job has groups, and this operand is one matrix for them all. */
static inline bool tm_groups_share(const tm_job *job, tm_role operand) {
    return job->groups.ends && (job->groups.along_k ? operand <= TM_B : operand != TM_B && operand != TM_BIAS);
}

/* `sizes` is the job's m, n and batch, or its whole's. */
static inline tm_shape tm_shape_within(const tm_job *job, tm_role operand, tm_shape sizes) {
    if (operand == TM_A) sizes = (tm_shape){job->rows ? job->a_rows : sizes.rows, job->k, sizes.batch};
    if (operand == TM_B) sizes.rows = job->k;
    if (operand == TM_D && job->gate) sizes.cols /= 2;
    if (tm_groups_share(job, operand)) sizes.batch = 1;
    return sizes;
}

static inline tm_shape tm_shape_of(const tm_job *job, tm_role operand) {
    return tm_shape_within(job, operand, (tm_shape){job->m, job->n, job->batch});
}

static inline tm_shape tm_whole_shape_of(const tm_job *job, tm_role operand) {
    return tm_shape_within(job, operand, (tm_shape){job->whole_m, job->whole_n, job->whole_batch});
}

static inline tm_array tm_array_of(const tm_job *job, tm_role operand) {
    return (tm_array){tm_operand_name(operand), tm_matrix_of(job, operand), tm_shape_of(job, operand)};
}

/* Whether the job reads or writes this operand. */
static inline bool tm_is_used(const tm_job *job, tm_role operand) {
    return operand == TM_A || operand == TM_B ? job->k > 0 : tm_matrix_of(job, operand)->type != TILEMM_ABSENT;
}

static inline bool tm_is_on_host(const tilemm_matrix *matrix) { return matrix->flags & TILEMM_HOST; }

static inline bool tm_has_host_operand(const tm_job *job) {
    return (job->a.flags | job->b.flags | job->c.flags | job->bias.flags | job->d.flags) & TILEMM_HOST;
}

static inline void tm_clear_host_flags(tm_job *job) {
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        tm_editable_matrix_of(job, operand)->flags &= ~(uint32_t)TILEMM_HOST;
}

static inline bool tm_has_pointers(const tilemm_matrix *matrix) { return matrix->flags & TILEMM_POINTERS; }

static inline bool tm_has_pointer_array(const tm_job *job) {
    return (job->a.flags | job->b.flags | job->c.flags | job->bias.flags | job->d.flags) & TILEMM_POINTERS;
}

/* Whether some of the job is known only by reading the queue's memory. */
static inline bool tm_is_indirect(const tm_job *job) {
    return job->alpha_pointer || job->beta_pointer || tm_has_pointer_array(job);
}

/* Whether `data` is an address. Otherwise it is a handle to an opaque buffer. */
static inline bool tm_is_pointer(const tilemm_matrix *matrix, bool takes_pointers) {
    return takes_pointers || tm_is_on_host(matrix);
}

#endif
