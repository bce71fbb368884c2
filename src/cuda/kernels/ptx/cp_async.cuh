// cp.async, from sm_80 on: copies that bypass the registers. Earlier devices copy at once.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

// Copies 4, 8 or 16 bytes; if not `present`, reads nothing and writes zeros.
template <int Bytes> DEVICE void copy_async(uint32_t to, const void *from, bool present) {
#if __CUDA_ARCH__ >= 800
    asm volatile("{ .reg .pred absent; setp.eq.u32 absent, %3, 0;"
                 "  cp.async.ca.shared.global.L2::128B [%0], [%1], %2, absent; }"
                 :
                 : "r"(to), "l"(from), "n"(Bytes), "r"(uint32_t(present)));
#else
    using Word = std::conditional_t<Bytes == 4, uint32_t, std::conditional_t<Bytes == 8, uint2, uint4>>;
    store_shared(to, present ? __ldg((const Word *)from) : Word{});
#endif
}

// Copies 4, 8 or 16 bytes if `wanted`. It is predicated, so that no branch cuts up the code around it.
template <int Bytes> DEVICE void copy_async_if(bool wanted, uint32_t to, const void *from) {
#if __CUDA_ARCH__ >= 800
#define TM_COPY(caches)                                                                                                \
    asm volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %3, 0;"                                                     \
                 "  @wanted cp.async." caches ".shared.global.L2::128B [%0], [%1], %2; }"                              \
                 :                                                                                                     \
                 : "r"(to), "l"(from), "n"(Bytes), "r"(uint32_t(wanted)))
    if constexpr (Bytes == 16) {
        TM_COPY("cg");
    } else {
        TM_COPY("ca");
    }
#undef TM_COPY
#else
    if (wanted) copy_async<Bytes>(to, from, true);
#endif
}

// Writes 16 bytes: `bytes` that it reads, and then zeros. Only from sm_80 on.
DEVICE void copy_vector_async(uint32_t to, const void *from, uint32_t bytes) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
}

// Closes a group of copies.
DEVICE void copies_commit() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but the last `Pending` groups of this thread.
template <int Pending> DEVICE void copies_wait() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}
