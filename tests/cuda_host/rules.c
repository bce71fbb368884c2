/* Contexts, devices, threads and capture. The double ends the process if one of the driver's rules is broken. */
#include <pthread.h>

#include "scenarios.h"

static CUstream stream_on(CUdevice device) {
    CUcontext context = NULL;
    CUstream stream = NULL;
    REQUIRE(cuInit(0) == CUDA_SUCCESS && cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS &&
            cuCtxPushCurrent(context) == CUDA_SUCCESS && cuStreamCreate(&stream, 0) == CUDA_SUCCESS &&
            cuCtxPopCurrent(&context) == CUDA_SUCCESS);
    return stream;
}

/* An f32 product that loads several kernels and takes scratch. */
static void set_up_planes(fixture *setup, test_case *test) {
    *test = plain_case("planes", &modes[4], 20, 24, 300);
    set_up(setup, test);
    setup->problem.kernel = "hopper_bf16x3_128x128/split=2";
}

/* The capture is on the queue's stream, then on another one. */
void first_call_under_capture(int unused) {
    (void)unused;
    fixture setup, on_host;
    test_case test, host_test = plain_case("host", &modes[4], 8, 8, 8);
    host_test.operands[B].flags = TILEMM_HOST;
    start_with(&setup, "cuda");
    start_with(&on_host, "cuda");
    set_up_planes(&setup, &test);
    set_up(&on_host, &host_test);
    CUstream stream = stream_on(0);
    CUgraph graph;
    tilemm_queue *queue = NULL;
    REQUIRE(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL) == CUDA_SUCCESS);
    CHECK_OK(tilemm_wrap("cuda", stream, &queue));
    CHECK_OK(tilemm_gemm(queue, &setup.problem));
    CHECK_STATUS(tilemm_gemm(queue, &on_host.problem), TILEMM_ERROR_UNSUPPORTED, "capture");
    CHECK_STATUS(tilemm_wait(queue), TILEMM_ERROR_UNSUPPORTED, "capture");
    CHECK_STATUS(tilemm_trim(queue), TILEMM_ERROR_UNSUPPORTED, "capture");
    tilemm_close(queue);
    CHECK_OK(tilemm_gemm(setup.queue, &setup.problem));
    REQUIRE(cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS);
    CHECK_FIXTURE(&setup, result_is_right(&setup));
    CHECK_FIXTURE(&on_host, operand_is_unchanged(&on_host, D));
    cuStreamDestroy(stream);
    finish_with(&setup);
    finish_with(&on_host);
}

static bool is_on(tilemm_queue *queue, const char *id) {
    tilemm_device_info info = {.size = sizeof info};
    return CHECK_OK(tilemm_get_queue(queue, &info)) && strcmp(info.id, id) == 0;
}

void two_devices(int unused) {
    (void)unused;
    double_driver.devices = 2;
    fixture setups[2];
    test_case tests[2];
    for (int device = 0; device < 2; device++) {
        start_with(&setups[device], device == 0 ? "cuda:0" : "cuda:1");
        set_up_planes(&setups[device], &tests[device]);
        CHECK_FIXTURE(&setups[device],
                      multiply_on(setups[device].queue, &setups[device]) && result_is_right(&setups[device]));
    }
    tilemm_queue *queue = NULL;
    CUstream stream = stream_on(1);
    CHECK_STATUS(tilemm_open("cuda:2", &queue), TILEMM_ERROR_NO_DEVICE, "cuda:2");
    CHECK_STATUS(tilemm_wrap("cuda:0", stream, &queue), TILEMM_ERROR_ARGUMENT, "cuda:1");

    /* A stream tells its device, and the default stream is the current context's. */
    CUcontext context = NULL, after = NULL;
    for (int device = 0; device < 2; device++) {
        REQUIRE(cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS &&
                cuCtxPushCurrent(context) == CUDA_SUCCESS);
        CHECK_OK(tilemm_wrap("cuda", device == 0 ? stream : NULL, &queue));
        CHECK(is_on(queue, "cuda:1"));
        CHECK_FIXTURE(&setups[1],
                      prepare_operands(&setups[1]) && multiply_on(queue, &setups[1]) && result_is_right(&setups[1]));
        tilemm_close(queue);
        CHECK(cuCtxPopCurrent(&after) == CUDA_SUCCESS && after == context);
    }
    cuStreamDestroy(stream);
    finish_with(&setups[0]);
    finish_with(&setups[1]);
}

