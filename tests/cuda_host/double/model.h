/* What the files that play kernels share: matrices in the double's memory, and the epilogue. */
#ifndef DOUBLE_MODEL_H
#define DOUBLE_MODEL_H

#include <math.h>

#include "cuda/abi/params.h"

#include "inside.h"

/* A stack of matrices whose addresses have been checked. `origin` is NULL if it is absent or has no contents. */
typedef struct {
    char *origin;
    tilemm_type type;
    bool conjugated;
    int64_t strides[3];
} grid;

typedef struct {
    grid c, d, bias;
    number alpha, beta;
    bool relu;
} epilogue;

grid of_operand(const char *kernel, tm_operand x, int64_t skipped, int64_t batch, int64_t mn_size, int64_t k);
grid of_view(const char *kernel, tm_view x, int64_t batch, int64_t m, int64_t n);
char *address(const grid *x, int64_t batch, int64_t row, int64_t column);
number get(const grid *x, int64_t batch, int64_t row, int64_t column);
number multiply_add(number a, number b, number c);
number *copy_rows(const grid *x, int64_t batch, int64_t mn_size, int64_t first_k, int64_t depth);
epilogue of_epilogue(const char *kernel, const tm_epilogue *out, int64_t batch, int64_t m, int64_t n);
void apply_epilogue(const epilogue *out, int64_t batch, int64_t row, int64_t column, number sum);

static inline bool starts_with(const char *name, const char *start) { return strncmp(name, start, strlen(start)) == 0; }

/* In experts.c. */
bool play_expert_kernel(const char *name, const void *arguments);

static inline bool is_quantised_kernel(const char *name) { return strstr(name, "_fp8_") || strstr(name, "_scaled_"); }

/* In grouped.c. `launch` is NULL unless the kernel is a Hopper one with the longer argument. */
void multiply_extended(const char *kernel, const tm_planes_product *planes, const tm_hopper_extended *launch);
int32_t *integers(const char *kernel, const void *array, int64_t count);
int64_t row_at(const int32_t *rows, int64_t row, uint32_t last_row);
int64_t column_of_part(int32_t gate, int64_t cols, int64_t col, int part);
void store_gated(const grid *d, int64_t batch, int64_t row, int64_t col, double gate, double other, int32_t activation);
bool play_grouped_kernel(const char *name, const void *arguments);

/* In residues.c. The second gives false if the kernel is none of that file's. */
void multiply_residues(const char *kernel, const tm_planes_product *planes);
bool play_residue_kernel(const char *name, const void *arguments);

/* In quantised.c. `rows` are one batch's, from `first_k` on. */
void scale_rows(const char *kernel, const tm_blocks *scales, number *rows, int64_t batch, int64_t mn_size,
                int64_t first_k, int64_t depth);
void check_scales(const char *kernel, const tm_hopper_extended *launch);
bool play_quantised_kernel(const char *name, const void *arguments);

#endif
