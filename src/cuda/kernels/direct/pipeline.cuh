// The main loop of the tiled direct kernels, fma.cu, dmma.cu and unaligned_tf32.cu. They differ in their `Core`, which
// holds a thread's accumulators, loads its fragments for one step of k and multiplies them. One kernel takes any
// strides and alignment.
//
// Shared memory: a ring of stages (rings.cuh), each `depth` k of A's tile and then of B's; afterwards, the accumulators
// on their way out. The ring's mbarriers, if it has any, come last.
#pragma once

#include "cuda/abi/direct_variants.h"
#include "cuda/kernels/direct/dense_copier.cuh"
#include "cuda/kernels/direct/rings.cuh"

template <class Core> constexpr bool has_mbarriers = __CUDA_ARCH__ >= 900 && Core::wants_mbarriers;

template <class Core, int Stages, int Bytes = Core::a_bytes + Core::b_bytes>
using ring_of = std::conditional_t<has_mbarriers<Core>, mbarrier_ring<Stages, Bytes>, lockstep_ring<Stages, Bytes>>;

// A few groups of copies in each stage: the first after a fragment's load costs three idle instructions. With mbarriers
// they start late, so that no warp waits for another to leave the stage.
template <int Stages, bool OnlyVectors, class Core, class Copier, class Multiply>
DEVICE void run_main_loop(Core &core, Copier &copier, ring_of<Core, Stages> ring, Multiply multiply) {
    constexpr int steps = Core::steps, first_copy = has_mbarriers<Core> ? steps / 4 : 0;
    constexpr int parts = TM_SMALLER(Core::copy_parts, steps - 1 - first_copy),
                  spacing = (steps - 1 - first_copy) / parts;
    static_assert(steps % 2 == 0);
    const int64_t k_count = copier.k_to_copy();
#pragma unroll 1
    for (int i = 0; i < Stages - 1; i++) {
        const uint32_t stage = ring.reading() + i * (Core::a_bytes + Core::b_bytes);
        copier.begin(stage) ? copier.template copy_part<1, OnlyVectors>(stage, 0) : copier.skip_parts();
        copier.end();
        ring.filled_ahead(i);
    }
    ring.wait_for_data();

    typename Core::fragments fragments; // of two steps, since they are loaded one ahead
    core.load(fragments, ring.reading(), 0);
#pragma unroll 1
    for (int64_t k_left = k_count; k_left > 0; k_left -= Core::depth) {
#pragma unroll
        for (int step = 0; step < steps - 1; step++) {
            const int late = step - first_copy;
            if (late == 0) ring.wait_for_room(), copier.begin(ring.writing());
            core.load(fragments, ring.reading(), step + 1);
            if (late >= 0 && late % spacing == 0 && late / spacing < parts)
                copier.template copy_part<parts, OnlyVectors>(ring.writing(), late / spacing);
            multiply(fragments, step);
        }
        copier.end();
        ring.turn();
        core.load(fragments, ring.reading(), 0);
        multiply(fragments, steps - 1);
    }
}

// A core may have a second copy of the loop: for operands that are all vectors, or for a conjugate, since a change of
// sign at run time would move B's parts out of their register banks.
template <int Stages, class Core>
DEVICE void multiply_stages(Core &core, stage_copier<Core> &copier, ring_of<Core, Stages> ring) {
    if constexpr (Core::has_b_parts_apart)
        if (core.b_flags & TILEMM_CONJUGATE)
            return run_main_loop<Stages, false>(
                core, copier, ring, [&](const auto &f, int step) { core.template multiply<true>(f, step); });
    const auto multiply = [&](const auto &f, int step) { core.multiply(f, step); };
    if constexpr (Core::has_vector_loop)
        if (copier.takes_only_vectors()) return run_main_loop<Stages, true>(core, copier, ring, multiply);
    run_main_loop<Stages, false>(core, copier, ring, multiply);
}

// The epilogue reads C a few rows at a time, and would wait for memory at each.
template <class Core> DEVICE void prefetch_c(const tm_view &c, const work &w) {
    using Acc = typename Core::Acc;
    constexpr int spacing = 64 / sizeof(Acc), across = Core::cols / spacing;
    const int col = threadIdx.x % across * spacing;
    if (!c.type || col >= w.cols) return;
#pragma unroll 1
    for (int row = threadIdx.x / across; row < w.rows; row += Core::threads / across)
        prefetch_l2((const Acc *)c.data + index_of(c, w.out_batch, w.row + row, w.col + col));
}

