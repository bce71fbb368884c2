// What follows a product of residues: `recombine_*` joins its planes and runs the epilogue, and `residues_guard` holds
// the product of the magnitudes to abi/residue_guard.h.
//
// A thread takes a word of each plane in a few rows. By epilogue/residues.cuh, that is two pairs of columns, 8 apart.
// Shared memory: a copy of the summary, for its weights. One barrier after it is made.
#include "cuda/abi/residue_params.h"
#include "cuda/kernels/epilogue/modular.cuh"
#include "cuda/kernels/epilogue/neighbours.cuh"

struct piece {
    const tm_residue_pass &p;
    int64_t batch;
    int first_row, end_row, first_byte, first_col;

    DEVICE piece(const tm_residue_pass &p_, uint32_t index) : p(p_) {
        const int lane = threadIdx.x % 32;
        first_byte = tm_peel(&index, p.to_recombine.inner) * TM_RECOMBINE_COLS + 4 * lane;
        first_col = (first_byte & -TM_RESIDUE_GROUP_COLS) + lane % 4 * 16 + lane / 4 % 4 * 2;
        first_row = tm_peel(&index, p.to_recombine.outer) * TM_RECOMBINE_ROWS;
        end_row = first_col < p.n ? min(first_row + TM_RECOMBINE_ROWS, int(p.m)) : 0;
        batch = index;
    }

    DEVICE int col(int e) const { return first_col + e / 2 * 8 + e % 2; }
    DEVICE uint32_t &tile_word() const { return *tm_tile_word(&p.native, batch, first_row, first_col); }

    DEVICE const tm_row_profile &profile(bool is_b, int mn) const {
        const tm_residue_operand &x = p.operands[is_b];
        return x.profiles[batch * x.profiles_batch_stride + (is_b ? min(mn, int(p.n) - 1) : mn)];
    }

    // Zeros from `planes` on.
    template <int Most> DEVICE void load(int row, int planes, uint32_t (&words)[Most]) const {
        const uint8_t *from = (const uint8_t *)p.products.data + index_of(p.products, batch, row, first_byte);
#pragma unroll
        for (int plane = 0; plane < Most; plane++, from += p.batch * p.products.batch_stride)
            load_if<4>(plane < planes, from, &words[plane]);
    }
};

template <class Use> DEVICE void each_piece(const tm_residue_pass &p, Use use) {
    constexpr int warps = TM_SUPPORT_THREADS / 32;
#pragma unroll 1
    for (uint32_t i = blockIdx.x * warps + threadIdx.x / 32; i < p.to_recombine.blocks; i += gridDim.x * warps)
        if (const piece mine(p, i); mine.end_row) use(mine);
}

DEVICE const tm_residue_summary &shared_summary(const tm_residue_pass &p) {
    __shared__ alignas(16) tm_residue_summary copy;
    pdl_launch_dependents_and_wait();
    if (threadIdx.x < sizeof copy / 4) ((uint32_t *)&copy)[threadIdx.x] = ((const uint32_t *)p.summary)[threadIdx.x];
    __syncthreads();
    return copy;
}

// One part of the thread's four sums. An instruction takes one limb of two planes.
template <int Limbs, int Most>
DEVICE void join(const tm_residue_summary &summary, int part, const uint32_t (&words)[Most], int planes,
                 tm_u128 (&sums)[4]) {
    const uint32_t table = afresh(shared_address(summary.weights[part])); // or all weights would be kept in registers
    uint32_t totals[4][Limbs] = {};
#pragma unroll
    for (int plane = 0; plane < Most; plane += 2) {
        if (plane >= planes) break;
        const auto weights = load_shared<vector<uint32_t, TM_FLOAT_LIMBS>>(table + 2 * TM_FLOAT_LIMBS * plane);
#pragma unroll
        for (int e = 0; e < 4; e += 2) {
            const uint32_t bytes = __byte_perm(words[plane], words[plane + 1], e ? 0x7362 : 0x5140);
#pragma unroll
            for (int limb = 0; limb < Limbs; limb++) {
                totals[e][limb] = __dp2a_lo(weights.at[limb], bytes, totals[e][limb]);
                totals[e + 1][limb] = __dp2a_hi(weights.at[limb], bytes, totals[e + 1][limb]);
            }
        }
    }
#pragma unroll
    for (int e = 0; e < 4; e++) sums[e] = tm_join_limbs(totals[e], Limbs, summary.negated_product);
}

