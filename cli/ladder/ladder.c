/* `tilemm ladder`: checks and times the teaching kernels of src/ladder/, then the library's own choice and the peer. */
#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "bench/results.h"
#include "common/commands.h"
#include "common/json.h"
#include "common/options.h"
#include "common/output.h"
#include "common/report.h"
#include "ladder/bf16_rungs.h"
#include "plot/chart.h"

enum { MOST_RUNGS = 16, MOST_ROWS = MOST_RUNGS + 1 + BENCH_MAX_PEERS };

/* The rows are the rungs, then the library's own choice, then the peers. */
typedef struct {
    bench_shape shape;
    bench_results context; /* the device, the method and the peers */
    bench_peer peers[BENCH_MAX_PEERS];
    bool has_no_peer;
    int rung_count, row_count;
    char names[MOST_RUNGS][sizeof((tilemm_kernel_info){0}).name];
    bench_contender rows[MOST_ROWS];
} ladder;

static const char prefix[] = "ladder_";

static tilemm_status run_bf16_rung(bench_device *device, bench_contender *contender, const tilemm_problem *problem) {
    const ladder_rung *rung = contender->state;
    const char *why = "";
    const tilemm_status status = rung->start(problem, bench_info(device)->native, &why);
    if (status != TILEMM_OK) snprintf(contender->note, sizeof contender->note, "%s", why);
    return status;
}

/* The module lies beside the library, and finds the driver's functions only if they are global. */
static int find_bf16_rungs(tilemm_queue *queue, ladder *all) {
    tilemm_device_info device = {.size = sizeof device};
    Dl_info library;
    if (tilemm_get_queue(queue, &device) != TILEMM_OK || strncmp(device.id, "cuda", 4) != 0) return 0;
    if (!dladdr(tilemm_version(), &library) || !strrchr(library.dli_fname, '/')) return 0;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/tilemm_ladder.so", (int)(strrchr(library.dli_fname, '/') - library.dli_fname),
             library.dli_fname);
    void *module = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) ? dlopen(path, RTLD_LAZY) : NULL;
    ladder_rung *rung = module ? dlsym(module, "ladder_bf16_rungs") : NULL;
    if (!rung) cli_note("%s", dlerror());
    for (; rung && rung->name && all->rung_count < MOST_RUNGS; rung++) {
        all->rows[all->rung_count] = (bench_contender){.run = run_bf16_rung, .state = rung};
        snprintf(all->names[all->rung_count++], sizeof *all->names, "%s", rung->name);
    }
    return all->rung_count;
}

static int find_rungs(tilemm_queue *queue, ladder *all) {
    if (all->shape.type == TILEMM_BF16) return find_bf16_rungs(queue, all);
    tilemm_kernel_info kernel = {.size = sizeof kernel};
    for (int index = 0; all->rung_count < MOST_RUNGS && tilemm_get_kernel(queue, index, &kernel) == TILEMM_OK;
         index++) {
        if (strncmp(kernel.name, prefix, strlen(prefix)) != 0 || !(kernel.types >> all->shape.type & 1)) continue;
        all->rows[all->rung_count].kernel = memcpy(all->names[all->rung_count], kernel.name, sizeof kernel.name);
        all->rung_count++;
    }
    return all->rung_count;
}

/* A rung's name is ladder_NN_idea_type. */
static int rung_number(const ladder *all, int row) { return (int)strtol(all->names[row] + strlen(prefix), NULL, 10); }

static const char *name_of(const ladder *all, int row) {
    if (row < all->rung_count) return all->names[row];
    return row == all->rung_count ? "tilemm" : all->peers[row - all->rung_count - 1].name;
}

static void write_label(const ladder *all, int row, char *label, size_t size) {
    if (row >= all->rung_count) {
        snprintf(label, size, "%s", name_of(all, row));
        return;
    }
    const char *idea = name_of(all, row) + strlen("ladder_NN_");
    snprintf(label, size, "%2d %.*s", rung_number(all, row), (int)(strrchr(idea, '_') - idea), idea);
    for (char *gap = label; (gap = strchr(gap, '_'));) *gap = ' ';
}

/* How many times as fast `row` is as `other`; NaN unless both ran. */
static double speed_over(const ladder *all, int row, int other) {
    if (other < 0 || !bench_was_timed(&all->rows[row]) || !bench_was_timed(&all->rows[other])) return NAN;
    return bench_ratio(&all->rows[row], &all->rows[other], all->context.method.rounds);
}

static double step_of(const ladder *all, int row) {
    return row < all->rung_count ? speed_over(all, row, row - 1) : NAN;
}

/* The fastest peer that is right, or -1. */
static int best_peer(const ladder *all) {
    int best = -1;
    for (int row = all->rung_count + 1; row < all->row_count; row++)
        if (all->rows[row].outcome == BENCH_PASSED && (best < 0 || all->rows[row].seconds < all->rows[best].seconds))
            best = row;
    return best;
}

