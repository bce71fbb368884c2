// The main loop of the tiled direct kernels, fma.cu and dmma.cu. They differ in their `Core`, which holds a thread's
// accumulators, loads its fragments for one step of k and multiplies them. One kernel takes any strides and alignment.
//
// Shared memory: a ring of stages, each `depth` k of A's tile and then of B's; afterwards, the accumulators on their
// way out. One barrier a stage, before its last step: by then each thread has read all of this stage, so that the next
// round may refill it, and has waited for its own copies into the next.
#pragma once

#include "cuda/abi/direct_variants.h"
#include "cuda/kernels/direct/copier.cuh"

// A few groups of copies in each stage: the first after a fragment's load costs three idle instructions.
template <int Stages, bool OnlyVectors, class Core, class Multiply>
DEVICE void run_main_loop(Core &core, stage_copier<Core> &copier, uint32_t first_stage, int64_t k_count,
                          Multiply multiply) {
    constexpr int steps = Core::steps, stage_bytes = Core::a_bytes + Core::b_bytes;
    constexpr int parts = Core::copy_parts, spacing = (steps - 1) / parts;
    static_assert(steps % 2 == 0);
    const uint32_t last_stage = first_stage + (Stages - 1) * stage_bytes;
#pragma unroll 1
    for (uint32_t stage = first_stage; stage < last_stage; stage += stage_bytes) {
        copier.begin(stage) ? copier.template copy_part<1, OnlyVectors>(stage, 0) : copier.skip_parts();
        copier.end();
    }
    copies_wait<Stages - 2>();
    __syncthreads();

    uint32_t reading = first_stage, writing = last_stage;
    typename Core::fragments fragments[2]; // loaded one step ahead
    core.load(fragments[0], reading, 0);
#pragma unroll 1
    for (int64_t k_left = k_count; k_left > 0; k_left -= Core::depth) {
        copier.begin(writing);
#pragma unroll
        for (int step = 0; step < steps - 1; step++) {
            core.load(fragments[(step + 1) % 2], reading, step + 1);
            if (step % spacing == 0 && step / spacing < parts)
                copier.template copy_part<parts, OnlyVectors>(writing, step / spacing);
            multiply(fragments[step % 2]);
        }
        copier.end();
        copies_wait<Stages - 2>();
        __syncthreads();
        writing = reading;
        reading = reading == last_stage ? first_stage : reading + stage_bytes;
        core.load(fragments[0], reading, 0);
        multiply(fragments[1]);
    }
}

// A core may have a second copy of the loop: for operands that are all vectors, or for a conjugate, since a change of
// sign at run time would move B's parts out of their register banks.
template <int Stages, class Core>
DEVICE void multiply_stages(Core &core, stage_copier<Core> &copier, uint32_t first_stage, int64_t k_count) {
    if constexpr (Core::has_b_parts_apart)
        if (core.b_flags & TILEMM_CONJUGATE)
            return run_main_loop<Stages, false>(core, copier, first_stage, k_count,
                                                [&](const auto &f) { core.template multiply<true>(f); });
    const auto multiply = [&](const auto &f) { core.multiply(f); };
    if (Core::has_vector_loop && copier.takes_only_vectors()) {
        run_main_loop<Stages, true>(core, copier, first_stage, k_count, multiply);
    } else {
        run_main_loop<Stages, false>(core, copier, first_stage, k_count, multiply);
    }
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

template <class Core, int Stages, int SharedBytes> DEVICE void multiply_tile(const tm_product &p) {
    using staging = typename Core::staging;
    static_assert(Stages * (Core::a_bytes + Core::b_bytes) <= SharedBytes && sizeof(staging) <= SharedBytes);
    extern __shared__ uint4 shared[];
    work w(p, blockIdx.x, Core::rows, Core::cols);
    if (p.groups.bounds) {
        pdl_wait();
        if (!w.enter_group(p, blockIdx.x, Core::rows, Core::cols)) return;
    }
    using Acc = typename Core::Acc;
    stage_copier<Core> copier(p, w.rows_of<Acc>(p.a), w.cols_of<Acc>(p.b), w.k_count);
    Core core(p);
    pdl_wait_then_launch_dependents();
    prefetch_c<Core>(p.out.c, w);
    multiply_stages<Stages>(core, copier, shared_address(shared), w.k_count);

    const bool has_totals = Core::slices == 1 && !reduces_in_cluster(p, Core::rows, Core::cols);
    if (has_totals && !is_complex<Acc> && tm_is_plain(&p.out) && staging::has_vectors(p.out.d, w))
        return store_from_registers(core, p.out, w);

    // No copy is in flight, and what was read after the last barrier is never used.
    staging &staged = *(staging *)shared;
    __syncthreads();
    core.each_vector(
        [&](int down, int across, auto acc) { staged.put(core.slice, core.row + down, core.col + across, acc); });
    __syncthreads();
    staged.store(p, w);
}
