#include "quantize.h"

#include <math.h>

#include "common/report.h"
#include "lane.h"
#include "scales.h"
#include "weights.h"

enum { SEED_X = 7, SET_ALIGNMENT_ELEMENTS = 256 };
enum { COPY_GRAIN_BYTES = 4096 }; /* an H100 copies other counts more slowly */

/* One operand, turned so that it is stored by rows. Its sets lie end to end in the device's arenas: x in `a`, the
 * values in `d` and the scales in `workspace`. The copy goes from `a` to `d`. */
typedef struct {
    tilemm_quantization first; /* the first set's call */
    int sets;
    int64_t set_elements, set_blocks;
    size_t copied_bytes; /* half of what a call reads and writes */
} operand;

static int64_t count_blocks(int64_t size, int64_t side) { return side ? (size + side - 1) / side : 1; }

static tilemm_quantization call_for(const bench_shape *shape, bool is_b) {
    const bool by_columns = is_b ? shape->b_by_columns : shape->a_by_columns;
    const int64_t rows = is_b ? shape->k : shape->m, cols = is_b ? shape->n : shape->k;
    const tilemm_scaling blocks = bench_scaling_of(shape, is_b);
    tilemm_quantization call = {sizeof call, .rows = by_columns ? cols : rows, by_columns ? rows : cols, 1};
    const int64_t block_rows = by_columns ? blocks.block_cols : blocks.block_rows;
    const int64_t block_cols = by_columns ? blocks.block_rows : blocks.block_cols;
    call.x = tilemm_by_rows(NULL, shape->weights ? shape->type : shape->out_type, call.cols);
    call.values = tilemm_by_rows(NULL, bench_type_of_b(shape), call.cols);
    call.values.flags = shape->weights == BENCH_WEIGHTS_INT4 ? TILEMM_FOUR_BITS : 0;
    call.scaling = tilemm_scales(tilemm_by_rows(NULL, blocks.scale.type, count_blocks(call.cols, block_cols)),
                                 block_rows, block_cols);
    return call;
}

static tilemm_status prepare(operand *of, bench_device *device, const bench_shape *shape, bool is_b) {
    tilemm_quantization call = call_for(shape, is_b);
    const size_t x_bytes = tilemm_type_size(call.x.type), scale_bytes = tilemm_type_size(call.scaling.scale.type);
    if ((double)call.rows * (double)call.cols > 0x1p42)
        return bench_fail(TILEMM_ERROR_MEMORY, "an operand of %lld x %lld does not fit", (long long)call.rows,
                          (long long)call.cols);
    const int64_t elements = call.rows * call.cols;
    of->set_elements = count_blocks(elements, SET_ALIGNMENT_ELEMENTS) * SET_ALIGNMENT_ELEMENTS;
    of->set_blocks = count_blocks(call.rows, call.scaling.block_rows) * call.scaling.scale.row_stride;
    of->copied_bytes = ((size_t)elements * (x_bytes + 1) + (size_t)of->set_blocks * scale_bytes) / 2;
    if (of->copied_bytes / COPY_GRAIN_BYTES >= 256) of->copied_bytes -= of->copied_bytes % COPY_GRAIN_BYTES;
    of->sets = bench_sets_of(device, 2 * (double)of->copied_bytes, device->is_cpu);
    const bench_recipe recipe = {call.x.type, BENCH_DATA_NORMAL, SEED_X, .period = BENCH_POOL_PERIOD};
    const int64_t room = of->sets * of->set_elements + of->set_blocks + SET_ALIGNMENT_ELEMENTS;
    tilemm_status status = bench_arena_fill(device, &device->a, &recipe, room, device->is_cpu);
    if (status == TILEMM_OK) status = bench_arena_reserve(device, &device->d, (size_t)room * x_bytes, device->is_cpu);
    if (status == TILEMM_OK)
        status = bench_arena_reserve(device, &device->workspace, (size_t)(of->sets * of->set_blocks) * scale_bytes,
                                     device->is_cpu);
    call.x.data = device->a.memory, call.values.data = device->d.memory;
    call.scaling.scale.data = device->workspace.memory;
    of->first = call;
    return status;
}

