/* The route of an integer product depends on its values. Every route must be exact up to its very limit. */
#include "check.h"
#include "cpu/reference.h"
#include "job/backend.h"
#include "jobs.h"

enum { SIDE = 7, LONGEST_K = 2700 };

static const tm_machine avx2 = {TM_CPU_AVX2, 512 << 10};

/* Either end of [-2^bits, 2^bits); the value whose lower limbs of `limb_bits` are all at their end; or any. */
static int64_t value_of(int kind, int bits, int limb_bits) {
    const uint64_t top = UINT64_C(1) << bits;
    uint64_t halves = 0;
    for (int bit = limb_bits - 1; bit < bits; bit += limb_bits) halves |= UINT64_C(1) << bit;
    const uint64_t any = ((uint64_t)draw(1LL << 39) * 0x9e3779b97f4a7c15U >> (63 - bits)) - top;
    return (int64_t)(kind == 0 ? -top : kind == 1 ? top - 1 : kind == 2 ? -halves : any);
}

static void try_sizes(const char *kernel, int a_bits, int b_bits, uint64_t modulus) {
    static int64_t a[SIDE * LONGEST_K], b[SIDE * LONGEST_K], got[SIDE * SIDE], wanted[SIDE * SIDE];
    tm_job job = job_of(TILEMM_I64, 1 + draw(2), 1 + draw(SIDE), 1 + draw(draw(2) ? LONGEST_K : 70), any_layout());
    const int a_kind = (int)draw(4), b_kind = (int)draw(4);
    const int a_limb = 1 + a_bits / (2 + (int)draw(3)), b_limb = 1 + b_bits / (2 + (int)draw(3));
    for (int64_t i = 0; i < job.m * job.k; i++) a[i] = value_of(a_kind, a_bits, a_limb);
    for (int64_t i = 0; i < job.n * job.k; i++) b[i] = value_of(b_kind, b_bits, b_limb);
    job.a.data = a;
    job.b.data = b;
    job.d.data = got;
    job.modulus = modulus;
    job.kernel = kernel;
    const tm_bounds bounds = tm_scan_bounds(&job);
    tm_cpu_plan plan;
    if (tm_cpu_make_plan(&job, &bounds, tm_this_machine(), false, &plan) != TILEMM_OK) { /* too many limbs */
        CHECK(strstr(kernel, "i16"));
        job.kernel = NULL;
    }
    CHECK_OK(tm_cpu_backend.gemm(NULL, &job));
    job.d.data = wanted;
    tm_cpu_reference(&job);
    CHECK_THAT(memcmp(got, wanted, (size_t)(job.m * job.n) * sizeof *got) == 0,
               "%s: %d by %d bits, k %lld, modulus %llu", kernel, a_bits, b_bits, (long long)job.k,
               (unsigned long long)modulus);
}

static void every_size_is_exact(const char *kernel) {
    for (int a_bits = 0; a_bits < 64; a_bits++)
        for (int b_bits = 0; b_bits < 64; b_bits += 1 + (int)draw(5)) {
            try_sizes(kernel, a_bits, b_bits, 0);
            try_sizes(kernel, a_bits, b_bits,
                      2 + (uint64_t)(value_of((int)draw(2) * 2 + 1, (int)draw(63), 1) & INT64_MAX >> 1));
        }
}

/* One element decides, wherever it lies and whichever thread finds it. */
static void the_scan_misses_nothing(void) {
    enum { ROWS = 400, COLS = 700 };
    static int64_t values[2 * ROWS * COLS];
    for (int trial = 0; trial < 60; trial++) {
        tm_job job = job_of(TILEMM_I64, ROWS, 1, COLS, any_layout());
        const int64_t at = trial < 4 ? trial % 2 * (2 * ROWS * COLS - 1) : draw(2 * ROWS * COLS);
        job.batch = 2;
        job.threads = 1 + trial % 3;
        job.a.data = values;
        job.b = tilemm_by_rows(&values[at], TILEMM_I64, 0);
        values[at] = value_of(trial % 2, trial + 1, 1);
        const tm_bounds bounds = tm_scan_bounds(&job);
        CHECK(bounds.a == UINT64_C(1) << (trial + 1) && bounds.b == bounds.a);
        values[at] = 0;
    }
}

static void expect_route(const tm_bounds *bounds, uint64_t modulus, const char *name, int products) {
    tm_job job = job_of(TILEMM_I64, 1000, 1000, 1000, "NN");
    tm_cpu_plan plan;
    job.modulus = modulus;
    REQUIRE(tm_cpu_make_plan(&job, bounds, &avx2, false, &plan) == TILEMM_OK);
    CHECK_THAT(strcmp(plan.kernel->name, name) == 0, "chose %s, not %s", plan.kernel->name, name);
    CHECK_EQUAL(plan.limbs.a.count * plan.limbs.b.count, products);
}

static void small_values_take_few_limbs(void) {
#if defined(__x86_64__)
    expect_route(&(tm_bounds){2, 2}, 0, "cpu_avx2_limbs_i16", 1);
    expect_route(&(tm_bounds){1 << 20, 1 << 20}, 0, "cpu_avx2_limbs_f64", 1);
    expect_route(&(tm_bounds){UINT64_C(1) << 63, UINT64_C(1) << 63}, 0, "cpu_avx2_i64", 0);
    expect_route(NULL, 251, "cpu_avx2_limbs_i16", 1);
    expect_route(NULL, 1000000007, "cpu_avx2_limbs_f64", 2);
    expect_route(&(tm_bounds){2, 2}, 1000000007, "cpu_avx2_limbs_i16", 1);
#endif
    const tm_job vector = job_of(TILEMM_I64, 1, 1000, 1000, "NN"), square = job_of(TILEMM_I64, 200, 200, 200, "NN");
    CHECK(!tm_cpu_wants_bounds(&vector, &avx2) && tm_cpu_wants_bounds(&square, &avx2));
}

int main(void) {
    tilemm_kernel_info info = {.size = sizeof info};
    for (int index = 0; tilemm_get_kernel(NULL, index, &info) == TILEMM_OK; index++)
        if (strstr(info.name, "limbs")) every_size_is_exact(info.name);
    the_scan_misses_nothing();
    small_values_take_few_limbs();
    return check_summary();
}
