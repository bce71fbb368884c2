/* The teaching kernels of src/ladder/, as rows of the table. One program for each type holds them all. */
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ladder/plain.h"
#include "opencl/plan.h"
#include "opencl/queue.h"

extern const char tm_cl_ladder_source[];

/* Two sets of tiles, in rung 10, take the most. It is the least that a full OpenCL 1.2 device has. */
enum { LOCAL_BYTES = 32768 };

static tilemm_status accepts(const tm_cl_variant *variant, const tm_cl_properties *properties, const tm_job *job) {
    if (properties->local_bytes < LOCAL_BYTES)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "kernel %s needs %d bytes of local memory", variant->name,
                       LOCAL_BYTES);
    const char *objection = tm_ladder_objection(job);
    return objection ? tm_fail(TILEMM_ERROR_UNSUPPORTED, "kernel %s %s", variant->name, objection) : TILEMM_OK;
}

static tilemm_status run(const tm_cl_variant *variant, tm_cl_queue *queue, const tm_job *job) {
    static const char *const sources[] = {tm_cl_ladder_source, NULL};
    const tilemm_type type = (tilemm_type)job->d.type;
    char options[64];
    snprintf(options, sizeof options, "-DLADDER_%s -DON_GPU=%d",
             type == TILEMM_F64   ? "F64"
             : type == TILEMM_I32 ? "I32"
                                  : "F32",
             queue->properties.is_gpu);
    cl_kernel kernel = NULL;
    TM_TRY(tm_cl_get_kernel(queue, sources, options, variant->name, &kernel));

    tm_ladder_launch launch;
    for (int64_t index = 0; tm_ladder_get_launch(job, variant->shape.tile_m, index, &launch); index++) {
        const tm_cl_argument arguments[] = {
            TM_CL_ARGUMENT(launch.data[0]),    TM_CL_ARGUMENT(launch.data[1]),    TM_CL_ARGUMENT(launch.data[2]),
            TM_CL_ARGUMENT(launch.m),          TM_CL_ARGUMENT(launch.n),          TM_CL_ARGUMENT(launch.k),
            TM_CL_ARGUMENT(launch.offsets[0]), TM_CL_ARGUMENT(launch.offsets[1]), TM_CL_ARGUMENT(launch.offsets[2])};
        const size_t groups[] = {launch.blocks_x, launch.blocks_y, 1};
        const size_t items[] = {TM_LADDER_BLOCK_SIDE, TM_LADDER_BLOCK_SIDE, 1};
        TM_TRY(tm_cl_enqueue(queue, kernel, arguments, TM_COUNT(arguments), groups, items));
    }
    return TILEMM_OK;
}

#define ROW(rung, side, type_name, type)                                                                               \
    {.name = (rung),                                                                                                   \
     .method = TM_CL_OWN,                                                                                              \
     .types = 1U << (type),                                                                                            \
     .shape = {side, side, TM_LADDER_BLOCK_SIDE, (side) / TM_LADDER_BLOCK_SIDE, (side) / TM_LADDER_BLOCK_SIDE},        \
     .accepts = accepts,                                                                                               \
     .run = run},

const tm_cl_variant tm_cl_ladder[] = {TM_LADDER_PORTABLE_RUNGS(ROW){.name = NULL}};
