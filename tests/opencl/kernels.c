/* opencl_kernels [--kernel NAME] [TYPE...]
 *
 * Runs each product kernel on buffers of exactly the operands' size, over edges, layouts, batches, panels and several
 * steps of k. Whole numbers must give the CPU's result, and fractions the same bits from every kernel. The problems are
 * small enough for Oclgrind. */
#include "base/arithmetic.h"
#include "base/half.h"
#include "base/types.h"
#include "check.h"

typedef struct {
    int m, n, k, batch;
    bool a_by_columns, b_by_columns, shares_b, has_addends, has_relu, in_panels;
} scenario;

static tilemm_queue *queue;

static void store(void *data, tilemm_type type, int64_t index, double x) {
    switch (type) {
    case TILEMM_F64:
    case TILEMM_C128: ((double *)data)[index] = x; break;
    case TILEMM_F32:
    case TILEMM_C64: ((float *)data)[index] = (float)x; break;
    case TILEMM_F16: ((uint16_t *)data)[index] = tm_float_to_f16((float)x); break;
    case TILEMM_BF16: ((uint16_t *)data)[index] = tm_float_to_bf16((float)x); break;
    case TILEMM_I32: ((int32_t *)data)[index] = (int32_t)x * 0x1234567; break;
    case TILEMM_I64: ((int64_t *)data)[index] = (int64_t)x * 0x123456789abcdef; break;
    default: ((int8_t *)data)[index] = (int8_t)(x * 15); break;
    }
}

static size_t bytes_of(const tilemm_matrix *x) { return (size_t)x->offset * tilemm_type_size(x->type); }

/* Until `place` is called, `offset` holds the number of elements. */
static tilemm_matrix make_matrix(tilemm_type type, int rows, int columns, int batch, bool by_columns, double unit) {
    tilemm_matrix x = by_columns ? tilemm_by_columns(NULL, type, rows) : tilemm_by_rows(NULL, type, columns);
    x.batch_stride = batch > 1 ? rows * columns : 0;
    x.offset = rows * columns * batch;
    x.data = malloc(bytes_of(&x));
    REQUIRE(x.data);
    uint32_t state = (uint32_t)(rows * 31 + columns);
    for (int64_t i = 0; i < x.offset * (tm_is_complex(type) ? 2 : 1); i++) {
        state = state * 1664525 + 1013904223;
        store(x.data, type, i, ((int)(state >> 28) - 8) * unit);
    }
    return x;
}

static tilemm_matrix place(tilemm_matrix x, tilemm_queue *on) {
    const size_t bytes = bytes_of(&x);
    void *host = x.data;
    x.offset = 0;
    REQUIRE(tilemm_alloc(on, bytes, &x.data) == TILEMM_OK);
    CHECK_OK(tilemm_copy(on, TILEMM_TO_DEVICE, x.data, 0, host, 0, bytes));
    free(host);
    return x;
}

