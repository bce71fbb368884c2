// A load that leaves its register alone unless it is wanted. No branch comes between several.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

DEVICE void load_float_if(bool wanted, const float *from, float &value) {
    asm volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %2, 0; @wanted ld.global.f32 %0, [%1]; }"
                 : "+f"(value)
                 : "l"(from), "r"(uint32_t(wanted)));
}
