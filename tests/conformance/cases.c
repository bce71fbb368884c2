#include "cases.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "scales.h"

/* A quick run gives a kernel most cases in the first of these that it serves, and fewer in the others. */
const mode modes[] = {
    {TILEMM_BF16, TILEMM_BF16, TILEMM_BF16, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_BF16, TILEMM_BF16, TILEMM_F32, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_F16, TILEMM_F16, TILEMM_F16, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_F16, TILEMM_F16, TILEMM_F32, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_F32, TILEMM_F32, TILEMM_F32, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_F32, TILEMM_F32, TILEMM_F32, .accuracy = TILEMM_ACCURACY_STRICT},
    {TILEMM_F32, TILEMM_F32, TILEMM_F32, .accuracy = TILEMM_ACCURACY_FAST},
    {TILEMM_F32, TILEMM_F32, TILEMM_F32, .accuracy = TILEMM_ACCURACY_TF32},
    {TILEMM_F64, TILEMM_F64, TILEMM_F64, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_I8, TILEMM_I8, TILEMM_I32, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_I8, TILEMM_U8, TILEMM_I32, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_U8, TILEMM_U8, TILEMM_I32, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_U8, TILEMM_I8, TILEMM_I32, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_I32, TILEMM_I32, TILEMM_I32, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_I64, TILEMM_I64, TILEMM_I64, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_C64, TILEMM_C64, TILEMM_C64, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_C64, TILEMM_C64, TILEMM_C64, .accuracy = TILEMM_ACCURACY_STRICT},
    {TILEMM_C64, TILEMM_C64, TILEMM_C64, .accuracy = TILEMM_ACCURACY_FAST},
    {TILEMM_C64, TILEMM_C64, TILEMM_C64, .accuracy = TILEMM_ACCURACY_TF32},
    {TILEMM_C128, TILEMM_C128, TILEMM_C128, .accuracy = TILEMM_ACCURACY_DEFAULT},
    {TILEMM_F64, TILEMM_F64, TILEMM_F64, .accuracy = TILEMM_ACCURACY_FAST},
    {TILEMM_C128, TILEMM_C128, TILEMM_C128, .accuracy = TILEMM_ACCURACY_FAST},
};
const int mode_count = COUNT(modes);

/* In f64 and c128, `fast` differs only by residues, which no other mode takes. */
bool kernel_serves(const tilemm_kernel_info *kernel, tilemm_type type, tilemm_accuracy accuracy) {
    if (types[type].precision == 53 && is_fast_f64(type, accuracy) == !strstr(kernel->name, "_residues_")) return false;
    return kernel->types & 1u << type && (types[type].precision != 24 || kernel->accuracies & 1u << accuracy);
}

void set_layouts(test_case *test, const char *layouts) { snprintf(test->layouts, sizeof test->layouts, "%s", layouts); }

test_case plain_case(const char *name, const mode *how, int64_t m, int64_t n, int64_t k) {
    test_case test = {.name = name, .m = m, .n = n, .k = k, .batch = 1, .accuracy = how->accuracy, .exact = true};
    test.operands[A].type = how->a;
    test.operands[B].type = how->b;
    test.operands[D].type = how->d;
    memcpy(test.scalings, how->scalings, sizeof test.scalings);
    test.alpha = whole(1);
    set_layouts(&test, ALIGNED_LAYOUTS);
    return test;
}

static bool is_whole(data_kind data) {
    return data == DATA_SMALL || data == DATA_WHOLE || data == DATA_CONSTANT || data == DATA_COUNTING ||
           data == DATA_PERMUTATION || data == DATA_ONE_VALUE || data == DATA_POISON;
}

void set_data(test_case *test, data_kind a, data_kind b) {
    test->operands[A].data = a;
    test->operands[B].data = b;
    test->exact = is_integer(test->operands[D].type) || (is_whole(a) && is_whole(b));
}

void add_epilogue(test_case *test, unsigned bias_broadcast) {
    const tilemm_type type = test->operands[D].type;
    const data_kind data = is_integer(type) || !test->exact ? DATA_NORMAL : DATA_SMALL;
    test->operands[C] = (operand_case){.type = type, .data = data};
    test->operands[BIAS] = (operand_case){.type = type, .data = data, .broadcast = bias_broadcast};
    if (is_integer(type)) {
        test->alpha = whole(type == TILEMM_I64 ? -0x123456789abcdef : -0x1234567);
        test->beta = whole(type == TILEMM_I64 ? 0x7edcba9876543211 : 0x76543211);
        return;
    }
    test->alpha = test->exact ? (number){.real = -2, .imag = 1} : (number){.real = 0.3f, .imag = -0.1f};
    test->beta = test->exact ? (number){.real = 3, .imag = -2} : (number){.real = -0.7f, .imag = 0.4f};
    if (!types[type].is_complex) test->alpha.imag = test->beta.imag = 0;
}

