/* The public structs that open with `size`. A caller built against an earlier release passes a smaller one, and one
 * built against a later release a larger one. */
#ifndef TM_SIZED_H
#define TM_SIZED_H

#include "tilemm.h"

typedef struct {
    size_t first_bytes, known_bytes; /* in the struct's first release, and in this one */
} tm_struct_sizes;

/* `last` is the field with which the struct ended when it was first released. */
#define TM_SIZES(type, last) ((tm_struct_sizes){offsetof(type, last) + sizeof(((type *)0)->last), sizeof(type)})

/* A struct that the library reads: whatever follows the known bytes must be zero. */
tilemm_status tm_check_sized_input(const char *name, const void *given, tm_struct_sizes sizes);

/* Gives the struct itself if it has every field; else a copy in `room`, in which the later fields are zero. */
const void *tm_padded_input(const void *given, void *room, size_t known_bytes);

/* A struct that the library fills. */
tilemm_status tm_check_sized_output(const char *name, const void *given, tm_struct_sizes sizes);

/* Copies the fields that both the caller and this release know, but not the size. */
void tm_fill_sized_output(void *given, const void *from, size_t known_bytes);

#endif
