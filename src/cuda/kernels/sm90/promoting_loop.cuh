// The Hopper kernel's main loop for FP8 that is summed with care, or whose scales change along k.
//
// FP8 tensor cores keep only 14 bits of a sum. So each step starts afresh, and its sums are then promoted: added to the
// accumulators in f32, times the step's scales. Meanwhile the other consumer has the tensor cores. A tile of 256
// columns lacks the registers for a whole step's sums, and takes it in two parts.
#pragma once

#include "cuda/kernels/common/blocks.cuh"
#include "cuda/kernels/ptx/load_float.cuh"
#include "cuda/kernels/sm90/stage_reader.cuh"

template <class S> struct parts_of {
    static constexpr int count = S::tile_n > 192 ? 2 : 1, cols = S::tile_n / count, sums = cols / 2;
};

// The three ways to promote follow. Each has promoted(i, sum, accumulator), and prepare(step, part), which readies the
// scales of the part after that one while the tensor cores work.
struct unscaled {
    DEVICE void prepare(int, int) {}
    DEVICE float promoted(int, float sum, float acc) const { return acc + sum; }
};

// The scales of a lane's two rows of A, and of one column of B. Each lane of a quad loads every fourth step's, four
// steps ahead, so that neither their strides nor the latency of memory shows. Those that are constant along k are ones.
class quad_scales {
    const tm_hopper_product &launch;
    const float *firsts[3];
    int next_k;
    float now[3], next[3] = {1, 1, 1};

    DEVICE void request() {
        const int k = min(next_k, int(launch.planes.product.k) - 1);
        const int64_t of_a = step_to_col(extended(launch).a_scales, k),
                      of_b = step_to_col(extended(launch).b_scales, k);
        load_float_if(varies_along_rows(extended(launch).a_scales), firsts[0] + of_a, next[0]);
        load_float_if(varies_along_rows(extended(launch).a_scales), firsts[1] + of_a, next[1]);
        load_float_if(varies_along_rows(extended(launch).b_scales), firsts[2] + of_b, next[2]);
        next_k += 4 * 128;
    }

    DEVICE static const float *first_of(const tm_blocks &scales, int batch, int row) {
        return opaque((const float *)scales.view.data + index_of_row(scales, batch, row));
    }

  public:
    DEVICE quad_scales(const tm_hopper_product &launch_, int batch, lane_place mine, int col, int k)
        : launch(launch_), firsts{first_of(extended(launch).a_scales, batch, mine.rows[0]),
                                  first_of(extended(launch).a_scales, batch, mine.rows[1]),
                                  first_of(extended(launch).b_scales, batch, col)},
          next_k(k + int(thread_index() % 4) * 128) {
        request();
    }

    DEVICE void move_to(int step) {
        if (step % 4) return;
#pragma unroll
        for (int i = 0; i < 3; i++) now[i] = next[i];
        pin(now);
        request();
    }

    DEVICE float of_row(int h, int step) const { return __shfl_sync(~0U, now[h], step, 4); }
    DEVICE float of_col(int quad, int step) const { return __shfl_sync(~0U, now[2], 4 * quad + step % 4); }
};

// B has one scale for all columns of a part. Quad q holds those of part q.
template <class S> struct scaled_by_parts {
    using parts = parts_of<S>;
    quad_scales scales;
    float rows[2], factors[2], next_factors[2];

    DEVICE scaled_by_parts(const tm_hopper_product &launch, const work<S> &w, lane_place mine)
        : scales(launch, w.tile.batch, mine, w.column(launch, int(thread_index() / 4 % parts::count) * parts::cols),
                 w.k) {
        find_factors(0, 0);
    }

    DEVICE void find_factors(int step, int part) {
        if (part == 0) {
            scales.move_to(step);
            rows[0] = scales.of_row(0, step), rows[1] = scales.of_row(1, step);
        }
        const float of_part = scales.of_col(part, step);
        next_factors[0] = times(rows[0], of_part), next_factors[1] = times(rows[1], of_part);
    }

    DEVICE void prepare(int step, int part) {
        factors[0] = next_factors[0], factors[1] = next_factors[1];
        part + 1 < parts::count ? find_factors(step, part + 1) : find_factors(step + 1, 0);
    }

    DEVICE float promoted(int i, float sum, float acc) const { return fmaf(sum, factors[i / 2 % 2], acc); }
};