void add_case(case_list *list, effort needed, test_case test) {
    const tilemm_type type = test.operands[A].type;
    test.seed += list->offered++;
    if (test.scalings[B].is_packed && !is_quantised(&test)) test.operands[B].broadcast |= BATCHES;
    if (needed > list->level || !(list->device.types & 1u << type)) return;
    if ((is_quantised(&test) || test.scalings[B].is_packed) && !(list->device.types & 1u << TILEMM_E4M3)) return;
    if (list->name_glob && fnmatch(list->name_glob, test.name, 0) != 0) return;
    if (list->type_name && strcmp(list->type_name, types[type].name) != 0) return;
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 1024;
        test_case *cases = allocate((size_t)list->capacity * sizeof test);
        if (list->cases) memcpy(cases, list->cases, (size_t)list->count * sizeof test);
        free(list->cases);
        list->cases = cases;
    }
    test.tight |= list->level == EFFORT_SMALL;
    list->cases[list->count++] = test;
}

static tile_shape tile_of(const tilemm_kernel_info *kernel) {
    return (tile_shape){kernel->tile_m, kernel->tile_n, kernel->tile_k};
}

/* Whether no earlier mode (with inputs of the same type, if `same_inputs`) is served by the kernel. */
static bool is_first_mode(const tilemm_kernel_info *kernel, const mode *how, bool same_inputs) {
    for (const mode *earlier = modes; earlier < how; earlier++)
        if ((!same_inputs || earlier->a == how->a) && kernel_serves(kernel, earlier->a, earlier->accuracy))
            return false;
    return true;
}

typedef void tile_family(case_list *list, const mode *how, tile_shape tile, effort needed);

/* The family gets EFFORT_SMALL for a kernel's first mode, EFFORT_QUICK for its first with each other input type, and
 * EFFORT_FULL for the rest. */
static void for_each_tile(case_list *list, tile_family *add) {
    for (const mode *how = modes; how < modes + mode_count; how++)
        for (int first = 0; first < list->kernel_count; first++) {
            const tile_shape tile = tile_of(&list->kernels[first]);
            effort needed = EFFORT_FULL;
            bool is_new = kernel_serves(&list->kernels[first], how->a, how->accuracy);
            for (int index = 0; is_new && index < list->kernel_count; index++) {
                const tilemm_kernel_info *kernel = &list->kernels[index];
                const tile_shape other = tile_of(kernel);
                if (memcmp(&tile, &other, sizeof tile) != 0 || !kernel_serves(kernel, how->a, how->accuracy)) continue;
                is_new = index >= first;
                if (is_first_mode(kernel, how, true)) needed = (effort)least(needed, EFFORT_QUICK);
                if (is_first_mode(kernel, how, false)) needed = EFFORT_SMALL;
            }
            if (is_new) add(list, how, tile, needed);
        }
}

/* Modes that differ from another in little but a flag. */
static effort effort_for(const mode *how) {
    const bool minor = how->a != how->b || (how->a == TILEMM_F16 && how->d == TILEMM_F32) ||
                       (how->a == TILEMM_C64 && how->accuracy != TILEMM_ACCURACY_DEFAULT) ||
                       is_fast_f64(how->a, how->accuracy);
    return minor ? EFFORT_FULL : EFFORT_QUICK;
}

/* Plain cases come first, so that the first failure shown is a simple one. */
void add_all_cases(case_list *list) {
    for_each_tile(list, add_tile_edges);
    for (const mode *how = modes; how < modes + mode_count; how++) {
        add_known_faults(list, how);
        add_shapes(list, how, effort_for(how));
        add_epilogues(list, how, effort_for(how));
        if (is_integer(how->a))
            add_integer_values(list, how);
        else
            add_floating_values(list, how, effort_for(how));
        add_ranges(list, how);
        add_packed_cases(list, how);
    }
    for_each_tile(list, add_many_tiles);
    for (const mode *how = modes; how < modes + mode_count; how++) add_second_calls(list, how, effort_for(how));
    for (const mode *how = modes; how < modes + mode_count; how++)
        if (is_integer(how->a)) add_modular_cases(list, how);
    for (const mode *how = modes; how < modes + mode_count; how++) add_grouped_cases(list, how, effort_for(how));
    add_quantised_cases(list);
    if (strncmp(list->device.id, "cuda", 4) != 0) return;
    for_each_tile(list, add_forced_plans);
    for (const mode *how = modes; how < modes + mode_count; how++) add_residue_cases(list, how);
}