static tilemm_status quantize(const bench_lane *lane, int set) {
    const operand *of = lane->context;
    tilemm_quantization call = of->first;
    call.x.offset = call.values.offset = set * of->set_elements;
    call.scaling.scale.offset = set * of->set_blocks;
    return bench_check(tilemm_quantize(lane->device->queue, &call));
}

static tilemm_status copy(const bench_lane *lane, int set) {
    const operand *of = lane->context;
    bench_device *device = lane->device;
    const size_t offset = (size_t)(set * of->set_elements) * tilemm_type_size(of->first.x.type);
    const char *from = (const char *)device->a.memory + offset;
    if (!device->cuda) return bench_arena_write(device, &device->d, offset, from, of->copied_bytes);
    return bench_cuda_copy(device->cuda, (char *)device->d.memory + offset, from, of->copied_bytes);
}

static double x_at(const bench_pool *pool, int64_t index) {
    return cli_load(pool->elements, pool->recipe.type, index % pool->recipe.period);
}

static double largest_in_block(const tilemm_quantization *call, const bench_pool *pool, int64_t down, int64_t across) {
    const int64_t rows = call->scaling.block_rows ? call->scaling.block_rows : call->rows;
    const int64_t cols = call->scaling.block_cols ? call->scaling.block_cols : call->cols;
    double largest = 0;
    for (int64_t i = down * rows; i < (down + 1) * rows && i < call->rows; i++)
        for (int64_t j = across * cols; j < (across + 1) * cols && j < call->cols; j++)
            largest = fmax(largest, fabs(x_at(pool, i * call->cols + j)));
    return largest;
}

/* Half a step of the values' type. */
static double most_error(const tilemm_matrix *values, double x, double largest) {
    if (values->type == TILEMM_E4M3) return fmax(fabs(x) / 16, largest * 0x1p-10 / 448);
    if (values->type == TILEMM_E5M2) return fmax(fabs(x) / 8, largest * 0x1p-17 / 57344);
    return largest / (values->type == TILEMM_E2M1 ? 4 : values->flags & TILEMM_FOUR_BITS ? 14 : 254);
}

/* The samples run from the first element to the last. The copy has spoilt them all since the last call. */
static tilemm_status check(bench_device *device, const tilemm_quantization *call, int samples) {
    const tilemm_matrix *scales = &call->scaling.scale;
    const size_t scale_bytes = tilemm_type_size(scales->type);
    int64_t known_block = -1;
    double largest = 0;
    tilemm_status status = TILEMM_OK;
    for (int sample = 0; sample < samples && status == TILEMM_OK; sample++) {
        const int64_t index = (call->rows * call->cols - 1) * sample / (samples - 1);
        const int64_t down = count_blocks(index / call->cols + 1, call->scaling.block_rows) - 1;
        const int64_t across = count_blocks(index % call->cols + 1, call->scaling.block_cols) - 1;
        const int64_t block = down * scales->row_stride + across;
        if (block != known_block) largest = largest_in_block(call, &device->a.pool, down, across), known_block = block;
        uint8_t value = 0;
        float scale = 0;
        status = bench_arena_read(device, &device->d, (size_t)index, &value, 1);
        if (status == TILEMM_OK)
            status = bench_arena_read(device, &device->workspace, (size_t)block * scale_bytes, &scale, scale_bytes);
        const double x = x_at(&device->a.pool, index);
        const double result = cli_load(&value, call->values.type, 0) * cli_load(&scale, scales->type, 0);
        if (status == TILEMM_OK && !(fabs(result - x) <= (1 + 0x1p-12) * most_error(&call->values, x, largest)))
            status =
                bench_fail(TILEMM_ERROR_DEVICE, "%g was quantised to %g, which is outside the error bound", x, result);
    }
    return status;
}

