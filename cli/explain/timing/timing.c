#include "explain/timing/timing.h"

#include <dlfcn.h>
#include <math.h>

#include "bench/loader.h"
#include "bench/results.h"
#include "common/report.h"
#include "explain/model/numbers.h"

enum { ATTRIBUTE_MAJOR = 75, ATTRIBUTE_MINOR = 76 };

typedef struct {
    int (*get_attribute)(int *value, int attribute, int device);
    int (*clear)(void *address, unsigned char value, size_t bytes, void *stream);
    int (*encode)(void *map, int type, unsigned rank, void *address, const uint64_t *sizes, const uint64_t *strides,
                  const uint32_t *box, const uint32_t *steps, int interleave, int swizzle, int promotion, int fill);
} driver_functions;

/* The port's functions take no context. */
static struct {
    driver_functions driver;
    const explain_launch *launch;
    const explain_port *port;
    void (*start)(void);
    int (*last_error)(void);
    char *matrices[3];
    bool clears_c;
    const char *mistake;
} state;

/* ---- The port ---- */

/* The race is of the plain product. */
static void on_bind(int index, explain_type type, void *value) {
    const explain_argument *item = &state.launch->arguments[index];
    char *data =
        item->role <= EXPLAIN_ADDEND ? state.matrices[item->role == EXPLAIN_ADDEND ? EXPLAIN_C : item->role] : NULL;
    const bool is_alpha = strcasestr(item->name, "alpha"), is_beta = strcasestr(item->name, "beta");
    if (item->box.rows)
        state.mistake = type.is_pointer ? "a tensor map must be passed by value"
                                        : explain_bind_map(state.port, state.launch, item, data, type, value);
    else if (type.is_pointer)
        memcpy(value, &data, sizeof data);
    else
        explain_store_number(value, type, is_alpha || is_beta ? is_alpha : item->real,
                             is_alpha || is_beta ? is_alpha : item->integer);
}

static bool on_encode(void *map, const explain_tensor *tensor) {
    return state.driver.encode &&
           !state.driver.encode(map, tensor->data_type, (unsigned)tensor->rank, tensor->address, tensor->sizes,
                                tensor->strides, tensor->box, tensor->steps, tensor->interleave, tensor->swizzle,
                                tensor->promotion, tensor->fills_with_nan);
}

static void on_start(void (*call)(void *), void *arguments) {
    if (!state.mistake) call(arguments);
}

static void on_configure(explain_geometry geometry) { (void)geometry; /* the trace has settled it */ }

/* ---- The race ---- */

static char *first_of(const tilemm_matrix *matrix) {
    return (char *)matrix->data + matrix->offset * (int64_t)tilemm_type_size(matrix->type);
}

static bool is_c_by_columns(void) { return state.launch->by_columns >> EXPLAIN_C & 1; }

static tilemm_status run_kernel(bench_device *device, bench_contender *contender, const tilemm_problem *problem) {
    state.matrices[EXPLAIN_A] = first_of(is_c_by_columns() ? &problem->b : &problem->a);
    state.matrices[EXPLAIN_B] = first_of(is_c_by_columns() ? &problem->a : &problem->b);
    state.matrices[EXPLAIN_C] = first_of(&problem->d);
    if (state.clears_c)
        state.driver.clear(state.matrices[EXPLAIN_C], 0,
                           (size_t)(problem->m * problem->n) * tilemm_type_size(problem->d.type),
                           bench_info(device)->native);
    state.start();
    const int error = state.last_error();
    if (error) snprintf(contender->note, sizeof contender->note, "the launch failed with CUDA error %d", error);
    if (state.mistake) snprintf(contender->note, sizeof contender->note, "%s", state.mistake);
    return error || state.mistake ? TILEMM_ERROR_ARGUMENT : TILEMM_OK;
}

static tilemm_type library_type(explain_type type) {
    const int bytes = type.scalar_bytes;
    if (type.scalar == EXPLAIN_FLOAT) return bytes == 8 ? TILEMM_F64 : bytes == 4 ? TILEMM_F32 : TILEMM_F16;
    if (type.scalar == EXPLAIN_BFLOAT) return TILEMM_BF16;
    if (type.scalar != EXPLAIN_SIGNED && type.scalar != EXPLAIN_UNSIGNED) return 0;
    return bytes == 8                      ? TILEMM_I64
           : bytes == 4                    ? TILEMM_I32
           : bytes > 1                     ? 0
           : type.scalar == EXPLAIN_SIGNED ? TILEMM_I8
                                           : TILEMM_U8;
}

/* A C by columns is the transposed product by rows. */
static bench_shape shape_of(const explain_launch *launch, const explain_trace *trace) {
    const bool a = launch->by_columns >> EXPLAIN_A & 1, b = launch->by_columns >> EXPLAIN_B & 1,
               turns = is_c_by_columns();
    return (bench_shape){turns ? launch->n : launch->m,
                         turns ? launch->m : launch->n,
                         launch->k,
                         1,
                         turns ? !b : a,
                         turns ? !a : b,
                         .type = library_type(trace->types[EXPLAIN_A]),
                         .out_type = library_type(trace->types[EXPLAIN_C])};
}

