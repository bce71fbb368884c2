// A double buffer whose last step stands after the loop. LAST_HALF says which half that step reads.
#define TILE 16

__global__ void multiply(const float *a, const float *b, float *c, int m, int n, int k) {
    __shared__ float left[2][TILE][TILE], right[2][TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    const int tiles = k / TILE;
    float sum = 0;
    left[0][y][x] = a[row * k + x];
    right[0][y][x] = b[y * n + column];
    __syncthreads();
    for (int tile = 1; tile < tiles; tile++) {
        left[tile % 2][y][x] = a[row * k + tile * TILE + x];
        right[tile % 2][y][x] = b[(tile * TILE + y) * n + column];
        for (int i = 0; i < TILE; i++) sum += left[1 - tile % 2][y][i] * right[1 - tile % 2][i][x];
        __syncthreads();
    }
    for (int i = 0; i < TILE; i++) sum += left[LAST_HALF][y][i] * right[LAST_HALF][i][x];
    c[row * n + column] = sum;
}