static void *multiply_in_thread(void *unused) {
    fixture setup;
    test_case test;
    start_with(&setup, "cuda");
    set_up_planes(&setup, &test);
    CHECK_FIXTURE(&setup, multiply_on(setup.queue, &setup) && result_is_right(&setup));
    finish_with(&setup);
    return unused;
}

void many_threads(int unused) {
    (void)unused;
    pthread_t threads[8];
    for (int index = 0; index < COUNT(threads); index++)
        REQUIRE(pthread_create(&threads[index], NULL, multiply_in_thread, NULL) == 0);
    for (int index = 0; index < COUNT(threads); index++) pthread_join(threads[index], NULL);
}

void host_pointers_are_refused(int unused) {
    (void)unused;
    static float on_host[4096];
    fixture setup;
    start_with(&setup, "cuda");
    test_case test = plain_case("host_pointer", &modes[4], 8, 9, 10);
    for (int by_columns = 0; by_columns < 2; by_columns++) {
        set_layouts(&test, by_columns ? "cccc" : "rrrr");
        set_up(&setup, &test);
        setup.problem.b.data = on_host;
        CHECK_STATUS(tilemm_gemm(setup.queue, &setup.problem), TILEMM_ERROR_ARGUMENT, "b.data");
    }
    CHECK_EQUAL(double_driver.launches, 0);
    finish_with(&setup);
}

/* The same handle is another context afterwards, and what belonged to the old one must not be used. */
void reset_device(int unused) {
    (void)unused;
    for (int life = 0; life < 3; life++) {
        multiply_in_thread(NULL);
        REQUIRE(cuDevicePrimaryCtxReset(0) == CUDA_SUCCESS);
    }
}

/* More streams come and go than the double has events. */
void trim_after_other_streams(int unused) {
    (void)unused;
    fixture setup;
    test_case test;
    start_with(&setup, "cuda");
    set_up_planes(&setup, &test);
    for (int count = 0; count < 100; count++) {
        CUstream stream = stream_on(0);
        tilemm_queue *queue = NULL;
        CHECK_OK(tilemm_wrap("cuda", stream, &queue));
        CHECK_OK(tilemm_gemm(queue, &setup.problem));
        tilemm_close(queue);
        cuStreamDestroy(stream);
    }
    CHECK_EQUAL(double_driver.unseen_frees, 100);
    CHECK_OK(tilemm_trim(setup.queue));
    CHECK_EQUAL(double_driver.unseen_frees, 0);
    finish_with(&setup);
}

/* A named device that cannot be used is an error that says why, and "auto" goes elsewhere. */
void unusable_driver(int which) {
    static const char *const reasons[] = {"no device", "too old", "sm_70", "add 87 to TILEMM_CUDA_ARCHITECTURES",
                                          "PTX, which needs a driver for CUDA"};
    if (which == 0) double_driver.devices = 0;
    if (which == 1) double_driver.driver_version = 11080;
    if (which == 2) double_driver.capability = 70;
    if (which == 3) double_driver.capability = 87;
    if (which == 4) double_driver.capability = 120, double_driver.driver_version = CUDA_VERSION - 10;
    tilemm_queue *queue = NULL;
    CHECK_STATUS(tilemm_open("cuda", &queue), TILEMM_ERROR_NO_DEVICE,
                 which == 4 && CUDA_VERSION % 1000 == 0 ? "kernels need CUDA" : reasons[which]);
    if (brief) return; /* "auto" starts OpenCL's drivers, which leak */
    CHECK_OK(tilemm_open("auto", &queue));
    CHECK(!is_on(queue, "cuda:0"));
    tilemm_close(queue);
}

/* Turning depends on D's strides and shows in the bits, so the panels of a host operand would not agree. */
void host_operands_are_not_turned(int unused) {
    (void)unused;
    fixture setup;
    start_with(&setup, "cuda");
    const tilemm_matrix square = tilemm_by_rows(NULL, TILEMM_F32, 2048);
    for (int on_host = 0; on_host < 2; on_host++) {
        tilemm_problem p = tilemm_product(2048, 2048, 2048, square, square, on_host ? tilemm_on_host(square) : square);
        tilemm_plan_info info = {.size = sizeof info};
        p.accuracy = TILEMM_ACCURACY_TF32;
        CHECK_OK(tilemm_describe(setup.queue, &p, &info));
        CHECK_THAT((strstr(info.description, "/swap=1") == NULL) == on_host, "%s", info.description);
    }
    finish_with(&setup);
}
