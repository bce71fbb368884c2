/* Runs a race: each contender is tried and sized up, then all take turns, and the last turn's result is checked. */
#include "race.h"

#include <stdio.h>
#include <stdlib.h>

#include "check.h"
#include "lane.h"
#include "weights.h"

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

static tilemm_status call(const bench_lane *l, int set) {
    const race *r = l->context;
    bench_contender *contender = l->contender;
    tilemm_problem problem = bench_operands_problem(operands_for(r, contender), contender, set);
    if (!contender->run && r->uses_events && contender->plan.workspace_bytes > 0) {
        problem.workspace = r->device->workspace.memory;
        problem.workspace_bytes = contender->plan.workspace_bytes;
    }
    return bench_call(r->device, contender, &problem);
}

static tilemm_status describe(race *r, bench_lane *l) {
    bench_contender *contender = l->contender;
    if (contender->run) return TILEMM_OK;
    const tilemm_problem problem = bench_operands_problem(&r->operands, contender, 0);
    contender->plan.size = sizeof contender->plan;
    const tilemm_status status = bench_check(tilemm_describe(r->device->queue, &problem, &contender->plan));
    if (status != TILEMM_OK || !r->uses_events) return status;
    return bench_arena_reserve(r->device, &r->device->workspace, contender->plan.workspace_bytes, false);
}

static tilemm_status take_turn(race *r, bench_lane *l, int round) {
    bench_contender *contender = l->contender;
    const bool is_last = round == r->method->rounds - 1;
    bench_reference *reference = contender->run && r->plain_reference ? r->plain_reference : r->reference;
    tilemm_status status = is_last ? bench_reference_spoil(reference, contender) : TILEMM_OK;
    if (status == TILEMM_OK) status = bench_run_burst(l, round);
    if (status != TILEMM_OK || !is_last) return status;
    status = bench_reference_compare(reference, contender, &contender->error);
    if (!(contender->error.bound_used <= 1)) contender->outcome = BENCH_WRONG;
    return status;
}

/* Takes a contender out of the race after an error. Only a fault of the device ends the race. */
static tilemm_status settle(race *r, const bench_lane *l, tilemm_status status) {
    if (status == TILEMM_OK) return status;
    bench_contender *contender = l->contender;
    contender->outcome = status == TILEMM_ERROR_UNSUPPORTED ? BENCH_REFUSED : BENCH_FAILED;
    snprintf(contender->note, sizeof contender->note, "%.*s", BENCH_NOTE_BYTES - 1, bench_last_error());
    if (status != TILEMM_ERROR_DEVICE || tilemm_wait(r->device->queue) == TILEMM_OK) return TILEMM_OK;
    const char *name = contender->run ? "a peer" : contender->kernel ? contender->kernel : contender->plan.kernel;
    return bench_fail(status, "the device failed in %s: %s %s", name, contender->note, contender->plan.description);
}

static tilemm_status run_lanes(race *r, bench_lane *lanes, int count) {
    tilemm_status status = TILEMM_OK;
    /* The workspace reaches its full size before any graph holds its address. */
    for (bench_lane *l = lanes; l < lanes + count && status == TILEMM_OK; l++) status = settle(r, l, describe(r, l));
    for (bench_lane *l = lanes; l < lanes + count && status == TILEMM_OK; l++)
        if (bench_was_timed(l->contender)) status = settle(r, l, bench_size_up(l));
    for (int round = 0; round < r->method->rounds; round++)
        for (bench_lane *l = lanes; l < lanes + count && status == TILEMM_OK; l++)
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
    bench_lane *lanes = calloc((size_t)count + 1, sizeof *lanes);
    if (r.reference && lanes && (r.plain_reference || !peers_differ)) {
        for (int i = 0; i < count; i++) {
            contenders[i].outcome = BENCH_PASSED;
            contenders[i].from_graph = false;
            lanes[i] = (bench_lane){device,
                                    method,
                                    &contenders[i],
                                    call,
                                    &r,
                                    operands_for(&r, &contenders[i])->sets,
                                    r.uses_events,
                                    .is_much_work = bench_operations(shape) > (device->info.is_gpu ? 1e12 : 4e9)};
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
