#include "data.h"

#include <math.h>
#include <stdlib.h>

#include "indices.h"

static bool is_shared_by_groups(const test_case *test, int operand) {
    return test->ends && (test->along_k ? operand == A || operand == B : operand != B && operand != BIAS);
}

extent operand_extent(const test_case *test, int operand) {
    return (extent){is_shared_by_groups(test, operand) ? 1 : test->batch,
                    operand == B                   ? test->k
                    : operand == A && test->a_rows ? test->a_rows
                                                   : test->m,
                    operand == A                 ? test->k
                    : operand != D && test->gate ? 2 * test->n
                                                 : test->n};
}

unsigned broadcast_of(const test_case *test, int operand) {
    return test->operands[operand].broadcast | (is_shared_by_groups(test, operand) ? BATCHES : 0);
}

static extent shortened(const test_case *test, extent size) {
    const bool deep = test->k > 1000;
    if (!test->every_value) {
        size.batches = least(size.batches, test->m * test->n * test->k <= 4096 ? 251 : test->ends ? 11 : 5);
        if (test->scalings[A].block_lines <= 1) size.rows = least(size.rows, deep ? 11 : 37);
        if (test->scalings[B].block_lines <= 1) size.columns = least(size.columns, deep ? 13 : 41);
    }
    return size;
}

static extent at_least_one(extent size, unsigned broadcast) {
    return (extent){broadcast & BATCHES ? 1 : most(size.batches, 1), broadcast & ROWS ? 1 : most(size.rows, 1),
                    broadcast & COLUMNS ? 1 : most(size.columns, 1)};
}

extent factors_period(const test_case *test) {
    const extent size = {test->batch, operand_extent(test, A).rows, operand_extent(test, B).columns};
    return at_least_one(shortened(test, size), 0);
}

/* k never repeats, and nor does D along the dimension that indices cut. */
extent operand_period(const test_case *test, int operand) {
    const extent size = operand_extent(test, operand);
    extent period = shortened(test, size);
    if (operand == A) period.columns = size.columns;
    if (operand == B || (operand == D && (test->a_rows || has_groups_of_rows(test)))) period.rows = size.rows;
    if (operand == D && test->along_k) period.batches = size.batches;
    return at_least_one(period, broadcast_of(test, operand));
}

/* Where an element lies. A line is a column of B, or a row of any other operand. */
typedef struct {
    const test_case *test;
    const operand_case *operand;
    int64_t line, lines, step, steps;
    uint64_t random;
} position;

static double normal(uint64_t *random) {
    return 2 * (random_fraction(random) + random_fraction(random) + random_fraction(random)) - 3;
}

/* From 1 to 2, with either sign. */
static double unit_sized(uint64_t *random) {
    return (1 + random_fraction(random) * 0.99) * (double)(2 * random_between(random, 0, 1) - 1);
}

/* A number that the whole line shares. */
static int64_t line_choice(const position *at, int64_t low, int64_t high) {
    uint64_t random = at->test->seed * 1000003 + (uint64_t)at->line * 8 + (uint64_t)(at->operand - at->test->operands);
    return random_between(&random, low, high);
}

/* True for one element of the last line and of about one other in sixteen, at either end or anywhere between. */
static bool is_marked(const position *at) {
    if (at->line == at->lines - 1) return at->step == at->steps - 1;
    const int64_t choice = line_choice(at, 0, 1 << 30);
    return choice % 16 == 0 && at->step == (choice % 64 == 0 ? 0 : choice / 64 % at->steps);
}

static double non_finite(position *at) {
    static const double values[] = {INFINITY, -INFINITY, NAN, INFINITY};
    if (is_marked(at)) return values[random_between(&at->random, 0, 3)];
    return random_between(&at->random, 0, 7) == 0 ? 0 : normal(&at->random);
}

