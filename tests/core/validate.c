/* A wrong problem is refused with its field and value, and writes nothing. One that needs no work is let through. */
#include "check.h"
#include "core/mock.h"

static _Alignas(16) float a[32], b[32], d[32];
static const float ones[4] = {1, 1, 1, 1};

static tilemm_problem plain(tilemm_type type) {
    memcpy(a, ones, sizeof ones);
    memcpy(b, ones, sizeof ones);
    for (int at = 0; at < 32; at++) d[at] = 7;
    return tilemm_product(2, 2, 2, tilemm_by_rows(a, type, 2), tilemm_by_rows(b, type, 2), tilemm_by_rows(d, type, 2));
}

static bool d_starts_with(float value) {
    for (int at = 0; at < 32; at++)
        if (d[at] != (at < 4 ? value : 7)) return false;
    return true;
}

/* The last arguments change the good problem `p`. */
#define REFUSED(type, words, ...)                                                                                      \
    do {                                                                                                               \
        tilemm_problem p = plain(TILEMM_##type);                                                                       \
        __VA_ARGS__;                                                                                                   \
        CHECK_STATUS(tilemm_gemm(NULL, &p), TILEMM_ERROR_ARGUMENT, words);                                             \
        CHECK(d_starts_with(7));                                                                                       \
    } while (0)

#define GIVES(value, ...)                                                                                              \
    do {                                                                                                               \
        tilemm_problem p = plain(TILEMM_F32);                                                                          \
        __VA_ARGS__;                                                                                                   \
        CHECK_OK(tilemm_gemm(NULL, &p));                                                                               \
        CHECK(d_starts_with(value));                                                                                   \
    } while (0)

static void sizes_and_choices(void) {
    CHECK_STATUS(tilemm_gemm(NULL, NULL), TILEMM_ERROR_ARGUMENT, "problem is NULL");
    REFUSED(F32, "problem.size is 0", p = (tilemm_problem){0});
    REFUSED(F32, "a.type is 0", p = (tilemm_problem){.size = sizeof p});
    REFUSED(F32, "problem.size is 8", p.size = 8);
    REFUSED(F32, "problem.size is 4000000000", p.size = 4000000000u);
    REFUSED(F32, "m is -1", p.m = -1);
    REFUSED(F32, "n is -2", p.n = -2);
    REFUSED(F32, "k is 9223372036854775807", p.k = INT64_MAX);
    REFUSED(F32, "batch is -4", p.batch = -4);
    REFUSED(F32, "flags is 0x80", p.flags = 0x80);
    REFUSED(C64, "flags is 0x1", p.flags = TILEMM_CONJUGATE);
    REFUSED(F32, "a.flags is 0x10000", p.a.flags = TILEMM_BATCH_INVARIANT);
    REFUSED(F32, "activation is 5", p.activation = 5);
    REFUSED(F32, "accuracy is -1", p.accuracy = -1);
    REFUSED(F32, "workspace_bytes is 16", p.workspace_bytes = 16);
    REFUSED(F32, "no_such_kernel", p.kernel = "no_such_kernel");
}

static void types(void) {
    REFUSED(F32, "b.type is 15", p.b.type = 15);
    REFUSED(F32, "b.type is f64, but a.type is f32", p.b.type = TILEMM_F64);
    REFUSED(F32, "d.type is 0", p.d.type = 0);
    REFUSED(F32, "bias.type is 0", p.bias.data = a);
    REFUSED(F32, "d.type is f16", p.d.type = TILEMM_F16);
    REFUSED(I8, "d.type is i8, but with i8 inputs it must be i32", p.b.type = TILEMM_U8);
    REFUSED(F16, "bias.type is bf16", p.bias = tilemm_by_rows(a, TILEMM_BF16, 0));
    REFUSED(F32, "a.flags is 0x4", p.a.flags = 4);
    REFUSED(C64, "d.flags has TILEMM_CONJUGATE", p.d.flags = TILEMM_CONJUGATE);
    REFUSED(C64, "activation is relu", p.activation = TILEMM_ACTIVATION_RELU);
    REFUSED(I32, "activation is silu", p.activation = TILEMM_ACTIVATION_SILU);
    REFUSED(F32, "a.type is 99", p.m = 0, p.a.type = 99);
}

static void scalars(void) {
    REFUSED(F32, "alpha.kind is 0", p.alpha = (tilemm_scalar){0});
    REFUSED(F32, "beta.kind is 0", p.c = p.d, p.beta.real = 1);
    REFUSED(F32, "beta.kind is 4", p.beta.kind = 4);
    REFUSED(F32, "alpha.reserved is 1", p.alpha.reserved = 1);
    REFUSED(F32, "alpha is 1+2i", p.alpha = tilemm_complex(1, 2));
    REFUSED(F32, "1e+300", p.alpha = tilemm_real(1e300));
    REFUSED(I32, "alpha is 0.5", p.alpha = tilemm_real(0.5));
    REFUSED(I64, "alpha is 9.22", p.alpha = tilemm_real(0x1p63));
    REFUSED(I64, "beta is nan", p.c = p.d, p.beta = tilemm_real(NAN));
    REFUSED(F32, "c.type is 0 (absent), but beta is 3", p.beta = tilemm_integer(3));
    GIVES(6, p.alpha = tilemm_complex(3, 0));
    GIVES(-5, p.c = p.d, p.beta = tilemm_integer(-1));
}

static void moduli(void) {
    REFUSED(I64, "modulus is 1; it must be from 2 to 2^63", p.modulus = 1);
    REFUSED(I64, "modulus is 9223372036854775809;", p.modulus = (UINT64_C(1) << 63) + 1);
    REFUSED(F64, "modulus is 7, but a.type is f64", p.modulus = 7);
    REFUSED(I32, "modulus is 2147483649, but d.type is i32", p.modulus = (UINT64_C(1) << 31) + 1);
    REFUSED(I32, "with a modulus takes none", p.modulus = 7, p.activation = TILEMM_ACTIVATION_RELU);
    REFUSED(I32, "but beta is 7", p.modulus = 7, p.beta = tilemm_integer(7));
}

static void addresses(void) {
    REFUSED(F32, "b.data is NULL", p.b.data = NULL);
    REFUSED(F32, "c.data is NULL", p.c.type = TILEMM_F32, p.beta = tilemm_real(1));
    REFUSED(F32, "aligned to 4 bytes", p.a.data = (char *)a + 2);
    REFUSED(C128, "aligned to 8 bytes", p.a.data = a + 1);
    REFUSED(F32, "a.offset is -9223372036854775808", p.a.offset = INT64_MIN);
    REFUSED(F32, "b.row_stride is 4611686018427387904", p.b.row_stride = INT64_C(1) << 62);
    REFUSED(F32, "d.batch_stride is 4294967296", p.batch = INT64_C(1) << 33, p.d.batch_stride = INT64_C(1) << 32);
    REFUSED(F32, "outside the address space", p.a.row_stride = -(INT64_C(1) << 55));
    REFUSED(F32, "d overlaps itself", p.batch = 2);
    REFUSED(F32, "d overlaps b", p.b.data = d + 3);
    GIVES(2, p.a.batch_stride = INT64_MIN, p.d.batch_stride = INT64_MAX);

    tilemm_queue *with_handles = mock_open(false);
    tilemm_problem problem = plain(TILEMM_F32);
    problem.a.row_stride = -2;
    CHECK_STATUS(tilemm_gemm(with_handles, &problem), TILEMM_ERROR_ARGUMENT, "8 bytes before its buffer");
    tilemm_close(with_handles);
}

static void what_is_not_read_may_be_missing(void) {
    GIVES(7, p.m = 0, p.a.data = p.b.data = p.d.data = NULL);
    GIVES(7, p.batch = 0);
    GIVES(0, p.k = 0, p.a.data = p.b.data = NULL);
    GIVES(14, p.alpha = tilemm_real(0), p.a.data = NULL, p.b.data = d, p.c = p.d, p.beta = tilemm_real(2));
    GIVES(2, p.c.type = TILEMM_F32);

    tilemm_problem problem = plain(TILEMM_F32);
    tilemm_plan_info plan = {.size = sizeof plan};
    problem.k = 0;
    problem.c = problem.d;
    problem.beta = tilemm_real(1);
    CHECK_OK(tilemm_describe(NULL, &problem, &plan));
    CHECK(strcmp(plan.kernel, "none") == 0);
}

static void structs_may_grow(void) {
    struct {
        tilemm_problem known;
        int64_t added;
    } problem = {plain(TILEMM_F32), 1};
    problem.known.size = sizeof problem;
    CHECK_STATUS(tilemm_gemm(NULL, &problem.known), TILEMM_ERROR_ARGUMENT, "knows only the first");
    problem.added = 0;
    CHECK_OK(tilemm_gemm(NULL, &problem.known));
    CHECK(d_starts_with(2));

    struct {
        tilemm_plan_info known;
        int64_t added;
    } plan = {.added = 5};
    CHECK_STATUS(tilemm_describe(NULL, &problem.known, &plan.known), TILEMM_ERROR_ARGUMENT, "info.size is 0");
    plan.known.size = sizeof plan;
    CHECK_OK(tilemm_describe(NULL, &problem.known, &plan.known));
    CHECK(plan.known.kernel[0] && plan.known.size == sizeof plan && plan.added == 5);
}

int main(void) {
    sizes_and_choices();
    types();
    scalars();
    moduli();
    addresses();
    what_is_not_read_may_be_missing();
    structs_may_grow();
    return check_summary();
}
