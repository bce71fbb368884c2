// From sm_90 on: a store to another block of the cluster, which arrives at a barrier there.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

DEVICE void store_and_arrive_in_block(uint32_t address, uint4 words, uint32_t barrier) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%5], 16;"
                 "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];"
                 :
                 : "r"(address), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w), "r"(barrier)
                 : "memory");
}
