/* Chooses the blocks to trace: all of them if that is affordable, else the grid's corners, edges and some others. */
#include "explain/machine/machine.h"

static const uint64_t work_for_all = 500000000, work_for_sample = 300000000, work_for_corners = 900000000;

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
    if (list->count < EXPLAIN_MOST_SAMPLES && block < explain_volume(machine.launch->grid) && !is_listed(list, block))
        list->blocks[list->count++] = block;
}

static void add(block_list *list, unsigned x, unsigned y, unsigned z) {
    const explain_dim grid = machine.launch->grid;
    if (x < grid.x && y < grid.y) add_rank(list, ((uint64_t)z * grid.y + y) * grid.x + x);
}

/* A grid of one dimension hides C's corners; the first block's tile tells where they are likely to be. */
static void add_hidden_corners(block_list *list, explain_box tile) {
    const explain_launch *launch = machine.launch;
    const uint64_t total = explain_volume(launch->grid);
    if (!tile.is_touched || total != launch->grid.x) return;
    const uint64_t across = (uint64_t)(launch->n + tile.right) / (uint64_t)(tile.right + 1);
    const uint64_t down = (uint64_t)(launch->m + tile.bottom) / (uint64_t)(tile.bottom + 1);
    add_rank(list, across - 1);
    add_rank(list, (down - 1) * across);
    add_rank(list, down - 1);
    add_rank(list, (across - 1) * down);
}

/* Block 0 has run. The next two are the ones whose tiles are drawn: the last, and an inner one. */
static block_list choose_sample(void) {
    const explain_dim grid = machine.launch->grid, last = {grid.x - 1, grid.y - 1, grid.z - 1};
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
    if (trace->block_count < EXPLAIN_MOST_SAMPLES) trace->samples[trace->sample_count++] = block;
    trace->block_count++;
    explain_run_block(block);
}

void explain_run_grid(void (*kernel)(void *), void *arguments) {
    const uint64_t total = explain_volume(machine.launch->grid);
    explain_box written[EXPLAIN_MOST_SAMPLES];
    uint64_t dearest = 1;
    machine.kernel = kernel;
    machine.arguments = arguments;

    block_list list = {.count = 1, .needed = 1};
    for (int i = 0; i < list.count; i++) {
        const uint64_t before = machine.work;
        const uint64_t allowance = i < list.needed ? work_for_corners : work_for_sample;
        if (before + dearest > allowance && total > work_for_all / dearest) break;
        trace_block(list.blocks[i]);
        written[i] = machine.written;
        if (machine.work - before > dearest) dearest = machine.work - before;
        if (i == 0) list = choose_sample();
    }
    const bool traces_all = total <= work_for_all / dearest || machine.trace->block_count == total;
    for (uint64_t block = 0; traces_all && block < total; block++)
        if (!is_listed(&list, block)) trace_block(block);
    if (traces_all) machine.trace->sample_count = 0;
    explain_check_product(traces_all ? NULL : written);
}
