/* The OpenCL planner, on descriptions of devices rather than on devices. */
#include "opencl/plan.h"

#include "base/arithmetic.h"
#include "base/types.h"
#include "check.h"

#define GIB ((int64_t)1 << 30)

/* compute units, group, vector, local, buffer, is_gpu, has_local_memory, is_integrated, has_f64, has_fma */
static const tm_cl_properties discrete = {132, 1024, 4, 48 << 10, 20 * GIB, true, true, false, true, true};
static const tm_cl_properties integrated = {24, 256, 4, 64 << 10, 2 * GIB, true, true, true, false, true};
static const tm_cl_properties mobile = {2, 64, 4, 16 << 10, GIB / 4, true, true, true, false, false};
static const tm_cl_properties mobile_without_local = {8, 256, 16, 32 << 10, GIB, true, false, true, false, true};
static const tm_cl_properties wide_cpu = {16, 4096, 64, 1 << 20, 8 * GIB, false, false, true, true, true};
static const tm_cl_properties least_cpu = {1, 1, 16, 32 << 10, GIB / 8, false, false, true, true, false};

static tm_job job_of(tilemm_type type, int64_t m, int64_t n, int64_t k, int64_t batch) {
    tm_job job = {.m = m, .n = n, .k = k, .batch = batch, .scratch_limit_bytes = 2 * GIB};
    job.a = tilemm_by_rows(NULL, type, k);
    job.b = job.d = tilemm_by_rows(NULL, type, n);
    job.a.batch_stride = batch > 1 ? m * k : 0;
    job.b.batch_stride = batch > 1 ? k * n : 0;
    return job;
}

static tm_cl_plan plan_of(const tm_cl_properties *properties, tm_job job) {
    tm_cl_plan plan;
    REQUIRE(tm_cl_make_plan(properties, &job, &plan) == TILEMM_OK);
    return plan;
}

static void check_limits(const tm_cl_properties *properties, tm_job job) {
    const tm_cl_plan plan = plan_of(properties, job);
    const int64_t tiles = plan.panel_m / plan.shape.tile_m * (plan.panel_n / plan.shape.tile_n) * plan.panel_batch;
    CHECK(plan.group_items >= 1 && plan.group_items <= properties->group_items);
    CHECK(plan.variant->method == TM_CL_VECTOR || tm_cl_local_bytes(&plan, job.a.type) <= properties->local_bytes);
    CHECK(plan.scratch_bytes <= tm_min(properties->buffer_bytes, (int64_t)job.scratch_limit_bytes));
    CHECK(plan.panel_m % plan.shape.tile_m == 0 && plan.panel_n % plan.shape.tile_n == 0);
    CHECK(tiles >= 1 && tiles * plan.group_items <= INT32_MAX);
}

static void test_every_plan_respects_the_device(void) {
    const tm_cl_properties *const devices[] = {&discrete, &integrated, &mobile, &mobile_without_local,
                                               &wide_cpu, &least_cpu};
    static const int64_t sizes[][4] = {{1, 1, 0, 1},         {4095, 4097, 4099, 1}, {1, 50000, 4096, 1},
                                       {8, 8, 8, 1LL << 32}, {1LL << 33, 2, 2, 1},  {1 << 20, 1 << 20, 1 << 16, 1}};
    for (int d = 0; d < TM_COUNT(devices); d++)
        for (tilemm_type type = TILEMM_F64; tm_is_type(type); type++)
            for (int s = 0; s < TM_COUNT(sizes) && tm_cl_device_types(devices[d]) >> type & 1; s++)
                check_limits(devices[d], job_of(type, sizes[s][0], sizes[s][1], sizes[s][2], sizes[s][3]));
}

