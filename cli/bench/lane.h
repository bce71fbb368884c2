/* Times one contender's calls, whatever they do. A burst is a number of steps; a step is one call, or one replay of a
 * graph of calls. */
#ifndef CLI_BENCH_LANE_H
#define CLI_BENCH_LANE_H

#include "device.h"

typedef struct bench_lane bench_lane;

/* Zero one, then fill in the first group. */
struct bench_lane {
    bench_device *device;
    const bench_method *method;
    bench_contender *contender; /* which gets the times */
    tilemm_status (*call)(const bench_lane *lane, int set);
    const void *context; /* for `call` */
    int sets;            /* of operands, which the calls take in turn */
    bool uses_events;    /* a CUDA device with its own operands; else the host's clock */
    bool is_much_work;   /* a smaller call that takes long may only be slow to start */

    void *graph;
    int step_calls;
    double step_seconds;
};

/* Enough sets of this size that a GPU's cache does not flatter. */
int bench_sets_of(const bench_device *device, double set_bytes, bool on_host);

/* Estimates a step's time, and captures short calls in a graph, which the caller frees. */
tilemm_status bench_size_up(bench_lane *lane);

/* Pauses, and times one round. The last round also sets the contender's `seconds`. */
tilemm_status bench_run_burst(bench_lane *lane, int round);

#endif