static tilemm_status measure(bench_device *device, const bench_method *method, const operand *of, bench_contender *ours,
                             bench_contender *theirs) {
    bench_lane lanes[] = {{device, method, theirs, copy, of, of->sets, .uses_events = device->cuda},
                          {device, method, ours, quantize, of, of->sets, .uses_events = device->cuda}};
    tilemm_status status = bench_size_up(&lanes[1]); /* first, since it may refuse the device */
    if (status == TILEMM_OK) status = bench_size_up(&lanes[0]);
    for (int turn = 0; turn < 2 * method->rounds && status == TILEMM_OK; turn++)
        status = bench_run_burst(&lanes[turn % 2], turn / 2);
    for (int i = 0; i < 2; i++) bench_cuda_free_graph(device->cuda, lanes[i].graph);
    return status == TILEMM_OK ? check(device, &of->first, method->samples) : status;
}

static int run_operand(bench_device *device, const bench_case *what, bool is_b, const bench_method *method, bool json,
                       bool is_first) {
    operand of;
    bench_contender ours = {0}, theirs = {0};
    char options[BENCH_LABEL_BYTES], size[BENCH_LABEL_BYTES], block[BENCH_LABEL_BYTES];
    bench_options_label(what, options);
    if (prepare(&of, device, &what->shape, is_b) != TILEMM_OK ||
        measure(device, method, &of, &ours, &theirs) != TILEMM_OK)
        return cli_fail("%s: %s", options, bench_last_error());
    const tilemm_quantization *call = &of.first;
    const double gigabytes = 2e-9 * (double)of.copied_bytes, ratio = bench_ratio(&ours, &theirs, method->rounds);
    snprintf(size, sizeof size, "%lldx%lld", (long long)call->rows, (long long)call->cols);
    snprintf(block, sizeof block, "%lldx%lld",
             (long long)(call->scaling.block_rows ? call->scaling.block_rows : call->rows),
             (long long)(call->scaling.block_cols ? call->scaling.block_cols : call->cols));
    if (!json) {
        printf("%-20s %-7s %-13s %-13s %10.2f %8.1f %10.1f %6.2fx\n", options, is_b ? "B" : "A", size, block,
               1e6 * ours.seconds, gigabytes / ours.seconds, gigabytes / theirs.seconds, ratio);
        return CLI_DONE;
    }
    fputs(is_first ? "  " : ", ", stdout);
    bench_print_json_case(what);
    printf(", \"operand\": \"%s\", \"stored\": \"%s\", \"block\": \"%s\", \"seconds\": %.6g, \"gigabytes_per_second\": "
           "%.6g, "
           "\"ratio\": %.6g}\n",
           is_b ? "B" : "A", size, block, ours.seconds, gigabytes / ours.seconds, ratio);
    return CLI_DONE;
}

static int check_case(const bench_case *what) {
    const bench_shape *shape = &what->shape;
    if (!shape->scales && !shape->weights) return cli_usage_error("--quantize needs --scales or --weights");
    if (shape->scales == BENCH_SCALES_ZEROS || shape->type == TILEMM_U8)
        return cli_usage_error("tilemm_quantize makes neither zero points nor u8");
    if (shape->batch > 1 || shape->a_rows || shape->host || shape->data != BENCH_DATA_NORMAL)
        return cli_usage_error("--quantize takes no batch, groups, a_rows, host operands or other data than normal");
    return CLI_DONE;
}

int bench_quantize(bench_device *device, const bench_cases *cases, const bench_results *all, bool json) {
    for (int i = 0; i < cases->count; i++) CLI_TRY(check_case(&cases->items[i]));
    if (json) {
        bench_json_printer.begin(all);
    } else {
        printf("%s: %s. Sizes are as stored. The copy moves as many bytes.\n\n", all->device->id, all->device->name);
        printf("%-20s %-7s %-13s %-13s %10s %8s %10s %7s\n", "product", "operand", "size", "block", "us", "GB/s",
               "copy GB/s", "ratio");
    }
    int status = CLI_DONE, rows = 0;
    for (const bench_case *what = cases->items; what < cases->items + cases->count; what++)
        for (int is_b = what->shape.weights != BENCH_WEIGHTS_NONE; is_b < 2 && status == CLI_DONE; is_b++)
            status = run_operand(device, what, is_b, &all->method, json, rows++ == 0);
    if (json) fputs(" ]}\n", stdout);
    return status;
}
