/* Each cut takes two searches to price. So a rough estimate picks one, from each large tile's full waves. */
#include "cuda/plan/tail.h"

#include "cuda/plan/arguments.h"
#include "cuda/plan/cost.h"
#include "cuda/plan/residues.h"
#include "cuda/plan/search.h"
#include "job/canonical.h"

enum { GRAIN = 64 };    /* of the head's rows or columns, so that the tail is aligned as the whole is */
enum { LEAST_K = 256 }; /* with less, stores set the pace, and they do not come in waves */
enum { LEAST_TILE_ELEMENTS = 64 * 64 };
static const double least_seconds = 30e-6; /* of a product that can repay a second launch */

/* A smaller gain is within the model's error, and is often a loss. */
static const double least_gain = 1.02, least_gain_seconds = 5e-6;

/* For the estimate alone. */
static const double launch_seconds = 3e-6, sharing_slowness = 1.15;

static tm_extent tail_of(tm_extent all, tm_extent head) {
    return head.m < all.m ? (tm_extent){all.m - head.m, all.n, all.batch}
                          : (tm_extent){all.m, all.n - head.n, all.batch};
}

tm_job tm_piece_of(const tm_job *job, tm_extent head, bool is_tail) {
    const tm_extent all = tm_extent_of(job), tail = tail_of(all, head);
    tm_job piece = is_tail ? tm_part_of(job, (tm_extent){all.m - tail.m, all.n - tail.n, 0}, tail)
                           : tm_part_of(job, (tm_extent){0}, head);
    piece.whole_m = piece.m, piece.other_m = all.m - piece.m;
    piece.whole_n = piece.n, piece.other_n = all.n - piece.n;
    tm_tidy_operands(&piece, true);
    return piece;
}

static double seconds_of_piece(tm_query query, const tm_device_properties *properties, tm_extent piece) {
    tm_note_other_piece(&query, query.whole.m - piece.m, query.whole.n - piece.n);
    query.whole = query.part = piece;
    return tm_search(&query, properties).seconds;
}

typedef struct {
    tm_extent head;
    double seconds;
} cut;

/* One kernel's tiles over D. A line is a row of them, or a column. */
typedef struct {
    int64_t sides[2], lines[2]; /* down and across */
    double seconds;             /* of a tile */
} tiling;

/* Without whole waves to fill, work is shared out by splitting k. */
static double shared_out_seconds(const tm_sizes *s, const tiling *tiles, tm_extent piece) {
    const double m = (double)piece.m, n = (double)piece.n, area = (double)(tiles->sides[0] * tiles->sides[1]);
    const double work = m * n * s->batch / area * s->per_multiprocessor * tiles->seconds;
    const double bytes = (m * s->a_batch + n * s->b_batch) * (double)s->query->k * tm_types[s->query->a_type].bytes;
    return overlapped(sharing_slowness * work, bytes * s->seconds_per_byte) + launch_seconds;
}

static void try_head(const tm_sizes *s, const tiling *tiles, int axis, int64_t lines, cut *best) {
    tm_extent head = s->extent;
    int64_t *size = axis ? &head.n : &head.m;
    const int64_t kept = lines * tiles->sides[axis] / GRAIN * GRAIN;
    if (kept == 0 || kept >= *size) return;
    *size = kept;
    const double waves = whole((double)lines * (double)tiles->lines[!axis] * s->batch * s->per_multiprocessor);
    const double seconds = smaller(waves * tiles->seconds, shared_out_seconds(s, tiles, head)) +
                           shared_out_seconds(s, tiles, tail_of(s->extent, head));
    if (seconds < best->seconds) *best = (cut){head, seconds};
}

/* Hopper's narrow tiles load more for their arithmetic, which the tile's least time leaves out. It is 1 for the widest.
 */
static double loading_factor(const tm_kernel *kernel) {
    return kernel->family == TM_FAMILY_hopper ? 0.65 + 30.0 / kernel->tile_m + 30.0 / kernel->tile_n : 1;
}

/* Heads with one or two waves less, and without the ragged line. */
static void try_kernel(const tm_sizes *s, const tm_plan *plan, const tm_kernel *kernel, cut *best) {
    const int overlap = kernel->flags & TM_OVERLAPS ? plan->overlap_cols : 0;
    const int64_t down = kernel->tile_m, across = (kernel->tile_n - overlap) / plan->recipe->parts;
    const tiling tiles = {{down, across},
                          {tm_divide_up(s->extent.m, down), tm_divide_up(s->extent.n, across)},
                          tm_tile_clocks(s, kernel) * s->seconds_per_clock * loading_factor(kernel)};
    const double waves = whole((double)tiles.lines[0] * (double)tiles.lines[1] * s->batch * s->per_multiprocessor);
    for (int axis = 0; axis < 2; axis++) {
        try_head(s, &tiles, axis, (axis ? s->extent.n : s->extent.m) / tiles.sides[axis], best);
        for (int fewer = 1; fewer <= 2 && fewer < waves; fewer++)
            try_head(s, &tiles, axis,
                     (int64_t)(waves - fewer) * s->properties->multiprocessors / (tiles.lines[!axis] * s->extent.batch),
                     best);
    }
}

/* The cut shows in the bits, so the job must be one that never comes in parts, and whose rows may differ. */
static bool may_cut(const tm_query *query) {
    return query->k >= LEAST_K && query->sees_all_rows && !query->is_piece && !query->triangle && !query->modulus_bits;
}

bool tm_consider_tail(const tm_query *query, const tm_device_properties *properties, tm_plan *plan) {
    if (plan->seconds < least_seconds || !may_cut(query) || tm_is_by_residues(plan)) return false;
    tm_sizes s;
    tm_size_up_job(&s, query, properties, query->whole);
    const double most_seconds = (plan->seconds - least_gain_seconds) / least_gain;
    cut best = {.seconds = most_seconds};
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + TM_PRICED_KERNEL_COUNT; kernel++)
        if (kernel->family == plan->kernel->family && kernel->scheme == plan->kernel->scheme &&
            kernel->tile_m * kernel->tile_n >= LEAST_TILE_ELEMENTS && !tm_objection(query, properties, kernel))
            try_kernel(&s, plan, kernel, &best);
    if (!best.head.m) return false;
    const double head_seconds = seconds_of_piece(*query, properties, best.head);
    if (head_seconds + launch_seconds > most_seconds) return false;
    const double seconds = head_seconds + seconds_of_piece(*query, properties, tail_of(query->whole, best.head));
    if (seconds > most_seconds) return false;
    plan->head = best.head;
    plan->seconds = seconds;
    return true;
}
