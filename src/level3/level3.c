/* tilemm_level3: checks a call, and turns it into one of the three forms of routines.h. */
#include <fenv.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/types.h"
#include "job/operand.h"
#include "job/overlap.h"
#include "job/queue.h"
#include "job/validate.h"
#include "level3/routines.h"

#define refuse(...) tm_fail(TILEMM_ERROR_ARGUMENT, __VA_ARGS__)

typedef enum { TRIANGLE_OF_D, SYMMETRIC_FACTOR, TRIANGULAR_FACTOR } family;

static const struct {
    const char *name;
    family family;
    tm_form form;
} routines[] = {
    [TILEMM_GEMMT] = {"gemmt", TRIANGLE_OF_D, {0}},
    [TILEMM_SYRK] = {"syrk", TRIANGLE_OF_D, {.b_mirrors_a = true}},
    [TILEMM_HERK] = {"herk", TRIANGLE_OF_D, {.b_mirrors_a = true, .is_hermitian = true}},
    [TILEMM_SYR2K] = {"syr2k", TRIANGLE_OF_D, {.adds_mirror = true}},
    [TILEMM_HER2K] = {"her2k", TRIANGLE_OF_D, {.adds_mirror = true, .is_hermitian = true}},
    [TILEMM_SYMM] = {"symm", SYMMETRIC_FACTOR, {0}},
    [TILEMM_HEMM] = {"hemm", SYMMETRIC_FACTOR, {.is_hermitian = true}},
    [TILEMM_TRMM] = {"trmm", TRIANGULAR_FACTOR, {0}},
    [TILEMM_TRSM] = {"trsm", TRIANGULAR_FACTOR, {.solves = true}},
};

typedef struct {
    const char *name;
    family family;
    tm_form form;
    bool is_right;
    tm_job job;
    bool reads_d; /* as C, or as the factor that is overwritten */
} call;

/* ---- Checking ---- */

static tilemm_status read_options(tilemm_routine routine, uint32_t options, call *read) {
    if (routine < TILEMM_GEMMT || routine > TILEMM_TRSM)
        return refuse("routine is %d, which is not a tilemm_routine", (int)routine);
    read->name = routines[routine].name;
    read->family = routines[routine].family;
    read->form = routines[routine].form;
    read->form.is_upper = options & TILEMM_UPPER;
    read->form.has_unit_diagonal = options & TILEMM_UNIT_DIAGONAL;
    read->is_right = options & TILEMM_RIGHT;
    const uint32_t allowed = TILEMM_LOWER | TILEMM_UPPER | (read->family == TRIANGLE_OF_D ? 0 : TILEMM_RIGHT) |
                             (read->family == TRIANGULAR_FACTOR ? TILEMM_UNIT_DIAGONAL : 0);
    if (options & ~allowed)
        return refuse("options is 0x%x, which has a bit that %s does not take", options, read->name);
    if (read->form.is_upper == !!(options & TILEMM_LOWER))
        return refuse("options is 0x%x; it must have either TILEMM_LOWER or TILEMM_UPPER", options);
    return TILEMM_OK;
}

static bool mirrors(const tm_job *job, bool is_hermitian) {
    const tilemm_matrix *b = &job->b, mirror = tm_mirrored(job->a, is_hermitian);
    const uint32_t flags = TILEMM_HOST | (tm_is_complex(b->type) ? TILEMM_CONJUGATE : 0);
    return b->data == mirror.data && b->offset == mirror.offset && b->row_stride == mirror.row_stride &&
           b->col_stride == mirror.col_stride && (job->batch == 1 || b->batch_stride == mirror.batch_stride) &&
           !((b->flags ^ mirror.flags) & flags);
}

