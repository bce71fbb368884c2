/* One element of any type, to and from double. `index` counts elements of `type` from `data`. */
#ifndef CLI_ELEMENT_H
#define CLI_ELEMENT_H

#include <stdbool.h>

#include "tilemm.h"

static inline bool cli_is_integer(tilemm_type type) { return type >= TILEMM_I8 && type <= TILEMM_I64; }
static inline bool cli_is_fp8(tilemm_type type) { return type == TILEMM_E4M3 || type == TILEMM_E5M2; }
static inline bool cli_is_complex(tilemm_type type) { return type == TILEMM_C64 || type == TILEMM_C128; }

/* The type of a product of `type`: I32 for the 8-bit types, else the same. */
static inline tilemm_type cli_product_type(tilemm_type type) {
    return type == TILEMM_I8 || type == TILEMM_U8 ? TILEMM_I32 : type;
}

double cli_load(const void *data, tilemm_type type, int64_t index);          /* the real part; I64 may be rounded */
double cli_load_imag(const void *data, tilemm_type type, int64_t index);     /* 0 for a real type */
int64_t cli_load_integer(const void *data, tilemm_type type, int64_t index); /* integer types only; exact */

/* Floating types round once, to nearest even, and overflow to Inf. For an integer type, `real` must be a whole number
 * within the range of I64, and wraps. Real types ignore `imag`. */
void cli_store(void *data, tilemm_type type, int64_t index, double real, double imag);
void cli_store_integer(void *data, tilemm_type type, int64_t index, int64_t value); /* integer types only; wraps */

#endif
