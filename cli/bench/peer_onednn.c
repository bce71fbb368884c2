/* oneDNN 3's matmul, the CPU's peer for the 16- and 8-bit types that BLAS lacks. Like tilemm, it takes B as it lies in
 * memory, so packing counts in both times. Making the primitive does not count. */
#include <stdio.h>
#include <stdlib.h>

#include "device.h"
#include "loader.h"
#include "peer.h"

/* From dnnl_types.h and dnnl_common_types.h. */
enum { MAX_DIMENSIONS = 12, ENGINE_CPU = 1, STREAM_IN_ORDER = 1, QUERY_IMPLEMENTATION = 8 };
enum { ROLE_SOURCE = 1, ROLE_DESTINATION = 17, ROLE_WEIGHTS = 33 };
static const int data_types[BENCH_MOST_TYPES] = {
    [TILEMM_F16] = 1, [TILEMM_BF16] = 2, [TILEMM_F32] = 3, [TILEMM_I32] = 4, [TILEMM_I8] = 5, [TILEMM_U8] = 6};

typedef struct {
    int role;
    void *memory;
} argument;

typedef struct {
    const int *(*version)(void);
    int (*create_engine)(void **engine, int kind, size_t index);
    int (*destroy_engine)(void *engine);
    int (*create_stream)(void **stream, void *engine, unsigned flags);
    int (*wait)(void *stream);
    int (*destroy_stream)(void *stream);
    int (*create_layout)(void **layout, int count, const int64_t *sizes, int type, const int64_t *strides);
    int (*destroy_layout)(void *layout);
    int (*create_memory)(void **memory, const void *layout, void *engine, void *data);
    int (*destroy_memory)(void *memory);
    int (*create_plan)(void **plan, void *engine, const void *a, const void *b, const void *bias, const void *d,
                       const void *attributes);
    int (*query_plan)(const void *plan, int what, int index, void *result);
    int (*destroy_plan)(void *plan);
    int (*create_primitive)(void **primitive, const void *plan);
    int (*execute)(const void *primitive, void *stream, int count, const argument *arguments);
    int (*destroy_primitive)(void *primitive);
    void *engine, *stream, *primitive;
    argument arguments[3];
    tilemm_problem prepared; /* what the primitive computes */
} onednn;

static const bench_symbol symbols[] = {
    {"dnnl_version", offsetof(onednn, version)},
    {"dnnl_engine_create", offsetof(onednn, create_engine)},
    {"dnnl_engine_destroy", offsetof(onednn, destroy_engine)},
    {"dnnl_stream_create", offsetof(onednn, create_stream)},
    {"dnnl_stream_wait", offsetof(onednn, wait)},
    {"dnnl_stream_destroy", offsetof(onednn, destroy_stream)},
    {"dnnl_memory_desc_create_with_strides", offsetof(onednn, create_layout)},
    {"dnnl_memory_desc_destroy", offsetof(onednn, destroy_layout)},
    {"dnnl_memory_create", offsetof(onednn, create_memory)},
    {"dnnl_memory_destroy", offsetof(onednn, destroy_memory)},
    {"dnnl_matmul_primitive_desc_create", offsetof(onednn, create_plan)},
    {"dnnl_primitive_desc_query", offsetof(onednn, query_plan)},
    {"dnnl_primitive_desc_destroy", offsetof(onednn, destroy_plan)},
    {"dnnl_primitive_create", offsetof(onednn, create_primitive)},
    {"dnnl_primitive_execute", offsetof(onednn, execute)},
    {"dnnl_primitive_destroy", offsetof(onednn, destroy_primitive)},
    {NULL, 0},
};

static void forget(onednn *library) {
    if (library->primitive) library->destroy_primitive(library->primitive);
    library->primitive = NULL;
    for (int i = 0; i < 3; i++) {
        if (library->arguments[i].memory) library->destroy_memory(library->arguments[i].memory);
        library->arguments[i].memory = NULL;
    }
}

