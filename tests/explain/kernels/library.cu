// Calls ENTRY_POINT, one of the library's general kernels, for ../test_library.py. The fibres run host code, so the
// first thread can fill the buffers from files in FOLDER, and the last can write D back; `explain` sees neither.
#undef __CUDA_ARCH__
#define __CUDA_ARCH__ 750 // the chip that needs the least PTX

// What PTX remains gets another name, so that nothing calls it, and a plain stand-in.
#define quick_exp2 ptx_exp2
#define quick_reciprocal ptx_reciprocal
#include "cuda/kernels/ptx/ptx.cuh"
#undef quick_exp2
#undef quick_reciprocal
DEVICE float quick_exp2(float x) { return exp2f(x); }
DEVICE float quick_reciprocal(float x) { return 1 / x; }

// The halves of a double, which explain's run-time lacks.
DEVICE int __double2hiint(double x) { return int(__builtin_bit_cast(uint64_t, x) >> 32); }
DEVICE int __double2loint(double x) { return int(__builtin_bit_cast(uint64_t, x)); }
DEVICE double __hiloint2double(int high, int low) {
    return __builtin_bit_cast(double, uint64_t(high) << 32 | uint32_t(low));
}

#define __global__ __device__
#include "cuda/kernels/simt/general.cu"
#undef __global__

struct buffer {
    char *data;
    int64_t bytes, first_byte, batch_stride, row_stride, col_stride;
    int32_t type;
    uint32_t flags;
};

struct launch_sizes {
    int64_t m, n, k, batch;
};

DEVICE void read_file(const char *path, void *to, size_t bytes) {
    if (!to) return;
    FILE *file = fopen(path, "rb");
    assert(file && fread(to, 1, bytes, file) == bytes && fclose(file) == 0);
}

DEVICE void write_file(const char *path, const void *from, size_t bytes) {
    FILE *file = fopen(path, "wb");
    assert(file && fwrite(from, 1, bytes, file) == bytes && fclose(file) == 0);
}

DEVICE tm_view view_of(const buffer &from) {
    tm_view view = {};
    view.data = from.data + from.first_byte;
    view.row_stride = from.row_stride, view.col_stride = from.col_stride, view.batch_stride = from.batch_stride;
    view.type = from.type, view.flags = from.flags;
    return view;
}

// `from` has the rows as its rows.
DEVICE tm_operand operand_of(const buffer &from) {
    tm_operand operand = {};
    operand.data = from.data + from.first_byte;
    operand.mn_stride = from.row_stride, operand.k_stride = from.col_stride, operand.batch_stride = from.batch_stride;
    operand.type = from.type;
    operand.flags = from.flags | (labs(from.col_stride) <= labs(from.row_stride) ? TM_K_MAJOR : 0);
    return operand;
}

// Raster groups of one row of tiles, and one split-K slice.
DEVICE tm_schedule schedule_of(launch_sizes sizes) {
    const uint32_t rows = (sizes.m - 1) / tile_mn + 1, cols = (sizes.n - 1) / tile_mn + 1;
    tm_schedule schedule = {};
    schedule.slice_k = sizes.k;
    schedule.work_tiles = rows * cols * sizes.batch, schedule.tile_cols = cols, schedule.full_raster_groups = rows;
    schedule.tiles = tm_make_divisor(rows * cols);
    schedule.batch = tm_make_divisor(sizes.batch);
    schedule.raster_tiles = tm_make_divisor(cols);
    schedule.splits = schedule.raster_rows = schedule.last_raster_rows = tm_make_divisor(1);
    return schedule;
}

__global__ void call(launch_sizes sizes, buffer a, buffer b, buffer c, buffer bias, buffer d, int activation) {
    static tm_product p;
    static unsigned started, ended;
    if (started++ == 0) {
        read_file(FOLDER "/a", a.data, a.bytes);
        read_file(FOLDER "/b", b.data, b.bytes);
        read_file(FOLDER "/c", c.data, c.bytes);
        read_file(FOLDER "/bias", bias.data, bias.bytes);
        read_file(FOLDER "/d", d.data, d.bytes);
        read_file(FOLDER "/alpha", &p.out.alpha, sizeof p.out.alpha);
        read_file(FOLDER "/beta", &p.out.beta, sizeof p.out.beta);
        p.m = sizes.m, p.n = sizes.n, p.k = sizes.k;
        p.a = operand_of(a), p.b = operand_of(b);
        p.out.c = view_of(c.type && !c.data ? d : c), p.out.bias = view_of(bias), p.out.d = view_of(d);
        p.out.activation = activation;
        p.schedule = schedule_of(sizes);
    }
    __syncthreads();
    ENTRY_POINT(p);
    if (++ended == gridDim.x * blockDim.x) write_file(FOLDER "/result", d.data, d.bytes);
}
