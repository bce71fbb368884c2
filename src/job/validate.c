#include "job/validate.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "base/modular.h"
#include "base/sized.h"
#include "base/types.h"
#include "job/indices.h"
#include "job/scaling.h"
#include "job/span.h"

#define refuse(...) tm_fail(TILEMM_ERROR_ARGUMENT, __VA_ARGS__)

/* ---- Sizes and choices ---- */

static tilemm_status check_count(const char *name, int64_t count) {
    if (count < 0) return refuse("%s is %" PRId64 "; it cannot be negative", name, count);
    if (count > TM_FARTHEST_BYTES) return refuse("%s is %" PRId64 ", more than any memory holds", name, count);
    return TILEMM_OK;
}

static tilemm_status check_choices(const tilemm_problem *problem) {
    if (problem->flags &
        ~(uint32_t)(TILEMM_BATCH_INVARIANT | TILEMM_FINISH_ON_CPU | TILEMM_ANY_BITS | TILEMM_GROUPS_ALONG_K))
        return refuse("flags is 0x%x, which has a bit that is not a problem's flag", problem->flags);
    if (problem->flags & TILEMM_BATCH_INVARIANT && problem->flags & TILEMM_ANY_BITS)
        return refuse("flags has both TILEMM_BATCH_INVARIANT and TILEMM_ANY_BITS, which contradict each other");
    if (problem->activation < TILEMM_ACTIVATION_NONE || problem->activation > TILEMM_ACTIVATION_SILU)
        return refuse("activation is %d, which is not a tilemm_activation", problem->activation);
    if (problem->accuracy < TILEMM_ACCURACY_DEFAULT || problem->accuracy > TILEMM_ACCURACY_TF32)
        return refuse("accuracy is %d, which is not a tilemm_accuracy", problem->accuracy);
    if (problem->gate < TILEMM_GATE_NONE || problem->gate > TILEMM_GATE_INTERLEAVED)
        return refuse("gate is %d, which is not a tilemm_gate", problem->gate);
    if (problem->reserved) return refuse("reserved is %u; it must be 0", problem->reserved);
    if (!problem->workspace && problem->workspace_bytes)
        return refuse("workspace is NULL, but workspace_bytes is %zu", problem->workspace_bytes);
    return TILEMM_OK;
}

/* ---- Types ---- */

static tilemm_status check_matrix(const tilemm_matrix *matrix, tm_role operand) {
    const char *name = tm_operand_name(operand);
    if (matrix->type == TILEMM_ABSENT) {
        if (operand != TM_C && operand != TM_BIAS) return refuse("%s.type is 0 (absent), but %s is needed", name, name);
        if (matrix->data) return refuse("%s.type is 0 (absent), but %s.data is %p", name, name, matrix->data);
        return TILEMM_OK;
    }
    if (!tm_is_type(matrix->type)) return refuse("%s.type is %d, which is not a tilemm_type", name, matrix->type);
    if (matrix->flags &
        ~(uint32_t)(TILEMM_CONJUGATE | TILEMM_HOST | TILEMM_POINTERS | TILEMM_FOUR_BITS | TILEMM_PACKED))
        return refuse("%s.flags is 0x%x, which has a bit that is not a matrix's flag", name, matrix->flags);
    if (operand == TM_D && (matrix->flags & TILEMM_CONJUGATE) && tm_is_complex(matrix->type))
        return refuse("d.flags has TILEMM_CONJUGATE, which is for inputs only");
    if (operand != TM_B && matrix->flags & TILEMM_PACKED)
        return refuse("%s.flags has TILEMM_PACKED, but a packed operand can only be b", name);
    return matrix->flags ? tm_check_four_bits(name, matrix) : TILEMM_OK;
}

static tilemm_status check_result_type(const tm_job *job, tm_role operand, uint32_t allowed) {
    const int32_t type = tm_matrix_of(job, operand)->type;
    if (type == TILEMM_ABSENT || allowed >> type & 1) return TILEMM_OK;
    char names[128] = "";
    for (int32_t each = TM_TYPE_END - 1; each > TILEMM_ABSENT; each--)
        if (allowed >> each & 1)
            snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", names[0] ? " or " : "",
                     tm_types[each].name);
    return refuse("%s.type is %s, but with %s%s inputs it must be %s", tm_operand_name(operand), tm_types[type].name,
                  job->is_quantised && tm_is_byte(job->a.type) ? "scaled " : "", tm_types[job->a.type].name, names);
}

