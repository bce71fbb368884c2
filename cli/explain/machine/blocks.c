/* Checks a launch against a GPU's limits, and chooses the blocks to trace: all of them if that is affordable, else the
 * grid's corners, edges and some others. Blocks that form a cluster count as one here. */
#include <stdio.h>
#include <unistd.h>

#include "explain/machine/machine.h"

static const uint64_t work_for_all = 500000000, work_for_sample = 300000000, work_for_corners = 900000000;
static const uint64_t most_work_of_block = 800000000;

/* ---- Limits ---- */

#define REFUSE_LAUNCH(...)                                                                                             \
    (explain_add_fault(EXPLAIN_BAD_LAUNCH, machine.locate(), NULL, __VA_ARGS__), explain_stop_early())

void explain_bound_block(unsigned most_threads, explain_dim required) {
    const explain_dim block = machine.launch->geometry.block;
    if (most_threads && explain_volume(block) > most_threads)
        REFUSE_LAUNCH("a block has %u threads, but __launch_bounds__ allows %u; the GPU would refuse the launch",
                      (unsigned)explain_volume(block), most_threads);
    if (required.x && memcmp(&block, &required, sizeof block) != 0)
        REFUSE_LAUNCH("the kernel requires blocks of %s, not %s; the GPU would refuse the launch",
                      explain_size_label(required).text, explain_size_label(block).text);
}

/* OpenCL sets no limit of its own on static arrays. */
void explain_check_shared(void) {
    const long long fixed = machine.trace->static_shared_bytes, all = fixed + machine.launch->geometry.shared_bytes;
    if (fixed > EXPLAIN_MOST_STATIC_BYTES && !machine.launch->is_opencl)
        REFUSE_LAUNCH(
            "the kernel declares %lld bytes of shared memory, but nvcc allows %d; more must be dynamic (extern "
            "__shared__)",
            fixed, EXPLAIN_MOST_STATIC_BYTES);
    if (all > EXPLAIN_MOST_STATIC_BYTES && machine.launch->keeps_shared_limit)
        REFUSE_LAUNCH("a block takes %lld bytes of shared memory, but may have %d; raise "
                      "cudaFuncAttributeMaxDynamicSharedMemorySize first, or give --shared if another file does",
                      all, EXPLAIN_MOST_STATIC_BYTES);
    if (all > EXPLAIN_MOST_SHARED_BYTES)
        REFUSE_LAUNCH("a block takes %lld bytes of shared memory, but an H100 gives it %d at most", all,
                      EXPLAIN_MOST_SHARED_BYTES);
}

void explain_set_geometry(explain_geometry geometry) {
    enum { DEEPEST_BLOCK = 64, MOST_CLUSTER_BLOCKS = 16 };
    const explain_dim grid = geometry.grid, block = geometry.block, one = {1, 1, 1};
    const explain_dim cluster = geometry.cluster.x ? geometry.cluster : one;
    geometry.cluster = one;
    machine.launch->geometry = geometry;
    if (!explain_volume(grid) || grid.x > INT32_MAX || grid.y > UINT16_MAX || grid.z > UINT16_MAX)
        REFUSE_LAUNCH("the GPU would refuse a grid of %u x %u x %u", grid.x, grid.y, grid.z);
    if (!explain_volume(block) || explain_volume(block) > EXPLAIN_MOST_THREADS || block.z > DEEPEST_BLOCK)
        REFUSE_LAUNCH("the GPU would refuse a block of %u x %u x %u: it allows %d threads, and a z of %d", block.x,
                      block.y, block.z, EXPLAIN_MOST_THREADS, DEEPEST_BLOCK);
    if (!explain_volume(cluster) || explain_volume(cluster) > MOST_CLUSTER_BLOCKS || grid.x % cluster.x ||
        grid.y % cluster.y || grid.z % cluster.z)
        REFUSE_LAUNCH("the GPU would refuse a grid of %s in clusters of %s", explain_size_label(grid).text,
                      explain_size_label(cluster).text);
    machine.launch->geometry.cluster = cluster;
    machine.block_ranks = ((int)explain_volume(block) + EXPLAIN_WARP - 1) & -EXPLAIN_WARP;
    if (explain_volume(cluster) * (uint64_t)machine.block_ranks > EXPLAIN_MOST_RANKS)
        explain_refuse("cannot run clusters of more than %d threads", EXPLAIN_MOST_RANKS);
    explain_check_shared();
}

/* ---- A block that does not end ---- */

static uint64_t outermost_loop;
static explain_where outermost_loop_where;

/* Loops are watched in the last tenth of a block's allowance. One that still reaches new memory is not stuck, only
 * long. */
void explain_watch_loop(int rank, uint64_t order) {
    if (order > outermost_loop) {
        outermost_loop = order;
        outermost_loop_where = machine.locate();
    }
    if (machine.work < machine.watch_from + most_work_of_block / 10) return;
    if (machine.work - machine.work_at_new_word < most_work_of_block / 4) {
        machine.trace->state = EXPLAIN_CUT_SHORT;
        if (machine.launch->m)
            snprintf(machine.trace->product, sizeof machine.trace->product, "not checked; try a smaller --shape");
        _exit(0);
    }
    explain_add_fault(EXPLAIN_ENDLESS_LOOP, outermost_loop_where, NULL,
                      "%s does not finish this loop: it is endless, or waits for another warp or block with no barrier",
                      explain_thread_words(rank).text);
    explain_stop_early();
}

