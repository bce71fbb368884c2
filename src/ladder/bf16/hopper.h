// What the rungs from 16 on share: Hopper's mbarriers, TMA and wgmma. The matrices are as in warp_tiles.h.
// A block owns 128 x 256 elements of C, and each of two warpgroups (four warps) 64 rows of those.
#pragma once
#include <cuda.h>
#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;
constexpr int ROWS = 128, COLUMNS = 256, DEPTH = 64, STAGES = 4;

struct alignas(1024) Stage { // the swizzle repeats after 8 rows
    bf16 a[ROWS][DEPTH], b[COLUMNS][DEPTH];
};

__device__ inline unsigned address(const void *shared) { return __cvta_generic_to_shared(shared); }

// An mbarrier's phase ends when its arrivals, and the bytes that it was told to expect, have all come.
struct Barrier {
    unsigned long long state;
    __device__ void init(int arrivals) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;" ::"r"(address(this)), "r"(arrivals));
    }
    __device__ void arrive() { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address(this)) : "memory"); }
    __device__ void arrive_expecting(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address(this)), "r"(bytes) : "memory");
    }
    __device__ void wait(int phase) {
        asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }"
                     :
                     : "r"(address(this)), "r"(phase & 1)
                     : "memory");
    }
};

// One thread asks for a whole tile. TMA swizzles it as rung 14 did, and puts zeros past the edges.
__device__ inline void start_tile(void *tile, const CUtensorMap &map, int top, int start, Barrier &full) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
        :
        : "r"(address(tile)), "l"(&map), "r"(start), "r"(top), "r"(address(&full))
        : "memory");
}

// wgmma reads shared memory itself. It is told the address, the 1024 bytes from 8 rows to the next, and the swizzle.
__device__ inline unsigned long long describe(const bf16 *first) {
    return (address(first) & 0x3ffff) >> 4 | 1024ull >> 4 << 32 | 1ull << 62;
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)

// Starts this warpgroup's share of a stage's product, as one group. A warp's 16 rows lie in its lanes as for mma.sync.
__device__ inline void start_product(const Stage &stage, float (&sums)[128]) {
    asm volatile("wgmma.fence.sync.aligned;" : SUMS_64(0), SUMS_64(64)::"memory");
#pragma unroll
    for (int step = 0; step < DEPTH; step += 16)
        asm volatile(
            "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 "
            "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, "
            "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, "
            "%40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, "
            "%59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, "
            "%78, %79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, "
            "%97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, "
            "%114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127}, "
            "%128, %129, 1, 1, 1, 0, 0;"
            : SUMS_64(0), SUMS_64(64)
            : "l"(describe(&stage.a[threadIdx.x / 128 * 64][step])), "l"(describe(&stage.b[0][step])));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int IN_FLIGHT> __device__ void wait_for_products(float (&sums)[128]) {
    asm volatile("wgmma.wait_group.sync.aligned %128;" : SUMS_64(0), SUMS_64(64) : "n"(IN_FLIGHT) : "memory");
}

__device__ inline void store_accumulators(bf16 *c, int m, int n, int top, int left, const float (&sums)[128]) {
#pragma unroll
    for (int i = 0; i < 128; i += 2) {
        const int row = top + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + i % 4 * 4;
        const int column = left + i / 4 * 8 + threadIdx.x % 4 * 2;
        if (row < m && column < n)
            *(__nv_bfloat162 *)(c + (long)row * n + column) = __floats2bfloat162_rn(sums[i], sums[i + 1]);
    }
}

// On the host: describes a matrix to TMA, which will move boxes of `box_rows` x 64 elements.
inline CUtensorMap tensor_map(const bf16 *matrix, int rows, int columns, unsigned box_rows) {
    const cuuint64_t sizes[] = {(cuuint64_t)columns, (cuuint64_t)rows}, row_bytes = columns * sizeof(bf16);
    const cuuint32_t box[] = {DEPTH, box_rows}, steps[] = {1, 1};
    CUtensorMap map;
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, (void *)matrix, sizes, &row_bytes, box, steps,
                           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                           CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}