// The loop stays rolled, to keep one copy of the epilogue.
template <class Acc> DEVICE void finish_row(const piece &mine, int row, const Acc (&sums)[4]) {
#pragma unroll 1
    for (int e = 0; e < 4 && mine.col(e) < mine.p.n; e += 2) {
        Acc pair[] = {e ? sums[2] : sums[0], e ? sums[3] : sums[1]};
        neighbours_epilogue(mine.p.out, {}, false, mine.batch, row, mine.col(e), mine.p.n, pair);
    }
}

template <class Acc, int Planes> DEVICE void recombine_floats(const tm_residue_pass &p) {
    const tm_residue_summary &summary = shared_summary(p);
    if (!summary.planes) return;
    each_piece(p, [&](const piece &mine) {
        if (summary.native_tiles && mine.tile_word()) return;
        int col_shifts[4];
#pragma unroll
        for (int e = 0; e < 4; e++) col_shifts[e] = mine.profile(true, mine.col(e)).shift;
#pragma unroll 1
        for (int row = mine.first_row; row < mine.end_row; row++) {
            uint32_t words[Planes];
            mine.load(row, Planes, words);
            const int exponent = 1023 - mine.profile(false, row).shift;
            Acc values[4];
#pragma unroll
            for (int part = 0; part < int(sizeof(Acc) / sizeof(double)); part++) {
                tm_u128 sums[4];
                join<TM_FLOAT_LIMBS>(summary, part, words, Planes, sums);
#pragma unroll
                for (int e = 0; e < 4; e++)
                    ((double *)&values[e])[part] =
                        times(tm_joined_float(sums[e]), __hiloint2double((exponent - col_shifts[e]) << 20, 0));
            }
            finish_row(mine, row, values);
        }
    });
}

template <bool HasModulus> DEVICE void recombine_integers(const tm_residue_pass &p) {
    const tm_residue_summary &summary = shared_summary(p);
    const int planes = tm_product_planes(summary.planes);
    each_piece(p, [&](const piece &mine) {
#pragma unroll 1
        for (int row = mine.first_row; row < mine.end_row; row++) {
            uint32_t words[TM_REAL_CHANNELS + 1];
            tm_u128 sums[4];
            mine.load(row, planes, words);
            join<TM_INTEGER_LIMBS>(summary, 0, words, planes, sums);
            if constexpr (HasModulus) {
#pragma unroll
                for (int e = 0; e < 4; e += 2)
                    if (mine.col(e) < p.n)
                        finish_modular(p.out, p.modulus, mine.batch, row, mine.col(e), p.n, {sums[e], sums[e + 1]});
            } else {
                finish_row<uint64_t>(mine, row,
                                     {uint64_t(sums[0]), uint64_t(sums[1]), uint64_t(sums[2]), uint64_t(sums[3])});
            }
        }
    });
}

DEVICE void guard(const tm_residue_pass &p) {
    pdl_launch_dependents_and_wait();
    if (!p.summary->planes) return;
    each_piece(p, [&](const piece &mine) {
        if (mine.tile_word()) return;
        tm_row_profile cols[4];
#pragma unroll
        for (int e = 0; e < 4; e++) cols[e] = mine.profile(true, mine.col(e));
        bool holds = true;
#pragma unroll
        for (int i = 0; i < TM_RECOMBINE_ROWS; i++) {
            const int row = min(mine.first_row + i, mine.end_row - 1);
            uint32_t words[TM_WHOLE_SUM_PLANES];
            mine.load(row, TM_WHOLE_SUM_PLANES, words);
#pragma unroll
            for (int e = 0; e < 4; e++) {
                const uint32_t pick = 0x40 + 0x11 * e;
                const uint32_t product =
                    __byte_perm(__byte_perm(words[0], words[1], pick), __byte_perm(words[2], words[3], pick), 0x5410);
                holds &= mine.col(e) >= p.n || tm_keeps_bound(mine.profile(false, row), cols[e], product, p.k);
            }
        }
        if (!holds && !atomicExch(&mine.tile_word(), 1)) atomicAdd(&p.summary->native_tiles, 1);
    });
}

#define ENTRY(name, blocks)                                                                                            \
    extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS, blocks)                                           \
        name(const __grid_constant__ tm_residue_pass p)

ENTRY(recombine_f64, 3) { recombine_floats<double, TM_F64_CHANNELS>(p); }
ENTRY(recombine_c128, 2) { recombine_floats<double2, TM_COMPLEX_CHANNELS>(p); }
ENTRY(recombine_i64, 4) { recombine_integers<false>(p); }
ENTRY(recombine_modular, 4) { recombine_integers<true>(p); }
ENTRY(residues_guard, 4) { guard(p); }
