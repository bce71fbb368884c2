/* The CPU follows the pointers itself. A GPU's host cannot, without waiting for it. So there the back end's `combine`
 * gathers A and B into temporaries, their plain product goes to a third, and `combine` applies the epilogue to that. */
#include "api/indirect.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "job/operand.h"
#include "job/overlap.h"
#include "job/queue.h"

enum { LINE_ALIGNMENT = 16 }; /* elements */

static tilemm_scalar scalar_of(tm_scalar value, int32_t type) {
    return tm_is_integer(type) ? tilemm_integer(value.integer) : tilemm_complex(value.real, value.imag);
}

/* A B, with the job's options. */
static tilemm_problem product_of(const tm_job *job, uint32_t flags) {
    tilemm_problem problem = tilemm_product(job->m, job->n, job->k, job->a, job->b, job->d);
    problem.flags = flags;
    if (job->packed.values && job->k) problem.b.flags |= TILEMM_PACKED;
    problem.batch = job->batch;
    problem.modulus = job->modulus;
    problem.accuracy = job->accuracy;
    problem.kernel = job->kernel;
    problem.workspace = job->workspace;
    problem.workspace_bytes = job->workspace_bytes;
    return problem;
}

/* ---- On the CPU ---- */

static tilemm_scalar scalar_at(const void *address, int32_t type) {
    const float *narrow = address;
    const double *wide = address;
    switch (tm_accumulator_of(type)) {
    case TILEMM_F32: return tilemm_real(narrow[0]);
    case TILEMM_F64: return tilemm_real(wide[0]);
    case TILEMM_C64: return tilemm_complex(narrow[0], narrow[1]);
    case TILEMM_C128: return tilemm_complex(wide[0], wide[1]);
    case TILEMM_I32: return tilemm_integer(*(const int32_t *)address);
    default: return tilemm_integer(*(const int64_t *)address);
    }
}

static tilemm_matrix matrix_of_batch(tilemm_matrix matrix, int64_t index) {
    if (tm_has_pointers(&matrix))
        matrix.data = ((void *const *)matrix.data)[index * matrix.batch_stride];
    else
        matrix.offset += index * matrix.batch_stride;
    matrix.flags &= ~(uint32_t)TILEMM_POINTERS;
    return matrix;
}

static tilemm_status run_one_on_cpu(tilemm_queue *queue, tilemm_problem problem, int64_t index, bool only_checks) {
    tilemm_matrix *const matrices[TM_OPERANDS] = {&problem.a, &problem.b, &problem.c, &problem.bias, &problem.d};
    problem.batch = 1;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        if (!matrices[operand]->data) continue;
        *matrices[operand] = matrix_of_batch(*matrices[operand], index);
        if (!matrices[operand]->data)
            return tm_fail(TILEMM_ERROR_ARGUMENT, "%s's pointer for batch %" PRId64 " is NULL",
                           tm_operand_name(operand), index);
    }
    tilemm_plan_info plan = {.size = sizeof plan};
    return only_checks ? tilemm_describe(queue, &problem, &plan) : tilemm_gemm(queue, &problem);
}

static tilemm_status run_on_cpu(tilemm_queue *queue, const tm_job *job, uint32_t flags) {
    const int32_t type = job->a.type;
    tilemm_problem problem = product_of(job, flags);
    problem.c = job->c;
    problem.bias = job->bias;
    problem.activation = job->activation;
    problem.alpha = job->alpha_pointer ? scalar_at(job->alpha_pointer, type) : scalar_of(job->alpha, type);
    problem.beta = job->beta_pointer ? scalar_at(job->beta_pointer, type) : scalar_of(job->beta, type);
    if (!tm_has_pointer_array(job)) return tilemm_gemm(queue, &problem);
    for (int64_t index = 0; index < job->batch; index++) TM_TRY(run_one_on_cpu(queue, problem, index, true));
    for (int64_t index = 0; index < job->batch; index++) TM_TRY(run_one_on_cpu(queue, problem, index, false));
    return TILEMM_OK;
}

/* ---- On a GPU ---- */

static bool is_by_columns(const tilemm_matrix *matrix) {
    return tm_abs(matrix->row_stride) < tm_abs(matrix->col_stride);
}

/* Lays out a batch of matrices as `like` runs, with no memory yet. Gives its bytes, which may be more than exist. */
static double lay_out(tilemm_matrix *made, tm_shape shape, const tilemm_matrix *like, int32_t type) {
    const bool turned = is_by_columns(like);
    const int64_t lines = turned ? shape.cols : shape.rows;
    const int64_t pitch = tm_round_up(turned ? shape.rows : shape.cols, LINE_ALIGNMENT);
    *made = (turned ? tilemm_by_columns : tilemm_by_rows)(NULL, (tilemm_type)type, pitch);
    made->batch_stride = (int64_t)((uint64_t)lines * (uint64_t)pitch);
    return (double)lines * (double)pitch * (double)shape.batch * tm_types[type].bytes;
}

