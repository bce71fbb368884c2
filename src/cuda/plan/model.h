/* The terms of the cost model. Their values are in fitted.c, which tools/fit/fit.py writes from timings.
 *
 * A name ending in _us is microseconds, and one in _clocks is clocks of a multiprocessor. One with neither is a plain
 * factor, or a share. Rates come from the device's properties, so that the same values serve other chips. */
#ifndef TM_CUDA_MODEL_H
#define TM_CUDA_MODEL_H

#include <assert.h>

#include "cuda/plan/table.h"

/* clang-format off */
/* Memory, and the kernels before and after the one that multiplies; cost.c. */
#define TM_SHARED_TERMS(X) \
    X(memory_slowness)        /* its peak bandwidth over what a stream of loads gets */ \
    X(cold_kilobytes)         /* operands of this size are as likely to be in L2 already as not */ \
    X(cached_share_of_l2)     /* that still holds scratch when the next kernel reads it */ \
    X(cached_saving)          /* of the time of those bytes */ \
    X(unaligned_store)        /* more traffic for rows of D that are not aligned to 16 bytes: L2 reads their sectors */ \
    X(half_sector_store)      /* the same for rows aligned to 16 bytes, but not to 32 */ \
    X(pack_us)                /* the launch of `pack` */ \
    X(byte_transpose_us)      /* more if it transposes bytes */ \
    X(lone_byte_us)           /* and if it reads those one by one */ \
    X(digits_us)              /* the launch of `clear` */ \
    X(split_us)               /* of `repack` and the fix-up kernel */ \
    X(rounded_split_us)       /* of `clear`, `amax`, `classify` and the fix-up kernel */ \
    X(split_in_kernel_us)     /* of `clear` and the fix-up kernel */ \
    X(pack_read)              /* the time of a byte that `pack` reads, over that of streaming it */ \
    X(amax_read) \
    X(transposing_read)       /* more, for an operand that it transposes */ \
    X(lone_element_bytes)     /* what reading an element by itself costs, beyond its own bytes */ \
    X(lone_byte_bytes)        /* the same for an element of one byte */ \
    X(copy_write)             /* the time of a byte that it writes: of a copy, */ \
    X(planes_write)           /* of split floats, */ \
    X(digits_write)           /* and of digits */ \
    X(reduce_us)              /* the launch of `splitk_reduce` */ \
    X(reduce_slice_us)        /* each slice that it waits for */ \
    X(reduce_read) \
    X(reduce_uncached_read)   /* more, for partial sums that have left L2 */ \
    X(reduce_write)

