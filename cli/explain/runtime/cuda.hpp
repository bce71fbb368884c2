// CUDA's device-side vocabulary, for a host compiler. __global__, __device__, __shared__ and their kin are left to
// ../source/, which needs to see them.
#include "common.hpp"

#define __CUDACC__ 1
#define __CUDA_ARCH__ 900
#define __CUDA_RUNTIME_H__ // as under nvcc, for headers that test them
#define __DRIVER_TYPES_H__
#define __forceinline__ inline
#define __maxnreg__(...)
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(...) ((void)0)
#define CUDART_INF_F INFINITY
#define CUDART_NAN_F NAN

typedef explain::small_float<10> __half, half;
typedef explain::small_float<7> __nv_bfloat16, nv_bfloat16;

#define EXPLAIN_VECTOR(name, T, alignment, ...)                                                                        \
    struct alignas(alignment) name {                                                                                   \
        using explain_scalar = T;                                                                                      \
        T __VA_ARGS__;                                                                                                 \
    };                                                                                                                 \
    template <class... Parts, class = std::enable_if_t<sizeof...(Parts) * sizeof(T) == sizeof(name)>>                  \
    name make_##name(Parts... parts) {                                                                                 \
        return {(T)parts...};                                                                                          \
    }
#define EXPLAIN_VECTORS(name, T)                                                                                       \
    EXPLAIN_VECTOR(name##1, T, sizeof(T), x)                                                                           \
    EXPLAIN_VECTOR(name##2, T, 2 * sizeof(T), x, y)                                                                    \
    EXPLAIN_VECTOR(name##3, T, sizeof(T), x, y, z)                                                                     \
    EXPLAIN_VECTOR(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16, x, y, z, w)
EXPLAIN_VECTORS(char, signed char)
EXPLAIN_VECTORS(uchar, uchar)
EXPLAIN_VECTORS(short, short)
EXPLAIN_VECTORS(ushort, ushort)
EXPLAIN_VECTORS(int, int)
EXPLAIN_VECTORS(uint, uint)
EXPLAIN_VECTORS(long, long)
EXPLAIN_VECTORS(ulong, ulong)
EXPLAIN_VECTORS(longlong, long long)
EXPLAIN_VECTORS(ulonglong, unsigned long long)
EXPLAIN_VECTORS(float, float)
EXPLAIN_VECTORS(double, double)
EXPLAIN_VECTOR(half2, half, 4, x, y)
EXPLAIN_VECTOR(nv_bfloat162, nv_bfloat16, 4, x, y)
typedef half2 __half2;
typedef nv_bfloat162 __nv_bfloat162;

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1) : x(width), y(height), z(depth) {}
    constexpr dim3(uint3 from) : x(from.x), y(from.y), z(from.z) {}
};

static const uint3 &threadIdx = (uint3 &)EXPLAIN_PORT->thread, &blockIdx = (uint3 &)EXPLAIN_PORT->block;
static const dim3 &blockDim = (dim3 &)EXPLAIN_PORT->geometry.block, &gridDim = (dim3 &)EXPLAIN_PORT->geometry.grid;
constexpr int warpSize = EXPLAIN_WARP;

// ---- Barriers and warp-wide functions ----

namespace explain {
inline unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
inline int lane() { return thread_rank() % warpSize; }

// A lane that takes no part gives all ones (NaN, or -1), where hardware gives something undefined.
template <class T> T value_of_lane(unsigned mask, T value, int source) {
    static_assert(sizeof(T) <= 8, "a shuffle moves 8 bytes at most");
    uint64_t mine = 0, values[warpSize];
    __builtin_memcpy(&mine, &value, sizeof value);
    const unsigned present = EXPLAIN_PORT->exchange(mask, mine, values, false);
    return bits_as<T>(present >> source & 1 ? values[source] : ~uint64_t(0));
}

template <class T, class Combine> T reduce(unsigned mask, T value, Combine combine) {
    uint64_t values[warpSize];
    unsigned present = EXPLAIN_PORT->exchange(mask, value, values, false);
    T result = values[__builtin_ctz(present)];
    while (present &= present - 1) result = combine(result, (T)values[__builtin_ctz(present)]);
    return result;
}
} // namespace explain

inline void __syncthreads() { EXPLAIN_PORT->barrier(false); }
inline int __syncthreads_count(int vote) { return EXPLAIN_PORT->barrier(vote); }
inline int __syncthreads_or(int vote) { return EXPLAIN_PORT->barrier(vote) > 0; }
inline int __syncthreads_and(int vote) { return EXPLAIN_PORT->barrier(!vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { EXPLAIN_PORT->exchange(mask, 0, nullptr, true); }
inline unsigned __activemask() { return EXPLAIN_PORT->exchange(0, 0, nullptr, false); }
inline void __threadfence() { EXPLAIN_PORT->fence(); }
inline void __threadfence_block() {}
inline void __trap() { EXPLAIN_PORT->trap("__trap()"); }

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
    return explain::value_of_lane(mask, value, (explain::lane() & -width) | (source & (width - 1)));
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = warpSize) {
    const unsigned lane = explain::lane();
    return explain::value_of_lane(mask, value, lane % width >= by ? lane - by : lane);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = warpSize) {
    const unsigned lane = explain::lane();
    return explain::value_of_lane(mask, value, lane % width + by < width ? lane + by : lane);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
    const int lane = explain::lane(), other = lane ^ (flip & (warpSize - 1));
    return explain::value_of_lane(mask, value, other <= (lane | (width - 1)) ? other : lane);
}

#define EXPLAIN_REDUCTION(name, result)                                                                                \
    template <class T> T __reduce_##name##_sync(unsigned mask, T value) {                                              \
        return explain::reduce(mask, value, [](T a, T b) { return result; });                                          \
    }
EXPLAIN_REDUCTION(add, a + b)
EXPLAIN_REDUCTION(min, ::min(a, b))
EXPLAIN_REDUCTION(max, ::max(a, b))
EXPLAIN_REDUCTION(and, (a & b))
EXPLAIN_REDUCTION(or, a | b)
EXPLAIN_REDUCTION(xor, a ^ b)
inline unsigned __ballot_sync(unsigned mask, int vote) {
    return __reduce_or_sync(mask, vote ? 1u << explain::lane() : 0);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

// The forms from before CUDA 9, which act on whichever lanes are there.
#define __shfl(...) __shfl_sync(0, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(0, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(0, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(0, __VA_ARGS__)
#define __ballot(vote) __ballot_sync(0, vote)

namespace nvcuda {}
namespace cooperative_groups {
struct thread_block {
    static void sync() { __syncthreads(); }
    static unsigned thread_rank() { return explain::thread_rank(); }
    static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    static unsigned num_threads() { return size(); }
    static dim3 group_index() { return blockIdx; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 group_dim() { return blockDim; }
};
template <unsigned Size> struct thread_block_tile {
    static unsigned mask() { return ~0u >> (warpSize - Size) << (explain::lane() & -Size); }
    static void sync() { __syncwarp(mask()); }
    static unsigned thread_rank() { return explain::thread_rank() % Size; }
    static constexpr unsigned size() { return Size; }
    static unsigned meta_group_rank() { return explain::thread_rank() / Size; }
    static unsigned meta_group_size() { return thread_block::size() / Size; }
    template <class T> static T shfl(T value, int source) { return __shfl_sync(mask(), value, source, Size); }
    template <class T> static T shfl_up(T value, int by) { return __shfl_up_sync(mask(), value, by, Size); }
    template <class T> static T shfl_down(T value, int by) { return __shfl_down_sync(mask(), value, by, Size); }
    template <class T> static T shfl_xor(T value, int flip) { return __shfl_xor_sync(mask(), value, flip, Size); }
};
inline thread_block this_thread_block() { return {}; }
template <unsigned Size> thread_block_tile<Size> tiled_partition(thread_block) { return {}; }
template <class Group> void sync(const Group &group) { group.sync(); }
} // namespace cooperative_groups

// ---- Memory ----

#define EXPLAIN_CACHED_LOAD(name)                                                                                      \
    template <class T> T name(const T *pointer) { return *pointer; }
#define EXPLAIN_CACHED_STORE(name)                                                                                     \
    template <class T, class U> void name(T *pointer, U value) { *pointer = value; }
EXPLAIN_CACHED_LOAD(__ldg)
EXPLAIN_CACHED_LOAD(__ldca)
EXPLAIN_CACHED_LOAD(__ldcg)
EXPLAIN_CACHED_LOAD(__ldcs)
EXPLAIN_CACHED_STORE(__stcg)
EXPLAIN_CACHED_STORE(__stcs)
EXPLAIN_CACHED_STORE(__stwb)
EXPLAIN_CACHED_STORE(__stwt)

EXPLAIN_ATOMIC_FUNCTION(atomicAdd, old + value)
EXPLAIN_ATOMIC_FUNCTION(atomicSub, old - value)
EXPLAIN_ATOMIC_FUNCTION(atomicExch, value)
EXPLAIN_ATOMIC_FUNCTION(atomicMin, ::min(old, value))
EXPLAIN_ATOMIC_FUNCTION(atomicMax, ::max(old, value))
EXPLAIN_ATOMIC_FUNCTION(atomicAnd, (old & value))
EXPLAIN_ATOMIC_FUNCTION(atomicOr, old | value)
EXPLAIN_ATOMIC_FUNCTION(atomicXor, old ^ value)
EXPLAIN_ATOMIC_FUNCTION(atomicInc, old >= value ? 0 : old + 1)
template <class T, class U, class V> T atomicCAS(volatile T *pointer, U expected, V value) {
    return explain::atomic(pointer, [&](T old) -> T { return old == (T)expected ? value : old; });
}

// ---- Arithmetic. The C library declares some of these names for its own use, hence the macros. ----

#define __expf expf
#define __logf logf
#define __log2f log2f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __fsqrt_rn sqrtf
#define __fmaf_rn fmaf
#define __fma_rn fma
#define __popc __builtin_popcount
#define __ffs __builtin_ffs
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __mul24(int a, int b) { return a * b; }
inline unsigned __umul24(unsigned a, unsigned b) { return a * b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (uint64_t)a * b >> 32; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdividef(float a, float b) { return a / b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline int __float_as_int(float x) { return explain::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return explain::bits_as<unsigned>(x); }
inline float __int_as_float(int x) { return explain::bits_as<float>(x); }
inline float __uint_as_float(unsigned x) { return explain::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return explain::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return explain::bits_as<double>(x); }
inline int __dp4a(char4 a, char4 b, int c) { return c + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
inline int __dp4a(int a, int b, int c) { return __dp4a(explain::bits_as<char4>(a), explain::bits_as<char4>(b), c); }

#define EXPLAIN_SMALL_FLOAT(T, Pair, word)                                                                             \
    inline float __##word##2float(T x) { return x; }                                                                   \
    inline T __float2##word(float x) { return x; }                                                                     \
    inline T __float2##word##_rn(float x) { return x; }                                                                \
    inline float2 __##word##22float2(Pair x) { return {x.x, x.y}; }                                                    \
    inline Pair __floats2##word##2_rn(float x, float y) { return {x, y}; }                                             \
    inline Pair __float2##word##2_rn(float x) { return {x, x}; }                                                       \
    inline Pair __float22##word##2_rn(float2 x) { return {x.x, x.y}; }                                                 \
    inline Pair __##word##2##word##2(T x) { return {x, x}; }                                                           \
    inline float __low2float(Pair x) { return x.x; }                                                                   \
    inline float __high2float(Pair x) { return x.y; }                                                                  \
    inline T __hadd(T a, T b) { return a + b; }                                                                        \
    inline T __hsub(T a, T b) { return a - b; }                                                                        \
    inline T __hmul(T a, T b) { return a * b; }                                                                        \
    inline T __hfma(T a, T b, T c) { return (double)a * b + c; }                                                       \
    inline Pair __hadd2(Pair a, Pair b) { return {a.x + b.x, a.y + b.y}; }                                             \
    inline Pair __hmul2(Pair a, Pair b) { return {a.x * b.x, a.y * b.y}; }                                             \
    inline Pair __hfma2(Pair a, Pair b, Pair c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
EXPLAIN_SMALL_FLOAT(half, half2, half)
EXPLAIN_SMALL_FLOAT(nv_bfloat16, nv_bfloat162, bfloat16)