static tilemm_status check_activation(const tm_job *job) {
    static const char *const names[] = {"none", "relu", "gelu", "gelu_tanh", "silu"};
    const char *name = names[job->activation], *type_name = tm_types[job->a.type].name;
    if (job->gate && tm_types[job->d.type].kind != TM_KIND_REAL)
        return refuse("gate is set, but %s products take none; it is for real floats and quantised products",
                      type_name);
    if (tm_is_complex(job->a.type) && job->activation != TILEMM_ACTIVATION_NONE)
        return refuse("activation is %s, but %s products take none", name, type_name);
    if (tm_is_integer(job->d.type) && job->activation > TILEMM_ACTIVATION_RELU)
        return refuse("activation is %s, but %s products take only relu", name, type_name);
    return TILEMM_OK;
}

static tilemm_status check_modulus(const tm_job *job) {
    const uint64_t modulus = job->modulus;
    if (modulus == 0) return TILEMM_OK;
    if (tm_is_extended(job))
        return refuse("modulus is %" PRIu64 ", but a product with ends or rows takes none", modulus);
    if (modulus == 1 || modulus > UINT64_C(1) << 63)
        return refuse("modulus is %" PRIu64 "; it must be from 2 to 2^63", modulus);
    if (!tm_is_integer(job->a.type))
        return refuse("modulus is %" PRIu64 ", but a.type is %s; only integer products take one", modulus,
                      tm_types[job->a.type].name);
    if (job->d.type == TILEMM_I32 && modulus > UINT64_C(1) << 31)
        return refuse("modulus is %" PRIu64 ", but d.type is i32, which holds the residues of at most 2^31; use i64 "
                      "operands",
                      modulus);
    if (job->activation != TILEMM_ACTIVATION_NONE)
        return refuse("activation is relu, but a product with a modulus takes none");
    return TILEMM_OK;
}

static tm_packed packed_of(const tm_job *job) {
    const tilemm_matrix *b = &job->b;
    if ((b->flags & (TILEMM_PACKED | TILEMM_POINTERS | TILEMM_HOST)) != TILEMM_PACKED || tm_element_bytes(b) == 1)
        return (tm_packed){0};
    const uint64_t offset_bytes = (uint64_t)b->offset * (uint64_t)tm_element_bytes(b);
    return (tm_packed){(char *)((uintptr_t)b->data + offset_bytes), (int64_t)offset_bytes, b->col_stride, job->k,
                       job->n};
}

static tilemm_status check_types(const tilemm_problem *problem, tm_job *job) {
    const uint32_t floats = 1U << TILEMM_F32 | 1U << TILEMM_F16 | 1U << TILEMM_BF16;
    TM_FOR_EACH_OPERAND (operand) TM_TRY(check_matrix(tm_matrix_of(job, operand), operand));
    TM_TRY(tm_read_scalings(problem, job));
    job->packed = packed_of(job);
    if (!tm_has_nibbles(&job->b)) job->b.flags &= ~(uint32_t)(TILEMM_FOUR_BITS | TILEMM_PACKED);
    job->a.flags &= ~(uint32_t)TILEMM_FOUR_BITS;
    const uint32_t results = job->is_quantised ? floats : tm_result_types(job->a.type, job->b.type);
    if (!results)
        return refuse("b.type is %s, but a.type is %s; they must be the same, except that i8 and u8 mix",
                      tm_types[job->b.type].name, tm_types[job->a.type].name);
    for (tm_role operand = TM_C; operand < TM_OPERANDS; operand++) TM_TRY(check_result_type(job, operand, results));
    TM_TRY(check_activation(job));
    return check_modulus(job);
}

/* ---- Scalars ---- */

static bool overflows_float(double value) { return isfinite(value) && fabs(value) > FLT_MAX; }