static void test_choices(void) {
    const tm_job large = job_of(TILEMM_F32, 4096, 4096, 4096, 1);
    CHECK_EQUAL(plan_of(&discrete, large).variant->method, TM_CL_PACKED);
    CHECK_EQUAL(plan_of(&discrete, job_of(TILEMM_F32, 1, 14336, 4096, 1)).variant->method, TM_CL_DIRECT);
    CHECK_EQUAL(plan_of(&discrete, job_of(TILEMM_F32, 32, 32, 32, 16384)).shape.tile_m, 32);
    CHECK_EQUAL(plan_of(&mobile_without_local, large).variant->method, TM_CL_VECTOR);
    CHECK_EQUAL(plan_of(&wide_cpu, large).variant->method, TM_CL_VECTOR);
    CHECK_EQUAL(plan_of(&wide_cpu, large).vector_bytes, 64);
    const tm_cl_shape small = plan_of(&integrated, large).shape;
    CHECK(small.item_m * small.item_n <= 32);
}

static void test_little_scratch(void) {
    tm_job job = job_of(TILEMM_F32, 4096, 4096, 4096, 1);
    tm_cl_plan plan;
    job.scratch_limit_bytes = 1 << 20;
    CHECK(plan_of(&wide_cpu, job).panel_m < job.m);
    job.scratch_limit_bytes = 1000;
    CHECK_EQUAL(plan_of(&discrete, job).variant->method, TM_CL_DIRECT);
    CHECK_EQUAL(plan_of(&wide_cpu, job).variant->method, TM_CL_DIRECT);
    CHECK_STATUS(tm_cl_make_plan(&least_cpu, &job, &plan), TILEMM_ERROR_MEMORY, "scratch");
    job.kernel = "packed_large";
    CHECK_STATUS(tm_cl_make_plan(&discrete, &job, &plan), TILEMM_ERROR_MEMORY, "scratch limit allows 1000");
}

static void test_refusals_and_forced_shapes(void) {
    tm_job job = job_of(TILEMM_C128, 64, 64, 64, 1);
    tm_cl_plan plan;
    CHECK_STATUS(tm_cl_make_plan(&integrated, &job, &plan), TILEMM_ERROR_UNSUPPORTED, "no double precision");
    tm_job modular = job;
    modular.a.type = modular.b.type = modular.d.type = TILEMM_I64;
    modular.modulus = 7;
    CHECK_STATUS(tm_cl_make_plan(&discrete, &modular, &plan), TILEMM_ERROR_UNSUPPORTED, "modulus is set");
    job = job_of(TILEMM_F32, 64, 64, 64, 1);
    job.kernel = "packed_large/tile=64x128x8/item=4x8";
    plan = plan_of(&discrete, job);
    CHECK(memcmp(&plan.shape, &(tm_cl_shape){64, 128, 8, 4, 8}, sizeof plan.shape) == 0);
    CHECK_STATUS(tm_cl_make_plan(&mobile, &job, &plan), TILEMM_ERROR_UNSUPPORTED, "on this device");

    static const char *const malformed[] = {"",
                                            "packed",
                                            "vector/",
                                            "packed_large/tile=64x64x8",
                                            "packed_large/tile=64x64x/item=4x4",
                                            "packed_large/tile=64x64x8/item=4x4x"};
    for (int i = 0; i < TM_COUNT(malformed); i++) {
        job.kernel = malformed[i];
        CHECK_STATUS(tm_cl_make_plan(&discrete, &job, &plan), TILEMM_ERROR_ARGUMENT, "kernel is");
    }
    static const char *const impossible[] = {"packed_large/tile=96x64x8/item=4x4", "packed_large/tile=64x64x8/item=0x4",
                                             "packed_large/tile=128x128x64/item=8x8", "vector/tile=64x64x8/item=4x4"};
    for (int i = 0; i < TM_COUNT(impossible); i++) {
        job.kernel = impossible[i];
        CHECK_STATUS(tm_cl_make_plan(&discrete, &job, &plan), TILEMM_ERROR_UNSUPPORTED, "kernel is");
    }
}

int main(void) {
    test_every_plan_respects_the_device();
    test_choices();
    test_little_scratch();
    test_refusals_and_forced_shapes();
    return check_summary();
}
