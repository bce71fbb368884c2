/* Runs a race: each contender is tried and sized up, then all take turns, and the last turn's result is checked. */
#include "race.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "check.h"
#include "common/report.h"
#include "weights.h"

enum { MAX_GRAPH_CALLS = 256 };
static const double short_call_seconds = 400e-6; /* below this, launch gaps would show */
static const double graph_seconds = 400e-6;      /* enough to hide the gap between two replays */

/* A contender's place in the race. A burst is a number of steps; a step is one call, or one replay of the graph. */
typedef struct {
    bench_contender *contender;
    void *graph;
    int step_calls;
    double step_seconds;
} lane;

typedef struct {
    bench_device *device;
    const bench_method *method;
    bench_operands operands,
        plain_operands; /* the second are the peers', where only tilemm has weights or picks rows */
    bench_reference *reference, *plain_reference;
    bool uses_events; /* a CUDA device with its own operands; else the host's clock */
} race;

bench_method bench_burst_method(void) { return (bench_method){5, 12e-3, 20e-3, 128, true}; }

bench_method bench_quick_method(void) { return (bench_method){3, 3e-3, 10e-3, 128, true}; }

bench_method bench_sustained_method(void) { return (bench_method){3, 100e-3, 0, 128, true}; }

double bench_operations(const bench_shape *shape) {
    return (cli_is_complex(shape->type) ? 8.0 : 2.0) * (double)shape->m * (double)shape->n * (double)shape->k *
           (double)bench_batch_of_a(shape);
}

double bench_ratio(const bench_contender *ours, const bench_contender *peer, int rounds) {
    double ratios[BENCH_MAX_ROUNDS];
    for (int round = 0; round < rounds; round++)
        ratios[round] = peer->round_seconds[round] / ours->round_seconds[round];
    return bench_median(ratios, rounds);
}

static const bench_operands *operands_for(const race *r, const bench_contender *contender) {
    return contender->run && r->plain_reference ? &r->plain_operands : &r->operands;
}

static tilemm_status call(race *r, bench_contender *contender, int64_t index) {
    const bench_operands *operands = operands_for(r, contender);
    tilemm_problem problem = bench_operands_problem(operands, contender, (int)(index % operands->sets));
    if (!contender->run && r->uses_events && contender->plan.workspace_bytes > 0) {
        problem.workspace = r->device->workspace.memory;
        problem.workspace_bytes = contender->plan.workspace_bytes;
    }
    return bench_call(r->device, contender, &problem);
}

static tilemm_status run_steps(race *r, const lane *l, int64_t first, int64_t count) {
    tilemm_status status = TILEMM_OK;
    for (int64_t step = first; step < first + count && status == TILEMM_OK; step++)
        status = l->graph ? bench_cuda_replay(r->device->cuda, l->graph) : call(r, l->contender, step);
    return status;
}

/* Runs `untimed` steps and then `timed` ones, and sets the lane's time for a step. */
static tilemm_status time_steps(race *r, lane *l, int64_t untimed, int64_t timed) {
    tilemm_status status = run_steps(r, l, 0, untimed);
    if (status == TILEMM_OK)
        status = r->uses_events ? bench_cuda_start_clock(r->device->cuda) : bench_check(tilemm_wait(r->device->queue));
    const double start = cli_seconds();
    if (status == TILEMM_OK) status = run_steps(r, l, untimed, timed);
    if (status != TILEMM_OK) return status;
    double seconds = 0;
    if (r->uses_events) {
        status = bench_cuda_stop_clock(r->device->cuda, &seconds);
    } else {
        status = bench_check(tilemm_wait(r->device->queue));
        seconds = cli_seconds() - start;
    }
    l->step_seconds = fmax(seconds / (double)timed, 1e-9);
    return status;
}

/* The graph visits every set of operands equally often, unless that would outlast a burst. */
static tilemm_status capture(race *r, lane *l) {
    const double sets = operands_for(r, l->contender)->sets;
    const double passes = fmin(ceil(graph_seconds / l->step_seconds / sets), floor(MAX_GRAPH_CALLS / sets));
    const int calls = (int)fmin(passes * sets, ceil(r->method->burst_seconds / l->step_seconds));
    if (calls < 1 || bench_cuda_begin_capture(r->device->cuda) != TILEMM_OK) return TILEMM_OK;
    const tilemm_status status = run_steps(r, l, 0, calls);
    void *graph = bench_cuda_end_capture(r->device->cuda);
    if (status != TILEMM_OK || !graph) { /* it is timed by plain calls then, and its result says so */
        bench_cuda_free_graph(r->device->cuda, graph);
        return TILEMM_OK;
    }
    l->graph = graph;
    l->step_calls = calls;
    l->contender->from_graph = true;
    return time_steps(r, l, 1, 1);
}

static tilemm_status describe(race *r, lane *l) {
    bench_contender *contender = l->contender;
    if (contender->run) return TILEMM_OK;
    const tilemm_problem problem = bench_operands_problem(&r->operands, contender, 0);
    contender->plan.size = sizeof contender->plan;
    const tilemm_status status = bench_check(tilemm_describe(r->device->queue, &problem, &contender->plan));
    if (status != TILEMM_OK || !r->uses_events) return status;
    return bench_arena_reserve(r->device, &r->device->workspace, contender->plan.workspace_bytes, false);
}

