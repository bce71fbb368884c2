/* Fills the buffers and checks C. The data are small multiples of 1/4 (whole numbers in integer types), never zero, so
 * that every order of summation gives the same, exact result, and a term too many or too few always shows. */
#include <math.h>

#include "common/element.h"
#include "explain/machine/machine.h"

static bool is_floating(explain_type type) { return type.scalar == EXPLAIN_FLOAT || type.scalar == EXPLAIN_BFLOAT; }

static tilemm_type floating_type(explain_type type) {
    if (type.scalar_bytes == 2) return type.scalar == EXPLAIN_BFLOAT ? TILEMM_BF16 : TILEMM_F16;
    return type.scalar_bytes == 4 ? TILEMM_F32 : TILEMM_F64;
}

void explain_store_number(void *to, explain_type type, double real, int64_t integer) {
    if (is_floating(type))
        cli_store(to, floating_type(type), 0, real, 0);
    else
        memcpy(to, &integer, type.scalar_bytes < 8 ? (size_t)type.scalar_bytes : 8); /* little-endian, like a GPU */
}

static double load_number(const void *from, explain_type type) {
    if (is_floating(type)) return cli_load(from, floating_type(type), 0);
    const int bytes = type.scalar_bytes < 8 ? type.scalar_bytes : 8, spare_bits = 64 - 8 * bytes;
    uint64_t bits = 0;
    memcpy(&bits, from, (size_t)bytes);
    return type.scalar == EXPLAIN_SIGNED ? (double)((int64_t)(bits << spare_bits) >> spare_bits) : (double)bits;
}

static double unit_of(int region) { return is_floating(machine.memories[region].type) ? 0.25 : 1; }

/* From 1 to 7 units. Other buffers than A and B stay positive, in case they hold indices. */
static int units_at(int region, int64_t index) {
    uint64_t hash = ((uint64_t)index * EXPLAIN_MOST_REGIONS + (uint64_t)region + 1) * 0x9e3779b97f4a7c15u;
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9u >> 32;
    const bool is_signed =
        machine.trace->regions[region].role < EXPLAIN_C && machine.memories[region].type.scalar != EXPLAIN_UNSIGNED;
    return (1 + (int)(hash % 7)) * (is_signed && hash >> 31 ? -1 : 1);
}

/* C stays zero, for the kernels that add to it. */
void explain_fill(int index) {
    const explain_region *region = &machine.trace->regions[index];
    const explain_memory *memory = &machine.memories[index];
    const int bytes = memory->type.scalar_bytes;
    if (region->role == EXPLAIN_C || memory->type.scalar == EXPLAIN_OPAQUE || bytes > 8) return;
    char encoded[15][8];
    for (int units = -7; units <= 7; units++)
        explain_store_number(encoded[units + 7], memory->type, units * unit_of(index), units);
    for (int64_t i = 0; i < region->bytes / bytes; i++)
        memcpy(memory->data + i * bytes, encoded[units_at(index, i) + 7], (size_t)bytes);
}

/* ---- The values ---- */

typedef struct {
    int64_t checked, wrong, unwritten;
    int64_t first_wrong, first_unwritten;
    double got, expected;
} verdict;

/* The store that wrote this element of C, if any did. */
static explain_stamp writer_of(int64_t element) {
    const explain_memory *c = &machine.memories[machine.matrices[EXPLAIN_C]];
    return c->shadow[element * c->type.scalar_bytes >> c->shadow_shift].write;
}

/* A row of A or a column of B, in units, made when first needed. No unit is zero, so a zero marks it as missing. */
static const int8_t *line_of(explain_role role, int64_t index) {
    static int8_t *lines[2];
    const int64_t k = machine.launch->k, n = machine.launch->n;
    if (!lines[role]) lines[role] = explain_reserve((size_t)(k * (role == EXPLAIN_A ? machine.launch->m : n)));
    int8_t *line = lines[role] + index * k;
    for (int64_t i = line[0] ? k : 0; i < k; i++)
        line[i] = (int8_t)units_at(machine.matrices[role], role == EXPLAIN_A ? index * k + i : i * n + index);
    return line;
}

static double expected_at(int64_t element, double alpha) {
    const int64_t k = machine.launch->k, n = machine.launch->n;
    const int8_t *row = line_of(EXPLAIN_A, element / n), *column = line_of(EXPLAIN_B, element % n);
    int64_t sum = 0;
    for (int64_t i = 0; i < k; i++) sum += row[i] * column[i];
    const double exact = alpha * (double)sum * unit_of(machine.matrices[0]) * unit_of(machine.matrices[1]);
    const explain_type type = machine.memories[machine.matrices[EXPLAIN_C]].type;
    char rounded[16];
    explain_store_number(rounded, type, exact, fabs(exact) < 0x1p62 ? (int64_t)exact : 0);
    return load_number(rounded, type);
}

