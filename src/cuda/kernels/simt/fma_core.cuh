// Register-tiled multiply-adds in the order of k, on pipeline.cuh's main loop.
//
// A tile lies in shared memory by k whatever the operand's layout, so that each fragment is a few 16-byte loads and the
// factors of neighbouring multiply-adds fall in different register banks. With several slices, each takes its own
// part of every stage's k: that shortens the chain of a small product, and reorders its sum.
#pragma once

#include "cuda/kernels/direct/pipeline.cuh"

template <class T, int Rows, int Cols, int Depth, int MyRows, int MyCols, int Slices> struct fma_core {
    using Acc = T;
    static constexpr int rows = Rows, cols = Cols, depth = Depth, slices = Slices, steps = Depth / Slices;
    static constexpr int width = 16 / sizeof(Acc), down = Rows / MyRows, across = Cols / MyCols;
    static constexpr int my_rows = MyRows, my_cols = MyCols, threads = down * across * Slices;
    static constexpr int a_pitch = Rows * sizeof(Acc) + 16, b_pitch = Cols * sizeof(Acc) + 16;
    static constexpr int a_bytes = Depth * a_pitch, b_bytes = Depth * b_pitch;
    static constexpr int copy_parts = MyCols * sizeof(Acc) > 32 ? 4 : steps / 8;
    static constexpr bool is_mn_major = true, wants_mbarriers = false;
    static constexpr bool has_vector_loop = false,
                          has_dense_loops = std::is_same_v<Acc, float> && Rows * Cols >= 128 * 128;
    // Two neighbours of B then lie as (real, real, imaginary, imaginary). So both parts of a number, which meet the
    // same accumulators, load into one register bank. The smaller copies pay only where arithmetic is the limit.
    static constexpr bool has_b_parts_apart = is_complex<Acc> && MyRows > 4;
    using pitches = tile_pitches<1, sizeof(Acc)>;
    using staging = staged_accumulators<Acc, Slices, Rows, Cols, 16, threads>;
    using fragment_vector = vector<Acc, width>;

    struct fragments {
        fragment_vector a[2][MyRows / width], b[2][MyCols / width];
    };

    Acc acc[MyRows][MyCols] = {};
    int slice, row, col;         // this thread's vectors start here, and recur after those of all other threads
    uint32_t acc_flags, b_flags; // conj(a) b is conj(a conj(b)), which spares A the change of sign

    DEVICE static pitches pitches_of(bool, int count) { return {sizeof(Acc), uint32_t(count * sizeof(Acc) + 16)}; }

    // Each four lanes form a square: shared memory then serves a 16-byte load to half a warp at a time.
    DEVICE explicit fma_core(const tm_product &p) : acc_flags(p.a.flags), b_flags(p.a.flags ^ p.b.flags) {
        const int square = threadIdx.x % (down * across) / 4;
        slice = Slices > 1 ? threadIdx.x / (down * across) : 0;
        row = (square / (across / 2) * 2 + threadIdx.x / 2 % 2) * width;
        col = (square % (across / 2) * 2 + threadIdx.x % 2) * width;
    }

    DEVICE void take_layouts(bool, bool) {}

    DEVICE void load(fragments &f, uint32_t stage, int step) const {
        const uint32_t a = stage + slice * steps * a_pitch + row * sizeof(Acc);
        const uint32_t b = stage + a_bytes + slice * steps * b_pitch + col * sizeof(Acc);
#pragma unroll
        for (int i = 0; i < MyRows / width; i++)
            f.a[step % 2][i] = load_shared<fragment_vector>(a + step * a_pitch + i * down * 16);
#pragma unroll
        for (int j = 0; j < MyCols / width; j++)
            f.b[step % 2][j] = load_shared<fragment_vector>(b + step * b_pitch + j * across * 16);
    }

    DEVICE static Acc a_at(const fragments &f, int step, int i) { return f.a[step % 2][i / width].at[i % width]; }

    DEVICE Acc b_at(const fragments &f, int step, int j) const {
        const Acc *in_vector = f.b[step % 2][j / width].at;
        if constexpr (has_b_parts_apart) {
            return j % 2 ? Acc{in_vector[0].y, in_vector[1].y} : Acc{in_vector[0].x, in_vector[1].x};
        } else {
            return as_flagged(in_vector[j % width], b_flags);
        }
    }

    // Rows are walked left and right in turn, so that each multiply-add shares a factor with the one before.
    template <bool ConjugatesB = false> DEVICE void multiply(const fragments &f, int step) {
        if constexpr (has_b_parts_apart) {
            multiply_part<ConjugatesB, false>(f, step);
            multiply_part<ConjugatesB, true>(f, step);
        } else {
#pragma unroll
            for (int i = 0; i < MyRows; i++)
#pragma unroll
                for (int turn = 0; turn < MyCols; turn++) {
                    const int j = i % 2 ? MyCols - 1 - turn : turn;
                    acc[i][j] = multiply_add(a_at(f, step, i), b_at(f, step, j), acc[i][j]);
                }
        }
    }

    // The terms of A's real parts, or of its imaginary ones.
    template <bool ConjugatesB, bool Imaginary> DEVICE void multiply_part(const fragments &f, int step) {
#pragma unroll
        for (int i = 0; i < MyRows; i++)
#pragma unroll
            for (int turn = 0; turn < 2 * MyCols; turn++) {
                const int place = i % 2 ? 2 * MyCols - 1 - turn : turn, j = place / 2;
                const Acc a = a_at(f, step, i);
                Acc b = b_at(f, step, j), &sum = acc[i][j];
                if constexpr (ConjugatesB) b.y = -b.y;
                if (place % 2) {
                    sum.y = Imaginary ? multiply_add(a.y, b.x, sum.y) : multiply_add(a.x, b.y, sum.y);
                } else {
                    sum.x = Imaginary ? multiply_add(-a.y, b.y, sum.x) : multiply_add(a.x, b.x, sum.x);
                }
            }
    }

    // Where acc[i][j] lies, counted from `row` and `col`.
    DEVICE static int rows_down(int i) { return i / width * down * width + i % width; }
    DEVICE static int cols_across(int j) { return j / width * across * width + j % width; }

    // Calls use(rows down, columns across, accumulators). Adding zero makes a copy:
    // without it the stores would dictate the accumulators' registers, and so their banks.
    template <class Use> DEVICE void each_vector(Use use) const {
#pragma unroll
        for (int i = 0; i < MyRows; i++)
#pragma unroll
            for (int j = 0; j < MyCols; j += width) {
                fragment_vector copy;
#pragma unroll
                for (int e = 0; e < width; e++) copy.at[e] = plus(as_flagged(acc[i][j + e], acc_flags), Acc{});
                use(rows_down(i), cols_across(j), copy);
            }
    }
};
