// From sm_90 on; cluster.cuh has the other operations on mbarriers.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

DEVICE void barrier_arrive_if(bool wanted, uint32_t barrier) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0]; }"
                 :
                 : "r"(barrier), "r"(+wanted)
                 : "memory");
}
