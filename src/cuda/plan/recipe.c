#include "cuda/plan/recipe.h"

#include "base/arithmetic.h"

#define AS_IT_IS(scheme, type, bytes, sum, SUM)                                                                        \
    {                                                                                                                  \
        TM_SCHEME_##scheme, TILEMM_##type, 0, 1, 1, 1, 1, TM_META_NOTHING, TM_SUPPORT_pack_copy##bytes,                \
            TM_SUPPORT_splitk_reduce_##sum, TILEMM_##SUM, 0                                                            \
    }

/* The weight 2^24 of an i64 has four products of up to 2^14 for each k, and its sum must stay below 2^31. */
enum { I64_SLICE_K = 32768 - 256 };

/* clang-format off */
static const tm_recipe direct[] = {
    [TILEMM_F64] = AS_IT_IS(direct, F64, 8, f64, F64),
    [TILEMM_F32] = AS_IT_IS(direct, F32, 4, f32, F32),
    [TILEMM_F16] = AS_IT_IS(direct, F16, 2, f32, F32),
    [TILEMM_BF16] = AS_IT_IS(direct, BF16, 2, f32, F32),
    [TILEMM_I8] = AS_IT_IS(direct, I8, 1, i32, I32),
    [TILEMM_U8] = AS_IT_IS(direct, U8, 1, i32, I32),
    [TILEMM_I32] = AS_IT_IS(direct, I32, 4, i32, I32),
    [TILEMM_I64] = AS_IT_IS(direct, I64, 8, i64, I64),
    [TILEMM_C64] = AS_IT_IS(direct, C64, 8, c64, C64),
    [TILEMM_C128] = AS_IT_IS(direct, C128, 16, c128, C128),
};

static const tm_recipe by_planes[] = {
    AS_IT_IS(bf16, BF16, 2, f32, F32),
    AS_IT_IS(f16, F16, 2, f32, F32),
    AS_IT_IS(tf32, F32, 4, f32, F32),
    AS_IT_IS(int8, I8, 1, i32, I32),
    AS_IT_IS(int8, U8, 1, i32, I32),
    {TM_SCHEME_int8, TILEMM_I32, TILEMM_I8, 4, 10, 1, 1, TM_META_DIGITS,
     TM_SUPPORT_pack_i32_digits, TM_SUPPORT_splitk_reduce_i32, TILEMM_I32, 0},
    {TM_SCHEME_int8, TILEMM_I64, TILEMM_I8, 8, 36, TM_MAX_GROUPS, 1, TM_META_DIGITS,
     TM_SUPPORT_pack_i64_digits, TM_SUPPORT_splitk_reduce_i64_digits, TILEMM_I32, I64_SLICE_K},
    {TM_SCHEME_f32, TILEMM_F32, 0, 1, 6, 1, 1, TM_META_RANGE,
     TM_SUPPORT_pack_copy4, TM_SUPPORT_splitk_reduce_f32, TILEMM_F32, 0},
    {TM_SCHEME_bf16x3, TILEMM_F32, TILEMM_BF16, 3, 6, 1, 1, TM_META_RANGE,
     TM_SUPPORT_pack_f32_bf16x3, TM_SUPPORT_splitk_reduce_f32, TILEMM_F32, 0},
    {TM_SCHEME_bf16x3, TILEMM_C64, TILEMM_BF16, 3, 6, 1, 2, TM_META_RANGE,
     TM_SUPPORT_pack_c64_bf16x3, TM_SUPPORT_splitk_reduce_c64, TILEMM_C64, 0},
    {TM_SCHEME_f16x2, TILEMM_F32, TILEMM_F16, 2, 3, 1, 1, TM_META_SCALES,
     TM_SUPPORT_pack_f32_f16x2, TM_SUPPORT_splitk_reduce_f32, TILEMM_F32, 0},
    {TM_SCHEME_f16x2, TILEMM_C64, TILEMM_F16, 2, 3, 1, 2, TM_META_SCALES,
     TM_SUPPORT_pack_c64_f16x2, TM_SUPPORT_splitk_reduce_c64, TILEMM_C64, 0},
};
/* clang-format on */

const tm_recipe *tm_find_recipe(tm_scheme scheme, int32_t type) {
    if (scheme == TM_SCHEME_direct) return &direct[type];
    for (int i = 0; i < TM_COUNT(by_planes); i++)
        if (by_planes[i].scheme == scheme && by_planes[i].type == type) return &by_planes[i];
    return NULL;
}

uint32_t tm_types_of(const tm_kernel *kernel) {
    uint32_t types = kernel->types;
    for (int i = 0; i < TM_COUNT(by_planes) && !kernel->types; i++)
        if (by_planes[i].scheme == kernel->scheme) types |= 1U << by_planes[i].type;
    return types;
}

uint32_t tm_accuracies_of(tm_scheme scheme) {
    const uint32_t tf32 = 1U << TILEMM_ACCURACY_TF32, fast = tf32 | 1U << TILEMM_ACCURACY_FAST;
    const uint32_t by_default = fast | 1U << TILEMM_ACCURACY_DEFAULT;
    if (scheme == TM_SCHEME_tf32) return tf32;
    if (scheme == TM_SCHEME_f16x2) return fast;
    return scheme == TM_SCHEME_bf16x3 || scheme == TM_SCHEME_f32 ? by_default
                                                                 : by_default | 1U << TILEMM_ACCURACY_STRICT;
}

/* Digits i and j have the weight 2^(8 (i + j)). The highest weight goes first, and the sum is shifted before each lower
 * one. That is exact modulo 2^32: enough for an i32, and for the weights of an i64 from 2^32 up. Its four lower weights
 * need their carries, so each is a group of its own. */
void tm_list_passes(const tm_recipe *recipe, tm_planes_product *product) {
    const int digits = recipe->meta == TM_META_DIGITS ? recipe->planes : 1;
    uint8_t count = 0, group = 0;
    for (int weight = digits - 1; weight >= 0; weight--) {
        const bool starts_group = weight == digits - 1 || weight < recipe->groups - 1;
        if (starts_group) product->group_start[group++] = count;
        for (int a = 0; a <= weight; a++)
            product->passes[count++] = (tm_pass){(uint8_t)a, (uint8_t)(weight - a), a == 0 && !starts_group ? 8 : 0, 0};
    }
    product->group_start[group] = count;
}