/* The Hopper kernel; cost_hopper.c. A step is one stage, and a row 128 bytes of an operand's tile in it. */
#define TM_HOPPER_TERMS(X) \
    X(wgmma_gap_clocks)         /* between the products of a step */ \
    X(throttle)                 /* the share of its clock that a busy chip loses */ \
    X(further_plane)            /* delivering a further plane, over the first, which it overlaps */ \
    X(tile_row_clocks)          /* delivering a row of the tile, whether it exists or not */ \
    X(fetched_row_clocks)       /* more for one that does */ \
    X(straddling_delivery)      /* more for one that touches a second cache line */ \
    X(straddling_requests)      /* the further requests to L2 for such a row */ \
    X(lone_straddling_requests) /* more without a multicast */ \
    X(short_ragged_row)         /* a row under 128 bytes, in straddling rows: not of whole sectors, */ \
    X(short_row)                /* or of whole ones */ \
    X(sector_straddling)        /* the share of rows that straddle, if they are aligned to 32 bytes */ \
    X(half_line_straddling)     /* or to 64 */ \
    X(tile_sector_straddling)   /* the same where an MN-major tile's width misaligns them */ \
    X(tile_half_line_straddling) \
    X(least_readers)            /* the blocks of a wave that read the same rows, in a large product */ \
    X(split_cluster_readers)    /* the share of them that meet, if blocks are in split-K clusters */ \
    X(lone_saving)              /* the requests that become one: without multicast, */ \
    X(pair_saving)              /* with a multicast to two blocks, */ \
    X(quad_saving)              /* and to four */ \
    X(lone_merging)             /* more for each reader, as their requests merge */ \
    X(pair_merging) \
    X(quad_merging) \
    X(in_step_merging)          /* more without a multicast, for whole cache lines in a single wave */ \
    X(request_clocks)           /* a request to an idle L2 */ \
    X(busy_request_clocks)      /* more, when the whole chip is asking */ \
    X(reader_clocks)            /* waiting for another cluster that asks for the same rows */ \
    X(straddling_reader_clocks) /* more for each of those rows that straddles */ \
    X(l2_exposure)              /* the share of all that which nothing hides */ \
    X(latency_clocks)           /* of a stage */ \
    X(cold_latency_clocks)      /* more from memory */ \
    X(busy_latency_clocks)      /* more on a busy chip */ \
    X(cluster_step_clocks)      /* a cluster's wait for its slowest block, in each step */ \
    X(cluster_block_clocks)     /* more for each of its blocks */ \
    X(copy_warp_clocks)         /* a row by cp.async, in the warp that copies it */ \
    X(copy_box_clocks)          /* more for each row of a box, whether it exists or not */ \
    X(copy_row_clocks)          /* and in the units that all warps share */ \
    X(copy_exposure)            /* the share of that which nothing hides */ \
    X(second_copy)              /* the cost of the smaller operand's rows, where both take that path */ \
    X(splitter_arithmetic)      /* a step behind splitters has half the k, and they compete for shared memory */ \
    X(splitter_conflict_clocks) /* for each box of 32 x 32 */ \
    X(splitter_step_clocks)     /* the splitters' own time: for a step, */ \
    X(splitter_row_clocks)      /* for each row of A's tile, */ \
    X(splitter_column_clocks)   /* for each column that is multiplied, */ \
    X(splitter_box_clocks)      /* and for each box */ \
    X(splitter_copying)         /* their delay by the cp.async path */ \
    X(transposing_step_clocks)  /* the least for a step of tf32 whose A goes through registers */ \
    X(skipped_k_saving)         /* the share of a k-step's time that is saved if k has ended */ \
    X(tile_clocks)              /* starting a tile */ \
    X(second_tile_clocks)       /* more for a second wave of tiles of one step; longer ones hide it */ \
    X(unshift_column_clocks)    /* undoing the shifts of f16 planes */ \
    X(chunk_clocks)             /* storing 128 bytes of each row: by TMA, */ \
    X(chunk_row_clocks) \
    X(hand_warp_row_clocks)     /* by hand, for each of a warp's rows and of the tile's, */ \
    X(hand_row_clocks) \
    X(sector_warp_row_clocks)   /* or in whole sectors */ \
    X(sector_row_clocks) \
    X(sector_edge_cols)         /* the width of D at which its edges double that */ \
    X(last_store_exposure)      /* the share of the last tile's stores that nothing hides */ \
    X(partial_sector_exposure)  /* of the time to write what L2 cannot hold of D, if its stores split sectors */ \
    X(reduction_clocks)         /* a cluster reduction */ \
    X(reduction_block_clocks) \
    X(reduction_send_clocks)    /* for each element of the tile's width in each row, */ \
    X(reduction_store_clocks)   /* and for each that exists */ \
    X(filler_load)              /* the load of a block that only fills up a cluster */ \
    X(longest_group)            /* its share of a tile's passes, where groups of them run side by side */ \
    X(second_block_crowding)    /* the blocks that share a multiprocessor at least, where two fit */ \
    X(wave_rereading)           /* the share of operands beyond L2 that later waves read again */ \
    X(digit_rereading)          /* the same for passes over digits */ \
    X(drift_misses)             /* the share of requests that miss L2 once long tiles have drifted out of step */ \
    X(drift_share_of_l2)        /* what a wave loads where half of those do */ \
    X(streaming)                /* the time of its traffic, over that of streaming */ \
    X(unshared_streaming)       /* more for blocks that are out of step */ \
    X(pair_streaming)           /* the share of that for pairs */ \
    X(unshared_straddling)      /* and more again for rows that straddle */ \
    X(sparse_streaming)         /* more for a chip that is partly idle */ \
    X(piece_rows)               /* rows' worth of waste in each piece of an MN-major operand */ \
    X(straddling_piece_rows) \
    X(start_us) \
    X(cold_start_us) \
    X(cold_reader_us)           /* more for each cluster that is served before */ \
    X(late_start_us)            /* more as far as the grid leaves the next kernel no room to start early */ \
    X(crowded_start_us)         /* where two blocks fit, those that start early land unevenly */ \
    X(cluster_start_us)         /* for each direction in which a cluster shares loads */ \
    X(busy_cluster_start_us) \
    X(cluster_block_us)         /* more on a busy chip, for each of its blocks */ \
    X(split_cluster_wave_us)    /* each further wave of split-K clusters */ \
    X(split_cluster_block_us)   /* placing one of their blocks on a busy chip */

/* The mma.sync kernel; cost_mma.c. */
#define TM_MMA_TERMS(X) \
    X(slowness)           /* the tensor cores' peak over the main loop's rate */ \
    X(least_blocks)       /* of four warps, whose time a multiprocessor takes even for one */ \
    X(latency_clocks)     /* of a step */ \
    X(sector_clocks)      /* loading 32 bytes */ \
    X(busy_sector_clocks) /* more for each block on the multiprocessor */ \
    X(row_sectors)        /* what each row costs beyond its own */ \
    X(tile_clocks) \
    X(pass_clocks) \
    X(fragment_clocks)    /* the epilogue of 16 rows */ \
    X(byte_store_clocks) \
    X(lone_store_clocks)  /* more for an element that is not in a vector */ \
    X(start_us) \
    X(streaming)

