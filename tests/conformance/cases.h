/* The list of cases for a device. */
#ifndef CASES_H
#define CASES_H

#include "case.h"

typedef enum { EFFORT_SMALL, EFFORT_QUICK, EFFORT_FULL } effort;

/* One way to multiply. */
typedef struct {
    tilemm_type a, b, d;
    tilemm_accuracy accuracy;
    scaling_case scalings[2];
} mode;

extern const mode modes[];
extern const int mode_count;

typedef struct {
    effort level;
    tilemm_device_info device;
    const tilemm_kernel_info *kernels;
    int kernel_count;
    const char *name_glob, *type_name; /* NULL: all */

    test_case *cases;
    int count, capacity;
    uint64_t offered; /* counts the cases that were filtered out too, so that no filter changes a case's data */
} case_list;

static inline bool is_fast_f64(tilemm_type type, tilemm_accuracy accuracy) {
    return types[type].precision == 53 && accuracy == TILEMM_ACCURACY_FAST;
}

bool kernel_serves(const tilemm_kernel_info *kernel, tilemm_type type, tilemm_accuracy accuracy);

/* D = A B on small whole numbers, exactly, by rows. */
test_case plain_case(const char *name, const mode *how, int64_t m, int64_t n, int64_t k);
void set_layouts(test_case *test, const char *layouts);

/* Sets what A and B hold, and whether the result is still exact. */
void set_data(test_case *test, data_kind a, data_kind b);

/* Adds alpha, beta with C, and a bias that is broadcast along `bias_broadcast`. Follows set_data. */
void add_epilogue(test_case *test, unsigned bias_broadcast);

static inline number whole(int64_t value) { return (number){.real = (double)value, .integer = value}; }

/* Keeps the case if the device, the filters and the level `needed` allow it. */
void add_case(case_list *list, effort needed, test_case test);

bool takes_modulus(const case_list *list);
uint64_t random_modulus(const mode *how, uint64_t *random);

void add_all_cases(case_list *list);
void add_random_cases(case_list *list, int count, uint64_t seed);

/* The families that add_all_cases is made of. */
void add_known_faults(case_list *list, const mode *how);
void add_tile_edges(case_list *list, const mode *how, tile_shape tile, effort needed);
void add_many_tiles(case_list *list, const mode *how, tile_shape tile, effort needed);
void add_forced_plans(case_list *list, const mode *how, tile_shape tile, effort needed);
void add_shapes(case_list *list, const mode *how, effort needed);
void add_epilogues(case_list *list, const mode *how, effort needed);
void add_floating_values(case_list *list, const mode *how, effort needed);
void add_ranges(case_list *list, const mode *how);
void add_integer_values(case_list *list, const mode *how);
void add_modular_cases(case_list *list, const mode *how);
void add_residue_cases(case_list *list, const mode *how);
void add_grouped_cases(case_list *list, const mode *how, effort needed);
void add_packed_cases(case_list *list, const mode *how);
void add_quantised_cases(case_list *list);
void add_second_calls(case_list *list, const mode *how, effort needed);

#define ALIGNED_LAYOUTS "rrrr rcrr crrr ccrr"
#define ODD_LAYOUTS "RRRR RCRR CRRR CCRR"

#endif