/* Results that are not exact may underflow or overflow, which the bound does not cover. */
static double any_finite(position *at) {
    const type_facts *type = &types[at->operand->type];
    const int low = at->test->exact ? 2 - type->max_exponent - type->precision : 30 - type->max_exponent;
    const int high = type->max_exponent - (at->test->exact ? 0 : 2);
    if (at->test->exact && is_marked(at)) return copysign(largest_finite(at->operand->type), normal(&at->random));
    return ldexp(unit_sized(&at->random), (int)random_between(&at->random, low, high));
}

/* The tf32 mode rounds its inputs, and that may underflow or overflow, which the bound does not cover. So its
 * extreme values are those that tf32 holds. */
static double extreme(const position *at, double value) {
    if (types[at->operand->type].precision != 24 || at->test->accuracy != TILEMM_ACCURACY_TF32) return value;
    const int last_bit = (int)most(ilogb(value), -126) - 10;
    return ldexp(trunc(ldexp(value, -last_bit)), last_bit);
}

static double spanning(position *at) {
    const int64_t place = (at->step + line_choice(at, 0, at->steps - 1)) % at->steps;
    if (at->line % at->operand->value.integer != 0 || place > 1) return normal(&at->random);
    return ldexp(unit_sized(&at->random), place ? 100 : -140);
}

static double decaying(position *at) {
    const int64_t distance = llabs(at->step - line_choice(at, 0, at->steps - 1));
    return at->operand->value.real * ldexp(unit_sized(&at->random), (int)(-distance * 400 / at->steps));
}

static double floating_value(position *at) {
    const type_facts *type = &types[at->operand->type];
    const bool narrow = at->operand->type == TILEMM_F16;
    uint64_t *random = &at->random;
    switch (at->operand->data) {
    case DATA_POSITIVE: return random_fraction(random);
    case DATA_WIDE: return ldexp(unit_sized(random), (int)random_between(random, narrow ? -14 : -40, narrow ? 3 : 40));
    case DATA_SCALED: return ldexp(unit_sized(random), (int)line_choice(at, narrow ? -10 : -45, narrow ? 3 : 45));
    case DATA_ANY_FINITE: return any_finite(at);
    case DATA_OUTLIERS:
        if (!is_marked(at)) return normal(random);
        return ldexp(unit_sized(random), (narrow ? 7 : 30) * (random_between(random, 0, 1) ? 1 : -1));
    case DATA_NON_FINITE: return non_finite(at);
    case DATA_SUBNORMAL:
        if (at->line != at->lines - 1 && line_choice(at, 0, 7) != 0) return normal(random);
        return extreme(at, ldexp(unit_sized(random), -type->max_exponent - (int)(at->line % (type->precision - 1))));
    case DATA_LARGEST:
        if (!is_marked(at)) return normal(random);
        return extreme(at, copysign(largest_finite(at->operand->type) / (type->is_complex ? 2 : 1), normal(random)));
    case DATA_HUGE: return ldexp(unit_sized(random), narrow ? 7 : type->max_exponent * 2 / 3);
    case DATA_TINY: return ldexp(unit_sized(random), narrow ? -8 : -30);
    case DATA_DECAYING: return decaying(at);
    case DATA_TIMES: return normal(random) * at->operand->value.real;
    case DATA_HOLED: return at->step == at->steps / 3 ? 0 : normal(random) * at->operand->value.real;
    case DATA_SPANNING: return spanning(at);
    case DATA_GRADED: return normal(random) * pow(at->operand->value.real, (double)at->step / (double)at->steps);
    case DATA_HILBERT: return 1 / (double)(at->line + at->step + 1);
    case DATA_GAUSSIAN:
        return exp(-pow(12 * ((double)at->line / (double)at->lines - (double)at->step / (double)at->steps), 2));
    case DATA_STRIPED:
        if (at->step == at->steps / 3) return at->operand->value.real * (double)(2 * random_between(random, 0, 1) - 1);
        return random_between(random, 0, 7) ? normal(random) : 0;
    default: return normal(random);
    }
}

static number whole_number(int64_t real, int64_t imag) { return (number){(double)real, (double)imag, real}; }

static number random_whole(position *at, int64_t low, int64_t high) {
    const int64_t real = random_between(&at->random, low, high);
    return whole_number(real, types[at->operand->type].is_complex ? random_between(&at->random, low, high) : 0);
}