/* The kernel is launched on the default stream, which a graph cannot capture. f32 on tensor cores is held to TF32's
 * bound. */
static int race(bench_device *device, const bench_shape *shape, bool uses_tf32, explain_timing *timing) {
    static bench_contender rows[CLI_COUNT(timing->rows)] = {{.run = run_kernel}};
    bench_peer peers[BENCH_MAX_PEERS];
    bench_method method = bench_burst_method();
    method.graphs = false;
    const int peer_count = bench_open_peers(device, peers), count = 2 + (peer_count > 0 ? peer_count : 0);
    if (peer_count <= 0) cli_note("no peer to compare with: %s", bench_last_error());
    for (int i = 2; i < count; i++) rows[i] = (bench_contender){.run = peers[i - 2].run, .state = peers[i - 2].state};
    for (int i = 0; i < count && uses_tf32; i++) rows[i].accuracy = TILEMM_ACCURACY_TF32;
    const int status = bench_race(device, shape, &method, rows, count) == TILEMM_OK
                           ? CLI_DONE
                           : cli_fail("not timed: %s", bench_last_error());
    for (int i = 0; i < count && status == CLI_DONE; i++) {
        explain_time *row = &timing->rows[timing->count++];
        const bool ran = bench_was_timed(&rows[i]);
        *row = (explain_time){.status = bench_status_name(&rows[i]),
                              ran ? rows[i].seconds : NAN,
                              ran ? bench_tops(shape, &rows[i]) : NAN,
                              ran && bench_was_timed(rows) ? bench_ratio(rows, &rows[i], method.rounds) : NAN};
        snprintf(row->name, sizeof row->name, "%s", i == 0 ? "kernel" : i == 1 ? "tilemm" : peers[i - 2].name);
        memcpy(row->note, rows[i].note, sizeof row->note);
    }
    timing->has_passed = status == CLI_DONE && rows[0].outcome == BENCH_PASSED;
    bench_close_peers(device, peers, peer_count);
    return status;
}

static int load_kernel(const explain_build *build, const explain_unit *unit) {
    static const bench_symbol symbols[] = {{"cuDeviceGetAttribute", offsetof(driver_functions, get_attribute)},
                                           {"cuMemsetD8Async", offsetof(driver_functions, clear)},
                                           {NULL, 0}};
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL); /* host code may call it without linking to it */
    int major = 0, minor = 0;
    if (!driver || !bench_load_symbols(driver, symbols, &state.driver))
        return cli_fail("not timed: cannot load the CUDA driver");
    bench_load_symbol(driver, "cuTensorMapEncodeTiled", &state.driver.encode);
    state.driver.get_attribute(&major, ATTRIBUTE_MAJOR, 0);
    state.driver.get_attribute(&minor, ATTRIBUTE_MINOR, 0);
    CLI_TRY(explain_compile_for_gpu(build, state.launch, unit, 10 * major + minor));
    void *object = dlopen(explain_path_of(build, "gpu.so").text, RTLD_LAZY);
    if (!object || !bench_load_symbol(object, "explain_start", &state.start) ||
        !bench_load_symbol(object, "explain_last_error", &state.last_error))
        return cli_fail("not timed: %s", dlerror());
    return CLI_DONE;
}

static const char *find_obstacle(const explain_build *build, const explain_launch *launch, const explain_trace *trace) {
    if (launch->is_opencl || !build->nvcc[0]) return "--time needs a CUDA kernel, and nvcc";
    if (!library_type(trace->types[EXPLAIN_A]) || !library_type(trace->types[EXPLAIN_C]) ||
        library_type(trace->types[EXPLAIN_A]) != library_type(trace->types[EXPLAIN_B]))
        return "--time needs A and B of one type, and C, in types that tilemm has";
    for (int i = 0; i < launch->argument_count; i++)
        if (launch->arguments[i].role == EXPLAIN_BUFFER) return "--time takes no buffers but A, B and C";
    return NULL;
}

void explain_time_kernel(const explain_build *build, const explain_unit *unit, const explain_launch *launch,
                         const explain_trace *trace, explain_port *port, explain_timing *timing) {
    const char *obstacle = find_obstacle(build, launch, trace);
    tilemm_queue *queue = NULL;
    if (!obstacle && tilemm_wrap("cuda:0", NULL, &queue) != TILEMM_OK) obstacle = tilemm_last_error();
    bench_device *device = obstacle ? NULL : bench_open(queue);
    if (!device) cli_note("not timed: %s", obstacle ? obstacle : bench_last_error());
    state.launch = launch, state.port = port;
    *port = (explain_port){.geometry = launch->geometry,
                           .configure = on_configure,
                           .bind = on_bind,
                           .start = on_start,
                           .encode = on_encode};
    timing->clears_c = state.clears_c = trace->reads_c;
    if (device && load_kernel(build, unit) == CLI_DONE) {
        const bench_shape shape = shape_of(launch, trace);
        explain_append(timing->device, sizeof timing->device, "%s", bench_info(device)->name);
        race(device, &shape, trace->uses_tf32 && shape.type == TILEMM_F32, timing);
    }
    if (device) bench_close(device);
    tilemm_close(queue);
}
