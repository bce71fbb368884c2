/* Device names, options, memory and estimates. */
#include "base/arithmetic.h"
#include "check.h"
#include "core/mock.h"

static void names(void) {
    static const char *const malformed[] = {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda0", "opencl:99999999999"};
    tilemm_queue *queue;
    for (int at = 0; at < TM_COUNT(malformed); at++) {
        CHECK_STATUS(tilemm_open(malformed[at], &queue), TILEMM_ERROR_ARGUMENT, malformed[at]);
        CHECK(!queue);
    }
    CHECK_STATUS(tilemm_open(NULL, &queue), TILEMM_ERROR_ARGUMENT, "device is NULL");
    CHECK_STATUS(tilemm_open("cpu", NULL), TILEMM_ERROR_ARGUMENT, "queue is NULL");
    CHECK_STATUS(tilemm_open("cpu:1", &queue), TILEMM_ERROR_NO_DEVICE, "cpu:1");
    CHECK_STATUS(tilemm_open("cuda:999", &queue), TILEMM_ERROR_NO_DEVICE, "");
    CHECK_STATUS(tilemm_open("opencl:999", &queue), TILEMM_ERROR_NO_DEVICE, "");
    CHECK_STATUS(tilemm_wrap("cpu", NULL, &queue), TILEMM_ERROR_ARGUMENT, "wrapped");
    CHECK_STATUS(tilemm_wrap("auto", NULL, &queue), TILEMM_ERROR_ARGUMENT, "wrapped");
}

static void auto_takes_the_first_gpu_or_the_cpu(void) {
    tilemm_device_info listed = {.size = sizeof listed}, best = listed, chosen = listed;
    CHECK_OK(tilemm_get_device(0, &best));
    CHECK(strcmp(best.id, "cpu") == 0);
    int count = 1;
    for (; tilemm_get_device(count, &listed) == TILEMM_OK; count++)
        if (listed.is_gpu && !best.is_gpu) best = listed;
    CHECK_STATUS(tilemm_get_device(count, &listed), TILEMM_ERROR_NO_DEVICE, "the last device");

    tilemm_queue *queue;
    REQUIRE(tilemm_open("auto", &queue) == TILEMM_OK);
    CHECK_OK(tilemm_get_queue(queue, &chosen));
    CHECK(strcmp(chosen.id, best.id) == 0);
    tilemm_close(queue);
}

static void options(tilemm_queue *queue) {
    for (tilemm_option option = TILEMM_OPTION_THREADS; option <= TILEMM_OPTION_STAGING_LIMIT; option++) {
        int64_t usual = -1, value = -1;
        CHECK_OK(tilemm_get_option(NULL, option, &usual));
        CHECK_OK(tilemm_set_option(queue, option, 333));
        CHECK_STATUS(tilemm_set_option(queue, option, -1), TILEMM_ERROR_ARGUMENT, "value is -1");
        CHECK(tilemm_get_option(queue, option, &value) == TILEMM_OK && value == 333);
        CHECK_OK(tilemm_set_option(queue, option, 0));
        CHECK(tilemm_get_option(queue, option, &value) == TILEMM_OK && value == usual);
    }
    CHECK_STATUS(tilemm_set_option(queue, (tilemm_option)9, 1), TILEMM_ERROR_ARGUMENT, "option is 9");
    CHECK_STATUS(tilemm_set_option(NULL, TILEMM_OPTION_THREADS, 1), TILEMM_ERROR_ARGUMENT, "queue is NULL");
}

static void memory(tilemm_queue *queue) {
    char back[8] = "";
    void *first, *second;
    CHECK_STATUS(tilemm_alloc(queue, SIZE_MAX, &first), TILEMM_ERROR_MEMORY, "bytes is");
    REQUIRE(tilemm_alloc(queue, 16, &first) == TILEMM_OK && tilemm_alloc(queue, 16, &second) == TILEMM_OK);
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_DEVICE, first, 3, "a matrix", 2, 7));
    CHECK_OK(tilemm_copy(queue, TILEMM_WITHIN_DEVICE, second, 9, first, 3, 7));
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_HOST, back, 1, second, 9, 7));
    CHECK(strcmp(back + 1, "matrix") == 0);
    CHECK_STATUS(tilemm_copy(queue, (tilemm_direction)0, first, 0, second, 0, 1), TILEMM_ERROR_ARGUMENT, "direction");
    CHECK_STATUS(tilemm_copy(queue, TILEMM_TO_HOST, NULL, 0, first, 0, 1), TILEMM_ERROR_ARGUMENT, "to is NULL");
    CHECK_STATUS(tilemm_copy(queue, TILEMM_TO_HOST, back, 0, first, SIZE_MAX, 2), TILEMM_ERROR_ARGUMENT, "from_offset");
    CHECK_OK(tilemm_free(queue, first));
    CHECK_OK(tilemm_free(queue, second));
    CHECK_OK(tilemm_free(queue, NULL));
    CHECK_OK(tilemm_trim(queue));
}

static tilemm_estimate_info estimate(int64_t edge) {
    const tilemm_matrix square = tilemm_by_rows(NULL, TILEMM_F32, edge);
    const tilemm_problem problem = tilemm_product(edge, edge, edge, square, square, square);
    tilemm_estimate_info info = {.size = sizeof info};
    CHECK_OK(tilemm_estimate(&problem, &info));
    return info;
}

static void estimates(void) {
    const tilemm_estimate_info small = estimate(32), large = estimate(16384);
    CHECK(small.cpu_seconds > 0 && small.cpu_seconds < small.gpu_seconds && small.cpu_seconds < large.cpu_seconds);
    CHECK(large.gpu_seconds >= small.gpu_seconds && large.gpu_start_seconds > 0);
}

int main(void) {
    estimates();
    names();
    auto_takes_the_first_gpu_or_the_cpu();
    mock.copies_are_late = true;
    tilemm_queue *queues[3] = {NULL, mock_open(false), mock_open(true)};
    REQUIRE(tilemm_open("cpu", &queues[0]) == TILEMM_OK);
    for (int at = 0; at < 3; at++) {
        options(queues[at]);
        memory(queues[at]);
        tilemm_close(queues[at]);
    }
    CHECK(strcmp(tilemm_type_name(TILEMM_C128), "c128") == 0 && tilemm_type_size(TILEMM_C128) == 16);
    CHECK(!tilemm_type_name(TILEMM_ABSENT) && tilemm_type_size(TILEMM_E8M0 + 1) == 0);
    return check_summary();
}
