/* The library's own declarations of the CUDA driver against the toolkit's, and rules of the driver that an H100 with
 * one thread never shows. It runs over the driver's double, with some functions made stricter. */
#include <cuda.h>
#include <stddef.h>

#include "check.h"

/* Both headers use this name. */
#define CU_STREAM_NON_BLOCKING OWN_STREAM_NON_BLOCKING
#include "cuda/runtime/driver.h"
#undef CU_STREAM_NON_BLOCKING

#define SAME(own, theirs) _Static_assert((long)(own) == (long)(theirs), #own)
SAME(CU_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE);
SAME(CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(CU_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED);
SAME(CU_CAPTURE_IMPLICIT, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
SAME(CU_CLOCK_KHZ, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
SAME(CU_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME(CU_MEMORY_CLOCK_KHZ, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
SAME(CU_MEMORY_BUS_BITS, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
SAME(CU_L2_BYTES, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
SAME(CU_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME(CU_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME(CU_READS_PAGEABLE_MEMORY, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
SAME(CU_SHARED_BYTES_PER_BLOCK, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
SAME(CU_KERNEL_DYNAMIC_SHARED_BYTES, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME(CU_POINTER_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME(OWN_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
SAME(CU_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(CU_POOL_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED);
SAME(CU_POOL_ON_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
SAME(CU_POOL_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
SAME(CU_LAUNCH_CLUSTER, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
SAME(CU_LAUNCH_PDL, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
SAME(CU_MAP_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
SAME(CU_MAP_UINT16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
SAME(CU_MAP_UINT32, CU_TENSOR_MAP_DATA_TYPE_UINT32);
SAME(CU_MAP_TFLOAT32, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32);
SAME(CU_MAP_SWIZZLE_128, CU_TENSOR_MAP_SWIZZLE_128B);
SAME(CU_MAP_PROMOTE_128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);

SAME(sizeof(cu_launch_attribute), sizeof(CUlaunchAttribute));
SAME(offsetof(cu_launch_attribute, value), offsetof(CUlaunchAttribute, value));
SAME(sizeof(cu_launch_config), sizeof(CUlaunchConfig));
SAME(offsetof(cu_launch_config, block), offsetof(CUlaunchConfig, blockDimX));
SAME(offsetof(cu_launch_config, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
SAME(offsetof(cu_launch_config, stream), offsetof(CUlaunchConfig, hStream));
SAME(offsetof(cu_launch_config, attributes), offsetof(CUlaunchConfig, attrs));
SAME(offsetof(cu_launch_config, attribute_count), offsetof(CUlaunchConfig, numAttrs));
SAME(sizeof(cu_pool_properties), sizeof(CUmemPoolProps));
SAME(offsetof(cu_pool_properties, location_type), offsetof(CUmemPoolProps, location.type));
SAME(offsetof(cu_pool_properties, device), offsetof(CUmemPoolProps, location.id));

enum { N = 64, BYTES = N * N * 4 };

static tm_driver real;
static tilemm_queue *queue;
static tilemm_problem problem; /* one that needs scratch */
static int waits, unrelaxed_waits;

static cu_result create_no_pool(void **pool, const cu_pool_properties *properties) {
    (void)pool, (void)properties;
    return CUDA_ERROR_NOT_SUPPORTED;
}

static cu_result count_wait(void *stream) {
    const int mode = tm_relax_capture();
    tm_restore_capture(mode);
    waits++;
    unrelaxed_waits += mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return real.StreamSynchronize(stream);
}

static cu_result report_implicit_capture(void *stream, int *status) {
    (void)stream;
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

static void test_device_without_pools(void) {
    tilemm_plan_info plan = {.size = sizeof plan};
    tilemm_problem with_workspace = problem;
    tm_cu.MemPoolCreate = create_no_pool;
    CHECK_STATUS(tilemm_gemm(queue, &problem), TILEMM_ERROR_UNSUPPORTED, "has no memory pools");
    CHECK_OK(tilemm_describe(queue, &problem, &plan));
    with_workspace.workspace_bytes = plan.workspace_bytes;
    CHECK_OK(tilemm_alloc(queue, plan.workspace_bytes, &with_workspace.workspace));
    CHECK_OK(tilemm_gemm(queue, &with_workspace));
    CHECK_OK(tilemm_free(queue, with_workspace.workspace));
    tm_cu = real;
}

/* A wait or a trim that is not relaxed would fail, and spoil the other stream's graph. */
static void test_beside_a_capture(void) {
    tilemm_queue *other;
    tilemm_device_info info = {.size = sizeof info};
    CUgraph graph;
    REQUIRE(tilemm_open("cuda", &other) == TILEMM_OK && tilemm_get_queue(other, &info) == TILEMM_OK);
    REQUIRE(cuStreamBeginCapture(info.native, CU_STREAM_CAPTURE_MODE_GLOBAL) == CUDA_SUCCESS);
    tm_cu.StreamSynchronize = count_wait;
    CHECK_OK(tilemm_gemm(queue, &problem));
    CHECK_OK(tilemm_wait(queue));
    CHECK_OK(tilemm_trim(queue));
    CHECK(waits > 0 && unrelaxed_waits == 0);
    tm_cu = real;
    REQUIRE(cuStreamEndCapture(info.native, &graph) == CUDA_SUCCESS);
    tilemm_close(other);
}

static void test_default_stream_beside_a_blocking_capture(void) {
    tilemm_queue *on_default;
    REQUIRE(tilemm_wrap("cuda", NULL, &on_default) == TILEMM_OK);
    tm_cu.StreamIsCapturing = report_implicit_capture;
    tm_cu.StreamSynchronize = count_wait;
    waits = 0;
    CHECK_STATUS(tilemm_wait(on_default), TILEMM_ERROR_UNSUPPORTED, "capture");
    CHECK_EQUAL(waits, 0);
    tm_cu = real;
    tilemm_close(on_default);
}

int main(void) {
    void *input, *output;
    REQUIRE(tilemm_open("cuda", &queue) == TILEMM_OK);
    real = tm_cu;
    REQUIRE(tilemm_alloc(queue, BYTES, &input) == TILEMM_OK && tilemm_alloc(queue, BYTES, &output) == TILEMM_OK);
    const tilemm_matrix a = tilemm_by_rows(input, TILEMM_F32, N);
    problem = tilemm_product(N, N, N, a, a, tilemm_by_rows(output, TILEMM_F32, N));
    problem.kernel = "hopper_bf16x3_128x128";
    test_device_without_pools();
    test_beside_a_capture();
    test_default_stream_beside_a_blocking_capture();
    CHECK_OK(tilemm_free(queue, input));
    CHECK_OK(tilemm_free(queue, output));
    tilemm_close(queue);
    return check_summary();
}
