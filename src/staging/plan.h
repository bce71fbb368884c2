/* How a job with host operands is cut into panels, and how a panel's operands are laid out on the device.
 * Plain data from pure functions. k is never cut, so each element of D is finished by one panel. */
#ifndef TM_STAGING_PLAN_H
#define TM_STAGING_PLAN_H

#include "job/operand.h"

enum { TM_AXES = 3 };
enum { TM_ALONG_BATCH, TM_ALONG_N, TM_ALONG_M }; /* a job's axes. B stays on the device while m advances */
enum { TM_MATRICES, TM_LINES, TM_ELEMENTS };     /* a mirror's axes. A line is a row, or a column */

typedef struct {
    int64_t start[TM_AXES], count[TM_AXES];
} tm_box;

/* `size`, cut into boxes of at most `step`. They are numbered with the last axis fastest. */
typedef struct {
    int64_t size[TM_AXES], step[TM_AXES];
} tm_grid;

int64_t tm_count_boxes(const tm_grid *grid);
tm_box tm_nth_box(const tm_grid *grid, int64_t index);

/* The part of a job that makes one box of D. With a gate, the box has all the columns. */
tm_job tm_cut_job(const tm_job *job, tm_box box, bool takes_pointers);

/* A host operand and its copy on the device. A broadcast axis has a count of 1. Strides count bytes. */
typedef struct {
    char *host;
    int64_t count[TM_AXES], host_stride[TM_AXES], device_stride[TM_AXES];
    int64_t bytes;
    bool by_columns;
} tm_mirror;

/* The copy is oriented as the operand is in the whole job, and has aligned lines. */
tm_mirror tm_mirror_of(const tm_job *whole, const tm_job *panel, tm_role operand);

/* Makes `matrix` describe the mirror's copy at `device`. */
void tm_point_at_mirror(tilemm_matrix *matrix, const tm_mirror *mirror, void *device);

/* Cuts a mirror into boxes that each fill one run of at most `chunk_bytes` on the device. */
tm_grid tm_chunks_of(const tm_mirror *mirror, int64_t chunk_bytes);

/* A chunk of D's mirror, along the job's axes. */
tm_box tm_chunk_in_job(const tm_mirror *d, tm_box chunk);

enum { TM_SLOTS = 2 }; /* an operand's next panel arrives while this one is multiplied */

typedef struct {
    tm_grid panels;
    int64_t slot_bytes[TM_OPERANDS][TM_SLOTS]; /* 0 where no buffer is needed */
    int64_t device_bytes;                      /* their sum */
    int64_t chunk_bytes;                       /* one transfer */
} tm_staging_plan;

/* False if no panels fit `limit_bytes`; `plan` then has the smallest ones. */
bool tm_plan_staging(const tm_job *job, int64_t limit_bytes, tm_staging_plan *plan);

#endif
