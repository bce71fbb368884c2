/* Rows by index and the gate as passes over memory, for a back end that does not fuse them with this product. */
#ifndef TM_LOWERING_UNFUSED_H
#define TM_LOWERING_UNFUSED_H

#include "lowering/panels.h"

/* Copies the picked rows of A, and of its scales and zero points, and multiplies the copies. */
extern const tm_lowering_method tm_gathering;

/* Makes both parts in the accumulator's type, with C and the bias, and joins them with one rounding. */
extern const tm_lowering_method tm_gating;

#endif