// B has any other scales. A lane loads those of every 32nd column, one step ahead.
template <class S> struct scaled_by_columns {
    static constexpr int held = S::tile_n / 32;
    const tm_hopper_product &launch;
    int first_k;
    quad_scales scales;
    const float *firsts[held];
    float rows[2], now[held], next[held];
    float columns[2]; // of the accumulators in hand

    DEVICE void request(int k) {
        const int64_t further = step_to_col(extended(launch).b_scales, min(k, int(launch.planes.product.k) - 1));
#pragma unroll
        for (int j = 0; j < held; j++) load_float_if(true, firsts[j] + further, next[j]);
    }

    DEVICE scaled_by_columns(const tm_hopper_product &launch_, const work<S> &w, lane_place mine)
        : launch(launch_), first_k(w.k), scales(launch, w.tile.batch, mine, 0, w.k), next{} {
#pragma unroll
        for (int j = 0; j < held; j++) {
            const int col = w.column(launch, 32 * j + int(thread_index() % 32));
            firsts[j] = (const float *)extended(launch).b_scales.view.data +
                        index_of_row(extended(launch).b_scales, w.tile.batch, col);
        }
        request(w.k);
    }

    DEVICE void prepare(int step, int) {
#pragma unroll
        for (int j = 0; j < held; j++) now[j] = next[j];
        pin(now);
        scales.move_to(step);
        request(first_k + 128 * (step + 1));
        rows[0] = scales.of_row(0, step), rows[1] = scales.of_row(1, step);
    }

    DEVICE float promoted(int i, float sum, float acc) {
        if (i % 4 < 2) columns[i % 2] = __shfl_sync(~0U, now[i / 16], i / 4 % 4 * 8 + threadIdx.x % 4 * 2 + i % 2);
        return fmaf(sum, times(rows[i / 2 % 2], columns[i % 2]), acc);
    }
};

template <class S> struct promoting_loop : stage_reader<S> {
    using stage_reader<S>::launch, stage_reader<S>::r, stage_reader<S>::warpgroup;
    using parts = parts_of<S>;

    DEVICE promoting_loop(const stage_reader<S> &reader, uint32_t) : stage_reader<S>(reader) {}

    template <int Variant> DEVICE void issue_part(float (&sums)[parts::sums], int part) const {
        const uint32_t units = this->units_ahead(0);
        pin(sums);
        wgmma_begin();
#pragma unroll
        for (int k_step = 0; k_step < 4; k_step++)
            wgmma<Variant>(typename S::input(), sums, descriptor<false>(r.base + warpgroup * 8192, k_step, units),
                           descriptor<false>(r.base + S::b_offset, k_step, units + part * parts::cols * 8), k_step);
        wgmma_commit();
    }

    template <int Variant, class Scales> DEVICE void run(acc_array_of<S> &acc, const work<S> &w, Scales &scales) {
        const releaser producers(launch, r.base);
        float sums[parts::sums];
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) acc[i] = 0;
        int step = 0;
#pragma unroll 1
        do {
            barrier_wait(r.full(), r.phase);
            if (uses_cp_async<S>(launch, false)) publish_shared_writes(); // the producers' own
#pragma unroll
            for (int part = 0; part < parts::count; part++) {
                issue_part<Variant>(sums, part);
                scales.prepare(step, part);
                wgmma_wait<0>();
                pin(sums);
                if (part == parts::count - 1) producers.release(r.empty());
#pragma unroll
                for (int i = 0; i < parts::sums; i++) {
                    float &total = acc[part * parts::sums + i];
                    total = scales.promoted(i, sums[i], total);
                }
            }
            r.advance();
        } while (++step < w.steps);
    }

    // The planner gives a tile only the scales that it has a way for; see plan/quantised.c.
    DEVICE void multiply(acc_array_of<S> &acc, const work<S> &w, fragment_place at) {
        const tm_product &p = launch.planes.product;
        const tm_blocks &b = extended(launch).b_scales;
        if (!varies_along_rows(extended(launch).a_scales) && !varies_along_rows(b)) {
            unscaled scales;
            return run_variant<S>(p, *this, acc, w, scales);
        }
        lane_place mine(p, at);
        for (int &row : mine.rows) row = int(stored_row<S>(launch, row));
        if constexpr (S::tile_n <= 128) {
            const bool has_halves = gate_of<S>(launch) == TILEMM_GATE_HALVES;
            if (varies_along_rows(b) && b.view.row_stride && ((b.block_rows.value | b.first_row) % 128 || has_halves)) {
                scaled_by_columns<S> scales(launch, w, mine);
                return run_variant<S>(p, *this, acc, w, scales);
            }
        }
        scaled_by_parts<S> scales(launch, w, mine);
        run_variant<S>(p, *this, acc, w, scales);
    }
};
