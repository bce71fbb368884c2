#include "base/limits.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/cgroup.h"

enum { MOST_RUNTIMES = 8 };

/* ---- Processors ---- */

typedef struct {
    char *paths[MOST_RUNTIMES];
    int count;
} runtime_list;

/* Wheels carry private copies under names such as libgomp-a34b3233.so.1, which dlsym alone does not see. */
static int note_openmp_runtime(struct dl_phdr_info *library, size_t size, void *context) {
    runtime_list *found = context;
    const char *name = basename(library->dlpi_name);
    if (strstr(name, "libgomp") || strstr(name, "libomp") || strstr(name, "libiomp"))
        found->paths[found->count++] = strdup(library->dlpi_name);
    (void)size;
    return found->count == MOST_RUNTIMES;
}

static void add_places(void *runtime, tm_processors *allowed) {
    int (*count_places)(void) = dlsym(runtime, "omp_get_num_places");
    int (*count_processors)(int) = dlsym(runtime, "omp_get_place_num_procs");
    void (*list_processors)(int, int *) = dlsym(runtime, "omp_get_place_proc_ids");
    if (!count_places || !count_processors || !list_processors) return;
    for (int place = count_places(); place-- > 0;) {
        const int count = count_processors(place);
        int *processors = calloc((size_t)count + 1, sizeof *processors);
        if (!processors) return;
        list_processors(place, processors);
        for (int i = 0; i < count; i++) CPU_SET_S(processors[i], sizeof *allowed, allowed->sets);
        free(processors);
    }
}

/* An OpenMP runtime that binds its threads pins the main thread too, as early as when it is loaded. Its places are then
 * the only record of the mask that the process started with. */
static void add_openmp_places(tm_processors *allowed) {
    if (!getenv("OMP_PROC_BIND") && !getenv("OMP_PLACES") && !getenv("GOMP_CPU_AFFINITY") && !getenv("KMP_AFFINITY"))
        return;
    runtime_list found = {0};
    dl_iterate_phdr(note_openmp_runtime, &found);
    for (int i = 0; i < found.count; i++) {
        void *runtime = found.paths[i] ? dlopen(found.paths[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        free(found.paths[i]);
        if (!runtime) continue;
        add_places(runtime, allowed);
        dlclose(runtime);
    }
}

tm_processors tm_allowed_processors(void) {
    tm_processors allowed = {0}, of_main_thread = {0};
    if (sched_getaffinity(0, sizeof allowed, allowed.sets) != 0)
        for (long i = sysconf(_SC_NPROCESSORS_ONLN); i-- > 0;) CPU_SET_S(i, sizeof allowed, allowed.sets);
    sched_getaffinity(getpid(), sizeof of_main_thread, of_main_thread.sets);
    CPU_OR_S(sizeof allowed, allowed.sets, allowed.sets, of_main_thread.sets);
    add_openmp_places(&allowed);
    return allowed;
}

/* ---- Threads ---- */

/* INT64_MAX unless the variable holds a positive whole number. OpenMP's may be a list, whose first is the outer team.
 */
static int64_t count_in(const char *variable) {
    const char *text = getenv(variable);
    if (!text) return INT64_MAX;
    char *end;
    const long count = strtol(text, &end, 10);
    end += strspn(end, " \t\r");
    return count > 0 && (*end == '\0' || *end == ',') ? count : INT64_MAX;
}

/* As in those libraries, a BLAS's own variable overrides OpenMP's. */
static int64_t count_asked_of_others(void) {
    static const char *const variables[] = {"OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "MKL_NUM_THREADS",
                                            "BLIS_NUM_THREADS"};
    int64_t least = INT64_MAX;
    for (int i = 0; i < TM_COUNT(variables); i++) least = tm_min(least, count_in(variables[i]));
    return tm_min(least < INT64_MAX ? least : count_in("OMP_NUM_THREADS"), count_in("OMP_THREAD_LIMIT"));
}

int64_t tm_thread_limit(void) {
    const int64_t own = count_in("TILEMM_NUM_THREADS");
    if (own < INT64_MAX) return own;
    const tm_processors allowed = tm_allowed_processors();
    const int64_t processors = tm_min(CPU_COUNT_S(sizeof allowed, allowed.sets), tm_cgroup_processors());
    return tm_max(1, tm_min(processors, count_asked_of_others()));
}

/* ---- Memory ---- */

uint64_t tm_memory_limit_bytes(void) {
    static _Atomic uint64_t bytes;
    if (!bytes)
        bytes = (uint64_t)tm_min(sysconf(_SC_PHYS_PAGES) * (int64_t)sysconf(_SC_PAGESIZE), tm_cgroup_memory_bytes());
    return bytes;
}
