/* The checks of validate.c and overlap.c take longer than a CPU needs for a small product. Most calls ask for one plain
 * product of real matrices that lie apart, and that much is recognised here in a few instructions. */
#include "job/plain.h"

#include <float.h>
#include <math.h>

enum { SIDE_BITS = 24, STRIDE_BITS = 32, ADDRESS_BITS = 62 }; /* so that no extent overflows */

typedef struct {
    uint64_t start, end;
} range;

typedef uint64_t chunk __attribute__((vector_size(16), aligned(8), may_alias));

static inline bool is_blank(const char *from, const char *end) {
    chunk any = *(const chunk *)(end - sizeof any);
    _Pragma("GCC unroll 32") for (; from + sizeof any < end; from += sizeof any) any |= *(const chunk *)from;
    return !(any[0] | any[1]);
}

/* The bytes from its first element to its last; none if it is not plain. */
static inline __attribute__((always_inline)) range range_of(const tilemm_matrix *matrix, int32_t type, int64_t rows,
                                                            int64_t cols) {
    const uint64_t start = (uintptr_t)matrix->data, bytes = type == TILEMM_F64 ? 8 : 4;
    const uint64_t row_stride = (uint64_t)matrix->row_stride, col_stride = (uint64_t)matrix->col_stride;
    if (matrix->type != type || matrix->flags & ~(uint32_t)TILEMM_HOST || matrix->offset ||
        (row_stride | col_stride) >> STRIDE_BITS || (start - 1) >> ADDRESS_BITS || start & (bytes - 1))
        return (range){0, 0};
    return (range){start, start + ((uint64_t)(rows - 1) * row_stride + (uint64_t)(cols - 1) * col_stride + 1) * bytes};
}

static inline bool lie_apart(range x, range y) { return x.end && y.end && (x.end <= y.start || y.end <= x.start); }

static inline bool read_real(const tilemm_scalar *scalar, tm_scalar *value) {
    const bool is_real = scalar->kind == TILEMM_SCALAR_REAL;
    *value = (tm_scalar){is_real ? scalar->real : (double)scalar->integer, is_real ? scalar->imag : 0, scalar->integer};
    if (scalar->reserved || scalar->imag != 0) return false;
    if (is_real) return !scalar->integer && fabs(scalar->real) <= FLT_MAX;
    return scalar->real == 0 && scalar->kind == (scalar->kind || scalar->integer ? TILEMM_SCALAR_INTEGER : 0);
}

/* As tm_tidy_matrix would leave it, or its transpose. */
static inline void put_matrix(tilemm_matrix *to, const tilemm_matrix *from, int64_t rows, int64_t cols, bool turns) {
    const int64_t row_stride = rows > 1 ? from->row_stride : 0, col_stride = cols > 1 ? from->col_stride : 0;
    to->data = from->data;
    to->type = from->type;
    to->row_stride = turns ? col_stride : row_stride;
    to->col_stride = turns ? row_stride : col_stride;
}

bool tm_read_plain_problem(const tilemm_problem *problem, tm_job *job) {
    if (!problem || problem->size != sizeof *problem) return false;
    const int64_t m = problem->m, n = problem->n, k = problem->k;
    const int32_t type = problem->d.type;
    const tilemm_matrix *c = &problem->c, *d = &problem->d;
    if (problem->flags & ~(uint32_t)(TILEMM_ANY_BITS | TILEMM_FINISH_ON_CPU) || problem->batch != 1 ||
        (type != TILEMM_F32 && type != TILEMM_F64) ||
        (((uint64_t)m - 1) | ((uint64_t)n - 1) | ((uint64_t)k - 1)) >> SIDE_BITS || problem->activation ||
        (uint32_t)problem->accuracy > TILEMM_ACCURACY_TF32 || problem->bias.type || problem->bias.data ||
        !is_blank((const char *)&problem->kernel, (const char *)(problem + 1)))
        return false;

    tm_scalar alpha, beta;
    if (!read_real(&problem->alpha, &alpha) || !read_real(&problem->beta, &beta) || alpha.real == 0) return false;
    const range written = range_of(d, type, m, n);
    if (!((d->col_stride == 1 && d->row_stride >= n) || (d->row_stride == 1 && d->col_stride >= m)) ||
        !lie_apart(written, range_of(&problem->a, type, m, k)) ||
        !lie_apart(written, range_of(&problem->b, type, k, n)))
        return false;
    const bool has_c = c->type || c->data || beta.real != 0;
    if (has_c && memcmp(c, d, sizeof *c) != 0 && !lie_apart(written, range_of(c, type, m, n))) return false;

    const bool turns = m > 1 && (n == 1 || d->row_stride < d->col_stride);
    size_t job_bytes = sizeof *job;
    __asm__("" : "+r"(job_bytes)); /* for a known size, GCC takes a string instruction that is slow to start */
    memset(job, 0, job_bytes);
    job->is_turned = turns;
    job->whole_m = job->m = turns ? n : m;
    job->whole_n = job->n = turns ? m : n;
    job->k = k;
    job->whole_batch = job->batch = 1;
    put_matrix(turns ? &job->b : &job->a, &problem->a, m, k, turns);
    put_matrix(turns ? &job->a : &job->b, &problem->b, k, n, turns);
    if (beta.real != 0) put_matrix(&job->c, c, m, n, turns);
    put_matrix(&job->d, d, m, n, turns);
    if (job->n == 1) job->d.col_stride = 1;
    job->alpha = alpha, job->beta = beta;
    job->accuracy = (tilemm_accuracy)problem->accuracy;
    job->any_bits = problem->flags & TILEMM_ANY_BITS;
    job->finish_on_cpu = problem->flags & TILEMM_FINISH_ON_CPU;
    return true;
}
