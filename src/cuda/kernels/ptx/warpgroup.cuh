// Warp specialisation and the wgmma fences, on sm_90a. wgmma.cmake generates the wgmma wrappers themselves.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

template <int Count> DEVICE void give_up_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}
template <int Count> DEVICE void claim_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count)); }

// As __syncthreads, but the warps may call it in different places.
DEVICE void sync_block() { asm volatile("barrier.sync 0;" ::: "memory"); }

DEVICE void sync_warpgroup(bool second) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @!p bar.sync 1, 128; @p bar.sync 2, 128; }" ::"r"(+second)
                 : "memory");
}

DEVICE void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending> DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving a use of the accumulators across a wait.
template <int Count> DEVICE void pin(float (&acc)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++) asm volatile("" : "+f"(acc[i])::"memory");
}

template <int Count> DEVICE void pin(uint32_t (&acc)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++) asm volatile("" : "+r"(acc[i])::"memory");
}
