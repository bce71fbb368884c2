# The layers that every build has. Each back end has a list of its own.
target_sources(tilemm_objects PRIVATE
    base/cgroup.c base/error.c base/limits.c base/sized.c base/threads.c base/types.c base/version.c
    job/canonical.c job/indices.c job/overlap.c job/plain.c job/scaling.c job/span.c job/validate.c
    staging/lanes.c staging/pack.c staging/plan.c staging/staging.c
    lowering/groups.c lowering/panels.c lowering/quantised.c lowering/route.c lowering/unfused.c
    quantised/pack.c quantised/quantize.c
    level3/inverse.c level3/level3.c level3/steps.c level3/symmetric.c level3/triangular.c
    api/devices.c api/estimate.c api/experts.c api/gemm.c api/indirect.c api/memory.c api/queue.c)
