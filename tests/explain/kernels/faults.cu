// Small kernels with one fault each, and a few that only look as if they had one.
__global__ void past_shared(float *out) {
    __shared__ float tile[32], neighbour[32];
    tile[threadIdx.x] = neighbour[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x + 1]; // MARK past_shared
}

__global__ void before_global(float *out) {
    out[(int)threadIdx.x - 1] = 1; // MARK before_global
}

__global__ void wrapped_index(float *out) {
    out[threadIdx.x - 1] = 1; // MARK wrapped_index
}

__global__ void past_private(float *out) {
    float sums[4];
    for (int i = 0; i <= 4; i++) sums[i] = 1; // MARK past_private
    out[threadIdx.x] = sums[0];
}

__global__ void no_dynamic_memory(float *out) {
    extern __shared__ float line[];
    line[threadIdx.x] = 1; // MARK no_dynamic_memory
}

__global__ void null_pointer(float *out) {
    float *nowhere = nullptr;
    nowhere[threadIdx.x] = 1; // MARK null_pointer
}

__global__ void misaligned(float *out) {
    if (threadIdx.x == 0) *(float4 *)(out + 2) = make_float4(1, 2, 3, 4); // MARK misaligned
}

__global__ void guarded_barrier(float *out) {
    if (threadIdx.x < 16) __syncthreads(); // MARK guarded_barrier
}

__global__ void two_barriers(float *out) {
    if (threadIdx.x < 16)
        __syncthreads(); // MARK two_barriers
    else
        __syncthreads();
}

__global__ void two_writers(float *out) {
    out[0] = threadIdx.x; // MARK two_writers
}

__global__ void two_vector_writers(float *out) {
    *(float2 *)out = make_float2(1, threadIdx.x); // MARK two_vector_writers
}

__global__ void two_blocks(float *out) {
    out[threadIdx.x] += 1; // MARK two_blocks
}

__global__ void lanes_without_syncwarp(float *out) {
    __shared__ float line[32];
    line[threadIdx.x] = 1;
    out[threadIdx.x] = line[threadIdx.x ^ 1]; // MARK lanes_without_syncwarp
}

__global__ void divides_by_zero(float *out) {
    out[0] = 8 / (int)(threadIdx.x / 64); // MARK divides_by_zero
}

__global__ void fails_assertion(float *out) {
    assert(threadIdx.x < 8); // MARK fails_assertion
}

__global__ void endless(float *out) {
    for (int tile = 0; tile < 4; tile *= 2) // MARK endless
        for (int i = 0; i < 4; i++) out[threadIdx.x] += 1;
}

__global__ void empty_loop(float *out) {
    while (true) continue; // MARK empty_loop
}

__global__ void same_value(float *out) { out[0] = 3; }

__global__ void neighbouring_bytes(float *out) {
    printf("not part of the report\n");
    ((char *)out)[threadIdx.x] = threadIdx.x;
}

// Half of the lanes skip the load in each turn. Each turn is still one request, of 16 neighbours.
__global__ void takes_turns(float *out) {
    float sum = 0;
    for (int turn = 0; turn < 4; turn++)
        if (threadIdx.x / 16 == turn % 2) sum += out[threadIdx.x]; // MARK takes_turns
    out[threadIdx.x] = sum;                                        // MARK together
}

__device__ void clear(float *values, int count) {
    for (int i = 0; i < count; i++) values[i] = 0; // MARK past_private_by_pointer
}

__global__ void past_private_by_pointer(float *out) {
    float sums[4];
    clear(sums, 5);
    out[threadIdx.x] = sums[0];
}

struct Sums {
    float values[4];
};

__global__ void past_private_struct(float *out) {
    Sums sums;
    float *values = sums.values;
    for (int i = 0; i <= 4; i++) values[i] = 0; // MARK past_private_struct
}

__global__ void past_private_vector(float *out) {
    float2 pair = make_float2(1, 2);
    out[threadIdx.x] = ((float *)&pair)[threadIdx.x % 3]; // MARK past_private_vector
}

__global__ void pointers_to_privates(float *out) {
    const int count = 2, mask = 1;
    float first[count] = {1, 2}, *alias = first, last = 3 > first[0];
    clear(first, count);
    clear(&last, (count)&mask ? 0 : 1);
    float second[count * mask] = {};
    out[threadIdx.x] = alias[1] + last + second[0];
}

__global__ void __launch_bounds__(16) past_its_bounds(float *out) { // MARK past_its_bounds
    out[threadIdx.x] = 1;
}

__global__ void too_much_shared(float *out) {
    __shared__ float line[12289]; // MARK too_much_shared
    out[threadIdx.x] = line[threadIdx.x] = 1;
}

namespace plain {
__device__ float one() { return 1; }
} // namespace plain

namespace assembled {
__device__ float one() {
    float value;
    asm("mov.f32 %0, 1.0;" : "=f"(value));
    return value;
}
} // namespace assembled

__global__ void helper_of_the_same_name(float *out) { out[threadIdx.x] = plain::one(); }
