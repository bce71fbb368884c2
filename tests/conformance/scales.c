#include "scales.h"

#include <math.h>

static int64_t block_of(int64_t index, int side) { return side ? index / side : 0; }
static int64_t count_blocks(int64_t size, int side) { return block_of(most(size, 1) - 1, side) + 1; }

test_case scaling_as_case(const test_case *test, int operand, int part) {
    const scaling_case *scaling = &test->scalings[operand];
    test_case blocks = *test;
    const bool is_shared = test->along_k ? scaling->block_k || part == ZERO : test->ends && operand == A;
    blocks.ends = NO_GROUPS, blocks.a_rows = 0, blocks.gate = TILEMM_GATE_NONE;
    if (operand == A) blocks.m = count_blocks(operand_extent(test, A).rows, scaling->block_lines);
    if (operand == B) blocks.n = count_blocks(operand_extent(test, B).columns, scaling->block_lines);
    blocks.k = count_blocks(test->k, scaling->block_k);
    blocks.operands[operand] = (operand_case){.broadcast = is_shared ? BATCHES : scaling->broadcast};
    const tilemm_type type = test->operands[operand].type;
    if (part == SCALE ? scaling->has_scale : scaling->has_zero)
        blocks.operands[operand].type = part == ZERO ? type : type == TILEMM_E2M1 ? TILEMM_E8M0 : TILEMM_F32;
    return blocks;
}

/* In an exact case, scales are powers of two and zero points small. */
static number random_part(const test_case *test, int part, uint64_t *random) {
    if (part == ZERO && test->scalings[B].has_four_bits) return (number){.integer = random_between(random, -8, 7)};
    if (part == ZERO) return (number){.integer = random_between(random, 0, test->exact ? 3 : 255)};
    const double sign = random_between(random, 0, 7) ? 1 : -1;
    if (test->exact) return (number){.real = sign * ldexp(1, (int)random_between(random, -2, 1))};
    return (number){.real = sign * ldexp(1 + random_fraction(random), (int)random_between(random, -9, -3))};
}

table make_scaling_table(const test_case *test, int operand, int part) {
    const test_case blocks = scaling_as_case(test, operand, part);
    const unsigned broadcast = blocks.operands[operand].broadcast;
    const extent period = factors_period(test);
    table values = {blocks.operands[operand].type, operand_extent(&blocks, operand), NULL};
    values.size.batches = broadcast & BATCHES ? 1 : period.batches;
    if (operand == A) values.size.rows = least(values.size.rows, period.rows);
    if (operand == B) values.size.columns = least(values.size.columns, period.columns);
    const int64_t bytes = types[values.type].bytes;
    uint64_t random = test->seed * 31 + (uint64_t)(2 * operand + part);
    values.elements = allocate((size_t)(element_count(values.size) * bytes));
    for (int64_t index = 0; index < element_count(values.size); index++)
        store_number(values.type, values.elements + index * bytes, random_part(test, part, &random));
    return values;
}

double dequantised(const test_case *test, int operand, const table parts[SCALING_PARTS], number value, int64_t batch,
                   int64_t line, int64_t step) {
    const scaling_case *scaling = &test->scalings[operand];
    const int64_t across = block_of(line, scaling->block_lines), along = block_of(step, scaling->block_k);
    const int64_t row = operand == A ? across : along, column = operand == A ? along : across;
    if (scaling->has_zero)
        value.integer -= load_number(parts[ZERO].type, table_element(&parts[ZERO], batch, row, column)).integer;
    const double unscaled = is_integer(test->operands[operand].type) ? (double)value.integer : value.real;
    if (!scaling->has_scale) return unscaled;
    return unscaled * load_number(parts[SCALE].type, table_element(&parts[SCALE], batch, row, column)).real;
}
