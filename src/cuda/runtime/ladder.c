#include "cuda/runtime/ladder.h"

#include "base/error.h"
#include "base/types.h"
#include "cuda/runtime/driver.h"
#include "ladder/plain.h"

tilemm_status tm_launch_rung(tm_device *device, void *stream, const tm_job *job, const tm_kernel *rung) {
    void *entry = NULL;
    tm_ladder_launch launch;
    TM_TRY(tm_find_entry(device, rung, &entry));
    for (int64_t index = 0; tm_ladder_get_launch(job, rung->tile_m, index, &launch); index++) {
        char *matrices[3];
        for (int i = 0; i < 3; i++)
            matrices[i] = (char *)launch.data[i] + launch.offsets[i] * tm_element_bytes(&job->d);
        void *arguments[] = {&matrices[0], &matrices[1], &matrices[2], &launch.m, &launch.n, &launch.k};
        const cu_launch_config config = {.grid = {launch.blocks_x, launch.blocks_y, 1},
                                         .block = {TM_LADDER_BLOCK_SIDE, TM_LADDER_BLOCK_SIDE, 1},
                                         .stream = stream};
        TM_TRY(TM_CU(LaunchKernelEx, &config, entry, arguments, NULL));
    }
    return TILEMM_OK;
}