static int describe(onednn *library, int index, const tilemm_matrix *matrix, int64_t rows, int64_t columns,
                    void **layout) {
    static const int roles[3] = {ROLE_SOURCE, ROLE_WEIGHTS, ROLE_DESTINATION};
    const int64_t sizes[MAX_DIMENSIONS + 1] = {library->prepared.batch, rows, columns};
    const int64_t strides[MAX_DIMENSIONS + 1] = {matrix->batch_stride, matrix->row_stride, matrix->col_stride};
    const int first = library->prepared.batch == 1;
    library->arguments[index].role = roles[index];
    const int status =
        library->create_layout(layout, 3 - first, sizes + first, data_types[matrix->type], strides + first);
    if (status) return status;
    return library->create_memory(&library->arguments[index].memory, *layout, library->engine,
                                  bench_blas_view_of(matrix, columns).address);
}

/* Leaves no primitive if oneDNN has only its reference loop for the problem, which is no yardstick. */
static void prepare(onednn *library, const tilemm_problem *p) {
    forget(library);
    library->prepared = *p;
    void *layouts[3] = {NULL}, *plan = NULL;
    const char *implementation = "";
    int status = describe(library, 0, &p->a, p->m, p->k, &layouts[0]);
    if (!status) status = describe(library, 1, &p->b, p->k, p->n, &layouts[1]);
    if (!status) status = describe(library, 2, &p->d, p->m, p->n, &layouts[2]);
    if (!status) status = library->create_plan(&plan, library->engine, layouts[0], layouts[1], NULL, layouts[2], NULL);
    if (!status) status = library->query_plan(plan, QUERY_IMPLEMENTATION, 0, &implementation);
    if (!status && strncmp(implementation, "ref", 3) != 0) library->create_primitive(&library->primitive, plan);
    if (plan) library->destroy_plan(plan);
    for (int i = 0; i < 3; i++)
        if (layouts[i]) library->destroy_layout(layouts[i]);
}

static tilemm_status run(bench_device *device, bench_contender *contender, const tilemm_problem *problem) {
    (void)device;
    onednn *library = contender->state;
    const tilemm_type type = (tilemm_type)problem->a.type;
    if (tilemm_type_size(type) > 2 || cli_is_fp8(type))
        return bench_refuse(contender, "not used for %s", tilemm_type_name(type));
    if (memcmp(&library->prepared, problem, offsetof(tilemm_problem, alpha)) != 0) prepare(library, problem);
    if (!library->primitive) return bench_refuse(contender, "no tuned kernel for this");
    int status = library->execute(library->primitive, library->stream, 3, library->arguments);
    if (!status) status = library->wait(library->stream);
    return status ? bench_refuse(contender, "status %d", status) : TILEMM_OK;
}

static void close_onednn(bench_device *device, void *state) {
    (void)device;
    onednn *library = state;
    forget(library);
    if (library->stream) library->destroy_stream(library->stream);
    if (library->engine) library->destroy_engine(library->engine);
    free(library);
}

static bool start(bench_device *device, void *file, onednn *library) {
    void (*set_threads)(int) = NULL;
    if (!bench_load_symbol(file, "omp_set_num_threads", &set_threads)) {
        bench_fail(TILEMM_ERROR_UNSUPPORTED, "oneDNN was built without OpenMP, so its thread count cannot be matched");
        return false;
    }
    set_threads(bench_threads(device));
    int status = library->create_engine(&library->engine, ENGINE_CPU, 0);
    if (!status) status = library->create_stream(&library->stream, library->engine, STREAM_IN_ORDER);
    if (status) bench_fail(TILEMM_ERROR_DEVICE, "oneDNN did not start: status %d", status);
    return status == 0;
}

bool bench_open_onednn(bench_device *device, const char *variable, bench_peer *peer) {
    static const char *const names[] = {"libdnnl.so.3", "$CONDA_PREFIX/lib/libdnnl.so.3", NULL};
    setenv("KMP_BLOCKTIME", "1", 1); /* or LLVM's idle OpenMP threads spin through the next one's turn */
    if (bench_is_held_to_avx2(device)) setenv("ONEDNN_MAX_CPU_ISA", "AVX2", 1);
    void *file = bench_load_library(variable, names);
    onednn *library = file ? calloc(1, sizeof *library) : NULL;
    if (!library) return false;
    if (!bench_load_symbols(file, symbols, library) || !start(device, file, library)) {
        close_onednn(device, library);
        return false;
    }
    const int *version = library->version();
    snprintf(peer->version, sizeof peer->version, "%d.%d.%d", version[0], version[1], version[2]);
    peer->run = run;
    peer->state = library;
    peer->close = close_onednn;
    return true;
}