static tilemm_status read_floating(const char *name, double real, double imag, int32_t type, tm_scalar *value) {
    const char *type_name = tm_types[type].name;
    *value = (tm_scalar){real, imag, 0};
    if (imag != 0 && !tm_is_complex(type))
        return refuse("%s is %g%+gi, but %s products take a real number", name, real, imag, type_name);
    if (tm_is_integer(type)) {
        if (!(real >= -0x1p63 && real < 0x1p63) || (double)(int64_t)real != real)
            return refuse("%s is %.17g, but %s products take a whole number of at most 64 bits", name, real, type_name);
        value->integer = (int64_t)real;
    } else if ((overflows_float(real) || overflows_float(imag)) && !tm_sums_in_f64(type)) {
        return refuse("%s has the value %g, but %s products are summed in f32, which cannot hold it", name,
                      overflows_float(real) ? real : imag, type_name);
    }
    return TILEMM_OK;
}

/* `problem.alpha.real = 2` on an integer scalar would otherwise be lost without a word. */
static tilemm_status check_unused_parts(const char *name, const tilemm_scalar *scalar) {
    static const char *const kinds[] = {"unset", "real", "complex", "integer"};
    const int32_t kind = scalar->kind;
    const char *part = NULL;
    if (scalar->integer != 0 && kind != TILEMM_SCALAR_INTEGER) part = "integer";
    if (scalar->imag != 0 && kind != TILEMM_SCALAR_COMPLEX) part = "imag";
    if (scalar->real != 0 && kind != TILEMM_SCALAR_REAL && kind != TILEMM_SCALAR_COMPLEX) part = "real";
    if (!part) return TILEMM_OK;
    return refuse("%s.kind is %d (%s), but %s.%s is not 0; set all of %s with tilemm_real, tilemm_complex or "
                  "tilemm_integer",
                  name, kind, kinds[kind], name, part, name);
}

static tilemm_status read_scalar(const char *name, const tilemm_scalar *scalar, int32_t type, tm_scalar *value) {
    if (scalar->reserved) return refuse("%s.reserved is %u; it must be 0", name, scalar->reserved);
    if (scalar->kind < TILEMM_SCALAR_UNSET || scalar->kind > TILEMM_SCALAR_INTEGER)
        return refuse("%s.kind is %d, which is not a tilemm_scalar_kind", name, scalar->kind);
    TM_TRY(check_unused_parts(name, scalar));
    if (scalar->kind == TILEMM_SCALAR_REAL || scalar->kind == TILEMM_SCALAR_COMPLEX)
        return read_floating(name, scalar->real, scalar->imag, type, value);
    *value = (tm_scalar){(double)scalar->integer, 0, scalar->integer};
    return TILEMM_OK;
}

static bool is_zero(tm_scalar value) { return value.real == 0 && value.imag == 0; }

static void reduce_scalar(tm_scalar *value, uint64_t modulus) {
    value->integer = (int64_t)tm_residue(value->integer, modulus);
    value->real = (double)value->integer;
}

static tilemm_status read_scalars(const tilemm_problem *problem, tm_job *job) {
    static const tilemm_scalar one = {TILEMM_SCALAR_INTEGER, .integer = 1};
    if (problem->alpha.kind == TILEMM_SCALAR_UNSET && !job->alpha_pointer)
        return refuse("alpha.kind is 0 (unset); start from tilemm_product, or set alpha with tilemm_real");
    const int32_t type = job->is_quantised ? TILEMM_F32 : job->a.type;
    TM_TRY(read_scalar("alpha", job->alpha_pointer ? &one : &problem->alpha, type, &job->alpha));
    TM_TRY(read_scalar("beta", job->beta_pointer ? &one : &problem->beta, type, &job->beta));
    if (job->beta_pointer && job->c.type == TILEMM_ABSENT)
        return refuse("c.type is 0 (absent), but beta_pointer is set");
    if (!is_zero(job->beta) && job->c.type == TILEMM_ABSENT)
        return refuse("c.type is 0 (absent), but beta is %g, not 0", job->beta.real ? job->beta.real : job->beta.imag);
    if (job->modulus) {
        reduce_scalar(&job->alpha, job->modulus);
        reduce_scalar(&job->beta, job->modulus);
    }
    return TILEMM_OK;
}

