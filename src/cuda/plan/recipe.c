#include "cuda/plan/recipe.h"

#include <assert.h>

#define METHOD(name, input, method, ...) METHOD_OF_##name = TM_METHOD_##method,
enum { METHOD_OF_direct = TM_METHOD_NATIVE, TM_SCHEMES(METHOD) };

#define RECIPE(scheme_, type_, pack_, reduce, partial, ...)                                                            \
    [TM_SCHEME_##scheme_][TILEMM_##type_] = {.scheme = TM_SCHEME_##scheme_,                                            \
                                             .method = (tm_method)METHOD_OF_##scheme_,                                 \
                                             .type = TILEMM_##type_,                                                   \
                                             .pack = TM_SUPPORT_pack_##pack_,                                          \
                                             .splitk_reduce = TM_SUPPORT_splitk_reduce_##reduce,                       \
                                             .partial_type = TILEMM_##partial,                                         \
                                             __VA_ARGS__},

#define AS_IT_IS(scheme, type, pack, reduce, partial)                                                                  \
    RECIPE(scheme, type, pack, reduce, partial, .planes = 1, .room = 1, .products = 1, .groups = 1, .parts = 1)
#define DIRECT(type, pack, reduce, partial) AS_IT_IS(direct, type, pack, reduce, partial)

/* Pairs of digits whose weight is past the type's end are left out. */
#define DIGITS(type, pack, reduce, digits, groups_, slice_k)                                                           \
    RECIPE(int8, type, pack, reduce, I32, .plane_type = TILEMM_I8, .has_digits = true, .planes = (digits),             \
           .room = (digits), .products = (digits) * ((digits) + 1) / 2, .groups = (groups_), .parts = 1,               \
           .longest_slice_k = (slice_k))

#define SPLIT(scheme, type, name, pack, plane, parts_)                                                                 \
    RECIPE(scheme, type, pack, name, type, .plane_type = TILEMM_##plane, .planes = TM_PLANES_OF_##scheme,              \
           .room = TM_ROOM_OF_##scheme, .products = TM_PRODUCTS_OF_##scheme, .groups = 1, .parts = (parts_),           \
           .repack = TM_SUPPORT_repack_##name, .fix_up = TM_SUPPORT_fix_up_##name)

/* Partial sums are already scaled. */
#define SCALED(scheme, type, slice_k)                                                                                  \
    RECIPE(scheme, type, copy1, f32, F32, .planes = 1, .room = 1, .products = 1, .groups = 1, .parts = 1,              \
           .longest_slice_k = (slice_k))

/* The weight 2^24 of an i64 has four products of up to 2^14 for each k, and its sum must stay below 2^31. */
enum { I64_SLICE_K = 32768 - 256 };

/* clang-format off */
/* X(type, the kernel that repacks it, the one that adds its partial sums, their type) */
#define DIRECT_RECIPES(X) \
    X(F64, copy8, f64, F64) \
    X(F32, copy4, f32, F32) \
    X(F16, copy2, f32, F32) \
    X(BF16, copy2, f32, F32) \
    X(I8, copy1, i32, I32) \
    X(U8, copy1, i32, I32) \
    X(I32, copy4, i32, I32) \
    X(I64, copy8, i64, I64) \
    X(C64, copy8, c64, C64) \
    X(C128, copy16, c128, C128)

const tm_recipe tm_recipes[TM_SCHEME_COUNT][TM_TYPE_END] = {
    DIRECT_RECIPES(DIRECT)
    AS_IT_IS(bf16, BF16, copy2, f32, F32)
    AS_IT_IS(f16, F16, copy2, f32, F32)
    AS_IT_IS(tf32, F32, copy4, f32, F32)
    AS_IT_IS(int8, I8, copy1, i32, I32)
    AS_IT_IS(int8, U8, copy1, i32, I32)
    DIGITS(I32, i32_digits, i32, 4, 1, 0)
    DIGITS(I64, i64_digits, i64_digits, 8, TM_MAX_GROUPS, I64_SLICE_K)
    SPLIT(f32, F32, f32, copy4, ABSENT, 1)
    SPLIT(bf16x3, F32, f32, f32_bf16x3, BF16, 1)
    SPLIT(bf16x3, C64, c64, c64_bf16x3, BF16, 2)
    SPLIT(f16x2, F32, f32, f32_f16x2, F16, 1)
    SPLIT(f16x2, C64, c64, c64_f16x2, F16, 2)
    SCALED(scaled_int8, I8, 65536) /* products of up to 128 x 255 */
    SCALED(scaled_int8, U8, 32768) /* of up to 255 x 255 */
    SCALED(fp8, E4M3, 0)
    SCALED(fp8, E5M2, 0)
    SCALED(fp8_fast, E4M3, 0)
    SCALED(fp8_fast, E5M2, 0)
};
/* clang-format on */

static_assert((0 DIRECT_RECIPES(TM_OR_TYPE)) == TM_PLAIN_TYPES, "a type has no row in DIRECT_RECIPES");

uint32_t tm_types_of(const tm_kernel *kernel) {
    uint32_t types = kernel->types;
    for (int32_t type = 0; type < TM_TYPE_END && !kernel->types; type++)
        if (tm_scheme_takes(kernel->scheme, type)) types |= 1U << type;
    return types;
}

/* Digits i and j have the weight 2^(8 (i + j)). The highest weight goes first, and the sum is shifted before each lower
 * one. That is exact modulo 2^32: enough for an i32, and for the weights of an i64 from 2^32 up. Its four lower weights
 * need their carries, so each is a group of its own. */
void tm_list_passes(const tm_recipe *recipe, tm_planes_product *product) {
    const int digits = recipe->has_digits ? recipe->planes : 1;
    uint8_t count = 0, group = 0;
    for (int weight = digits - 1; weight >= 0; weight--) {
        const bool starts_group = weight == digits - 1 || weight < recipe->groups - 1;
        if (starts_group) product->group_start[group++] = count;
        for (int a = 0; a <= weight; a++)
            product->passes[count++] = (tm_pass){(uint8_t)a, (uint8_t)(weight - a), a == 0 && !starts_group ? 8 : 0, 0};
    }
    product->group_start[group] = count;
}