static void describe_step(double step, char *text, size_t size) {
    if (isnan(step))
        text[0] = 0;
    else if (fabs(step - 1) < 0.02)
        snprintf(text, size, "the same");
    else
        snprintf(text, size, "%.2fx %s", step > 1 ? step : 1 / step, step > 1 ? "faster" : "slower");
}

static void write_title(const ladder *all, char *text, size_t size) {
    snprintf(text, size, "%s %lldx%lldx%lld on %s (%s)", tilemm_type_name(all->shape.type), (long long)all->shape.m,
             (long long)all->shape.n, (long long)all->shape.k, all->context.device->name, all->context.device->id);
}

static void print_table(const ladder *all) {
    char text[256], step[32], ratio[16];
    write_title(all, text, sizeof text);
    printf("%s\n\n%-21s %10s %10s  %-15s %8s  %s\n", text, "", "ms", "GOP/s", "than rung above", "of peer", "check");
    for (int row = 0; row < all->row_count; row++) {
        const bench_contender *result = &all->rows[row];
        const double of_peer = speed_over(all, row, best_peer(all));
        write_label(all, row, text, sizeof text);
        if (!bench_was_timed(result)) {
            printf("%-21s %s: %s\n", text, result->outcome == BENCH_REFUSED ? "not run" : "FAILED", result->note);
            continue;
        }
        describe_step(step_of(all, row), step, sizeof step);
        snprintf(ratio, sizeof ratio, isnan(of_peer) ? "-" : "%.3f", of_peer);
        printf("%-21s %10.4f %10.1f  %-15s %8s  %s%s%s\n", text, 1e3 * result->seconds,
               1e3 * bench_tops(&all->shape, result), step, ratio, result->outcome == BENCH_PASSED ? "ok" : "WRONG",
               row == all->rung_count ? ", with " : "", row == all->rung_count ? result->plan.kernel : "");
    }
}

static void print_json_row(const ladder *all, int row) {
    const bench_contender *result = &all->rows[row];
    const bool was_timed = bench_was_timed(result);
    printf("%s\n    {\"kind\": \"%s\", \"rung\": ", row ? "," : "",
           row < all->rung_count    ? "rung"
           : row == all->rung_count ? "library"
                                    : "peer");
    cli_json_number(stdout, row < all->rung_count ? (double)rung_number(all, row) : NAN);
    fputs(", \"name\": ", stdout);
    cli_json_string(stdout, name_of(all, row));
    fputs(", \"kernel\": ", stdout);
    cli_json_string(stdout, !was_timed || row > all->rung_count ? NULL
                            : result->run                       ? name_of(all, row)
                                                                : result->plan.kernel);
    printf(", \"status\": \"%s\", \"note\": ", bench_status_name(result));
    cli_json_string(stdout, was_timed ? NULL : result->note);
    fputs(", \"seconds\": ", stdout);
    cli_json_number(stdout, was_timed ? result->seconds : NAN);
    fputs(", \"tops\": ", stdout);
    cli_json_number(stdout, was_timed ? bench_tops(&all->shape, result) : NAN);
    fputs(", \"step\": ", stdout);
    cli_json_number(stdout, step_of(all, row));
    fputs(", \"ratio\": ", stdout);
    cli_json_number(stdout, speed_over(all, row, best_peer(all)));
    putchar('}');
}

static void print_json(const ladder *all) {
    bench_print_json_context(&all->context);
    printf(" \"type\": \"%s\", \"m\": %lld, \"n\": %lld, \"k\": %lld,\n  \"results\": [",
           tilemm_type_name(all->shape.type), (long long)all->shape.m, (long long)all->shape.n,
           (long long)all->shape.k);
    for (int row = 0; row < all->row_count; row++) print_json_row(all, row);
    fputs("\n  ]\n}\n", stdout);
}

static void write_plot(const ladder *all, FILE *to) {
    plot_bar bars[MOST_ROWS] = {0};
    char title[256];
    const bool is_gpu = all->context.device->is_gpu;
    plot_chart chart = {.title = title, .unit = is_gpu ? "TOP/s" : "GOP/s", .bars = bars};
    write_title(all, title, sizeof title);
    for (int row = 0; row < all->row_count; row++) {
        if (!bench_was_timed(&all->rows[row])) continue;
        plot_bar *bar = &bars[chart.count++];
        write_label(all, row, bar->label, sizeof bar->label);
        describe_step(step_of(all, row), bar->note, sizeof bar->note);
        if (all->rows[row].outcome == BENCH_WRONG) snprintf(bar->note, sizeof bar->note, "WRONG");
        bar->value = bench_tops(&all->shape, &all->rows[row]) * (is_gpu ? 1 : 1e3);
    }
    plot_write_chart(to, &chart);
}

static int race(bench_device *device, ladder *all) {
    all->row_count = all->rung_count + 1; /* a zeroed contender is the library's own choice */
    for (const bench_peer *peer = all->peers; peer < all->peers + all->context.peer_count; peer++)
        all->rows[all->row_count++] = (bench_contender){.run = peer->run, .state = peer->state};
    const tilemm_status status = bench_race(device, &all->shape, &all->context.method, all->rows, all->row_count);
    return status == TILEMM_OK ? CLI_DONE : cli_fail("%s", bench_last_error());
}

