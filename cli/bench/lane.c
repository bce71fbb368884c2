#include "lane.h"

#include <math.h>
#include <time.h>

#include "common/report.h"

enum { MAX_GRAPH_CALLS = 256, MAX_SETS = 256 };
static const double short_call_seconds = 400e-6; /* below this, launch gaps would show */
static const double graph_seconds = 400e-6;      /* enough to hide the gap between two replays */
static const double rotated_bytes = 150e6;

int bench_sets_of(const bench_device *device, double set_bytes, bool on_host) {
    return device->info.is_gpu && !on_host ? (int)fmin(ceil(rotated_bytes / set_bytes), MAX_SETS) : 1;
}

static tilemm_status run_steps(const bench_lane *l, int64_t first, int64_t count) {
    tilemm_status status = TILEMM_OK;
    for (int64_t step = first; step < first + count && status == TILEMM_OK; step++)
        status = l->graph ? bench_cuda_replay(l->device->cuda, l->graph) : l->call(l, (int)(step % l->sets));
    return status;
}

/* Runs `untimed` steps and then `timed` ones, and sets the lane's time for a step. */
static tilemm_status time_steps(bench_lane *l, int64_t untimed, int64_t timed) {
    tilemm_status status = run_steps(l, 0, untimed);
    if (status == TILEMM_OK)
        status = l->uses_events ? bench_cuda_start_clock(l->device->cuda) : bench_check(tilemm_wait(l->device->queue));
    const double start = cli_seconds();
    if (status == TILEMM_OK) status = run_steps(l, untimed, timed);
    if (status != TILEMM_OK) return status;
    double seconds = 0;
    if (l->uses_events) {
        status = bench_cuda_stop_clock(l->device->cuda, &seconds);
    } else {
        status = bench_check(tilemm_wait(l->device->queue));
        seconds = cli_seconds() - start;
    }
    l->step_seconds = fmax(seconds / (double)timed, 1e-9);
    return status;
}

/* The graph visits every set of operands equally often, unless that would outlast a burst. */
static tilemm_status capture(bench_lane *l) {
    const double sets = l->sets;
    const double passes = fmin(ceil(graph_seconds / l->step_seconds / sets), floor(MAX_GRAPH_CALLS / sets));
    const int calls = (int)fmin(passes * sets, ceil(l->method->burst_seconds / l->step_seconds));
    if (calls < 1 || bench_cuda_begin_capture(l->device->cuda) != TILEMM_OK) return TILEMM_OK;
    const tilemm_status status = run_steps(l, 0, calls);
    void *graph = bench_cuda_end_capture(l->device->cuda);
    if (status != TILEMM_OK || !graph) { /* it is timed by plain calls then, and its result says so */
        bench_cuda_free_graph(l->device->cuda, graph);
        return TILEMM_OK;
    }
    l->graph = graph;
    l->step_calls = calls;
    l->contender->from_graph = true;
    return time_steps(l, 1, 1);
}

/* The first call loads code and touches memory, so the second one is the estimate, unless calls are long. */
tilemm_status bench_size_up(bench_lane *lane) {
    lane->step_calls = 1;
    tilemm_status status = time_steps(lane, 0, 1);
    const bool is_long = lane->step_seconds > lane->method->burst_seconds && lane->is_much_work;
    if (status == TILEMM_OK && !is_long) status = time_steps(lane, 0, 1);
    if (status != TILEMM_OK || lane->step_seconds >= short_call_seconds) return status;
    return lane->uses_events && lane->method->graphs ? capture(lane) : time_steps(lane, 0, 8);
}

static void pause_for(double seconds) {
    const struct timespec time = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    if (seconds > 0) nanosleep(&time, NULL);
}

/* The clock must not run while the host queues the first timed step: an untimed one, or a hold, goes ahead. */
tilemm_status bench_run_burst(bench_lane *lane, int round) {
    const bench_method *method = lane->method;
    bench_contender *contender = lane->contender;
    pause_for(method->pause_seconds);
    const int64_t steps = (int64_t)fmax(1, rint(method->burst_seconds / lane->step_seconds));
    const int64_t untimed = steps > 1 && lane->step_seconds < 2e-3;
    tilemm_status status = !untimed && lane->uses_events ? bench_cuda_hold(lane->device->cuda) : TILEMM_OK;
    if (status == TILEMM_OK) status = time_steps(lane, untimed, steps - untimed);
    contender->round_seconds[round] = lane->step_seconds / lane->step_calls;
    if (round == method->rounds - 1) contender->seconds = bench_median(contender->round_seconds, method->rounds);
    return status;
}
