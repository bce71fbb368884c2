// libcu++'s pipeline and barrier; for ../test_ptx.py.
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>

// A's tiles come through a pipeline of two stages, and B's through a barrier.
__global__ void classes(const float *a, const float *b, float *c, int m, int n, int k) {
    __shared__ float a_tiles[2][16][16], b_tile[16][16];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    if (x + y == 0) init(&barrier, 256);
    auto pipeline = cuda::make_pipeline(cooperative_groups::this_thread_block(), &state);
    float sum = 0;
    for (int tile = 0, fetched = 0; tile < k / 16; tile++) {
        for (; fetched < k / 16 && fetched < tile + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&a_tiles[fetched % 2][y][x], &a[row * k + fetched * 16 + x], sizeof(float), pipeline);
            pipeline.producer_commit();
        }
        cuda::memcpy_async(&b_tile[y][x], &b[(tile * 16 + y) * n + column], sizeof(float), barrier);
        barrier.arrive_and_wait();
        pipeline.consumer_wait();
        for (int i = 0; i < 16; i++) sum += a_tiles[tile % 2][y][i] * b_tile[i][x];
        pipeline.consumer_release();
        __syncthreads();
    }
    c[row * n + column] = sum;
}