void tm_make_direct(tm_job *job) {
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        tilemm_matrix *matrix = tm_editable_matrix_of(job, operand), like = *matrix;
        if (tm_has_pointers(&like)) lay_out(matrix, tm_shape_of(job, operand), &like, like.type);
    }
}

static tilemm_status take_temporary(tilemm_queue *queue, tm_shape shape, const tilemm_matrix *like, int32_t type,
                                    tilemm_matrix *made) {
    const double bytes = lay_out(made, shape, like, type);
    void *memory = NULL;
    if (bytes > 0x1p50) return tm_fail(TILEMM_ERROR_MEMORY, "a temporary of %g bytes is more than any memory", bytes);
    TM_TRY(queue->backend->take_scratch(queue->state, (size_t)bytes, &memory));
    made->data = memory;
    return TILEMM_OK;
}

tilemm_status tm_run_combine(tilemm_queue *queue, tm_job job) {
    if (is_by_columns(&job.d)) {
        const int64_t rows = job.m;
        job.m = job.n;
        job.n = rows;
        job.triangle = tm_transposed_triangle(job.triangle);
        for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
            *tm_editable_matrix_of(&job, operand) = tilemm_transposed(*tm_matrix_of(&job, operand));
    }
    job.b = (tilemm_matrix){0};
    return queue->backend->combine(queue->state, &job);
}

static tilemm_status gather(tilemm_queue *queue, const tm_job *job, tm_role operand, tilemm_matrix *factor,
                            tilemm_matrix *copy) {
    if (!tm_has_pointers(factor)) return TILEMM_OK;
    tm_shape shape = tm_shape_of(job, operand);
    if (!factor->batch_stride) shape.batch = 1;
    TM_TRY(take_temporary(queue, shape, factor, factor->type, copy));
    TM_TRY(tm_run_combine(
        queue, (tm_job){shape.rows, shape.cols, 0, shape.batch, .a = *factor, .d = *copy, .alpha = {1, 0, 1}}));
    *factor = *copy;
    if (shape.batch == 1) factor->batch_stride = 0;
    return TILEMM_OK;
}

static tilemm_status run_through(tilemm_queue *queue, tm_job job, uint32_t flags, tilemm_matrix temporaries[3]) {
    if (job.k > 0) {
        tilemm_problem product = product_of(&job, flags);
        TM_TRY(gather(queue, &job, TM_A, &product.a, &temporaries[0]));
        TM_TRY(gather(queue, &job, TM_B, &product.b, &temporaries[1]));
        TM_TRY(take_temporary(queue, tm_shape_of(&job, TM_D), &job.d, tm_accumulator_of(job.a.type), &temporaries[2]));
        product.d = temporaries[2];
        TM_TRY(tilemm_gemm(queue, &product));
    }
    job.a = temporaries[2];
    return tm_run_combine(queue, job);
}

/* What lies behind an array of pointers is out of sight. */
static tilemm_status check_overlap(tm_job job, bool takes_pointers) {
    if (tm_has_pointers(&job.d) && !job.d.batch_stride && job.batch > 1)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "d overlaps itself: d.batch_stride is 0");
    if (tm_has_pointers(&job.d)) job.batch = 1;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        if (tm_has_pointers(tm_matrix_of(&job, operand))) tm_editable_matrix_of(&job, operand)->data = NULL;
    return tm_check_overlap(&job, takes_pointers);
}

tilemm_status tm_run_indirect(tilemm_queue *queue, const tm_job *job, uint32_t flags) {
    TM_TRY(check_overlap(*job, tm_queue_or_cpu(queue)->backend->takes_pointers));
    if (tm_is_cpu(queue)) return run_on_cpu(queue, job, flags);
    if (!queue->backend->combine || tm_has_host_operand(job) || job->modulus)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "%s takes neither TILEMM_POINTERS, alpha_pointer nor beta_pointer",
                       !queue->backend->combine ? queue->backend->name
                       : job->modulus           ? "a product with a modulus on a GPU"
                                                : "a product with host operands");
    tilemm_matrix temporaries[3] = {{0}};
    const tilemm_status status = run_through(queue, *job, flags, temporaries);
    for (int i = 0; i < TM_COUNT(temporaries); i++)
        if (temporaries[i].data) (void)queue->backend->return_scratch(queue->state, temporaries[i].data);
    return status;
}
