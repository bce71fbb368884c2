/* What all ways of lowering share. D is made in panels, whose size does not show in the bits. Each panel passes through
 * the same regions of scratch, and leaves the rest of the job's workspace or limit to the simpler job within it. */
#ifndef TM_LOWERING_PANELS_H
#define TM_LOWERING_PANELS_H

#include "job/queue.h"
#include "staging/plan.h"

enum { TM_MOST_REGIONS = 6 };

typedef struct tm_lowering tm_lowering;

typedef struct {
    /* Reserves the regions for panels of the run's size. */
    void (*lay_out)(tm_lowering *run);
    tilemm_status (*run_panel)(const tm_lowering *run, tm_box box);
    /* Gives the plan of the first panel's product, with the most workspace that any of that panel's jobs needs. */
    tilemm_status (*describe_panel)(const tm_lowering *run, const tm_job *panel, tilemm_plan_info *info);
    bool cuts_columns;
} tm_lowering_method;

struct tm_lowering {
    const tm_lowering_method *method;
    const tilemm_queue *queue;
    const tm_job *job;
    tm_grid panels;
    tilemm_matrix regions[TM_MOST_REGIONS]; /* each `offset` counts bytes from the start of the scratch */
    int64_t bytes;
    char *memory;
};

tilemm_status tm_run_lowered(const tm_lowering_method *method, const tilemm_queue *queue, const tm_job *job);
tilemm_status tm_describe_lowered(const tm_lowering_method *method, const tilemm_queue *queue, const tm_job *job,
                                  tilemm_plan_info *info);

/* A matrix by rows, which are padded to 16 elements. A batch of 0 is one matrix for all. */
tilemm_matrix tm_reserve(tm_lowering *run, int32_t type, tm_shape shape);

/* The batch to reserve for a panel's D. */
static inline int64_t tm_results_of_panel(const tm_lowering *run) {
    return tm_has_groups_of_rows(run->job) ? 0 : run->panels.step[TM_ALONG_BATCH];
}

/* A reserved region, where it lies. */
tilemm_matrix tm_region_of(const tm_lowering *run, int index);

/* Readies a job that runs within a panel, once its operands are set. Its method may not depend on the panel's data. */
void tm_nest_job(const tm_lowering *run, tm_job *inner);

__attribute__((format(printf, 2, 3))) void tm_add_to_description(tilemm_plan_info *info, const char *format, ...);

#endif
