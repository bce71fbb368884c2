/* Opens the CUDA planner to planner.py: its terms, its candidates and their prices, and a way to run each. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/error.h"
#include "cuda/plan/cost.h"
#include "cuda/plan/names.h"
#include "cuda/plan/search.h"
#include "cuda/runtime/device.h"
#include "job/canonical.h"
#include "job/validate.h"

/* Dense operands, and a plain epilogue. */
typedef struct {
    int64_t m, n, k, batch;
    int32_t type, accuracy, a_by_columns, b_by_columns;
} fit_problem;

/* Memory for A, B and D, in which successive calls take successive sets of operands. */
typedef struct {
    void *data[3];
    int64_t sets;
} fit_arenas;

typedef struct {
    tm_query query;
    tm_device_properties properties;
    tm_plan plan;
} timed_plan;

enum { NAME_BYTES = 128, SET_ALIGNMENT = 256 };

const tm_model tm_fitted_model = {0}; /* only for the linker */
static tm_model model;
static timed_plan *timed;
static int64_t timed_count;

/* ---- The model ---- */

TILEMM_API tm_model *fit_model(void) { return &model; }

/* The names in a part of tm_model, each followed by a space. */
TILEMM_API const char *fit_terms(const char *part) {
#define NAME(term) #term " "
    static const char *const parts[][2] = {{"shared", TM_SHARED_TERMS(NAME)},   {"hopper", TM_HOPPER_TERMS(NAME)},
                                           {"mma", TM_MMA_TERMS(NAME)},         {"direct", TM_DIRECT_TERMS(NAME)},
                                           {"families", TM_FAMILY_TERMS(NAME)}, {"kernels", TM_KERNEL_TERMS(NAME)}};
    for (int i = 0; i < TM_COUNT(parts); i++)
        if (strcmp(part, parts[i][0]) == 0) return parts[i][1];
    return NULL;
}

TILEMM_API const char *fit_families(void) { return TM_DIRECT_FAMILIES(NAME); }
TILEMM_API const char *fit_kernel(int index) { return index < TM_PRICED_KERNEL_COUNT ? tm_kernels[index].name : NULL; }
TILEMM_API int fit_family_of(int index) { return (int)tm_kernels[index].family; }

/* ---- Plans ---- */

static tilemm_matrix dense(void *data, int32_t type, int64_t rows, int64_t cols, bool by_columns, int64_t batch,
                           int64_t set) {
    tilemm_matrix matrix =
        by_columns ? tilemm_by_columns(data, (tilemm_type)type, rows) : tilemm_by_rows(data, (tilemm_type)type, cols);
    matrix.batch_stride = rows * cols;
    matrix.offset = set * tm_round_up(batch * rows * cols, SET_ALIGNMENT);
    return matrix;
}

static tilemm_problem problem_of(const fit_problem *p, const fit_arenas *arenas, int64_t set) {
    const int32_t d_type = tm_is_byte(p->type) ? TILEMM_I32 : p->type;
    tilemm_problem problem =
        tilemm_product(p->m, p->n, p->k, dense(arenas->data[0], p->type, p->m, p->k, p->a_by_columns, p->batch, set),
                       dense(arenas->data[1], p->type, p->k, p->n, p->b_by_columns, p->batch, set),
                       dense(arenas->data[2], d_type, p->m, p->n, false, p->batch, set));
    problem.batch = p->batch;
    problem.accuracy = p->accuracy;
    return problem;
}

static tm_job job_of(const fit_problem *p) {
    const tilemm_problem problem = problem_of(p, &(fit_arenas){{NULL}, 1}, 0);
    tm_job job;
    if (tm_read_problem(&problem, &job) != TILEMM_OK) abort();
    job.scratch_limit_bytes = TM_DEFAULT_SCRATCH_BYTES;
    tm_canonicalise(&job, true);
    return job;
}

/* Gives the modelled seconds of the planner's choice. */
TILEMM_API double fit_choose(const fit_problem *p, const tm_device_properties *properties, char name[NAME_BYTES]) {
    const tm_job job = job_of(p);
    const tm_query query = tm_query_of(&job);
    const tm_plan plan = tm_search(&query, properties);
    tm_name_plan(&plan, name, NAME_BYTES);
    return plan.seconds;
}

typedef struct {
    double most_seconds;
    char *text;
    size_t room;
} listing;

static void list_plan(void *context, const tm_plan *plan) {
    listing *list = context;
    char name[NAME_BYTES];
    if (plan->seconds > list->most_seconds || list->room < 2 * sizeof name) return;
    tm_name_plan(plan, name, sizeof name);
    const int length = snprintf(list->text, list->room, "%s %g\n", name, plan->seconds);
    list->text += length, list->room -= (size_t)length;
}

