// The Hopper kernel's main loop for FP8 that is summed with care, and for FP8 or int8 whose scales change along k.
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

// The scales of a lane's two rows of A, and if `Count` is 3, of one column of B. Each lane of a quad loads every fourth
// step's, four steps ahead, so that neither their strides nor the latency of memory shows. Those that are constant
// along k are ones.
template <int Count> class quad_scales {
    const tm_hopper_product &launch;
    const float *firsts[3];
    int next_k;
    float now[Count], next[3] = {1, 1, 1};

    DEVICE void request() {
        const int k = min(next_k, int(launch.planes.product.k) - 1);
        const int64_t of_a = step_to_col(extended(launch).a_scales, k),
                      of_b = step_to_col(extended(launch).b_scales, k);
        load_float_if(varies_along_rows(extended(launch).a_scales), firsts[0] + of_a, next[0]);
        load_float_if(varies_along_rows(extended(launch).a_scales), firsts[1] + of_a, next[1]);
        if (Count == 3) load_float_if(varies_along_rows(extended(launch).b_scales), firsts[2] + of_b, next[2]);
        next_k += 4 * 128;
    }

    DEVICE static const float *first_of(const tm_blocks &scales, int batch, int row) {
        return opaque((const float *)scales.view.data + index_of_row(scales, batch, row));
    }

  public:
    DEVICE quad_scales(const tm_hopper_product &launch_, int batch, lane_place mine, int col, int k)
        : launch(launch_), firsts{first_of(extended(launch).a_scales, batch, mine.rows[0]),
                                  first_of(extended(launch).a_scales, batch, mine.rows[1]),
                                  Count == 3 ? first_of(extended(launch).b_scales, batch, col) : nullptr},
          next_k(k + int(thread_index() % 4) * 128) {
        request();
    }

    DEVICE void move_to(int step) {
        if (step % 4) return;
#pragma unroll
        for (int i = 0; i < Count; i++) now[i] = next[i];
        pin(now);
        request();
    }

    DEVICE float of_row(int h, int step) const { return __shfl_sync(~0U, now[h], step, 4); }
    DEVICE float of_col(int quad, int step) const { return __shfl_sync(~0U, now[2], 4 * quad + step % 4); }
};

