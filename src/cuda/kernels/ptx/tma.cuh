// The Tensor Memory Accelerator (TMA) and stmatrix, from sm_90 on.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

DEVICE void tma_prefetch_map(const tm_tensor_map &map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

// A multicast delivers to the same address, and the same barrier, in each block whose bit is set in `receivers`.
template <bool Multicast>
DEVICE void tma_load(uint32_t to, const tm_tensor_map &map, int x, int y, int z, uint32_t barrier, uint16_t receivers,
                     bool wanted) {
    if constexpr (Multicast) {
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %7, 0;"
                     "  @p cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6; }"
                     :
                     : "r"(to), "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier), "h"(receivers), "r"(+wanted)
                     : "memory");
    } else {
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %6, 0;"
                     "  @p cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3, %4}], [%5]; }"
                     :
                     : "r"(to), "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier), "r"(+wanted)
                     : "memory");
    }
}

// Makes this thread's shared-memory stores visible to TMA and to wgmma.
DEVICE void publish_shared_writes() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Sets `policy` from an operand of the statement: what is streaming leaves L2 first.
#define TM_STORE_POLICY(streaming)                                                                                     \
    " .reg .pred p; .reg .b64 first, policy; setp.ne.u32 p, " streaming ", 0;"                                         \
    " createpolicy.fractional.L2::evict_first.b64 first; createpolicy.fractional.L2::evict_normal.b64 policy;"         \
    " selp.b64 policy, first, policy, p;"

DEVICE void tma_store(const tm_tensor_map &map, int x, int y, int z, uint32_t from, bool streaming) {
    asm volatile("{" TM_STORE_POLICY("%5") "  cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint "
                                           "[%0, {%1, %2, %3}], [%4], policy;"
                                           "  cp.async.bulk.commit_group; }"
                 :
                 : "l"(&map), "r"(x), "r"(y), "r"(z), "r"(from), "r"(+streaming)
                 : "memory");
}

DEVICE void store_if(bool wanted, void *to, uint4 words, bool streaming) {
    asm volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %5, 0;" TM_STORE_POLICY(
                     "%6") "  @wanted st.global.L2::cache_hint.v4.u32 [%0], {%1, %2, %3, %4}, policy; }"
                 :
                 : "l"(to), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w), "r"(+wanted), "r"(+streaming));
}
#undef TM_STORE_POLICY

// Waits until all but the last `Pending` stores of this thread have read their source.
template <int Pending> DEVICE void tma_store_wait() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

DEVICE void store_words(uint32_t address, uint32_t first, uint32_t second) {
    asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address), "r"(first), "r"(second) : "memory");
}

// Four 8 x 8 matrices of 16-bit elements; lane i gives the address of row i % 8 of matrix i / 8.
DEVICE void store_matrices(uint32_t address, uint32_t first, uint32_t second, uint32_t third, uint32_t fourth) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(address), "r"(first), "r"(second), "r"(third), "r"(fourth)
                 : "memory");
}
