#include "base/types.h"

const tm_type_facts tm_types[TILEMM_C128 + 1] = {
    [TILEMM_ABSENT] = {"absent", 0}, [TILEMM_F64] = {"f64", 8}, [TILEMM_F32] = {"f32", 4},    [TILEMM_F16] = {"f16", 2},
    [TILEMM_BF16] = {"bf16", 2},     [TILEMM_I8] = {"i8", 1},   [TILEMM_U8] = {"u8", 1},      [TILEMM_I32] = {"i32", 4},
    [TILEMM_I64] = {"i64", 8},       [TILEMM_C64] = {"c64", 8}, [TILEMM_C128] = {"c128", 16},
};

const char *tilemm_type_name(int32_t type) { return tm_is_type(type) ? tm_types[type].name : NULL; }

size_t tilemm_type_size(int32_t type) { return tm_is_type(type) ? (size_t)tm_types[type].bytes : 0; }