// B has one scale for all columns of a part. Quad q holds those of part q.
template <class S> struct scaled_by_parts {
    using parts = parts_of<S>;
    quad_scales<3> scales;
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

// B has any other scales. They reach shared memory in groups of four steps, two groups ahead, since a step is shorter
// than the latency of memory. Each warp fetches a quarter of the columns, and a lane of a quad one of the four steps,
// so that few sectors are touched whichever way the scales lie.
//
// Shared memory: the warp's buffers of deferred_store.cuh, as [16 steps][4 lanes of a quad][that lane's columns].
// The warpgroup meets once for each group, and before the buffers go back to the epilogue.
template <class S> struct scaled_by_columns {
    static constexpr int octets = S::tile_n / 32; // of columns, in a quarter
    static constexpr int lane_bytes = 8 * octets, step_bytes = 4 * lane_bytes, warp_bytes = 2 * chunk_bytes;
    const tm_hopper_product &launch;
    int first_k, steps;
    uint32_t warpgroup, buffers;
    quad_scales<2> scales;
    const float *firsts[octets];
    float rows[2], columns[S::tile_n / 4];

    DEVICE void request(int first_step) {
        const uint32_t thread = thread_index(), col = thread % 32 / 4;
        const int step = first_step + int(thread % 4);
        const int64_t further = step_to_col(extended(launch).b_scales, first_k + 128 * step);
        const uint32_t to =
            buffers + thread / 32 % 4 * warp_bytes + step % 16 * step_bytes + col / 2 * lane_bytes + col % 2 * 4;
#pragma unroll
        for (int j = 0; j < octets; j++) copy_async_if<4>(step < steps, to + 8 * j, firsts[j] + further);
        copies_commit();
    }

    DEVICE scaled_by_columns(const stage_reader<S> &reader, const work<S> &w, lane_place mine)
        : launch(reader.launch), first_k(w.k), steps(w.steps), warpgroup(reader.warpgroup),
          buffers(reader.r.base + S::buffers_offset + warpgroup * 4 * warp_bytes),
          scales(launch, w.tile.batch, mine, 0, w.k) {
        const tm_blocks &b = extended(launch).b_scales;
        const int first = int(thread_index() / 32 % 4 * 8 * octets + thread_index() % 32 / 4);
#pragma unroll
        for (int j = 0; j < octets; j++)
            firsts[j] =
                opaque((const float *)b.view.data + index_of_row(b, w.tile.batch, w.column(launch, first + 8 * j)));
        tma_store_wait<0>();
        __syncwarp();
        request(0);
        request(4);
    }

    DEVICE ~scaled_by_columns() { sync_warpgroup(warpgroup); }

    DEVICE void prepare(int step, int) {
        if (step % 4 == 0) {
            copies_wait<1>();
            sync_warpgroup(warpgroup);
            request(step + 8);
        }
        scales.move_to(step);
        rows[0] = scales.of_row(0, step), rows[1] = scales.of_row(1, step);
        const uint32_t mine = buffers + uint32_t(step) % 16 * step_bytes + threadIdx.x % 4 * lane_bytes;
#pragma unroll
        for (int i = 0; i < S::tile_n / 4; i += 4) {
            const auto four =
                load_shared<vector<float, 4>>(mine + 4 * i / lane_bytes * warp_bytes + 4 * i % lane_bytes);
#pragma unroll
            for (int e = 0; e < 4; e++) columns[i + e] = four.at[e];
        }
    }

    DEVICE float promoted(int i, float sum, float acc) const {
        return fmaf(sum, times(rows[i / 2 % 2], columns[i / 4 * 2 + i % 2]), acc);
    }
};

DEVICE bool scales_vary_along_k(const tm_hopper_product &launch) {
    return varies_along_rows(extended(launch).a_scales) || varies_along_rows(extended(launch).b_scales);
}

template <class S> struct promoting_loop : stage_reader<S> {
    using stage_reader<S>::launch, stage_reader<S>::r, stage_reader<S>::warpgroup;
    using parts = parts_of<S>;

    DEVICE promoting_loop(const stage_reader<S> &reader, uint32_t) : stage_reader<S>(reader) {}

    template <int Variant> DEVICE void issue_part(typename S::acc_type (&sums)[parts::sums], int part) const {
        const uint32_t units = this->units_ahead(0);
        pin(sums);
        wgmma_begin();
#pragma unroll
        for (int k_step = 0; k_step < 4; k_step++)
            wgmma<Variant>(typename S::input(), sums, descriptor<false>(r.base + warpgroup * 8192, k_step, units),
                           descriptor<false>(r.base + S::b_offset, k_step, units + part * parts::cols * 8), k_step);
        wgmma_commit();
    }

    template <int Variant, class Scales> DEVICE void run(float (&acc)[S::acc_count], const work<S> &w, Scales &scales) {
        const releaser producers(launch, r.base);
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) acc[i] = 0;
        using sums_array = typename S::acc_type[parts::sums];
        const auto await_stage = [&] {
            barrier_wait(r.full(), r.phase);
            if (uses_cp_async<S>(launch, false)) publish_shared_writes(); // the producers' own
        };
        const auto promote = [&](sums_array &sums, int part, uint32_t empty) {
            pin(sums);
            if (part == parts::count - 1) producers.release(empty);
#pragma unroll
            for (int i = 0; i < parts::sums; i++) {
                float &total = acc[part * parts::sums + i];
                total = scales.promoted(i, S::is_integer ? float(int(sums[i])) : float(sums[i]), total);
            }
        };
        int step = 0;
        // A lone consumer hides one step's promotion behind the next. ptxas lets no wgmma run across a loop's end.
        constexpr int together = S::tile_m == 64 && S::tile_n == 64 ? 4 : 0;
#pragma unroll 1
        for (; together && step + together <= w.steps; step += together) {
            sums_array sums[2];
            uint32_t empties[2];
#pragma unroll
            for (int i = 0; i <= together; i++) {
                if (i < together) {
                    await_stage();
                    issue_part<Variant>(sums[i % 2], 0);
                    empties[i % 2] = r.empty();
                    r.advance();
                }
                if (i == 0) continue;
                scales.prepare(step + i - 1, 0);
                i < together ? wgmma_wait<1>() : wgmma_wait<0>();
                promote(sums[1 - i % 2], 0, empties[1 - i % 2]);
            }
        }
        if (together && step == w.steps) return;
        sums_array sums;
#pragma unroll 1
        do {
            await_stage();
#pragma unroll
            for (int part = 0; part < parts::count; part++) {
                issue_part<Variant>(sums, part);
                scales.prepare(step, part);
                wgmma_wait<0>();
                promote(sums, part, r.empty());
            }
            r.advance();
        } while (++step < w.steps);
    }

    // The planner gives a tile only the scales that it has a way for; see plan/quantised.c.
    DEVICE void multiply(float (&acc)[S::acc_count], const work<S> &w, fragment_place at) {
        const tm_product &p = launch.planes.product;
        const tm_blocks &b = extended(launch).b_scales;
        if constexpr (!S::is_integer) {
            if (!scales_vary_along_k(launch)) {
                unscaled scales;
                return run_variant<S>(p, *this, acc, w, scales);
            }
        }
        lane_place mine(p, at);
        for (int &row : mine.rows) row = int(stored_row<S>(launch, row));
        if constexpr (S::tile_n <= 128) {
            const bool has_halves = gate_of<S>(launch) == TILEMM_GATE_HALVES;
            if (varies_along_rows(b) && b.view.row_stride && ((b.block_rows.value | b.first_row) % 128 || has_halves)) {
                scaled_by_columns<S> scales(*this, w, mine);
                return run_variant<S>(p, *this, acc, w, scales);
            }
        }
        scaled_by_parts<S> scales(launch, w, mine);
        run_variant<S>(p, *this, acc, w, scales);
    }
};