/* Writes a line of a name and its modelled seconds for each plausible plan of each kernel that can run the problem. */
TILEMM_API void fit_list_plans(const fit_problem *p, const tm_device_properties *properties, double most_seconds,
                               char *text, size_t room) {
    const tm_job job = job_of(p);
    const tm_query query = tm_query_of(&job);
    listing list = {most_seconds, text, room};
    text[0] = '\0';
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + TM_PRICED_KERNEL_COUNT; kernel++) {
        const tm_forcing forced = tm_only_kernel(kernel);
        if (!tm_objection(&query, properties, kernel))
            tm_search_kernel(&query, properties, &forced, &(tm_witness){list_plan, &list});
    }
}

/* Adds a plan to those that fit_price prices. Gives its kernel's number, or -1 if this build has no such plan. */
TILEMM_API int fit_add_plan(const fit_problem *p, const tm_device_properties *properties, const char *name) {
    tm_job job = job_of(p);
    timed_plan added = {.query = tm_query_of(&job), .properties = *properties};
    job.kernel = name;
    if (tm_force_plan(&job, &added.query, properties, &added.plan) != TILEMM_OK) return -1;
    if ((timed_count & (timed_count - 1)) == 0) {
        timed_plan *more = realloc(timed, (size_t)(2 * timed_count + 1) * sizeof *timed);
        if (!more) abort();
        timed = more;
    }
    timed[timed_count++] = added;
    return (int)(added.plan.kernel - tm_kernels);
}

TILEMM_API int64_t fit_plan_count(void) { return timed_count; }

TILEMM_API void fit_price(const int64_t *numbers, int64_t count, double *seconds) {
    tm_sizes sizes;
    for (int64_t i = 0; i < count; i++) {
        timed_plan *each = &timed[numbers[i]];
        tm_size_up_job(&sizes, &each->query, &each->properties, each->query.whole);
        tm_size_up_kernel(&sizes, &each->plan);
        seconds[i] = tm_price(&sizes, &each->plan);
    }
}

static double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The mean time to plan each job in turn, from its canonical form on: with an empty cache, and then again. */
TILEMM_API void fit_time_planning(const fit_problem *problems, int count, const tm_device_properties *properties,
                                  double seconds[2]) {
    tm_plan_cache *cache = tm_new_plan_cache();
    tm_job *jobs = malloc((size_t)count * sizeof *jobs);
    if (!cache || !jobs) abort();
    for (int i = 0; i < count; i++) jobs[i] = job_of(&problems[i]);
    for (int round = 0; round < 2; round++) {
        const double start = thread_seconds();
        for (int i = 0; i < count; i++) {
            const tm_query query = tm_query_of(&jobs[i]);
            tm_plan plan;
            if (tm_cached_plan(cache, &query, properties, &plan) != TILEMM_OK) abort();
        }
        seconds[round] = (thread_seconds() - start) / count;
    }
    free(jobs);
    free(cache);
}

/* ---- The GPU ---- */

TILEMM_API tilemm_status fit_open(tilemm_queue **queue, tm_device_properties *properties) {
    tm_device *device = NULL;
    TM_TRY(tm_find_device(0, &device));
    device->properties.model = &model;
    *properties = device->properties;
    return tilemm_open("cuda:0", queue);
}

/* The mean time to wrap a stream, describe a problem's plan and close the queue: for new problems, and then again. */
TILEMM_API tilemm_status fit_time_wrapping(const fit_problem *problems, int count, double seconds[2]) {
    for (int round = 0; round < 2; round++) {
        const double start = thread_seconds();
        for (int i = 0; i < count; i++) {
            const tilemm_problem problem = problem_of(&problems[i], &(fit_arenas){{NULL}, 1}, 0);
            tilemm_queue *queue = NULL;
            TM_TRY(tilemm_wrap("cuda", NULL, &queue));
            const tilemm_status status =
                tilemm_describe(queue, &problem, &(tilemm_plan_info){.size = sizeof(tilemm_plan_info)});
            tilemm_close(queue);
            TM_TRY(status);
        }
        seconds[round] = (thread_seconds() - start) / count;
    }
    return TILEMM_OK;
}

TILEMM_API tilemm_status fit_run(tilemm_queue *queue, const fit_problem *p, const char *name, const fit_arenas *arenas,
                                 int64_t first_set, int calls, void *workspace) {
    for (int call = 0; call < calls; call++) {
        tilemm_problem problem = problem_of(p, arenas, (first_set + call) % arenas->sets);
        problem.kernel = name;
        problem.workspace = workspace;
        problem.workspace_bytes = TM_DEFAULT_SCRATCH_BYTES;
        TM_TRY(tilemm_gemm(queue, &problem));
    }
    return TILEMM_OK;
}
