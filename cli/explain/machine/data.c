/* Fills the buffers. The data are small multiples of 1/4 (whole numbers in integer types), never zero, so that every
 * order of summation gives the same, exact result, and a term too many or too few always shows. */
#include <math.h>

#include "explain/machine/machine.h"
#include "explain/model/numbers.h"

enum { MOST_UNITS = 7 };

static explain_type type_of(explain_role role) {
    return machine.trace->types[role == EXPLAIN_ADDEND ? EXPLAIN_C : role];
}

double explain_unit_of(explain_role role) { return explain_is_floating(type_of(role)) ? 0.25 : 1; }

/* No hardware adds in 8 bits; it uses f16 at least. */
int explain_least_precision(void) {
    int least = 24;
    for (explain_role role = EXPLAIN_A; role <= EXPLAIN_C; role++) {
        const explain_type type = type_of(role);
        const int precision = type.scalar_bytes == 1 ? 11 : explain_precision(type.scalar, type.scalar_bytes);
        if (explain_is_floating(type) && precision < least) least = precision;
    }
    return least;
}

/* The narrower the types and the longer the sums, the fewer values are used, so that the sums stay exact up to four
 * standard deviations. */
static int most_units(void) {
    static int most;
    if (most) return most;
    const double room = ldexp(1, explain_least_precision()) / (4 * sqrt((double)machine.launch->k));
    for (most = MOST_UNITS; most > 1 && (most + 1) * (2 * most + 1) > 6 * room;) most--;
    return most;
}

/* Other buffers than A and B stay positive, in case they hold indices. */
static inline int units_at(int seed, int64_t index, int most, bool is_signed) {
    uint64_t hash = ((uint64_t)index * 2 * EXPLAIN_MOST_REGIONS + (uint64_t)seed + 1) * 0x9e3779b97f4a7c15u;
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9u >> 32;
    return (1 + (int)((hash & 0xffff) * (uint64_t)most >> 16)) * (1 - (int)(hash >> 31 & is_signed) * 2);
}

static bool is_signed(explain_role role) { return role < EXPLAIN_C && type_of(role).scalar != EXPLAIN_UNSIGNED; }

int explain_units_at(explain_role role, int64_t index) {
    return units_at((int)role, index, role < EXPLAIN_C ? most_units() : MOST_UNITS, is_signed(role));
}

/* The elements from `first` up to `end`, or to the region's. */
static void fill(int index, int64_t first, int64_t end) {
    const explain_region *region = &machine.trace->regions[index];
    const explain_memory *memory = &machine.memories[index];
    const int bytes = memory->type.scalar_bytes, most = region->role < EXPLAIN_C ? most_units() : MOST_UNITS;
    const int seed = (int)region->role + (region->role == EXPLAIN_BUFFER ? index : 0);
    const bool has_signs = is_signed(region->role);
    char encoded[2 * MOST_UNITS + 1][8];
    for (int units = -MOST_UNITS; units <= MOST_UNITS; units++)
        explain_store_number(encoded[units + MOST_UNITS], memory->type, units / 4.0, units);
    if (end > region->bytes / bytes) end = region->bytes / bytes;
    for (int64_t i = first; i < end; i++)
        memcpy(memory->data + i * bytes, encoded[units_at(seed, i, most, has_signs) + MOST_UNITS], (size_t)bytes);
}

void explain_fill_buffers(void) {
    for (int index = 0; index < machine.trace->region_count; index++) {
        const explain_region *region = &machine.trace->regions[index];
        explain_memory *memory = &machine.memories[index];
        if (region->space != EXPLAIN_GLOBAL || memory->type.scalar == EXPLAIN_OPAQUE || memory->type.scalar_bytes > 8)
            continue;
        if (region->role == EXPLAIN_BUFFER)
            fill(index, 0, INT64_MAX);
        else
            memory->is_filled = explain_reserve((size_t)(region->bytes / EXPLAIN_PAGE_BYTES + 1));
        if (machine.launch->engine != EXPLAIN_PTX_ENGINE) explain_fill_pages(index, 0, region->bytes);
    }
}

void explain_fill_pages(int region, int64_t offset, int64_t bytes) {
    const explain_memory *memory = &machine.memories[region];
    for (int64_t page = offset / EXPLAIN_PAGE_BYTES; memory->is_filled && page * EXPLAIN_PAGE_BYTES < offset + bytes;
         page++) {
        if (memory->is_filled[page]) continue;
        const int64_t elements = EXPLAIN_PAGE_BYTES / memory->type.scalar_bytes;
        memory->is_filled[page] = true;
        fill(region, page * elements, (page + 1) * elements);
    }
}

/* A line is made when it is first needed. No element is zero, so a zero marks it as missing. */
const int8_t *explain_line_of(explain_role role, int64_t index, unsigned by_columns) {
    static int8_t *lines[2][2];
    const int64_t k = machine.launch->k, count = role == EXPLAIN_A ? machine.launch->m : machine.launch->n;
    const bool is_k_major = (by_columns >> role & 1) == (role == EXPLAIN_B);
    int8_t **all = &lines[role][is_k_major];
    if (!*all) *all = explain_reserve((size_t)(k * count));
    int8_t *line = *all + index * k;
    for (int64_t i = line[0] ? k : 0; i < k; i++)
        line[i] = (int8_t)explain_units_at(role, is_k_major ? index * k + i : i * count + index);
    return line;
}
