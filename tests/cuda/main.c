/* usage: cuda_scenarios [GLOB]. A process for each scenario keeps a fault or a hang from hiding the others. */
#include <fnmatch.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scenarios.h"

enum { SCENARIO_SECONDS = 30 };

static const struct {
    const char *name;
    void (*run)(void);
    bool alone; /* it watches or takes the whole device */
} scenarios[] = {
    {"first_call_captured", first_call_captured, false},
    {"replay_on_other_data", replay_on_other_data, false},
    {"replay_on_other_groups", replay_on_other_groups, false},
    {"graph_outlives_scratch", graph_outlives_scratch, false},
    {"two_graphs_at_once", two_graphs_at_once, false},
    {"host_operands_under_capture", host_operands_under_capture, false},
    {"calls_beside_a_capture", calls_beside_a_capture, false},
    {"stream_order", stream_order, false},
    {"other_contexts", other_contexts, false},
    {"reset_device", reset_device, false},
    {"green_context", green_context, false},
    {"dependent_launch", dependent_launch, true},
    {"first_use_after_preload", first_use_after_preload, true},
    {"trim_pending_work", trim_pending_work, true},
    {"any_bits_when_full", any_bits_when_full, true},
    {"eight_threads", eight_threads, true},
    {"unmapped_pages", unmapped_pages, true},
    {"beside_a_long_kernel", beside_a_long_kernel, true},
    {"huge_operands", huge_operands, true},
    {"nearly_full_memory", nearly_full_memory, true},
    {"flat_device_memory", flat_device_memory, true},
};

static _Noreturn void run_scenario(int index) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    alarm(SCENARIO_SECONDS);
    if (!start_driver()) exit(CHECK_SKIPPED);
    scenarios[index].run();
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%s, %.1f s: ", scenarios[index].name,
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9);
    exit(check_summary());
}

static void await_all(const pid_t *children, int *statuses) {
    int status = 0;
    for (pid_t child; (child = wait(&status)) > 0;)
        for (int index = 0; index < COUNT(scenarios); index++)
            if (children[index] == child) statuses[index] = status;
}

int main(int argc, char **argv) {
    pid_t children[COUNT(scenarios)] = {0};
    int statuses[COUNT(scenarios)] = {0};
    for (int index = 0; index < COUNT(scenarios); index++) {
        if (argc > 1 && fnmatch(argv[1], scenarios[index].name, 0) != 0) continue;
        if (scenarios[index].alone) await_all(children, statuses);
        children[index] = fork();
        if (children[index] == 0) run_scenario(index);
    }
    await_all(children, statuses);
    int skipped = 0;
    for (int index = 0; index < COUNT(scenarios); index++) {
        const int status = statuses[index];
        if (WIFEXITED(status) && WEXITSTATUS(status) == CHECK_SKIPPED)
            skipped++;
        else if (children[index] != 0)
            CHECK_THAT(children[index] > 0 && status == 0, "%s%s%s", scenarios[index].name,
                       WIFSIGNALED(status) ? ": " : "", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    }
    if (skipped > 0 && checks_made == 0) return check_skip("no CUDA device");
    CHECK_EQUAL(skipped, 0);
    return check_summary();
}
