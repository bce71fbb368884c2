/* An operand's place in memory: its strides, the guard bands around it, and the moves to and from dense tables. */
#ifndef LAYOUT_H
#define LAYOUT_H

#include "data.h"

typedef struct {
    tilemm_matrix matrix; /* `offset` counts from the start of the image; `data` is not set */
    extent size;
    size_t image_bytes;
    unsigned char guard; /* fills every byte of the image that is no element */
} layout;

/* case.h lists the letters. */
layout make_layout(const test_case *test, int operand, char letter);

void write_image(const layout *place, const table *values, char *image);

/* Moves the elements to `dense`, by rows, and leaves guard bytes in their place. */
void take_elements(const layout *place, char *image, char *dense);

/* The offset of the first byte that is not `guard`, or -1. */
int64_t first_damage(const char *image, size_t bytes, unsigned char guard);

#endif
