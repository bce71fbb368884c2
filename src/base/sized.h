/* The public structs that open with `size`. A caller built against a later release passes a larger one. */
#ifndef TM_SIZED_H
#define TM_SIZED_H

#include "tilemm.h"

/* A struct that the library reads: whatever follows the `known_bytes` must be zero. */
tilemm_status tm_check_sized_input(const char *name, const void *given, size_t known_bytes);

/* A struct that the library fills. */
tilemm_status tm_check_sized_output(const char *name, const void *given, size_t known_bytes);

/* Copies all of `from` but its size. Fields that this release does not know are left alone. */
void tm_fill_sized_output(void *given, const void *from, size_t known_bytes);

#endif