static uint64_t tiles_begun, next_look;

void explain_begin_next_tile(void) {
    machine.has_just_stored_c = false;
    if (++tiles_begun < 2 || machine.work < next_look || explain_volume(explain_cluster_grid(machine.launch)) == 1)
        return;
    next_look = UINT64_MAX;
    if (!explain_is_right_so_far()) return;
    machine.trace->state = EXPLAIN_CUT_SHORT;
    explain_check_product();
    _exit(0);
}

/* ---- The sample ---- */

typedef struct {
    int count, needed; /* the first `needed` get the larger allowance */
    uint64_t blocks[EXPLAIN_MOST_SAMPLES];
} block_list;

static bool is_listed(const block_list *list, uint64_t block) {
    for (int i = 0; i < list->count; i++)
        if (list->blocks[i] == block) return true;
    return false;
}

static void add_rank(block_list *list, uint64_t block) {
    if (list->count < EXPLAIN_MOST_SAMPLES && block < explain_volume(explain_cluster_grid(machine.launch)) &&
        !is_listed(list, block))
        list->blocks[list->count++] = block;
}

static void add(block_list *list, unsigned x, unsigned y, unsigned z) {
    const explain_dim grid = explain_cluster_grid(machine.launch);
    if (x < grid.x && y < grid.y) add_rank(list, ((uint64_t)z * grid.y + y) * grid.x + x);
}

/* A grid of one dimension hides C's corners; the first block's tile tells where they are likely to be. */
static void add_hidden_corners(block_list *list, explain_box tile) {
    const explain_launch *launch = machine.launch;
    const uint64_t total = explain_volume(explain_cluster_grid(launch));
    if (!tile.is_touched || total != explain_cluster_grid(launch).x) return;
    const explain_extent c = explain_stored_extent(launch, EXPLAIN_C);
    const uint64_t across = (uint64_t)(c.columns + tile.right) / (uint64_t)(tile.right + 1);
    const uint64_t down = (uint64_t)(c.rows + tile.bottom) / (uint64_t)(tile.bottom + 1);
    add_rank(list, across - 1);
    add_rank(list, (down - 1) * across);
    add_rank(list, down - 1);
    add_rank(list, (across - 1) * down);
}

/* Block 0 has run. The next two are the ones whose tiles are drawn: the last, and an inner one. */
static block_list choose_sample(void) {
    const explain_dim grid = explain_cluster_grid(machine.launch), last = {grid.x - 1, grid.y - 1, grid.z - 1};
    block_list list = {.count = 1};
    add(&list, last.x, last.y, last.z);
    add(&list, grid.x > 3 ? 2 : grid.x > 1, grid.y > 1, 0);
    add(&list, last.x, 0, 0);
    add(&list, 0, last.y, 0);
    list.needed = list.count;
    add_hidden_corners(&list, machine.written);
    add(&list, last.x - (last.x > 0), last.y - (last.y > 0), 0); /* the edge, in a grid that is one too large */
    add(&list, last.x, last.y, 0);
    add(&list, 0, 0, last.z);
    add(&list, last.x, grid.y / 2, 0);
    add(&list, grid.x / 2, last.y, 0);
    add(&list, grid.x / 2, 0, 0);
    add(&list, 0, grid.y / 2, 0);
    add(&list, grid.x / 2, grid.y / 2, grid.z / 2);
    return list;
}

static void trace_block(uint64_t block) {
    explain_trace *trace = machine.trace;
    machine.records_phases = trace->walk_count < EXPLAIN_MOST_WALKS;
    if (machine.records_phases) trace->walks[trace->walk_count++].block = block;
    machine.phase = (explain_phase){0};
    machine.written = (explain_box){0};
    if (trace->sample_count < EXPLAIN_MOST_SAMPLES) trace->samples[trace->sample_count++] = block;
    trace->block_count += explain_volume(machine.launch->geometry.cluster);
    machine.cluster = block;
    machine.watch_from = machine.work + most_work_of_block / 10 * 9;
    outermost_loop = tiles_begun = 0;
    next_look = machine.work + work_for_sample;
    machine.has_just_stored_c = false;
    explain_start_time();
    explain_clear_shared();
    machine.run_cluster();
}

void explain_run_grid(void) {
    const uint64_t total = explain_volume(explain_cluster_grid(machine.launch));
    uint64_t dearest = 1;

    block_list list = {.count = 1, .needed = 1};
    for (int i = 0; i < list.count; i++) {
        const uint64_t before = machine.work;
        const uint64_t allowance = i < list.needed ? work_for_corners : work_for_sample;
        if (before + dearest > allowance && total > work_for_all / dearest) break;
        trace_block(list.blocks[i]);
        machine.sampled[i] = machine.written;
        if (machine.work - before > dearest) dearest = machine.work - before;
        if (i == 0) list = choose_sample();
        if (i == 0 && explain_finds_other_layout()) {
            machine.trace->state = EXPLAIN_AGAIN;
            _exit(0);
        }
    }
    const bool traces_all = total <= work_for_all / (1 + machine.work / (uint64_t)machine.trace->sample_count) ||
                            (uint64_t)machine.trace->sample_count == total;
    for (uint64_t block = 0; traces_all && block < total; block++)
        if (!is_listed(&list, block)) trace_block(block);
    if (traces_all) machine.trace->sample_count = 0;
}