static number next_value(position *at) {
    const operand_case *operand = at->operand;
    switch (operand->data) {
    case DATA_ONE_VALUE:
        if (at->line == at->lines - 1 - (int64_t)(at->test->seed % 3) * (at->lines - 1) / 2 &&
            at->step == at->steps - 1 - (int64_t)(at->test->seed / 3 % 3) * (at->steps - 1) / 2)
            return operand->value;
        /* fall through */
    case DATA_SMALL: return random_whole(at, operand->type == TILEMM_U8 ? 0 : -3, 3);
    case DATA_WHOLE: return random_whole(at, 0, operand->value.integer);
    case DATA_RESIDUES: return whole_number((int64_t)(random_bits(&at->random) % at->test->modulus), 0);
    case DATA_ANY_BITS:
        return load_number(operand->type, &(uint8_t){(uint8_t)(at->line * 37 + at->step + (int64_t)at->test->seed)});
    case DATA_CONSTANT: return operand->value;
    case DATA_COUNTING:
        return whole_number(
            operand == &at->test->operands[B] ? at->line * at->steps + at->step : at->step * at->lines + at->line, 0);
    case DATA_PERMUTATION: return whole_number(at->step == (at->line * 1009 + 5) % at->steps, 0);
    default: break;
    }
    if (operand == &at->test->operands[B] && at->test->scalings[B].has_four_bits) return random_whole(at, -8, 7);
    if (operand->type == TILEMM_E2M1) return load_number(TILEMM_E2M1, &(uint8_t){(uint8_t)random_bits(&at->random)});
    if (is_integer(operand->type)) return (number){.integer = (int64_t)random_bits(&at->random)};
    const double real = floating_value(at);
    return (number){.real = real, .imag = types[operand->type].is_complex ? floating_value(at) : 0};
}

/* The case has every value. */
static void poison_neighbours(const test_case *test, int operand, const table *values) {
    int64_t *bounds = make_bounds(test);
    for (extent at = {0}; at.batches < values->size.batches; at.batches++)
        for (at.rows = 0; at.rows < values->size.rows; at.rows++)
            for (at.columns = 0; at.columns < values->size.columns; at.columns++) {
                const int64_t place = test->along_k && operand == A ? at.columns : at.rows;
                int64_t group = at.batches;
                while (is_shared_by_groups(test, operand) && group < test->batch && bounds[group + 1] <= place) group++;
                if (test->a_rows ? operand == A && at.rows % 2 : group % 2 || group == test->batch)
                    memset(table_element(values, at.batches, at.rows, at.columns), 0xff,
                           (size_t)types[values->type].bytes);
            }
    free(bounds);
}

table make_table(const test_case *test, int operand) {
    const operand_case *spec = &test->operands[operand];
    const bool poison = operand == D || spec->data == DATA_POISON || spec->type == TILEMM_ABSENT;
    table values = {spec->type, operand_period(test, operand), NULL};
    const size_t element_bytes = (size_t)types[spec->type].bytes;
    values.elements = allocate((size_t)element_count(values.size) * element_bytes);
    if (poison) {
        memset(values.elements, 0xff, (size_t)element_count(values.size) * element_bytes);
        return values;
    }
    position at = {.test = test, .operand = spec, .random = test->seed * OPERANDS + (uint64_t)operand};
    at.random = random_bits(&at.random);
    at.lines = operand == B ? values.size.columns : values.size.rows;
    at.steps = operand == B ? values.size.rows : values.size.columns;
    char *element = values.elements;
    for (int64_t batch = 0; batch < values.size.batches; batch++)
        for (int64_t row = 0; row < values.size.rows; row++)
            for (int64_t column = 0; column < values.size.columns; column++, element += element_bytes) {
                at.line = operand == B ? column : row;
                at.step = operand == B ? row : column;
                store_number(spec->type, element, next_value(&at));
            }
    if (test->poisons_neighbours && operand <= B) poison_neighbours(test, operand, &values);
    return values;
}