/* A bf16 rung refuses only a GPU that lacks its instructions. */
static int verdict(const ladder *all) {
    for (int row = 0; row <= all->rung_count; row++)
        if (all->rows[row].outcome != BENCH_PASSED && !(all->rows[row].run && all->rows[row].outcome == BENCH_REFUSED))
            return cli_fail("%s %s", name_of(all, row),
                            all->rows[row].outcome == BENCH_WRONG ? "is wrong" : "did not run");
    return CLI_DONE;
}

static int climb(tilemm_queue *queue, ladder *all, bool json, cli_output *plot) {
    bench_device *device = bench_open(queue);
    if (!device) return cli_fail("%s", bench_last_error());
    const int peer_count = all->has_no_peer ? 0 : bench_open_peers(device, all->peers);
    all->context = (bench_results){bench_info(device), bench_threads(device), bench_burst_method(), all->peers,
                                   .peer_count = peer_count};
    if (!all->shape.m) all->shape.m = all->shape.n = all->shape.k = all->context.device->is_gpu ? 2048 : 256;
    if (peer_count == 0 && !all->has_no_peer) cli_note("no peer to compare with: %s", bench_last_error());
    int status = peer_count < 0 ? cli_fail("%s", bench_last_error()) : race(device, all);
    if (status == CLI_DONE) (json ? print_json : print_table)(all);
    if (status == CLI_DONE && plot->file) {
        write_plot(all, plot->file);
        status = cli_output_commit(plot);
    }
    if (status == CLI_DONE) status = verdict(all);
    bench_close_peers(device, all->peers, peer_count);
    bench_close(device);
    return status;
}

/* "auto" prefers the CPU to an OpenCL driver for the CPU, but only the latter has rungs. */
static int open_with_rungs(const char *device, ladder *all, tilemm_queue **queue) {
    CLI_TRY(cli_open_device(device, queue));
    if (find_rungs(*queue, all)) return CLI_DONE;
    tilemm_close(*queue);
    *queue = NULL;
    if (!strcmp(device, "auto") && tilemm_open("opencl", queue) == TILEMM_OK && find_rungs(*queue, all))
        return CLI_DONE;
    return cli_fail("device '%s' has no ladder in %s: those rungs run on CUDA%s devices (see `tilemm devices`)", device,
                    tilemm_type_name(all->shape.type), all->shape.type == TILEMM_BF16 ? "" : " and OpenCL");
}

int cli_ladder(int argc, char **argv) {
    const char *device = "auto", *type = "f32", *shape = NULL, *plot_path = NULL;
    static ladder all = {.shape.batch = 1};
    bool json = false;
    const cli_option options[] = {
        {"device", 0, "D", "cuda[:N], opencl[:N] or auto (the default: the best there is)", .value = &device},
        {"type", 0, "T", "f32 (the default), f64 or i32; or bf16, for the rungs on tensor cores", .value = &type},
        {"shape", 0, "MxNxK", "default: 2048 cubed on a GPU, else 256 cubed", .value = &shape},
        {"no-peer", .help = "leave the peer out", .flag = &all.has_no_peer},
        {"json", .help = "print JSON", .flag = &json},
        {"plot", 0, "FILE", "write a chart, as SVG", .value = &plot_path},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "[--device D] [--type T] [--shape MxNxK] [--no-peer] [--json] [--plot FILE]",
        .about = "Checks and times the teaching kernels, each one idea away from its neighbour, then\n"
                 "the library's own choice and the device's peer.",
        .example = "tilemm ladder --type i32 --shape 1024x1024x1024 --plot ladder.svg",
        .options = options};
    CLI_TRY(cli_parse(&syntax, argc, argv, NULL));
    CLI_TRY(cli_parse_type(type, &all.shape.type));
    all.shape.b_by_columns = all.shape.type == TILEMM_BF16;
    if (all.shape.type != TILEMM_BF16 && all.shape.type != TILEMM_F32 && all.shape.type != TILEMM_F64 &&
        all.shape.type != TILEMM_I32)
        return cli_usage_error("the ladder is written for f32, f64, i32 and bf16, not %s", type);
    all.shape.out_type = all.shape.type;
    if (shape) CLI_TRY(cli_parse_shape(shape, &all.shape.m, &all.shape.n, &all.shape.k));
    if (all.shape.type == TILEMM_BF16 &&
        ((all.shape.n | all.shape.k) % 8 || (all.shape.m | all.shape.n | all.shape.k) >> 22))
        return cli_usage_error("the bf16 rungs need n and k to be multiples of 8, and sizes below 2^22, not %s", shape);
    CLI_TRY(cli_check_plot_path(plot_path));

    tilemm_queue *queue = NULL;
    cli_output plot = {0};
    int status = open_with_rungs(device, &all, &queue);
    if (status == CLI_DONE && plot_path) status = cli_output_open(&plot, plot_path);
    if (status == CLI_DONE) status = climb(queue, &all, json, &plot);
    cli_output_discard(&plot);
    tilemm_close(queue);
    return status;
}
