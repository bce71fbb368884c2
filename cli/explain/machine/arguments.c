/* Turns the items of --args into the values of a kernel's parameters. */
#include <stdio.h>

#include "explain/machine/machine.h"
#include "explain/model/numbers.h"

static void bind_number(const explain_argument *item, explain_type type, void *value) {
    const int bits = 8 * type.bytes;
    const bool is_integer = type.scalar == EXPLAIN_SIGNED || type.scalar == EXPLAIN_UNSIGNED;
    if (type.is_pointer && !(item->is_whole && item->integer == 0))
        explain_misuse("the parameter '%s' is a pointer, but --args gives it %s; write A, B, C or [N]", item->name,
                       item->text);
    if (type.is_pointer) return;
    const int64_t most = bits >= 64 ? INT64_MAX : ((int64_t)1 << (bits - (type.scalar == EXPLAIN_SIGNED))) - 1;
    const int64_t least = type.scalar == EXPLAIN_SIGNED ? -most - 1 : 0;
    if (is_integer && (!item->is_whole || item->integer < least || item->integer > most))
        explain_misuse("the parameter '%s' is a%s %d-bit integer, and cannot hold %s", item->name,
                       least ? "" : "n unsigned", bits, item->text);
    explain_store_number(value, type, item->real, item->integer);
}

static int make_buffer(const explain_argument *item, explain_type type) {
    const bool is_matrix = item->role <= EXPLAIN_ADDEND;
    const explain_type given = machine.launch->types[item->role >= EXPLAIN_C];
    if (given.bytes && (is_matrix || !type.bytes)) type = given;
    if (!is_matrix && !type.bytes) type = (explain_type){true, EXPLAIN_FLOAT, 4, 4, 4};
    if (is_matrix && (type.scalar == EXPLAIN_OPAQUE || item->is_local))
        explain_misuse("the parameter '%s' does not point to numbers in global memory, so it cannot be %s; give their "
                       "--type, or write [N]",
                       item->name, item->text);
    if (is_matrix && machine.matrices[item->role] >= 0) return machine.matrices[item->role];
    explain_region region = {.space = item->is_local ? EXPLAIN_SHARED : EXPLAIN_GLOBAL, .role = item->role};
    snprintf(region.name, sizeof region.name, is_matrix ? "%.1s" : "%s", is_matrix ? item->text : item->name);
    region.element_bytes = is_matrix ? type.scalar_bytes : type.bytes;
    region.bytes = item->integer * region.element_bytes;
    if (is_matrix) region.columns = explain_stored_extent(machine.launch, item->role).columns;
    const int index = explain_add_region(region);
    machine.memories[index].type = type;
    if (is_matrix) machine.matrices[item->role] = index;
    if (item->role <= EXPLAIN_C) machine.trace->types[item->role] = type;
    return index;
}

void explain_bind(int index, explain_type type, void *value) {
    const explain_argument *item = &machine.launch->arguments[index];
    if (item->box.rows) {
        const int region = make_buffer(item, (explain_type){0});
        const char *mistake =
            explain_bind_map(&explain_the_port, machine.launch, item, machine.memories[region].data, type, value);
        if (mistake) explain_misuse("%s for the parameter '%s': %s", item->text, item->name, mistake);
        return;
    }
    if (!type.is_pointer && (type.scalar == EXPLAIN_OPAQUE || type.scalar_bytes != type.bytes))
        explain_misuse("the parameter '%s' is a struct; list its fields in braces, as in {m,k,A}, or give a tensor "
                       "map's box, as in A:128x64",
                       item->name);
    if (item->role == EXPLAIN_NUMBER) {
        bind_number(item, type, value);
        return;
    }
    if (!type.is_pointer)
        explain_misuse("the parameter '%s' is a number, but --args gives it %s", item->name, item->text);
    memcpy(value, &machine.memories[make_buffer(item, type)].data, sizeof(char *));
}
