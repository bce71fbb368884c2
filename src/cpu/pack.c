/* Packing has two steps. The first makes contiguous lines of the kernel's cells, in a stage on the stack; it is skipped
 * when the operand holds such lines already. The second spreads or transposes those lines into panels. */
#include "cpu/pack.h"

#include "base/arithmetic.h"

enum { STAGE_LINES = 16, STAGE_BYTES = 1024 };
enum { SPREAD_LINES = 4 }; /* so few fit one set of the first-level cache, whatever their stride */

static inline void copy_elements(tm_run to, tm_run from, int64_t count, size_t bytes) {
    for (int64_t i = 0; i < count; i++) memcpy(to.data + i * to.stride_bytes, from.data + i * from.stride_bytes, bytes);
}

void tm_copy_run(tm_run to, tm_run from, int64_t count) {
    if (to.stride_bytes == from.element_bytes && from.stride_bytes == from.element_bytes) {
        memcpy(to.data, from.data, (size_t)(count * from.element_bytes));
        return;
    }
    switch (from.element_bytes) {
    case 1: copy_elements(to, from, count, 1); break;
    case 2: copy_elements(to, from, count, 2); break;
    case 4: copy_elements(to, from, count, 4); break;
    case 8: copy_elements(to, from, count, 8); break;
    default: copy_elements(to, from, count, 16); break;
    }
}

static void convert(const tm_converter *how, char *to, int64_t to_stride_bytes, const tm_lines *from) {
    if (how->conversion == TM_CUT_LIMB)
        how->routines->cut_limbs(how->limb, to, to_stride_bytes, from);
    else
        how->routines->convert(how->conversion, to, to_stride_bytes, from);
}

void tm_read_run(const tm_converter *how, char *to, int64_t to_element_bytes, tm_run from, int64_t count) {
    if (how->conversion == TM_KEEP) {
        tm_copy_run((tm_run){to, from.element_bytes, from.element_bytes}, from, count);
    } else if (from.stride_bytes == from.element_bytes) {
        convert(how, to, 0, &(tm_lines){from.data, 1, count * from.element_bytes, 0});
    } else {
        enum { PIECE = 64 };
        _Alignas(TM_MAX_VECTOR_BYTES) char gathered[PIECE * 16];
        for (int64_t done = 0; done < count; done += PIECE) {
            const int64_t piece = tm_min(PIECE, count - done);
            const tm_run rest = {from.data + done * from.stride_bytes, from.stride_bytes, from.element_bytes};
            tm_copy_run((tm_run){gathered, from.element_bytes, from.element_bytes}, rest, piece);
            convert(how, to + done * to_element_bytes, 0, &(tm_lines){gathered, 1, piece * from.element_bytes, 0});
        }
    }
}

static int64_t packed_element_bytes(tm_cell cell) { return tm_cell_bytes(cell) / tm_cell_elements(cell); }

static char *element_at(const tm_block *block, int64_t lane, int64_t depth) {
    return (char *)block->data + lane * block->lane_stride_bytes + depth * block->depth_stride_bytes;
}

/* ---- Lines along k ---- */

static int64_t whole_cell_bytes(tm_cell cell, int64_t depth) {
    return (depth * packed_element_bytes(cell) + tm_cell_bytes(cell) - 1) & -tm_cell_bytes(cell);
}

void tm_pack_lines(const tm_block *block, char *to, int64_t line_bytes) {
    const int64_t element_bytes = packed_element_bytes(block->cell), bytes = block->depth * element_bytes;
    const int64_t padding = whole_cell_bytes(block->cell, block->depth) - bytes;
    if (block->how.conversion != TM_KEEP && block->depth_stride_bytes == block->element_bytes && !padding) {
        const tm_lines lines = {block->data, block->lanes, block->depth * block->element_bytes,
                                block->lane_stride_bytes};
        convert(&block->how, to, line_bytes, &lines);
        return;
    }
    for (int64_t lane = 0; lane < block->lanes; lane++, to += line_bytes) {
        const tm_run from = {element_at(block, lane, 0), block->depth_stride_bytes, block->element_bytes};
        tm_read_run(&block->how, to, element_bytes, from, block->depth);
        if (padding) memset(to + bytes, 0, (size_t)padding);
    }
}

/* Fills one vector's width of a panel from `part`, which has at most that many lanes. */
static void transpose_staged(const tm_block *part, char *to, int64_t line_bytes) {
    const int cell_bytes = tm_cell_bytes(part->cell);
    _Alignas(TM_MAX_VECTOR_BYTES) char stage[STAGE_LINES][STAGE_BYTES];
    const int64_t stage_steps = STAGE_BYTES / cell_bytes, stage_depth = stage_steps * tm_cell_elements(part->cell);
    tm_block piece = *part;
    for (int64_t done = 0; done < part->depth; done += stage_depth, to += stage_steps * line_bytes) {
        piece.data = element_at(part, 0, done);
        piece.depth = tm_min(stage_depth, part->depth - done);
        tm_pack_lines(&piece, stage[0], STAGE_BYTES);
        const tm_lines lines = {stage[0], part->lanes, whole_cell_bytes(part->cell, piece.depth), STAGE_BYTES};
        part->how.routines->transpose(to, line_bytes, &lines, cell_bytes);
    }
}