static tilemm_status check_problem(const call *checked, const tilemm_problem *problem) {
    const tm_job *job = &checked->job;
    const char *name = checked->name;
    const int32_t type = job->a.type;
    if (type != TILEMM_F32 && type != TILEMM_F64 && !tm_is_complex(type))
        return refuse("a.type is %s, but %s takes f32, f64, c64 or c128", tilemm_type_name(type), name);
    if (job->is_quantised)
        return refuse("b.type is %s, but %s takes nothing quantised", tilemm_type_name(job->b.type), name);
    if (job->bias.type || job->activation || job->kernel || job->workspace || job->batch_invariant)
        return refuse("%s takes no bias, activation, kernel, workspace or TILEMM_BATCH_INVARIANT", name);
    if (tm_is_extended(job)) return refuse("%s takes no ends, rows or gate", name);
    if (tm_is_indirect(job)) return refuse("%s takes no TILEMM_POINTERS, alpha_pointer or beta_pointer", name);
    const bool is_update = checked->family == TRIANGLE_OF_D;
    const int64_t rows = checked->is_right ? problem->k : job->m,
                  cols = is_update || checked->is_right ? job->n : problem->k;
    if (rows != cols)
        return refuse("%s is %" PRId64 " x %" PRId64 ", but %s needs it square",
                      is_update           ? "d"
                      : checked->is_right ? "b"
                                          : "a",
                      rows, cols, name);
    if (checked->family == TRIANGULAR_FACTOR && job->c.type) return refuse("beta is not 0, but %s adds no C", name);
    if (is_update && checked->form.is_hermitian &&
        (job->beta.imag != 0 || (checked->form.b_mirrors_a && job->alpha.imag != 0)))
        return refuse("%s has an imaginary part, but %s needs it real", job->beta.imag != 0 ? "beta" : "alpha", name);
    if (checked->form.b_mirrors_a && job->k > 0 && !mirrors(job, checked->form.is_hermitian))
        return refuse("%s needs b to be %s", name,
                      checked->form.is_hermitian ? "tilemm_conjugated(tilemm_transposed(a))" : "tilemm_transposed(a)");
    return TILEMM_OK;
}

/* The factor that trmm and trsm may overwrite is held to the rule for C: it is exactly D, or apart from it. */
static tilemm_status check_places(call *checked, bool takes_pointers) {
    tm_job job = checked->job;
    TM_TRY(tm_check_data(&job));
    if (checked->family == TRIANGULAR_FACTOR && job.k > 0) {
        tilemm_matrix *factor = checked->is_right ? &job.a : &job.b;
        job.c = *factor;
        if (tm_updates_in_place(&job, takes_pointers)) { /* any element that is not D's will do in its place */
            *factor = checked->is_right ? job.b : job.a;
            factor->row_stride = factor->col_stride = factor->batch_stride = 0;
        }
    }
    checked->reads_d = tm_updates_in_place(&job, takes_pointers);
    return tm_check_overlap(&job, takes_pointers);
}

/* ---- Running ---- */

static tilemm_matrix matrix_of_batch(const tm_steps *steps, tilemm_matrix matrix, int64_t index) {
    matrix.offset += index * matrix.batch_stride;
    matrix.batch_stride = 0;
    if (!steps->is_gpu) matrix.flags |= TILEMM_HOST;
    return matrix.type ? matrix : (tilemm_matrix){0};
}

static tilemm_scalar scalar_of(tm_scalar value) { return tilemm_complex(value.real, value.imag); }

static tm_terms terms_of(const tm_steps *steps, const tm_job *job, int64_t index) {
    return (tm_terms){
        matrix_of_batch(steps, job->d, index), scalar_of(job->alpha), matrix_of_batch(steps, job->a, index),
        matrix_of_batch(steps, job->b, index), scalar_of(job->beta),  .c = matrix_of_batch(steps, job->c, index)};
}

/* An upper triangle of D, and a special factor on the right, are the other case transposed. */
static tilemm_status run(const call *asked, tm_steps steps, tm_terms terms) {
    const tm_job *job = &asked->job;
    tm_form form = asked->form;
    const bool turns = asked->family == TRIANGLE_OF_D ? form.is_upper : asked->is_right;
    const int64_t m = turns ? job->n : job->m, n = turns ? job->m : job->n;
    if (turns) terms = tm_transposed_terms(terms);
    steps.result = terms.d.data;
    form.is_upper ^= turns;
    if (asked->family == TRIANGLE_OF_D)
        tm_update_triangle(&steps, n, job->k, form, terms);
    else if (job->k == 0)
        tm_step(&steps, (tm_sizes){m, n, 0, 1}, terms);
    else
        (asked->family == SYMMETRIC_FACTOR ? tm_multiply_symmetric : tm_apply_triangle)(&steps, m, n, form, terms);
    return tm_finish_steps(&steps);
}

static void copy_result(const call *asked, tm_steps *steps, tilemm_matrix to, tilemm_matrix from) {
    const tm_terms copy = {to, .beta = tilemm_real(1), .c = from};
    if (asked->family != TRIANGLE_OF_D) {
        tm_copy_step(steps, asked->job.m, asked->job.n, to, from);
        return;
    }
    tm_step_below_diagonal(steps, asked->job.n, 0, 1, asked->job.n,
                           asked->form.is_upper ? tm_transposed_terms(copy) : copy);
    tm_step_diagonal_elements(steps, asked->job.n, false, copy);
}

