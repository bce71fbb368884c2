/* How each type reaches each scheme's kernels: the planes that its operands become, and the passes over them. */
#ifndef TM_CUDA_RECIPE_H
#define TM_CUDA_RECIPE_H

#include "cuda/abi/params.h"
#include "cuda/plan/table.h"

typedef enum {
    TM_META_NOTHING,
    TM_META_DIGITS, /* the highest digit that each operand uses */
    TM_META_RANGE,  /* the rows that the general kernel must fix up */
    TM_META_SCALES  /* those, and each row's largest magnitude */
} tm_meta_kind;

typedef struct {
    tm_scheme scheme;
    int32_t type;
    int32_t plane_type; /* 0: the operand is its own plane, and is copied only if its layout does not suit */
    int planes;
    int products; /* of pairs of planes, at most */
    int groups;   /* of passes, each with a partial sum of its own */
    int parts;    /* 2 if a complex product runs as a real one of twice the n and k */
    tm_meta_kind meta;
    tm_support pack, splitk_reduce;
    int32_t partial_type;
    int64_t longest_slice_k; /* that keeps a partial sum from wrapping; 0: any */
} tm_recipe;

/* NULL if the scheme does not take the type. */
const tm_recipe *tm_find_recipe(tm_scheme scheme, int32_t type);

uint32_t tm_types_of(const tm_kernel *kernel);
uint32_t tm_accuracies_of(tm_scheme scheme);

/* Fills `passes` and `group_start`. Split floats have one pass, in which the kernel takes all planes at once. */
void tm_list_passes(const tm_recipe *recipe, tm_planes_product *product);

#endif
