// PTX for any device. Shared memory is addressed by its 32-bit offset.
#pragma once

#include <type_traits>

#include "cuda/abi/params.h"

#define DEVICE __device__ __forceinline__

DEVICE uint32_t shared_address(const void *pointer) { return uint32_t(__cvta_generic_to_shared(pointer)); }

// Programmatic dependent launch (PDL): from sm_90 on, a kernel is launched while the one before it still runs. Every
// thread waits before it touches global memory. That costs next to nothing once the earlier kernel has ended.
DEVICE void pdl_wait() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

DEVICE void pdl_launch_dependents() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// For the kernel that multiplies. A caller's kernel that starts early may take all that came before this product as
// finished, so one kernel of each product must not let it start before that is so.
// The event only orders instructions: ptxas would hoist the wait above the set-up that it is meant to overlap.
DEVICE void pdl_wait_then_launch_dependents() {
#if __CUDA_ARCH__ >= 900
    asm volatile("pmevent 0;" ::: "memory");
#endif
    pdl_wait();
    pdl_launch_dependents();
}

// For the kernels before and after that one, whose launches then overlap.
DEVICE void pdl_launch_dependents_and_wait() {
    pdl_launch_dependents();
    pdl_wait();
}

// What another block of this kernel wrote before it changed this word may be read afterwards.
DEVICE uint32_t load_acquire(const uint32_t *word) {
    uint32_t value;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

// Hides how a value was reached. To save a register, the compiler would work it out anew at each use.
template <class T> DEVICE T opaque(T value) {
    if constexpr (sizeof(T) == 8) {
        asm volatile("" : "+l"(value));
    } else {
        asm volatile("" : "+r"(value));
    }
    return value;
}

// Loads 1, 2, 4, 8 or 16 bytes from global memory if `wanted`, else zeros. No branch comes between several.
template <int Bytes> DEVICE void load_if(bool wanted, const void *from, uint32_t *words) {
#define TM_LOAD(type, registers)                                                                                       \
    asm volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %5, 0;"                                                     \
                 "  @wanted ld.global.L2::128B." type " " registers ", [%4]; }"                                        \
                 : "+r"(loaded[0]), "+r"(loaded[1]), "+r"(loaded[2]), "+r"(loaded[3])                                  \
                 : "l"(from), "r"(uint32_t(wanted)))
    uint32_t loaded[4] = {};
    if constexpr (Bytes == 1) TM_LOAD("u8", "%0");
    if constexpr (Bytes == 2) TM_LOAD("u16", "%0");
    if constexpr (Bytes == 4) TM_LOAD("u32", "%0");
    if constexpr (Bytes == 8) TM_LOAD("v2.u32", "{%0, %1}");
    if constexpr (Bytes == 16) TM_LOAD("v4.u32", "{%0, %1, %2, %3}");
#undef TM_LOAD
#pragma unroll
    for (int i = 0; i < (Bytes + 3) / 4; i++) words[i] = loaded[i];
}

DEVICE void store_if(bool wanted, void *to, uint4 words) {
    asm volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %5, 0; @wanted st.global.v4.u32 [%0], {%1, %2, %3, %4}; }"
                 :
                 : "l"(to), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w), "r"(uint32_t(wanted)));
}

DEVICE void prefetch_l2(const void *address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

DEVICE float quick_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE float quick_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// max(x, 0) that keeps NaN.
DEVICE float positive_part(float x) {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(x));
    return x;
#else
    return x <= 0 ? 0 : x;
#endif
}

template <class T> DEVICE T load_shared(uint32_t address) { return *(const T *)__cvta_shared_to_generic(address); }
template <class T> DEVICE void store_shared(uint32_t address, T value) {
    *(T *)__cvta_shared_to_generic(address) = value;
}

// threadIdx.x, read afresh. The compiler would otherwise work out an epilogue's addresses before the main loop, and
// hold them in registers that the loop needs.
DEVICE uint32_t thread_index() {
    uint32_t index;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
    return index;
}

// Keeps the compiler from working out, before a loop, all that follows from this value.
DEVICE int afresh(int value) {
    asm volatile("" : "+r"(value));
    return value;
}
