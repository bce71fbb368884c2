/* The arguments of each kernel that one panel of a plan launches. Pure: addresses are computed, never followed. */
#ifndef TM_CUDA_ARGUMENTS_H
#define TM_CUDA_ARGUMENTS_H

#include "cuda/abi/grouped.h"
#include "cuda/plan/scratch.h"

typedef struct {
    const tm_job *whole, *job; /* the section, which is usually all of the job; and the panel alone */
    const tm_query *query;
    const tm_plan *plan;
    const tm_device_properties *properties;
    char *memory;
    tm_scratch scratch;
} tm_panel;

/* The part of a job that starts at `first` and is at most `most`. */
tm_job tm_part_of(const tm_job *job, tm_extent first, tm_extent most);

/* Each section of D of this size has its own verdict on the data (abi/range.h). It is a panel under the default limit,
 * whatever the limit is, so that the cut into panels does not show in the bits. */
tm_extent tm_verdict_extent(const tm_query *query, const tm_plan *plan);

/* Whether a section has several panels, whose rows must then all be counted before the first is run. */
bool tm_counts_rows_ahead(const tm_panel *panel);

/* For every kernel of the pack stage. */
void tm_pack_arguments(const tm_panel *panel, tm_pack *arguments);

/* For a kernel that splits floats itself. */
void tm_sample_operands(const tm_panel *panel, tm_sample samples[2]);

/* Returns the blocks to launch. */
int64_t tm_listing_arguments(const tm_panel *panel, tm_listing *arguments);

/* A direct kernel takes only the `product` of these. */
void tm_multiply_arguments(const tm_panel *panel, tm_planes_product *arguments);

/* The fewest clusters that take no more waves than a full chip would: idle multiprocessors leave more power to the
 * rest. */
int64_t tm_persistent_clusters(const tm_panel *panel, int64_t work_tiles);

void tm_reduce_arguments(const tm_panel *panel, tm_reduce *arguments);

/* For a direct kernel that follows the plan's, and takes all of k at once. */
tm_product tm_direct_arguments(const tm_panel *panel, const tm_kernel *kernel);

/* Returns the blocks to launch. */
int64_t tm_fix_up_arguments(const tm_panel *panel, tm_product *arguments);

#endif
