// The Hopper kernel: two producer warps feed tiles through TMA to consumer warpgroups, which multiply
// them with wgmma, 64 rows each. Blocks are persistent, and those of a cluster share their loads.
// The build compiles this file once for each scheme, as TM_SCHEME, and for its grouped kernels as TM_GROUPED_SCHEME.
//
// Shared memory:  stages x { A: tile_m rows, B: tile_n rows }    128 bytes of k a row, 128-byte swizzle
//                 with f32 stages, three planes of B               see splitter.cuh
//                 two 2 KB buffers for each consumer warp          see deferred_store.cuh
//                 a row for each consumer                          the bias of its columns
//                 full[stages], empty[stages]                      barriers
//                 in a grouped kernel, slots for listed tiles      see tile_scheduler.cuh
// With split floats, successive stages hold the same k of successive planes.
// full[s] completes when all of stage s has been delivered, whichever block of the cluster asked for it.
// empty[s] completes when every consumer and splitter warp of the cluster has read its own block's stage s.
#include "cuda/kernels/common/prefetch.cuh"
#include "cuda/kernels/sm90/consumer.cuh"
#include "cuda/kernels/sm90/grouped_producer.cuh"
#include "cuda/kernels/sm90/residue_consumer.cuh"

// The first four warps share out the tensor maps to prefetch, and the stages.
template <class S> DEVICE void init_barriers(const tm_hopper_product &launch, ring<S> r, int warp) {
    // One branch, with no else: ptxas 13.0 lets the lanes of an else overwrite the uniform registers that a queued
    // barrier_init has yet to read.
    if (warp < 4 && elect_one_lane()) {
        if (!uses_cp_async<S>(launch, warp % 2)) tma_prefetch_map((warp % 2 ? launch.b_maps : launch.a_maps)[warp / 2]);
        if (launch.d_map_cols && warp == 3) tma_prefetch_map(launch.d_map);
#pragma unroll
        for (int first = 0; first < S::stages; first += 4) {
            r.stage = first + warp;
            if (r.stage >= S::stages) break;
            barrier_init(r.full(), producers_of<S>(launch));
            barrier_init(r.empty(), S::reader_warps * cluster(launch).blocks());
        }
        if constexpr (S::splits_itself)
            if (warp == 2) plane_slots<S>{r.base}.init();
        if constexpr (S::is_grouped)
            if (warp == 3) tile_scheduler<S>{launch}.init();
        barrier_publish();
    }
}

template <class S> DEVICE void multiply(const tm_hopper_product &launch) {
    const ring<S> r{shared_base()};
    const tm_product &p = launch.planes.product;
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0); // tells the compiler that it is the same in all lanes
    if constexpr (S::has_residues) {
        pdl_wait();
        if (const tile_scheduler<S> tiles{launch}; tiles.index >= tiles.work_tiles()) return; // a whole cluster does
    }
    if constexpr (S::is_grouped) {
        if (p.groups.bounds) pdl_wait();
        if (!tile_scheduler<S>{launch}.has_first()) return;
    }

    // With two consumers, registers go from the other warpgroups to them.
    if (warp >= S::producer_warp) {
        if constexpr (S::consumers > 1) give_up_registers<40>();
        if constexpr (S::is_grouped) {
            produce_groups(launch, r, warp - S::producer_warp);
        } else {
            produce(launch, r, warp - S::producer_warp);
        }
        if (p.schedule.reduces_in_cluster) join_cluster_reduction();
    } else if (S::splits_itself && warp >= 4 * S::consumers) {
        if constexpr (S::splits_itself) {
            if constexpr (S::consumers > 1) give_up_registers<104>();
            sampled_shifts::prefetch(launch.samples[warp % 2]);
            start_together(launch);
            pdl_wait();
            split_stages(launch, r);
            if (p.schedule.reduces_in_cluster) join_cluster_reduction();
        }
    } else {
        init_barriers(launch, r, warp);
        start_together(launch);
        if constexpr (!S::is_grouped && !S::has_residues) prefetch_operands(p);
        if constexpr (S::consumers > 1) claim_registers<S::splits_itself ? 184 : 232>();
        pdl_wait_then_launch_dependents();
        if constexpr (S::has_residues) {
            consume_residues(launch, r, warp);
        } else {
            consume(launch, r, warp);
        }
    }
}

#ifdef TM_GROUPED_SCHEME
constexpr bool is_grouped = true;
#else
constexpr bool is_grouped = false;
#endif

template <class Scheme>
using argument_of =
    std::conditional_t<is_grouped || Scheme::input::is_quantised, tm_hopper_extended, tm_hopper_product>;

#define ENTRY(name, tile_m, tile_n, suffix, stages, blocks)                                                            \
    extern "C" __global__ void __launch_bounds__(TM_HOPPER_THREADS(tile_m, name##_scheme::splits_itself), blocks)      \
        hopper_##name##_##tile_m##x##tile_n##suffix(const __grid_constant__ argument_of<name##_scheme> launch) {       \
        multiply<shape<name##_scheme, tile_m, tile_n, stages, is_grouped>>(                                            \
            reinterpret_cast<const tm_hopper_product &>(launch));                                                      \
    }
#define PASTED_ENTRIES(list, name) list##name(ENTRY)
#define ENTRIES(list, name) PASTED_ENTRIES(list, name)
#ifdef TM_GROUPED_SCHEME
ENTRIES(TM_GROUPED_VARIANTS_, TM_GROUPED_SCHEME)
#else
ENTRIES(TM_HOPPER_VARIANTS_, TM_SCHEME)
#endif