/* With 16-bit data the sum itself may be rounded at every step. Else only alpha can make it inexact. */
static double tolerance(double expected, double alpha) {
    double roundoff = 0;
    for (int role = EXPLAIN_A; role <= EXPLAIN_C; role++) {
        const explain_type type = machine.memories[machine.matrices[role]].type;
        if (is_floating(type) && type.scalar_bytes == 2)
            roundoff = fmax(roundoff, type.scalar == EXPLAIN_BFLOAT ? 0x1p-8 : 0x1p-11);
    }
    if (!roundoff && alpha != 1) roundoff = 0x1p-24;
    const double k = (double)machine.launch->k;
    return roundoff * (4 * k * fabs(alpha) + 2 * sqrt(k) * fabs(expected));
}

static verdict compare(double alpha) {
    enum { ENOUGH_WRONG = 100000 };
    const explain_memory *c = &machine.memories[machine.matrices[EXPLAIN_C]];
    verdict result = {0};
    for (int64_t element = 0; element < machine.launch->m * machine.launch->n && result.wrong < ENOUGH_WRONG;
         element++) {
        const bool is_written = writer_of(element).time;
        if (!is_written && machine.trace->sample_count) continue;
        const double got = load_number(c->data + element * c->type.scalar_bytes, c->type);
        if (!is_written) {
            if (!result.unwritten++) result.first_unwritten = element;
            continue;
        }
        const double expected = expected_at(element, alpha);
        result.checked++;
        if (got == expected || fabs(got - expected) <= tolerance(expected, alpha) || result.wrong++) continue;
        result.first_wrong = element;
        result.got = got;
        result.expected = expected;
    }
    return result;
}

/* The value of a parameter that is called alpha, else 1. */
static double find_alpha(void) {
    const explain_launch *launch = machine.launch;
    for (const explain_argument *item = launch->arguments; item < launch->arguments + launch->argument_count; item++)
        if (item->role == EXPLAIN_NUMBER && strcasestr(item->name, "alpha")) return item->real;
    return 1;
}

/* ---- What a sample says about the elements that it does not write ---- */

typedef enum { X_ACROSS, X_DOWN, RANK_ACROSS, RANK_DOWN, IN_RUNS, LAYOUT_COUNT } layout;

/* The part of C that `block` owns if every block has a tile like block 0's, laid out this way. It may be empty. */
static explain_box tile_of(uint64_t block, layout order, explain_box first) {
    const explain_launch *launch = machine.launch;
    const int64_t height = first.bottom + 1, width = first.right + 1, rank = (int64_t)block;
    const int64_t across = (launch->n + width - 1) / width, down = (launch->m + height - 1) / height;
    const explain_dim place = explain_place(block, launch->grid);
    const int64_t rows[] = {place.y, place.x, rank / across, rank % down};
    const int64_t columns[] = {place.x, place.y, rank % across, rank / down};
    explain_box tile = {.top = rows[order] * height, .left = columns[order] * width};
    tile.bottom = (tile.top + height < launch->m ? tile.top + height : launch->m) - 1;
    tile.right = (tile.left + width < launch->n ? tile.left + width : launch->n) - 1;
    return tile;
}

/* An element that no block writes, under one layout: -1 if there is none, -2 if the sample does not fit the layout. */
static int64_t find_gap(layout order, const explain_box *written) {
    const explain_launch *launch = machine.launch;
    const explain_trace *trace = machine.trace;
    int64_t gap = -1;
    for (int i = 0; i < trace->sample_count; i++) {
        const explain_box tile = tile_of(trace->samples[i], order, written[0]), box = written[i];
        if (box.is_touched &&
            (box.top != tile.top || box.left != tile.left || box.bottom > tile.bottom || box.right > tile.right))
            return -2;
        for (int64_t row = tile.top; row <= tile.bottom && gap < 0; row++)
            for (int64_t column = tile.left; column <= tile.right && gap < 0; column++)
                if (!writer_of(row * launch->n + column).time) gap = row * launch->n + column;
        if (i == 0 && gap >= 0) return -2;
    }
    const explain_box last = tile_of(explain_volume(launch->grid) - 1, order, written[0]);
    const bool falls_short = last.bottom < launch->m - 1 || last.right < launch->n - 1;
    const bool by_rank = order >= RANK_ACROSS, overshoots = last.top >= launch->m || last.left >= launch->n;
    if (gap < 0 && falls_short && !(by_rank && overshoots)) gap = launch->m * launch->n - 1;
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
            if (!writer_of(element).time) gap = element;
        if (i == 0 && gap >= 0) return -2;
    }
    return gap < 0 && explain_volume(machine.launch->grid) <= (uint64_t)((elements - 1) / run) ? elements - 1 : gap;
}