/* One family of direct kernels; cost_direct.c. */
#define TM_FAMILY_TERMS(X) \
    X(slowness)             /* the pipe's peak over the main loop's rate */ \
    X(block_clocks) \
    X(warp_clocks) \
    X(stretch_clocks)       /* loading: each separate stretch of memory, */ \
    X(vector_byte_clocks)   /* each byte in vectors, */ \
    X(k_major_clocks)       /* or else each element */ \
    X(mn_major_clocks) \
    X(scattered_clocks)     /* more for an element whose neighbours in the warp are in other cache lines */ \
    X(ragged_row_clocks)    /* each row, if k ends inside a step */ \
    X(ragged_k_clocks)      /* more for each k of that step */ \
    X(byte_store_clocks) \
    X(lone_store_clocks)    /* more for an element that is not in a vector */ \
    X(piece_store_clocks)   /* more for each row, if it is cut out of a longer one */ \
    X(drain_byte_clocks)    /* a lone block's wait for its stores */ \
    X(round_us)             /* its wait for each tile_k of loads */ \
    X(wave_us)              /* its other waits */ \
    X(cluster_reduction_us) \
    X(crowding)             /* the share of a small grid that lands on one multiprocessor */ \
    X(l2_byte_clocks) \
    X(l2_piece_clocks)      /* more for each k of an MN-major tile that is cut out of longer rows */ \
    X(l2_row_clocks)        /* more for each row of a K-major tile, in each step */ \
    X(straddling_loads)     /* the share more, for an operand whose rows do not start on cache lines, */ \
    X(half_sector_loads)    /* and more again if its vectors do not start on sectors */ \
    X(streaming)            /* the time of its traffic, over that of streaming */ \
    X(unaligned_streaming)  /* more if the larger operand's rows are not aligned to 16 bytes */ \
    X(prefetch_hiding)      /* the share of the prefetched bytes that arrive before they are needed */ \
    X(straddling_stores)    /* D's further traffic, if its rows start inside cache lines, */ \
    X(half_sector_stores)   /* or inside sectors */ \
    X(start_us) \
    X(cold_start_us) \
    X(unaligned_start_us)   /* more if D is unaligned */ \
    X(full_start_us)        /* more as far as the grid reaches every multiprocessor */ \
    X(late_start_us)        /* and as far as it leaves the next kernel no room to start early */

/* All direct kernels. */
#define TM_DIRECT_TERMS(X) \
    X(idle_warp_saving)        /* the share of a warp's cost that one outside D saves */ \
    X(idle_scheduler)          /* the cost of each scheduler's worth that a small block leaves idle */ \
    X(uneven_schedulers)       /* the share of that which is paid where several blocks load them unevenly */ \
    X(cold_round)              /* the longer wait for loads from memory */ \
    X(prefetch_saving)         /* the share of that which prefetched operands save */ \
    X(outer_row_us)            /* a warp of `outer` takes its rows in turn */ \
    X(outer_term_us)           /* more for each k */ \
    X(hot_reader_us)           /* L2 serves the blocks that ask for the same vectors in turn, wave after wave */ \
    X(hot_reader_bytes)        /* of those, at which half of that is paid */ \
    X(cold_reader_us)          /* blocks that ask for the same rows, before they are in L2, are served in turn */ \
    X(most_cold_readers)       /* for each multiprocessor */ \
    X(vector_reader_us)        /* vectors bypass L1, so each block of a multiprocessor asks L2 for them */ \
    X(vector_reader_bytes)     /* of those rows, at which half of that is paid */ \
    X(reduction_block_us)      /* each block of a cluster reduction */ \
    X(reduction_byte_clocks) \
    X(narrow_waste)            /* a GEMV that takes under 64 bytes of each row wastes most of every burst */ \
    X(split_waste)             /* slices of k scatter the traffic */ \
    X(exposure)                /* the share of the shorter of work and traffic that the longer does not hide */

/* What the formulas miss of one kernel: factors near 1 on the parts of its time. */
#define TM_KERNEL_TERMS(X) X(arithmetic) X(moving) X(waiting) X(start) X(traffic)
/* clang-format on */

#define TM_TERM(name) double name;

typedef struct {
    TM_FAMILY_TERMS(TM_TERM)
} tm_family_terms;

typedef struct {
    TM_KERNEL_TERMS(TM_TERM)
} tm_kernel_terms;

typedef struct {
    TM_SHARED_TERMS(TM_TERM)
} tm_shared_terms;

typedef struct {
    TM_HOPPER_TERMS(TM_TERM)
} tm_hopper_terms;

typedef struct {
    TM_MMA_TERMS(TM_TERM)
} tm_mma_terms;

typedef struct {
    TM_DIRECT_TERMS(TM_TERM)
} tm_direct_terms;

#undef TM_TERM

struct tm_model {
    tm_shared_terms shared;
    tm_hopper_terms hopper;
    tm_mma_terms mma;
    tm_direct_terms direct;
    tm_family_terms families[TM_DIRECT_FAMILY_COUNT];
    tm_kernel_terms kernels[TM_PRICED_KERNEL_COUNT];
};

extern const tm_model tm_fitted_model;

#endif
