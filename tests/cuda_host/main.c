/* usage: cuda_over_double [--brief | GLOB] */
#include <fnmatch.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenarios.h"

bool brief;

bool in_child(void (*scenario)(int argument), int argument) {
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        checks_made = checks_failed = 0;
        scenario(argument);
        CHECK(checks_made > 0);
        CHECK_EQUAL(double_driver.allocations, 0);
        CHECK_EQUAL(double_driver.streams, 0);
        CHECK(double_driver.pools <= double_driver.devices);
        exit(checks_failed > 0);
    }
    int status = 1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void start_with(fixture *setup, const char *device) {
    tilemm_queue *queue = NULL;
    if (!CHECK_OK(tilemm_open(device, &queue))) exit(1);
    open_fixture(setup, queue);
    setup->exact_allocations = true;
}

void finish_with(fixture *setup) {
    close_fixture(setup);
    tilemm_close(setup->queue);
    CUcontext context = NULL;
    CHECK(cuCtxGetCurrent(&context) == CUDA_SUCCESS && !context);
}

int main(int argc, char **argv) {
#define SCENARIO(function, argument)                                                                                   \
    { #function " " #argument, function, argument }
    static const struct {
        const char *name;
        void (*run)(int);
        int argument;
    } scenarios[] = {
        SCENARIO(products_on_chip, 90),
        SCENARIO(products_on_chip, 75),
        SCENARIO(products_on_chip, 80),
        SCENARIO(products_on_chip, 86),
        SCENARIO(products_on_chip, 120),
        SCENARIO(products_with_tails, 90),
        SCENARIO(quantised_products_on_chip, 90),
        SCENARIO(quantised_products_on_chip, 80),
        SCENARIO(quantised_products_on_chip, 75),
        SCENARIO(packed_products_on_chip, 90),
        SCENARIO(packed_products_on_chip, 80),
        SCENARIO(grouped_products_on_chip, 90),
        SCENARIO(grouped_products_on_chip, 120),
        SCENARIO(grouped_products_on_chip, 75),
        SCENARIO(huge_grouped_products_on_chip, 90),
        SCENARIO(huge_grouped_products_on_chip, 120),
        SCENARIO(huge_products_on_chip, 90),
        SCENARIO(huge_products_on_chip, 80),
        SCENARIO(residues_keep_the_bound, 0),
        SCENARIO(residues_spare_the_native_kernel, TILEMM_F64),
        SCENARIO(residues_spare_the_native_kernel, TILEMM_C128),
        SCENARIO(little_memory, 0),
        SCENARIO(first_call_under_capture, 0),
        SCENARIO(two_devices, 0),
        SCENARIO(many_threads, 0),
        SCENARIO(host_operands_are_not_turned, 0),
        SCENARIO(host_pointers_are_refused, 0),
        SCENARIO(unusable_driver, 0),
        SCENARIO(unusable_driver, 1),
        SCENARIO(unusable_driver, 2),
        SCENARIO(unusable_driver, 3),
        SCENARIO(unusable_driver, 4),
        SCENARIO(part_of_a_device, 2),
        SCENARIO(reset_device, 0),
        SCENARIO(trim_after_other_streams, 0),
        SCENARIO(preloading, 90),
        SCENARIO(preloading, 75),
        SCENARIO(any_bits_without_memory, 0),
        SCENARIO(every_call_fails_once, CUDA_ERROR_OUT_OF_MEMORY),
        SCENARIO(every_call_fails_once, CUDA_ERROR_UNKNOWN),
    };
    brief = argc > 1 && strcmp(argv[1], "--brief") == 0;
    for (int index = 0; index < COUNT(scenarios); index++)
        if (argc == 1 || brief || fnmatch(argv[1], scenarios[index].name, 0) == 0)
            CHECK_THAT(in_child(scenarios[index].run, scenarios[index].argument), "%s", scenarios[index].name);
    return check_summary();
}