/* ---- The whole problem ---- */

static void copy_fields(const tilemm_problem *problem, tm_job *job) {
    job->m = problem->m;
    job->n = problem->gate ? 2 * problem->n : problem->n;
    job->k = problem->k;
    job->batch = problem->batch;
    job->a = problem->a;
    job->b = problem->b;
    job->c = problem->c;
    job->d = problem->d;
    job->bias = problem->bias;
    job->alpha_pointer = problem->alpha_pointer;
    job->beta_pointer = problem->beta_pointer;
    job->modulus = problem->modulus;
    job->activation = (tilemm_activation)problem->activation;
    job->accuracy = (tilemm_accuracy)problem->accuracy;
    job->batch_invariant = problem->flags & TILEMM_BATCH_INVARIANT;
    job->any_bits = problem->flags & TILEMM_ANY_BITS;
    job->finish_on_cpu = problem->flags & TILEMM_FINISH_ON_CPU;
    job->is_staged = job->is_swapped = false;
    job->other_m = job->other_n = 0;
    job->triangle = TM_ALL_OF_D;
    job->kernel = problem->kernel;
    job->gate = (tilemm_gate)problem->gate;
    job->workspace = problem->workspace;
    job->workspace_bytes = problem->workspace_bytes;
}

void tm_drop_factors(tm_job *job) {
    job->k = 0;
    job->alpha = (tm_scalar){0, 0, 0};
    job->alpha_pointer = NULL;
    job->a = (tilemm_matrix){.type = job->a.type};
    job->b = (tilemm_matrix){.type = job->b.type};
    job->a_scaling = job->b_scaling = (tm_scaling){.block_rows = 1, .block_cols = 1};
    job->rows = NULL;
    job->a_rows = 0;
}

static void drop_unread_operands(tm_job *job) {
    if (is_zero(job->beta)) job->c = (tilemm_matrix){0};
    const bool has_no_group = tm_has_groups_of_rows(job) && job->batch == 0; /* every row lies past the last end */
    if (job->bias.type == TILEMM_ABSENT || has_no_group) job->bias = (tilemm_matrix){0};
    if (job->k == 0 || is_zero(job->alpha) || has_no_group) {
        tm_drop_factors(job);
        if (tm_has_groups_of_rows(job) && job->bias.type) return;
        if (tm_has_groups_of_rows(job)) job->batch = 1;
        job->groups = (tm_grouping){0};
    }
}

tilemm_status tm_read_problem(const tilemm_problem *problem, tm_job *job) {
    tilemm_problem padded;
    TM_TRY(tm_check_sized_input("problem", problem, TM_SIZES(tilemm_problem, workspace_bytes)));
    problem = tm_padded_input(problem, &padded, sizeof padded);
    TM_TRY(check_count("m", problem->m));
    TM_TRY(check_count("n", problem->n));
    TM_TRY(check_count("k", problem->k));
    TM_TRY(check_count("batch", problem->batch));
    TM_TRY(check_choices(problem));
    copy_fields(problem, job);
    TM_TRY(tm_read_indices(problem, job));
    TM_TRY(check_types(problem, job));
    if (job->groups.ends) TM_TRY(tm_check_shared_by_groups(job));
    TM_TRY(read_scalars(problem, job));
    drop_unread_operands(job);
    return TILEMM_OK;
}

/* ---- Where the operands lie ---- */

tilemm_status tm_check_data(const tm_job *job) {
    TM_FOR_EACH_OPERAND (operand)
        if (tm_is_used(job, operand) && !tm_matrix_of(job, operand)->data)
            return refuse("%s.data is NULL", tm_operand_name(operand));
    return TILEMM_OK;
}

tilemm_status tm_check_cpu_can_finish(const tm_job *job) {
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        if (tm_is_used(job, operand) && !tm_is_on_host(tm_matrix_of(job, operand)))
            return refuse("flags has TILEMM_FINISH_ON_CPU, but %s.flags lacks TILEMM_HOST", tm_operand_name(operand));
    return TILEMM_OK;
}