/* D, for the caller to free. */
static void *multiply(tilemm_queue *on, const char *kernel, tilemm_type type, scenario s, double unit, size_t *bytes) {
    const tilemm_type result = tm_is_byte(type) ? TILEMM_I32 : type;
    const tilemm_matrix d = make_matrix(result, s.m, s.n, s.batch, false, unit);
    *bytes = bytes_of(&d);
    tilemm_problem p = tilemm_product(
        s.m, s.n, s.k, place(make_matrix(type, s.m, s.k, s.batch, s.a_by_columns, unit), on),
        place(make_matrix(type, s.k, s.n, s.shares_b ? 1 : s.batch, s.b_by_columns, unit), on), place(d, on));
    p.batch = s.batch;
    p.kernel = kernel;
    if (s.has_relu && !tm_is_complex(type)) p.activation = TILEMM_ACTIVATION_RELU;
    if (s.has_addends) {
        p.alpha = tm_is_complex(type) ? tilemm_complex(2, -1) : tilemm_integer(2);
        p.beta = tilemm_integer(-3);
        p.c = p.d;
        p.bias = place(make_matrix(result, 1, s.n, 1, false, unit), on);
        p.bias.row_stride = 0;
    }
    tilemm_plan_info plan = {.size = sizeof plan};
    if (on && s.in_panels && CHECK_OK(tilemm_describe(on, &p, &plan)))
        CHECK_OK(tilemm_set_option(on, TILEMM_OPTION_SCRATCH_LIMIT, (int64_t)plan.workspace_bytes / 2));
    CHECK_OK(tilemm_gemm(on, &p));
    if (on) CHECK_OK(tilemm_set_option(on, TILEMM_OPTION_SCRATCH_LIMIT, 0));

    void *host = malloc(*bytes);
    REQUIRE(host);
    CHECK_OK(tilemm_copy(on, TILEMM_TO_HOST, host, 0, p.d.data, 0, *bytes));
    void *const buffers[] = {p.a.data, p.b.data, p.d.data, p.bias.data};
    for (int i = 0; i < TM_COUNT(buffers); i++) CHECK_OK(tilemm_free(on, buffers[i]));
    return host;
}

static void compare(const char *kernel, tilemm_queue *other, const char *other_kernel, tilemm_type type, scenario s,
                    double unit) {
    size_t bytes;
    void *got = multiply(queue, kernel, type, s, unit, &bytes);
    s.in_panels = false;
    void *want = multiply(other, other_kernel, type, s, unit, &bytes);
    CHECK_THAT(memcmp(got, want, bytes) == 0, "%s differs from %s in %s at %dx%dx%d, batch %d", kernel,
               other ? other_kernel : "the CPU", tilemm_type_name(type), s.m, s.n, s.k, s.batch);
    free(got);
    free(want);
}

static void test_kernel(const tilemm_kernel_info *kernel, tilemm_type type) {
    const int m = kernel->tile_m, n = kernel->tile_n;
    const scenario scenarios[] = {
        {m, n, 35, 1, .has_addends = true},
        {m + 1, 7, 9, 1, .a_by_columns = true, .b_by_columns = true, .has_addends = true, .has_relu = true},
        {3, n + 3, 2, 2, .a_by_columns = true, .shares_b = true},
        {2, 5, 8, 3, .b_by_columns = true, .in_panels = true},
    };
    for (int i = 0; i < TM_COUNT(scenarios); i++) compare(kernel->name, NULL, NULL, type, scenarios[i], 1);
    if (!tm_is_integer(type))
        compare(kernel->name, queue, "vector", type, (scenario){9, 11, 13, 1, .has_addends = true}, 0.37);
}

static bool is_product_kernel(const char *name) {
    return strstr(name, "packed_") == name || strstr(name, "direct_") == name || strcmp(name, "vector") == 0;
}

static bool is_named(tilemm_type type, char **names, int count) {
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], tilemm_type_name(type)) == 0) return true;
    return count == 0;
}

int main(int argc, char **argv) {
    const char *only = argc > 2 && strcmp(argv[1], "--kernel") == 0 ? argv[2] : NULL;
    const int first_type = only ? 3 : 1;
    if (tilemm_open("opencl", &queue) != TILEMM_OK) return check_skip(tilemm_last_error());
    tilemm_kernel_info kernel = {.size = sizeof kernel};
    for (int index = 0; tilemm_get_kernel(queue, index, &kernel) == TILEMM_OK; index++) {
        if (only ? strcmp(only, kernel.name) != 0 : !is_product_kernel(kernel.name)) continue;
        for (tilemm_type type = TILEMM_F64; tm_is_type(type); type++)
            if (kernel.types >> type & 1 && is_named(type, argv + first_type, argc - first_type))
                test_kernel(&kernel, type);
    }
    tilemm_close(queue);
    return check_summary();
}
