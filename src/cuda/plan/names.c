#include "cuda/plan/names.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

/* Reads `key` and a number from `least` to `most`, or leaves `text` as it is. */
static bool read_number(const char **text, const char *key, int least, int most, int *number) {
    char *end = NULL;
    if (strncmp(*text, key, strlen(key)) != 0) return false;
    const long value = strtol(*text + strlen(key), &end, 10);
    if (end == *text + strlen(key) || value < least || value > most) return false;
    *number = (int)value;
    *text = end;
    return true;
}

static bool read_ending(const char **rest, tm_forcing *forced) {
    if (read_number(rest, "/cluster_k=", 1, TM_MAX_CLUSTER_SPLITS, &forced->splits))
        return forced->reduces_in_cluster = true;
    return read_number(rest, "/split=", 1, TM_MAX_SPLITS, &forced->splits) ||
           read_number(rest, "/cp_async=", 0, 3, &forced->cp_async) ||
           read_number(rest, "/overlap=", 0, 1, &forced->overlaps) ||
           read_number(rest, "/swap=", 0, 1, &forced->swaps) ||
           read_number(rest, "/raster=", 1, 1024, &forced->raster_rows) ||
           (read_number(rest, "/cluster=", 1, TM_MAX_MULTICAST, &forced->cluster_m) &&
            read_number(rest, "x", 1, TM_MAX_MULTICAST, &forced->cluster_n));
}

tilemm_status tm_read_forcing(const char *name, tm_forcing *forced) {
    const size_t length = strcspn(name, "/");
    const tm_kernel *kernel = tm_kernels;
    while (strncmp(kernel->name, name, length) != 0 || kernel->name[length])
        if (++kernel == tm_kernels + tm_kernel_count)
            return tm_fail(TILEMM_ERROR_ARGUMENT, "kernel is \"%s\", which is not a CUDA kernel", name);
    *forced = tm_only_kernel(kernel);
    for (const char *rest = name + length; *rest;)
        if (!read_ending(&rest, forced))
            return tm_fail(TILEMM_ERROR_ARGUMENT,
                           "kernel is \"%s\"; a name may end in /split=N, /cluster_k=N, /cp_async=N, /overlap=N, "
                           "/swap=N, /raster=N or /cluster=RxC",
                           name);
    return TILEMM_OK;
}

void tm_name_plan(const tm_plan *plan, char *name, size_t size) {
    char hopper[48] = "";
    if (plan->kernel->family == TM_FAMILY_hopper)
        snprintf(hopper, sizeof hopper, "/cluster=%dx%d/cp_async=%d/overlap=%d", plan->cluster_m, plan->cluster_n,
                 plan->a.by_cp_async + 2 * plan->b.by_cp_async, plan->overlap_cols > 0);
    snprintf(name, size, "%s/%s=%d%s", plan->kernel->name, plan->reduces_in_cluster ? "cluster_k" : "split",
             (int)tm_min(tm_max(plan->splits, plan->slices_in_turn), TM_MAX_SPLITS), hopper);
}

static const char *route_name(const tm_job *job, const tm_plan *plan, bool is_b) {
    const tm_query query = tm_query_of(job);
    const tm_route route = is_b ? plan->b : plan->a;
    if (plan->residue_planes) return "as residues";
    if (plan->recipe->plane_type) return route.prepacked ? "as its packed planes" : "as planes";
    if (route.by_cp_async) return "by cp.async";
    return !route.packed ? "in place" : route.k_major == (is_b ? query.b : query.a).k_major ? "repacked" : "transposed";
}

void tm_describe_plan(const tm_job *job, const tm_plan *plan, tilemm_plan_info *info) {
    const int64_t panels = tm_panel_count(tm_extent_of(job), plan->panel);
    char name[128];
    tm_name_plan(plan, name, sizeof name);
    info->workspace_bytes = (uint64_t)plan->scratch_bytes;
    snprintf(info->kernel, sizeof info->kernel, "%s", plan->kernel->name);
    snprintf(info->description, sizeof info->description, "%s%s, A %s, B %s, %lld panel%s, modelled %.1f us", name,
             job->is_swapped ? "/swap=1" : "", route_name(job, plan, job->is_turned),
             route_name(job, plan, !job->is_turned), (long long)panels, panels == 1 ? "" : "s", plan->seconds * 1e6);
}