/* Counts a gap only if every layout that fits the sample has one. */
static int64_t infer_gap(const explain_box *written, bool *is_regular) {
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

/* ---- The verdict ---- */

static explain_where first_store_to_c(void) {
    const explain_trace *trace = machine.trace;
    for (const explain_site *site = trace->sites; site < trace->sites + trace->site_count; site++)
        if (site->is_store && site->region == machine.matrices[EXPLAIN_C]) return site->where;
    return trace->site_count ? trace->sites[0].where : (explain_where){0};
}

static explain_words name_of(int64_t element) {
    const int region = machine.matrices[EXPLAIN_C];
    const explain_memory *c = &machine.memories[region];
    return explain_element_words(region, (uintptr_t)c->data + (uintptr_t)(element * c->type.scalar_bytes));
}

/* What a wrong element would be with other layouts, in units: all by columns, or only B. */
static int64_t other_product(int64_t element, bool all_by_columns) {
    const int64_t m = machine.launch->m, n = machine.launch->n, k = machine.launch->k;
    const int64_t row = all_by_columns ? element % m : element / n, column = all_by_columns ? element / m : element % n;
    int64_t sum = 0;
    for (int64_t i = 0; i < k; i++)
        sum += units_at(machine.matrices[EXPLAIN_A], all_by_columns ? i * m + row : row * k + i) *
               units_at(machine.matrices[EXPLAIN_B], column * k + i);
    return sum;
}

/* Whether the first few written elements all agree with such a product. */
static bool is_other_product(bool all_by_columns) {
    const explain_memory *c = &machine.memories[machine.matrices[EXPLAIN_C]];
    const double unit = find_alpha() * unit_of(machine.matrices[EXPLAIN_A]) * unit_of(machine.matrices[EXPLAIN_B]);
    for (int64_t element = 0, seen = 0; element < machine.launch->m * machine.launch->n && seen < 16; element++) {
        if (!writer_of(element).time) continue;
        const double got = load_number(c->data + element * c->type.scalar_bytes, c->type);
        if (got != unit * (double)other_product(element, all_by_columns)) return false;
        seen++;
    }
    return true;
}

static const char *likely_cause(void) {
    if (is_other_product(true))
        return "; it is right for column-major matrices, so swap A with B and m with n in --args";
    if (is_other_product(false)) return "; it is right for a B stored by columns, but B is by rows here";
    return machine.unset_read ? "; @ reads shared memory that nothing has written" : "";
}

static void report_wrong(verdict result) {
    const explain_site *sites = machine.trace->sites;
    explain_add_fault(EXPLAIN_WRONG_RESULT, sites[writer_of(result.first_wrong).site % EXPLAIN_MOST_SITES].where,
                      machine.unset_read ? &sites[machine.unset_read - 1].where : NULL,
                      "%s is %.9g, but should be %.9g; %lld of the %lld elements checked are wrong%s",
                      name_of(result.first_wrong).text, isnan(result.got) ? NAN : result.got, result.expected,
                      (long long)result.wrong, (long long)result.checked, likely_cause());
}

void explain_check_product(const explain_box *written) {
    char *summary = machine.trace->product;
    const size_t size = sizeof machine.trace->product;
    const bool has_matrices = machine.matrices[0] >= 0 && machine.matrices[1] >= 0 && machine.matrices[2] >= 0;
    if (!machine.launch->m) return;
    if (!has_matrices || (written && machine.has_atomic_c)) {
        snprintf(summary, size, "not checked: %s",
                 has_matrices ? "blocks add to C atomically, and only some were traced; try a smaller --shape"
                              : "--args must hold A, B and C");
        return;
    }
    const verdict result = compare(find_alpha());
    bool is_regular = false;
    const int64_t gap = written ? infer_gap(written, &is_regular) : -1;
    if (result.wrong) report_wrong(result);
    if (result.unwritten)
        explain_add_fault(EXPLAIN_WRONG_RESULT, first_store_to_c(), NULL,
                          "%lld elements of C are never written, first %s; check the guard and the grid",
                          (long long)result.unwritten, name_of(result.first_unwritten).text);
    else if (gap >= 0)
        explain_add_fault(EXPLAIN_WRONG_RESULT, first_store_to_c(), NULL,
                          "%s is never written, to judge by the traced blocks; check the guard and the grid",
                          name_of(gap).text);
    else if (!result.checked)
        explain_add_fault(EXPLAIN_WRONG_RESULT, first_store_to_c(), NULL, "no traced block writes to C");
    const bool is_right = result.checked && !result.wrong && !result.unwritten && gap < 0;
    machine.trace->product_status = is_right ? EXPLAIN_PASSED : EXPLAIN_WRONG;
    snprintf(summary, size, "%s; %lld of C's %lld elements were checked%s", is_right ? "right" : "wrong",
             (long long)result.checked, (long long)machine.launch->m * machine.launch->n,
             written && !is_regular ? ", but not whether the other blocks cover the rest" : "");
}