/* The first call loads code and touches memory, so the second one is the estimate, unless calls are long. */
static tilemm_status size_up(race *r, lane *l) {
    tilemm_status status = time_steps(r, l, 0, 1);
    const double much_work = r->device->info.is_gpu ? 1e12 : 4e9; /* a smaller call may only be slow to start */
    const bool is_long = l->step_seconds > r->method->burst_seconds && bench_operations(&r->operands.shape) > much_work;
    if (status == TILEMM_OK && !is_long) status = time_steps(r, l, 0, 1);
    if (status != TILEMM_OK || l->step_seconds >= short_call_seconds) return status;
    return r->uses_events && r->method->graphs ? capture(r, l) : time_steps(r, l, 0, 8);
}

static void pause_for(double seconds) {
    const struct timespec time = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    if (seconds > 0) nanosleep(&time, NULL);
}

static tilemm_status take_turn(race *r, lane *l, int round) {
    bench_contender *contender = l->contender;
    const bool is_last = round == r->method->rounds - 1;
    bench_reference *reference = contender->run && r->plain_reference ? r->plain_reference : r->reference;
    tilemm_status status = is_last ? bench_reference_spoil(reference, contender) : TILEMM_OK;
    if (status != TILEMM_OK) return status;
    pause_for(r->method->pause_seconds);
    /* The clock must not run while the host queues the first timed step: an untimed one, or a hold, goes ahead. */
    const int64_t steps = (int64_t)fmax(1, rint(r->method->burst_seconds / l->step_seconds));
    const int64_t untimed = steps > 1 && l->step_seconds < 2e-3;
    if (!untimed && r->uses_events) status = bench_cuda_hold(r->device->cuda);
    if (status == TILEMM_OK) status = time_steps(r, l, untimed, steps - untimed);
    contender->round_seconds[round] = l->step_seconds / l->step_calls;
    if (status != TILEMM_OK || !is_last) return status;
    contender->seconds = bench_median(contender->round_seconds, r->method->rounds);
    status = bench_reference_compare(reference, contender, &contender->error);
    if (!(contender->error.bound_used <= 1)) contender->outcome = BENCH_WRONG;
    return status;
}

/* Takes a contender out of the race after an error. Only a fault of the device ends the race. */
static tilemm_status settle(race *r, const lane *l, tilemm_status status) {
    if (status == TILEMM_OK) return status;
    bench_contender *contender = l->contender;
    contender->outcome = status == TILEMM_ERROR_UNSUPPORTED ? BENCH_REFUSED : BENCH_FAILED;
    snprintf(contender->note, sizeof contender->note, "%.*s", BENCH_NOTE_BYTES - 1, bench_last_error());
    if (status != TILEMM_ERROR_DEVICE || tilemm_wait(r->device->queue) == TILEMM_OK) return TILEMM_OK;
    const char *name = contender->run ? "a peer" : contender->kernel ? contender->kernel : contender->plan.kernel;
    return bench_fail(status, "the device failed in %s: %s %s", name, contender->note, contender->plan.description);
}

static tilemm_status run_lanes(race *r, lane *lanes, int count) {
    tilemm_status status = TILEMM_OK;
    /* The workspace reaches its full size before any graph holds its address. */
    for (lane *l = lanes; l < lanes + count && status == TILEMM_OK; l++) status = settle(r, l, describe(r, l));
    for (lane *l = lanes; l < lanes + count && status == TILEMM_OK; l++)
        if (bench_was_timed(l->contender)) status = settle(r, l, size_up(r, l));
    for (int round = 0; round < r->method->rounds; round++)
        for (lane *l = lanes; l < lanes + count && status == TILEMM_OK; l++)
            if (bench_was_timed(l->contender)) status = settle(r, l, take_turn(r, l, round));
    return status;
}

tilemm_status bench_race(bench_device *device, const bench_shape *shape, const bench_method *method,
                         bench_contender *contenders, int count) {
    race r = {.device = device, .method = method, .uses_events = device->cuda && !shape->host};
    bool with_bias = false, with_gates = false, with_packed = false;
    const bool peers_differ = shape->weights || shape->a_rows;
    for (int i = 0; i < count; i++) with_bias |= contenders[i].bias, with_gates |= contenders[i].gate;
    for (int i = 0; i < count; i++) with_packed |= contenders[i].packed;
    tilemm_status status = bench_operands_prepare(&r.operands, device, shape, with_bias);
    if (status == TILEMM_OK && with_packed && !shape->weights) status = bench_pack_b(&r.operands, device->is_cpu);
    bench_shape plain = *shape;
    plain.weights = BENCH_WEIGHTS_NONE;
    plain.a_rows = 0;
    if (status == TILEMM_OK && peers_differ)
        status = bench_operands_prepare(&r.plain_operands, device, &plain, with_bias);
    if (status != TILEMM_OK) return status;
    if (peers_differ) r.plain_reference = bench_reference_make(&r.plain_operands, method->samples, false);
    r.reference = bench_reference_make(&r.operands, method->samples, with_gates);
    lane *lanes = calloc((size_t)count + 1, sizeof *lanes);
    if (r.reference && lanes && (r.plain_reference || !peers_differ)) {
        for (int i = 0; i < count; i++) {
            contenders[i].outcome = BENCH_PASSED;
            contenders[i].from_graph = false;
            lanes[i] = (lane){.contender = &contenders[i], .step_calls = 1};
        }
        status = run_lanes(&r, lanes, count);
        for (int i = 0; i < count; i++) bench_cuda_free_graph(device->cuda, lanes[i].graph);
    } else {
        status = bench_fail(TILEMM_ERROR_MEMORY, "out of memory for the reference");
    }
    free(lanes);
    bench_reference_free(r.reference);
    bench_reference_free(r.plain_reference);
    return status;
}
