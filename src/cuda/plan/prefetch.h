/* How much of its operands a kernel asks L2 for while the kernel before it ends. */
#ifndef TM_CUDA_PREFETCH_H
#define TM_CUDA_PREFETCH_H

#include "cuda/plan/arguments.h"

/* Of an operand of this size: about what memory delivers while a kernel starts. More would delay the loads that are
 * needed first, above all in the Hopper kernel, whose blocks have no room to start beside the last kernel's. */
static inline double tm_prefetched_bytes(const tm_kernel *kernel, double bytes) {
    if (kernel->pipe == TM_PIPE_WGMMA) return bytes < 0x1p19 ? bytes : 0x1p19;
    return bytes <= 0x1p22 ? bytes : 0x1p21;
}

/* Fills in the prefetches of a product whose operands and schedule are set. */
void tm_set_prefetches(const tm_panel *panel, tm_product *product);

#endif