// A tuned core has a copy of the loop for each pair of layouts.
template <int Stages, bool AKMajor, bool BKMajor, class Core>
DEVICE void multiply_dense_stages(Core &core, const tm_product &p, const work &w, ring_of<Core, Stages> ring) {
    dense_stage_copier<Core, AKMajor, BKMajor> copier(p, w);
    core.take_layouts(AKMajor, BKMajor);
    pdl_wait_then_launch_dependents();
    prefetch_c<Core>(p.out.c, w);
    run_main_loop<Stages, false>(core, copier, ring, [&](const auto &f, int step) { core.multiply(f, step); });
}

template <int Stages, class Core>
DEVICE void accumulate(Core &core, const tm_product &p, const work &w, ring_of<Core, Stages> ring) {
    using Acc = typename Core::Acc;
    const bool a_k_major = p.a.flags & TM_K_MAJOR, b_k_major = p.b.flags & TM_K_MAJOR;
    if constexpr (Core::has_dense_loops) {
        if (dense_stage_copier<Core, true, true>::takes(p, w)) {
            if (a_k_major && b_k_major) return multiply_dense_stages<Stages, true, true>(core, p, w, ring);
            if (a_k_major) return multiply_dense_stages<Stages, true, false>(core, p, w, ring);
            if (b_k_major) return multiply_dense_stages<Stages, false, true>(core, p, w, ring);
            return multiply_dense_stages<Stages, false, false>(core, p, w, ring);
        }
    }
    stage_copier<Core> copier(p, w.rows_of<Acc>(p.a), w.cols_of<Acc>(p.b), w.k_count);
    core.take_layouts(a_k_major, b_k_major);
    pdl_wait_then_launch_dependents();
    prefetch_c<Core>(p.out.c, w);
    multiply_stages<Stages>(core, copier, ring);
}

// Whole vectors of a plain D need not pass through shared memory.
template <class Core> DEVICE void store_from_registers(const Core &core, const tm_epilogue &out, const work &w) {
    using Acc = typename Core::Acc;
    const int64_t row_bytes = opaque(out.d.row_stride * int(sizeof(Acc)));
    const int rows_left = w.rows - core.row, cols_left = w.cols - core.col;
    char *first =
        opaque((char *)((Acc *)out.d.data + index_of(out.d, w.out_batch, w.row + core.row, w.col + core.col)));
    core.each_vector([&](int down, int across, auto acc) {
        apply_epilogue(out, acc.at, plain_only());
        if (down < rows_left && across < cols_left)
            *(decltype(acc) *)(first + down * row_bytes + across * sizeof(Acc)) = acc;
    });
}

template <class Core>
DEVICE void store_tile(const Core &core, const tm_product &p, const work &w, typename Core::staging &staged) {
    const bool has_totals = Core::slices == 1 && !reduces_in_cluster(p, Core::rows, Core::cols);
    if (has_totals && !is_complex<typename Core::Acc> && tm_is_plain(&p.out) && staged.has_vectors(p.out.d, w))
        return store_from_registers(core, p.out, w);

    // No copy is in flight, and what was read after the last barrier is never used.
    __syncthreads();
    core.each_vector(
        [&](int down, int across, auto acc) { staged.put(core.slice, core.row + down, core.col + across, acc); });
    __syncthreads();
    staged.store(p, w);
}

template <class Core, int Stages, int SharedBytes> DEVICE void multiply_tile(const tm_product &p) {
    using staging = typename Core::staging;
    constexpr int room = SharedBytes - (Core::wants_mbarriers ? 16 * Stages : 0);
    static_assert(Stages * (Core::a_bytes + Core::b_bytes) <= room && sizeof(staging) <= room);
    extern __shared__ uint4 shared[];
    prefetch_operands(p);
    work w(p, blockIdx.x, Core::rows, Core::cols);
    if (p.groups.bounds) {
        pdl_wait();
        if (!w.enter_group(p, blockIdx.x, Core::rows, Core::cols)) return;
    }
    const uint32_t barriers = shared_address(shared) + room;
    if constexpr (has_mbarriers<Core>) ring_of<Core, Stages>::set_up(barriers, Core::threads);
    Core core(p);
    accumulate<Stages>(core, p, w, {shared_address(shared), barriers});
    w = work_afresh(p, Core::rows, Core::cols);
    store_tile(core, p, w, *(staging *)shared);
    if constexpr (has_mbarriers<Core>)
        ring_of<Core, Stages>::drain(barriers, uint32_t((w.k_count + Core::depth - 1) / Core::depth));
}
