/* The CUDA planner on GPUs that it has never run on, described by their published figures. */
#include "base/arithmetic.h"
#include "base/types.h"
#include "check.h"
#include "cuda/plan/cost.h"
#include "cuda/plan/plan.h"
#include "cuda/plan/quantised.h"

typedef struct {
    const char *name;
    tm_device_properties properties;
    double f32_tflops, bf16_tflops,
        int8_tops; /* dense peaks, with accumulators in f32 or i32; 0: not for these kernels */
} device;

#define PROPERTIES(sm, count, shared_kb, clock_ghz, memory_gb_per_second, l2_mb)                                       \
    {                                                                                                                  \
        .capability = (sm), .multiprocessors = (count), .most_cluster_blocks = (sm) >= 90 ? 8 : 1,                     \
        .shared_bytes = (shared_kb) << 10, .clock_hz = (clock_ghz)*1e9,                                                \
        .memory_bytes_per_second = (memory_gb_per_second)*1e9, .l2_bytes = (l2_mb) << 20, .model = &tm_fitted_model    \
    }

static const device t4 = {"T4", PROPERTIES(75, 40, 64, 1.59, 320, 4), 8.1, 0, 0};
static const device a100 = {"A100", PROPERTIES(80, 108, 163, 1.41, 1555, 40), 19.5, 312, 624};
static const device rtx4090 = {"RTX 4090", PROPERTIES(89, 128, 99, 2.52, 1008, 72), 82.6, 165.2, 660.6};
static const device rtx5090 = {"RTX 5090", PROPERTIES(120, 170, 99, 2.407, 1792, 96), 104.8, 209.5, 838};
static const device *const devices[] = {&t4, &a100, &rtx4090, &rtx5090};

static tm_job job_of(tilemm_type type, tilemm_accuracy accuracy, int64_t m, int64_t n, int64_t k) {
    tm_job job = {.m = m, .n = n, .k = k, .batch = 1, .whole_m = m, .whole_n = n, .whole_batch = 1};
    job.a = tilemm_by_rows(NULL, type, k);
    job.b = tilemm_by_columns(NULL, type, k);
    job.d = tilemm_by_rows(NULL, tm_is_byte(type) ? TILEMM_I32 : type, n);
    job.alpha = (tm_scalar){1, 0, 1};
    job.accuracy = accuracy;
    job.scratch_limit_bytes = (size_t)2 << 30;
    return job;
}

static tilemm_status make_plan(const device *on, const tm_job *job, tm_plan *plan) {
    const tm_query query = tm_query_of(job);
    return job->kernel ? tm_force_plan(job, &query, &on->properties, plan)
                       : tm_choose_plan(&query, &on->properties, plan);
}

static tm_plan plan_of(const device *on, tm_job job) {
    tm_plan plan;
    REQUIRE(make_plan(on, &job, &plan) == TILEMM_OK);
    return plan;
}

static void check_runnable(const device *on, tm_job job) {
    const tm_plan plan = plan_of(on, job);
    const tm_kernel *kernel = plan.kernel;
    CHECK_THAT(kernel->pipe != TM_PIPE_WGMMA && kernel->least_capability <= on->properties.capability &&
                   kernel->shared_bytes <= on->properties.shared_bytes && plan.cluster_m * plan.cluster_n == 1,
               "the %s cannot run %s", on->name, kernel->name);
    CHECK_THAT(on != &t4 || kernel->pipe == TM_PIPE_FMA, "the T4 has not the instructions of %s", kernel->name);
    CHECK(job.accuracy != TILEMM_ACCURACY_STRICT || job.a.type != TILEMM_F32 || kernel->pipe == TM_PIPE_FMA);
}

static void test_every_plan_can_run(const device *on) {
    static const int64_t sizes[][3] = {{1, 14336, 4096},  {16, 4096, 4096},  {32, 32, 32},      {512, 512, 512},
                                       {1001, 999, 1003}, {256, 256, 65536}, {8192, 8192, 8192}};
    for (tilemm_type type = TILEMM_F64; TM_PLAIN_TYPES >> type & 1; type++)
        for (tilemm_accuracy accuracy = TILEMM_ACCURACY_DEFAULT; accuracy <= TILEMM_ACCURACY_TF32; accuracy++)
            for (int i = 0; i < TM_COUNT(sizes); i++)
                check_runnable(on, job_of(type, accuracy, sizes[i][0], sizes[i][1], sizes[i][2]));
}

static void test_fp8_is_lowered(const device *on) {
    const tm_job job = job_of(TILEMM_E4M3, TILEMM_ACCURACY_DEFAULT, 4096, 4096, 4096);
    CHECK(!tm_takes_quantised(&job, &on->properties));
}

static void check_scheme(const device *on, tilemm_type type, tilemm_accuracy accuracy, int64_t size, tm_scheme want) {
    const tm_kernel *kernel = plan_of(on, job_of(type, accuracy, size, size, size)).kernel;
    CHECK_THAT(kernel->scheme == want, "the %s takes %s for %s at n = %d, accuracy %d", on->name, kernel->name,
               tilemm_type_name(type), (int)size, (int)accuracy);
}

