// f64 and c128 on the tensor cores, on pipeline.cuh's main loop.
//
// A tile lies in shared memory in squares of `Depth` rows. Each keeps the operand's own layout, padded so that a
// fragment's load has no bank conflict. Both layouts' squares have one size, so most offsets are constants.
#include "cuda/abi/residue_params.h"
#include "cuda/kernels/direct/pipeline.cuh"

template <class T, int Rows, int Cols, int Depth, int WarpsDown, int WarpsAcross, int StepK> struct dmma_core {
    using Acc = T;
    static constexpr int rows = Rows, cols = Cols, depth = Depth, steps = Depth / StepK, slices = 1, slice = 0;
    static constexpr int threads = 32 * WarpsDown * WarpsAcross, parts = is_complex<Acc> ? 2 : 1;
    static constexpr int warp_rows = Rows / WarpsDown, warp_cols = Cols / WarpsAcross;
    static constexpr int square_bytes = Depth * (Depth + 4) * sizeof(Acc);
    static constexpr int a_bytes = Rows / Depth * square_bytes, b_bytes = Cols / Depth * square_bytes;
    static constexpr int copy_parts = steps < 4 ? 1 : 3;
    static constexpr bool has_vector_loop = !is_complex<Acc>, has_b_parts_apart = false;
    static_assert(Rows % Depth == 0 && Cols % Depth == 0);
    using pitches = tile_pitches<Depth, square_bytes>;
    using staging = staged_accumulators<Acc, 1, Rows, Cols, 64, threads>;

    struct fragments {
        Acc a[warp_rows / 8][StepK / 4], b[warp_cols / 8][StepK / 4];
    };

    double acc[warp_rows * parts / 16][warp_cols / 8][4] = {};
    int row = first_row() + threadIdx.x % 32 / 4, col = first_col() + threadIdx.x % 4 * 2; // of the first accumulator
    pitches a_pitches, b_pitches;
    uint32_t a_offset, b_offset;
    uint32_t acc_flags, b_flags; // conj(a) b is conj(a conj(b))

    DEVICE static pitches pitches_of(const tm_operand &operand, int) {
        if (operand.flags & TM_K_MAJOR) return {(Depth + 4) * sizeof(Acc), sizeof(Acc)};
        return {sizeof(Acc), Depth * sizeof(Acc) + 32};
    }

    DEVICE static int first_row() { return threadIdx.x / 32 / WarpsAcross * warp_rows; }
    DEVICE static int first_col() { return threadIdx.x / 32 % WarpsAcross * warp_cols; }

    DEVICE explicit dmma_core(const tm_product &p)
        : a_pitches(pitches_of(p.a, Rows)), b_pitches(pitches_of(p.b, Cols)), acc_flags(p.a.flags),
          b_flags(p.a.flags ^ p.b.flags) {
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

    // Of a complex product, an instruction's upper eight rows are real parts and its lower eight imaginary ones. So an
    // element of A is a fragment as it was loaded, for B's real parts; and once multiplied by i, for the others.
    DEVICE void multiply(const fragments &f) {
#pragma unroll
        for (int part = 0; part < parts; part++)
#pragma unroll
            for (int i = 0; i < warp_rows * parts / 16; i++)
#pragma unroll
                for (int j = 0; j < warp_cols / 8; j++) {
                    if constexpr (is_complex<Acc>) {
                        static_assert(StepK == 4);
                        const Acc a = f.a[i][0], b = f.b[j][0];
                        const uint32_t sign = b_flags & TILEMM_CONJUGATE ? 0x80000000U : 0;
                        const Acc turned = {with_sign_flipped(a.y, sign ^ 0x80000000U), with_sign_flipped(a.x, sign)};
                        part ? mma_f64(acc[i][j], turned.x, turned.y, b.y) : mma_f64(acc[i][j], a.x, a.y, b.x);
                    } else if constexpr (StepK == 4) {
                        mma_f64(acc[i][j], f.a[2 * i][0], f.a[2 * i + 1][0], f.b[j][0]);
                    } else {
                        const auto &upper = f.a[2 * i], &lower = f.a[2 * i + 1];
                        mma_f64(acc[i][j], upper[0], lower[0], upper[1], lower[1], f.b[j][0], f.b[j][1]);
                    }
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
                    if constexpr (is_complex<Acc>) { // adding zero mends the sign of a conjugated zero
                        pair.at[e] = plus(as_flagged(Acc{acc[i][j][e], acc[i][j][2 + e]}, acc_flags), Acc{});
                    } else {
                        pair.at[e] = acc[i / 2][j][i % 2 * 2 + e];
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

// A guarded kernel makes only the tiles that a product by residues leaves to it.
DEVICE bool is_left_by_residues(const tm_guarded_product &launch, int rows, int cols) {
    const work w(launch.product, blockIdx.x, rows, cols);
    pdl_wait_then_launch_dependents();
    return !launch.summary->planes || *tm_tile_word(&launch.native, w.batch, w.row, w.col);
}

#define GUARDED_ENTRY(type, rows, cols, depth, warps_down, warps_across, step_k, stages, blocks)                       \
    extern "C" __global__ void __launch_bounds__(32 * warps_down * warps_across, blocks)                               \
        guarded_##type##_##rows##x##cols##x##depth(const __grid_constant__ tm_guarded_product launch) {                \
        static_assert(TM_GUARD_TILE % rows == 0 && TM_GUARD_TILE % cols == 0);                                         \
        if (!is_left_by_residues(launch, rows, cols)) return;                                                          \
        multiply_tile<dmma_core<TM_ACC_##type, rows, cols, depth, warps_down, warps_across, step_k>, stages,           \
                      TM_DMMA_SHARED_BYTES(type, rows, cols, depth, stages)>(launch.product);                          \
    }
TM_GUARDED_VARIANTS(GUARDED_ENTRY)
