/* How each type reaches each scheme's kernels: the planes that its operands become, and the passes over them. */
#ifndef TM_CUDA_RECIPE_H
#define TM_CUDA_RECIPE_H

#include "cuda/abi/params.h"
#include "cuda/plan/table.h"

typedef struct {
    tm_scheme scheme;
    tm_method method; /* the scheme's */
    int32_t type;
    int32_t plane_type; /* 0: the operand is its own plane, and is copied only if its layout does not suit */
    int planes, room;   /* that are loaded; that scratch has room for */
    int products;       /* of pairs of planes, at most */
    int groups;         /* of passes, each with a partial sum of its own */
    int parts;          /* 2 if a complex product runs as a real one of twice the n and k */
    bool has_digits;    /* the planes are the digits of wide integers */
    tm_support pack, splitk_reduce;
    tm_support repack, fix_up; /* of split floats */
    int32_t partial_type;
    int64_t longest_slice_k; /* that keeps a partial sum from wrapping; 0: any */
} tm_recipe;

extern const tm_recipe tm_recipes[TM_SCHEME_COUNT][TM_TYPE_END];

static inline const tm_recipe *tm_recipe_of(tm_scheme scheme, int32_t type) { return &tm_recipes[scheme][type]; }
static inline bool tm_scheme_takes(tm_scheme scheme, int32_t type) { return tm_recipe_of(scheme, type)->planes; }

static inline bool tm_splits_floats(const tm_recipe *recipe) { return recipe->method != TM_METHOD_NATIVE; }

/* Two f16 are not kept, since the other operand decides whether they must be three bf16. */
static inline bool tm_can_be_prepacked(const tm_recipe *recipe) {
    return recipe->has_digits || recipe->method == TM_METHOD_SPLIT;
}

uint32_t tm_types_of(const tm_kernel *kernel);

/* Fills `passes` and `group_start`. Split floats have one pass, in which the kernel takes all planes at once. */
void tm_list_passes(const tm_recipe *recipe, tm_planes_product *product);

#endif