static void pack_by_transposing(const tm_block *block, const tm_panels *to) {
    const int cell_bytes = tm_cell_bytes(block->cell);
    const int64_t vector_bytes = block->how.routines->vector_bytes,
                  lanes = vector_bytes >> __builtin_ctz((unsigned)cell_bytes);
    const int64_t bytes = block->depth * block->element_bytes;
    const bool is_ready = block->how.conversion == TM_KEEP && block->depth_stride_bytes == block->element_bytes &&
                          (bytes & (cell_bytes - 1)) == 0;
    char *panel = to->data;
    int64_t at = 0;
    for (int64_t lane = 0; lane < block->lanes; lane += lanes) {
        const tm_lines lines = {element_at(block, lane, 0), tm_min(lanes, block->lanes - lane), bytes,
                                block->lane_stride_bytes};
        if (is_ready) {
            block->how.routines->transpose(panel + at, to->line_bytes, &lines, cell_bytes);
        } else {
            tm_block part = *block;
            part.data = lines.data;
            part.lanes = lines.count;
            transpose_staged(&part, panel + at, to->line_bytes);
        }
        at += vector_bytes;
        if (at == to->line_bytes) {
            at = 0;
            panel += to->panel_bytes;
        }
    }
}

/* ---- Lines across k ---- */

/* The cells of `count` lanes at the step that starts at `depth`. */
static void stage_step(const tm_block *block, char *to, int64_t lane, int64_t count, int64_t depth) {
    const int elements = tm_cell_elements(block->cell);
    const int64_t element_bytes = packed_element_bytes(block->cell), bytes = count * element_bytes;
    _Alignas(TM_MAX_VECTOR_BYTES) char converted[STAGE_BYTES];
    for (int i = 0; i < elements; i++) {
        char *line = elements == 1 ? to : converted + i * bytes;
        if (depth + i >= block->depth) {
            memset(line, 0, (size_t)bytes);
            continue;
        }
        const tm_run from = {element_at(block, lane, depth + i), block->lane_stride_bytes, block->element_bytes};
        tm_read_run(&block->how, line, element_bytes, from, count);
    }
    if (elements > 1) block->how.routines->interleave(to, 0, &(tm_lines){converted, elements, bytes, bytes}, elements);
}

/* The same for several steps, at once where the lanes are contiguous. */
static void stage_steps(const tm_block *block, char *stage, int64_t lane, int64_t count, int64_t depth, int64_t steps) {
    const int elements = tm_cell_elements(block->cell);
    const bool is_contiguous = block->lane_stride_bytes == block->element_bytes;
    tm_lines lines = {element_at(block, lane, depth), steps, count * block->element_bytes, block->depth_stride_bytes};
    if (is_contiguous && elements == 1) {
        convert(&block->how, stage, STAGE_BYTES, &lines);
    } else if (is_contiguous && depth + steps * elements <= block->depth) {
        _Alignas(TM_MAX_VECTOR_BYTES) char converted[STAGE_LINES * STAGE_BYTES];
        const int64_t bytes = count * packed_element_bytes(block->cell);
        lines.count *= elements;
        if (block->how.conversion != TM_KEEP) {
            convert(&block->how, converted, bytes, &lines);
            lines = (tm_lines){converted, lines.count, bytes, bytes};
        }
        block->how.routines->interleave(stage, STAGE_BYTES, &lines, elements);
    } else {
        for (int64_t step = 0; step < steps; step++)
            stage_step(block, stage + step * STAGE_BYTES, lane, count, depth + step * elements);
    }
}

/* Fills up to STAGE_LINES lines of every panel, from the step that starts at `depth`. */
static void spread_steps(const tm_block *block, tm_panels to, int64_t depth) {
    const int64_t cell_bytes = tm_cell_bytes(block->cell), elements = tm_cell_elements(block->cell);
    const int64_t steps = tm_min(STAGE_LINES, tm_divide_up(block->depth - depth, elements));
    _Alignas(TM_MAX_VECTOR_BYTES) char stage[STAGE_LINES][STAGE_BYTES];
    const int64_t stage_panels = STAGE_BYTES / to.line_bytes, stage_lanes = stage_panels * to.line_bytes / cell_bytes;
    for (int64_t lane = 0; lane < block->lanes; lane += stage_lanes, to.data += stage_panels * to.panel_bytes) {
        const int64_t count = tm_min(stage_lanes, block->lanes - lane);
        stage_steps(block, stage[0], lane, count, depth, steps);
        block->how.routines->spread(&to, &(tm_lines){stage[0], steps, count * cell_bytes, STAGE_BYTES});
    }
}

void tm_pack_panels(const tm_block *block, const tm_panels *to) {
    if (block->lane_stride_bytes != block->element_bytes &&
        tm_abs(block->depth_stride_bytes) < tm_abs(block->lane_stride_bytes)) {
        pack_by_transposing(block, to);
        return;
    }
    tm_panels rest = *to;
    if (tm_cell_elements(block->cell) == 1 && block->how.conversion == TM_KEEP &&
        block->lane_stride_bytes == block->element_bytes) {
        const int64_t bytes = block->lanes * block->element_bytes;
        const int64_t lines = bytes <= to->line_bytes ? block->depth : SPREAD_LINES;
        for (int64_t depth = 0; depth < block->depth; depth += lines, rest.data += lines * to->line_bytes)
            block->how.routines->spread(&rest,
                                        &(tm_lines){element_at(block, 0, depth), tm_min(lines, block->depth - depth),
                                                    bytes, block->depth_stride_bytes});
        return;
    }
    for (int64_t depth = 0; depth < block->depth; depth += STAGE_LINES * tm_cell_elements(block->cell)) {
        spread_steps(block, rest, depth);
        rest.data += STAGE_LINES * to->line_bytes;
    }
}
