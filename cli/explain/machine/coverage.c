/* What a sample of the blocks says about the elements of C that it does not write. */
#include "explain/machine/machine.h"

static bool is_written(int64_t element) {
    const int region = machine.matrices[EXPLAIN_C];
    return explain_writer_of(region, element * machine.memories[region].type.scalar_bytes).time;
}

typedef enum { X_ACROSS, X_DOWN, RANK_ACROSS, RANK_DOWN, IN_RUNS, LAYOUT_COUNT } layout;

/* The part of C that `block` owns if every block has a tile like block 0's, laid out this way. It may be empty. */
static explain_box tile_of(uint64_t block, layout order, explain_box first) {
    const explain_extent c = explain_stored_extent(machine.launch, EXPLAIN_C);
    const int64_t height = first.bottom + 1, width = first.right + 1, rank = (int64_t)block;
    const int64_t across = (c.columns + width - 1) / width, down = (c.rows + height - 1) / height;
    const explain_dim place = explain_place(block, explain_cluster_grid(machine.launch));
    const int64_t rows[] = {place.y, place.x, rank / across, rank % down};
    const int64_t columns[] = {place.x, place.y, rank % across, rank / down};
    explain_box tile = {.top = rows[order] * height, .left = columns[order] * width};
    tile.bottom = (tile.top + height < c.rows ? tile.top + height : c.rows) - 1;
    tile.right = (tile.left + width < c.columns ? tile.left + width : c.columns) - 1;
    return tile;
}

/* An element that no block writes, under one layout: -1 if there is none, -2 if the sample does not fit the layout. */
static int64_t find_gap(layout order, const explain_box *written) {
    const explain_extent c = explain_stored_extent(machine.launch, EXPLAIN_C);
    const explain_trace *trace = machine.trace;
    int64_t gap = -1;
    for (int i = 0; i < trace->sample_count; i++) {
        const explain_box tile = tile_of(trace->samples[i], order, written[0]), box = written[i];
        if (box.is_touched &&
            (box.top != tile.top || box.left != tile.left || box.bottom > tile.bottom || box.right > tile.right))
            return -2;
        for (int64_t row = tile.top; row <= tile.bottom && gap < 0; row++)
            for (int64_t column = tile.left; column <= tile.right && gap < 0; column++)
                if (!is_written(row * c.columns + column)) gap = row * c.columns + column;
        if (i == 0 && gap >= 0) return -2;
    }
    const explain_box last = tile_of(explain_volume(explain_cluster_grid(machine.launch)) - 1, order, written[0]);
    const bool falls_short = last.bottom < c.rows - 1 || last.right < c.columns - 1;
    const bool by_rank = order >= RANK_ACROSS, overshoots = last.top >= c.rows || last.left >= c.columns;
    if (gap < 0 && falls_short && !(by_rank && overshoots)) gap = c.rows * c.columns - 1;
    return gap;
}

/* The same if every block has a run of consecutive elements as long as block 0's. */
static int64_t find_gap_in_runs(const explain_box *written) {
    const explain_trace *trace = machine.trace;
    const int64_t run = written[0].last + 1, elements = machine.launch->m * machine.launch->n;
    int64_t gap = -1;
    for (int i = 0; i < trace->sample_count; i++) {
        const int64_t first = trace->samples[i] < (uint64_t)elements ? (int64_t)trace->samples[i] * run : elements;
        if (written[i].is_touched && (written[i].first != first || written[i].last >= first + run)) return -2;
        for (int64_t element = first; element < first + run && element < elements && gap < 0; element++)
            if (!is_written(element)) gap = element;
        if (i == 0 && gap >= 0) return -2;
    }
    return gap < 0 && explain_volume(explain_cluster_grid(machine.launch)) <= (uint64_t)((elements - 1) / run)
               ? elements - 1
               : gap;
}

/* Counts a gap only if every layout that fits the sample has one. */
int64_t explain_infer_gap(bool *is_regular) {
    const explain_box *written = machine.sampled;
    int64_t gap = -1;
    *is_regular = false;
    for (layout order = 0; order < LAYOUT_COUNT && written[0].is_touched; order++) {
        const int64_t found = order == IN_RUNS ? find_gap_in_runs(written) : find_gap(order, written);
        if (found == -2) continue;
        *is_regular = true;
        if (found == -1) return -1;
        if (gap < 0) gap = found;
    }
    return gap;
}