/* An A100's tensor cores are 16 times as fast as its f32 units, which repays six passes. A GeForce's are only twice as
 * fast, which does not repay even three; but their int8 rate is 16 times that of i32, which repays ten. */
static void test_planes_only_where_they_repay(void) {
    check_scheme(&a100, TILEMM_F32, TILEMM_ACCURACY_DEFAULT, 8192, TM_SCHEME_bf16x3);
    check_scheme(&a100, TILEMM_F32, TILEMM_ACCURACY_FAST, 8192, TM_SCHEME_f16x2);
    check_scheme(&a100, TILEMM_F32, TILEMM_ACCURACY_TF32, 8192, TM_SCHEME_tf32);
    check_scheme(&a100, TILEMM_F32, TILEMM_ACCURACY_DEFAULT, 64, TM_SCHEME_direct);
    for (int i = 0; i < TM_COUNT(devices); i++) {
        const device *on = devices[i];
        check_scheme(on, TILEMM_BF16, TILEMM_ACCURACY_DEFAULT, 8192, on == &t4 ? TM_SCHEME_direct : TM_SCHEME_bf16);
        check_scheme(on, TILEMM_I8, TILEMM_ACCURACY_DEFAULT, 8192, on == &t4 ? TM_SCHEME_direct : TM_SCHEME_int8);
        check_scheme(on, TILEMM_I32, TILEMM_ACCURACY_DEFAULT, 8192, on == &t4 ? TM_SCHEME_direct : TM_SCHEME_int8);
        if (on == &a100) continue;
        check_scheme(on, TILEMM_F32, TILEMM_ACCURACY_DEFAULT, 8192, TM_SCHEME_direct);
        check_scheme(on, TILEMM_F32, TILEMM_ACCURACY_FAST, 8192, TM_SCHEME_direct);
    }
}

static bool takes_residues(const device *on, tilemm_type type, tilemm_accuracy accuracy, int64_t size) {
    return plan_of(on, job_of(type, accuracy, size, size, size)).residue_planes;
}

/* An A100's bytes are 32 times as fast as its f64, and a GeForce's 500 times. */
static void test_residues_pay_soonest_where_f64_is_slow(void) {
    for (int i = 0; i < TM_COUNT(devices); i++) {
        const device *on = devices[i];
        CHECK_EQUAL(takes_residues(on, TILEMM_F64, TILEMM_ACCURACY_FAST, 8192), on != &t4);
        CHECK_EQUAL(takes_residues(on, TILEMM_F64, TILEMM_ACCURACY_FAST, 512), on != &t4 && on != &a100);
        CHECK_EQUAL(takes_residues(on, TILEMM_I64, TILEMM_ACCURACY_DEFAULT, 8192), on != &t4);
        CHECK(!takes_residues(on, TILEMM_F64, TILEMM_ACCURACY_FAST, 64));
        CHECK(!takes_residues(on, TILEMM_F64, TILEMM_ACCURACY_DEFAULT, 8192));
    }
}

/* The model's peak is the published one, and its rate for a large product lies between half of that and all. */
static void check_rate(const device *on, tilemm_type type, double peak) {
    if (peak == 0) return;
    const tm_plan plan = plan_of(on, job_of(type, TILEMM_ACCURACY_STRICT, 8192, 8192, 8192));
    const double per_clock =
        tm_multiply_adds_per_clock(&on->properties, plan.kernel, plan.recipe) * on->properties.multiprocessors;
    CHECK_NEAR(2e-12 * per_clock * on->properties.clock_hz, peak, 0.01 * peak);
    const double rate = 2e-12 * 8192 * 8192 * 8192 / plan.seconds;
    CHECK_THAT(rate > peak / 2 && rate < peak, "the %s is modelled at %.1f TOP/s in %s, with a peak of %.1f", on->name,
               rate, tilemm_type_name(type), peak);
}

static void test_forced_kernels_that_cannot_run(void) {
    tm_job job = job_of(TILEMM_BF16, TILEMM_ACCURACY_DEFAULT, 4096, 4096, 4096);
    tm_plan plan;
    job.kernel = "mma_bf16_128x256x64";
    CHECK_OK(make_plan(&a100, &job, &plan));
    CHECK_STATUS(make_plan(&rtx4090, &job, &plan), TILEMM_ERROR_UNSUPPORTED, "this device");
    job.kernel = "mma_bf16_64x64x64";
    CHECK_STATUS(make_plan(&t4, &job, &plan), TILEMM_ERROR_UNSUPPORTED, "this device");
    job.kernel = "hopper_bf16_64x64";
    CHECK_STATUS(make_plan(&rtx5090, &job, &plan), TILEMM_ERROR_UNSUPPORTED, "this device");
}

int main(void) {
    for (int i = 0; i < TM_COUNT(devices); i++) {
        test_every_plan_can_run(devices[i]);
        test_fp8_is_lowered(devices[i]);
        check_rate(devices[i], TILEMM_F32, devices[i]->f32_tflops);
        check_rate(devices[i], TILEMM_BF16, devices[i]->bf16_tflops);
        check_rate(devices[i], TILEMM_I8, devices[i]->int8_tops);
    }
    test_planes_only_where_they_repay();
    test_residues_pay_soonest_where_f64_is_slow();
    test_forced_kernels_that_cannot_run();
    return check_summary();
}
