// mbarriers and clusters, from sm_90 on.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

DEVICE void barrier_init(uint32_t barrier, uint32_t arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void barrier_publish() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

DEVICE void barrier_wait(uint32_t barrier, uint32_t phase) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }"
        :
        : "r"(barrier), "r"(phase)
        : "memory");
}

DEVICE void barrier_expect_bytes(uint32_t barrier, uint32_t bytes, bool wanted) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1; }"
                 :
                 : "r"(barrier), "r"(bytes), "r"(+wanted)
                 : "memory");
}

// This thread arrives when its asynchronous copies so far are done.
DEVICE void barrier_arrive_after_copies(uint32_t barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

DEVICE uint32_t cluster_rank() {
    uint32_t rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

// The same place in the shared memory of another block of the cluster.
DEVICE uint32_t address_in_block(uint32_t address, uint32_t rank) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}

DEVICE void barrier_arrive_in_cluster(uint32_t barrier, bool arrives) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared::cluster.b64 _, [%0]; }"
                 :
                 : "r"(barrier), "r"(+arrives)
                 : "memory");
}

DEVICE void store_in_cluster(uint32_t address, uint32_t first, uint32_t second, uint32_t third, uint32_t fourth) {
    asm volatile("st.shared::cluster.v4.b32 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(address), "r"(first), "r"(second), "r"(third), "r"(fourth)
                 : "memory");
}

DEVICE void cluster_sync_memory() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// Orders no ordinary memory accesses.
DEVICE void cluster_sync() { asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory"); }

// Lets the other blocks read this block's shared memory, and this block theirs. It need not wait for global memory.
DEVICE void cluster_sync_shared() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
    asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
    cluster_sync();
    asm volatile("fence.acquire.sync_restrict::shared::cluster.cluster;" ::: "memory");
#else
    cluster_sync_memory();
#endif
}

// Loads 4, 8 or 16 bytes from the shared memory of any block of the cluster.
template <class T> DEVICE T load_in_cluster(uint32_t address) {
    uint32_t words[4];
#define TM_LOAD(type, registers)                                                                                       \
    asm volatile("ld.shared::cluster." type " " registers ", [%4];"                                                    \
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])                                      \
                 : "r"(address)                                                                                        \
                 : "memory")
    if constexpr (sizeof(T) == 4) TM_LOAD("u32", "%0");
    if constexpr (sizeof(T) == 8) TM_LOAD("v2.u32", "{%0, %1}");
    if constexpr (sizeof(T) == 16) TM_LOAD("v4.u32", "{%0, %1, %2, %3}");
#undef TM_LOAD
    T value;
    memcpy(&value, words, sizeof value);
    return value;
}

// The same lane each time.
DEVICE bool elect_one_lane() {
    uint32_t elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}