/* The CPU starts again from the inputs. If D is among them, the device writes to a stand-in, to keep them whole. */
static tilemm_status run_or_finish_on_cpu(const call *asked, tm_steps on_gpu, tm_terms terms) {
    tm_steps on_cpu = on_gpu;
    on_cpu.queue = NULL;
    on_cpu.is_gpu = false;
    tm_steps holder = on_cpu;
    tm_terms redirected = terms;
    if (asked->reads_d) redirected.d = tm_temporary(&holder, asked->job.m, asked->job.n, &terms.d, true);
    const tilemm_status status = holder.status ? holder.status : run(asked, on_gpu, redirected);
    if (status == TILEMM_OK && asked->reads_d) copy_result(asked, &holder, terms.d, redirected.d);
    const tilemm_status copied = tm_finish_steps(&holder);
    if (status == TILEMM_OK) return copied;
    if (status == TILEMM_ERROR_ARGUMENT || status == TILEMM_ERROR_UNSUPPORTED) return status;
    if (run(asked, on_cpu, terms) == TILEMM_OK) return TILEMM_FINISHED_ON_CPU;
    return tm_fail(TILEMM_ERROR_DEVICE, "the device failed, and then so did the CPU: %s", tilemm_last_error());
}

static tilemm_status run_batch(const call *asked, tilemm_queue *queue, uint32_t flags) {
    const tm_job *job = &asked->job;
    const bool finishes_on_cpu = flags & TILEMM_FINISH_ON_CPU && !tm_is_cpu(queue);
    tm_steps steps = {.queue = queue,
                      .is_gpu = !tm_is_cpu(queue),
                      .threads = tm_queue_threads(tm_queue_or_cpu(queue)),
                      .type = (tilemm_type)job->a.type,
                      .accuracy = job->accuracy,
                      .flags = flags & ~(uint32_t)TILEMM_FINISH_ON_CPU,
                      .has_host_operand = tm_has_host_operand(job)};
    tilemm_status overall = TILEMM_OK;
    for (int64_t index = 0; index < job->batch; index++) {
        const tilemm_status status =
            (finishes_on_cpu ? run_or_finish_on_cpu : run)(asked, steps, terms_of(&steps, job, index));
        if (status != TILEMM_OK && status != TILEMM_FINISHED_ON_CPU) return status;
        if (status != TILEMM_OK) overall = status;
        steps.has_written_result = true;
    }
    return overall;
}

tilemm_status tilemm_level3(tilemm_queue *queue, tilemm_routine routine, uint32_t options,
                            const tilemm_problem *problem) {
    call asked;
    const tm_job *job = &asked.job;
    TM_TRY(read_options(routine, options, &asked));
    TM_TRY(tm_read_problem(problem, &asked.job));
    TM_TRY(check_problem(&asked, problem));
    if (job->m == 0 || job->n == 0 || job->batch == 0) return TILEMM_OK;
    const bool finishes_on_cpu = problem->flags & TILEMM_FINISH_ON_CPU && !tm_is_cpu(queue);
    if (finishes_on_cpu) TM_TRY(tm_check_cpu_can_finish(job));
    TM_TRY(check_places(&asked, tm_queue_or_cpu(queue)->backend->takes_pointers));
    /* As in BLAS, this leaves even the imaginary parts of a Hermitian diagonal alone. */
    if (job->k == 0 && asked.reads_d && job->beta.real == 1 && job->beta.imag == 0 &&
        !(job->c.flags & TILEMM_CONJUGATE))
        return TILEMM_OK;
    /* These will use the host. Under graph capture the wait refuses, before a step can join the graph. */
    const bool uses_host =
        (asked.family == TRIANGULAR_FACTOR && !tm_queue_or_cpu(queue)->backend->substitute) || tm_has_host_operand(job);
    const tilemm_status idle = uses_host ? tilemm_wait(queue) : TILEMM_OK;
    if (idle != TILEMM_OK && (!finishes_on_cpu || idle == TILEMM_ERROR_UNSUPPORTED)) return idle;

    fenv_t callers; /* the steps compute elements, and inverses, that the routine does not define */
    feholdexcept(&callers);
    const tilemm_status status = run_batch(&asked, queue, problem->flags);
    fesetenv(&callers);
    return status;
}
