/* Facts about element types. Every function here takes a valid type. */
#ifndef TM_TYPES_H
#define TM_TYPES_H

#include <stdbool.h>

#include "tilemm.h"

static inline bool tm_is_type(int32_t type) { return type >= TILEMM_F64 && type <= TILEMM_C128; }
static inline bool tm_is_half(int32_t type) { return type == TILEMM_F16 || type == TILEMM_BF16; }
static inline bool tm_is_byte(int32_t type) { return type == TILEMM_I8 || type == TILEMM_U8; }
static inline bool tm_is_integer(int32_t type) { return tm_is_byte(type) || type == TILEMM_I32 || type == TILEMM_I64; }
static inline bool tm_is_complex(int32_t type) { return type == TILEMM_C64 || type == TILEMM_C128; }

typedef struct {
    const char *name;
    int bytes;
} tm_type_facts;

extern const tm_type_facts tm_types[TILEMM_C128 + 1];

static inline int64_t tm_element_bytes(const tilemm_matrix *matrix) { return tm_types[matrix->type].bytes; }

#endif
