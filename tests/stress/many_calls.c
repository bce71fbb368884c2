/* 100,000 calls give the same bits, in flat host memory. tests/cuda watches device memory. */
#include <unistd.h>

#include "direct.h"

enum { ROUNDS = 50, CALLS = 100000, SLACK_BYTES = 1 << 20 };

static long resident_bytes(void) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void run_round(tilemm_queue *queue, fixture *setups, bool is_first) {
    for (fixture *setup = setups; setup < setups + mode_count; setup++) {
        bool right = prepare_operands(setup);
        for (int call = 1; right && call < CALLS / ROUNDS / mode_count; call++)
            right = succeeded(setup, tilemm_gemm(queue, &setup->problem), "tilemm_gemm");
        if (!CHECK_FIXTURE(setup, right && multiply_on(queue, setup) && result_is_right(setup))) exit(1);
        char *first_result = reserve_host(&setup->saved, setup->result_bytes);
        if (is_first) memcpy(first_result, setup->result, setup->result_bytes);
        CHECK(memcmp(first_result, setup->result, setup->result_bytes) == 0);
    }
}

int main(int argc, char **argv) {
    tilemm_queue *queue = NULL;
    const tilemm_status opened = tilemm_open(argc > 1 ? argv[1] : "cpu", &queue);
    if (opened == TILEMM_ERROR_NO_DEVICE) return check_skip(tilemm_last_error());
    REQUIRE(opened == TILEMM_OK);
    fixture *setups = allocate((size_t)mode_count * sizeof *setups);
    test_case *tests = allocate((size_t)mode_count * sizeof *tests);
    for (int index = 0; index < mode_count; index++) {
        open_fixture(&setups[index], queue);
        const int size = setups[index].is_cpu ? 20 : 100;
        tests[index] = plain_case("many_calls", &modes[index], size, size + 3, size + 9);
        set_data(&tests[index], DATA_NORMAL, DATA_NORMAL);
        set_up(&setups[index], &tests[index]);
    }
    long warm_bytes = 0;
    for (int round = 0; round < ROUNDS; round++) {
        run_round(queue, setups, round == 0);
        if (round == 4) warm_bytes = resident_bytes();
    }
    const long grown = resident_bytes() - warm_bytes;
    CHECK_THAT(grown < SLACK_BYTES, "resident memory grew by %ld bytes", grown);
    for (int index = 0; index < mode_count; index++) close_fixture(&setups[index]);
    free(setups);
    free(tests);
    tilemm_close(queue);
    return check_summary();
}
