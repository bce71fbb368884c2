target_sources(tilemm_objects PRIVATE
    canonical.c devices.c error.c estimate.c gemm.c memory.c overlap.c queue.c sized.c span.c staging.c staging_lanes.c
    staging_pack.c staging_plan.c threads.c types.c validate.c version.c)
