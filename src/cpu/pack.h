/* Copies part of an operand into the form that a kernel reads, converting or conjugating on the way. */
#ifndef TM_CPU_PACK_H
#define TM_CPU_PACK_H

#include "cpu/routines.h"

/* What is done to each element. */
typedef struct {
    const tm_routines *routines;
    tm_conversion conversion;
    const tm_limb *limb; /* for TM_CUT_LIMB */
} tm_converter;

/* A block of A or B. Its lanes are A's rows or B's columns; its depth runs along k. */
typedef struct {
    tm_converter how;
    const char *data;
    int64_t lanes, depth, lane_stride_bytes, depth_stride_bytes, element_bytes;
    tm_cell cell;
} tm_block;

/* Both fill the last cell along k with zeros. */
void tm_pack_lines(const tm_block *block, char *to, int64_t line_bytes);
/* Panels narrower than a vector need a block whose lanes are contiguous. */
void tm_pack_panels(const tm_block *block, const tm_panels *to);

/* Elements at a fixed distance from each other. */
typedef struct {
    char *data;
    int64_t stride_bytes, element_bytes;
} tm_run;

void tm_copy_run(tm_run to, tm_run from, int64_t count);
/* Converts `count` elements into contiguous ones of `to_element_bytes` each. */
void tm_read_run(const tm_converter *how, char *to, int64_t to_element_bytes, tm_run from, int64_t count);

#endif
