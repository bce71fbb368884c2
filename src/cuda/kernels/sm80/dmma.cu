// f64 and c128 on the tensor cores, on pipeline.cuh's main loop.
//
// A tile lies in shared memory in squares of `Depth` rows. Each keeps the operand's own layout, padded so that a
// fragment's load has no bank conflict. Both layouts' squares have one size, so most offsets are constants.
#include "cuda/kernels/direct/pipeline.cuh"

template <class T, int Rows, int Cols, int Depth, int WarpsDown, int WarpsAcross, int StepK> struct dmma_core {
    using Acc = T;
    static constexpr int rows = Rows, cols = Cols, depth = Depth, steps = Depth / StepK, slices = 1, slice = 0;
    static constexpr int threads = 32 * WarpsDown * WarpsAcross, parts = is_complex<Acc> ? 2 : 1;
    static constexpr int warp_rows = Rows / WarpsDown, warp_cols = Cols / WarpsAcross;
    static constexpr int square_bytes = Depth * (Depth + 4) * sizeof(Acc);
    static constexpr int a_bytes = Rows / Depth * square_bytes, b_bytes = Cols / Depth * square_bytes;
    static constexpr int copy_parts = steps < 4 ? 1 : 3;
    static constexpr bool has_vector_loop = !is_complex<Acc>;
    static_assert(Rows % Depth == 0 && Cols % Depth == 0);
    using pitches = tile_pitches<Depth, square_bytes>;
    using staging = staged_accumulators<Acc, 1, Rows, Cols, 64, threads>;

    struct fragments {
        Acc a[warp_rows / 8][StepK / 4], b[warp_cols / 8][StepK / 4];
    };

    double acc[warp_rows / 16][warp_cols / 8][parts][4] = {};
    int row = first_row() + threadIdx.x % 32 / 4, col = first_col() + threadIdx.x % 4 * 2; // of the first accumulator
    pitches a_pitches, b_pitches;
    uint32_t a_offset, b_offset, a_flags, b_flags;

    DEVICE static pitches pitches_of(const tm_operand &operand, int) {
        if (operand.flags & TM_K_MAJOR) return {(Depth + 4) * sizeof(Acc), sizeof(Acc)};
        return {sizeof(Acc), Depth * sizeof(Acc) + 32};
    }

    DEVICE static int first_row() { return threadIdx.x / 32 / WarpsAcross * warp_rows; }
    DEVICE static int first_col() { return threadIdx.x / 32 % WarpsAcross * warp_cols; }

    DEVICE explicit dmma_core(const tm_product &p)
        : a_pitches(pitches_of(p.a, Rows)), b_pitches(pitches_of(p.b, Cols)), a_flags(p.a.flags), b_flags(p.b.flags) {
        const int mn = threadIdx.x % 32 / 4, k = threadIdx.x % 4;
        a_offset = opaque(a_pitches.offset(first_row() + mn, k));
        b_offset = opaque(b_pitches.offset(first_col() + mn, k) + a_bytes);
    }

    template <int Count> DEVICE static void load(Acc (&to)[Count][StepK / 4], uint32_t from, pitches tile, int step) {
#pragma unroll
        for (int i = 0; i < Count; i++)
#pragma unroll
            for (int k = 0; k < StepK / 4; k++)
                to[i][k] = load_shared<Acc>(from + tile.offset(8 * i, step * StepK + 4 * k));
    }

    DEVICE void load(fragments &f, uint32_t stage, int step) const {
        load(f.a, stage + a_offset, a_pitches, step);
        load(f.b, stage + b_offset, b_pitches, step);
    }

    // Adds a_of(A) b_of(B) to one part of the accumulators.
    template <class A, class B> DEVICE void multiply(const fragments &f, int part, A a_of, B b_of) {
#pragma unroll
        for (int i = 0; i < warp_rows / 16; i++)
#pragma unroll
            for (int j = 0; j < warp_cols / 8; j++) {
                const auto &upper = f.a[2 * i], &lower = f.a[2 * i + 1];
                if constexpr (StepK == 4) {
                    mma_f64(acc[i][j][part], a_of(upper[0]), a_of(lower[0]), b_of(f.b[j][0]));
                } else {
                    mma_f64(acc[i][j][part], a_of(upper[0]), a_of(lower[0]), a_of(upper[1]), a_of(lower[1]),
                            b_of(f.b[j][0]), b_of(f.b[j][1]));
                }
            }
    }

    DEVICE void multiply(const fragments &f) {
        if constexpr (is_complex<Acc>) {
            const auto real = [](Acc x) { return x.x; };
            const auto imaginary = [](uint32_t flags) { return [flags](Acc x) { return as_flagged(x, flags).y; }; };
            multiply(f, 0, real, real);
            multiply(f, 1, real, imaginary(b_flags));
            multiply(f, 0, imaginary(a_flags ^ TILEMM_CONJUGATE), imaginary(b_flags));
            multiply(f, 1, imaginary(a_flags), real);
        } else {
            const auto itself = [](double x) { return x; };
            multiply(f, 0, itself, itself);
        }
    }

    // Calls use(rows down, columns across, accumulators), counted from `row` and `col`.
    template <class Use> DEVICE void each_vector(Use use) const {
#pragma unroll
        for (int i = 0; i < warp_rows / 8; i++)
#pragma unroll
            for (int j = 0; j < warp_cols / 8; j++) {
                vector<Acc, 2> pair;
#pragma unroll
                for (int e = 0; e < 2; e++) {
                    const auto &tile = acc[i / 2][j];
                    if constexpr (is_complex<Acc>) {
                        pair.at[e] = {tile[0][i % 2 * 2 + e], tile[1][i % 2 * 2 + e]};
                    } else {
                        pair.at[e] = tile[0][i % 2 * 2 + e];
                    }
                }
                use(8 * i, 8 * j, pair);
            }
    }
};

#define ENTRY(type, rows, cols, depth, warps_down, warps_across, step_k, stages, blocks)                               \
    extern "C" __global__ void __launch_bounds__(32 * warps_down * warps_across, blocks)                               \
        dmma_##type##_##rows##x##cols##x##depth(const __grid_constant__ tm_product p) {                                \
        multiply_tile<dmma_core<TM_ACC_##type, rows, cols, depth, warps_down, warps_across, step_k>, stages,           \
                      TM_DMMA_SHARED_BYTES(type, rows, cols, depth, stages)>(p);                                       \
    }
TM_DMMA_VARIANTS(ENTRY)
