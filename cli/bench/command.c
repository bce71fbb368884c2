/* `tilemm bench`: reads the options, opens the device and its peers, and runs the sweep. */
#include <stdlib.h>

#include "common/commands.h"
#include "common/options.h"
#include "common/output.h"
#include "common/report.h"
#include "overhead.h"
#include "quantize.h"
#include "sweep.h"

typedef struct {
    bench_request request;
    const char *device, *plot, *threads, *rounds, *burst, *pause, *samples;
    bool json, verbose, quick, sustained, overhead, quantize, no_peer, no_graph, bias, batch_invariant, packed, host;
    double open_seconds;
} settings;

static int parse_options(int argc, char **argv, settings *s) {
    const char **cells = s->request.cells;
    const cli_option options[] = {
        {"device", 0, "D", "cpu, cuda[:N], opencl[:N] or auto (the default: the best there is)", .value = &s->device},
        {"type", 0, "LIST", "f64 f32 f16 bf16 i8 u8 i32 i64 c64 c128 e4m3 e5m2 (default f32)",
         .value = &cells[BENCH_TYPE]},
        {"shape", 0, "LIST", "MxNxK (default: a square that suits the device)", .value = &cells[BENCH_SHAPE]},
        {"suite", 0, "FILE", "a table of shapes and options, as bench/shapes.tsv", .value = &s->request.suite},
        {"class", 0, "LIST", "only the suite's rows of these classes", .value = &s->request.classes},
        {"name", 0, "LIST", "only the suite's rows with these names or patterns", .value = &s->request.names},
        {"layout", 0, "LIST", "NN NT TN TT: A and B by rows (N) or by columns (T)", .value = &cells[BENCH_LAYOUT]},
        {"batch", 0, "LIST", "products in a call", .value = &cells[BENCH_BATCH]},
        {"groups", 0, "LIST", "cut m into this many uneven groups, each with its own B", .value = &cells[BENCH_GROUPS]},
        {"groups-along", 0, "LIST", "m, or k: each group then has its own D", .value = &cells[BENCH_GROUPS_ALONG]},
        {"a-rows", 0, "LIST", "pick the m rows by index, from an A of this many", .value = &cells[BENCH_A_ROWS]},
        {"out-type", 0, "LIST", "the type of D: f32 is allowed for f16 and bf16", .value = &cells[BENCH_OUT_TYPE]},
        {"data", 0, "LIST",
         "normal positive wide cancelling small; or a structure in A, or after b- in B: "
         "kernel decay softmax gated hilbert huge rows graded nan inf one-row quarter worst",
         .value = &cells[BENCH_DATA]},
        {"modulus", 0, "LIST", "for integers: multiply modulo this number", .value = &cells[BENCH_MODULUS]},
        {"scales", 0, "LIST", "for 8-bit types: none tensor rows zeros blocks groups", .value = &cells[BENCH_SCALES]},
        {"weights", 0, "LIST", "for f16 and bf16: quantise B alone, to int4 int8 e4m3 mxfp4",
         .value = &cells[BENCH_WEIGHTS]},
        {"accuracy", 0, "LIST", "default strict fast tf32", .value = &cells[BENCH_ACCURACY]},
        {"kernel", 0, "LIST", "names or patterns to force; auto is the library's choice",
         .value = &cells[BENCH_KERNEL]},
        {"activation", 0, "LIST", "none relu gelu gelu_tanh silu", .value = &cells[BENCH_ACTIVATION]},
        {"gate", 0, "LIST", "none halves interleaved; n counts the columns of B", .value = &cells[BENCH_GATE]},
        {"bias", .help = "add a vector to every row", .flag = &s->bias},
        {"batch-invariant", .help = "set TILEMM_BATCH_INVARIANT", .flag = &s->batch_invariant},
        {"packed", .help = "give tilemm a B that tilemm_pack has made ready", .flag = &s->packed},
        {"host", .help = "keep the operands in host memory, and count the copies", .flag = &s->host},
        {"threads", 0, "N", "host threads, for tilemm and its peers alike", .value = &s->threads},
        {"quick", .help = "3 bursts of 3 ms, in place of 5 of 12 ms", .flag = &s->quick},
        {"sustained", .help = "3 bursts of 100 ms, with no pause to cool down", .flag = &s->sustained},
        {"overhead", .help = "time the first product and a warm call's return instead", .flag = &s->overhead},
        {"quantize", .help = "time the quantising of the operands instead, beside a copy", .flag = &s->quantize},
        {"rounds", 0, "N", "bursts for each contender", .value = &s->rounds},
        {"burst", 0, "MS", "the length of a burst", .value = &s->burst},
        {"pause", 0, "MS", "the wait before each burst", .value = &s->pause},
        {"samples", 0, "N", "elements to check in each result (default 128)", .value = &s->samples},
        {"no-peer", .help = "time tilemm alone", .flag = &s->no_peer},
        {"no-graph", .help = "do not replay short CUDA calls from a graph", .flag = &s->no_graph},
        {"json", .help = "print JSON", .flag = &s->json},
        {"plot", 0, "FILE", "write a chart, as SVG", .value = &s->plot},
        {"verbose", 'v', .help = "show each plan", .flag = &s->verbose},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "[--device D] [--type T] [--shape MxNxK | --suite FILE] [OPTIONS]",
        .about = "Times products beside the device's peer (cuBLAS, CLBlast, OpenBLAS, BLIS or oneDNN), if it is\n"
                 "installed, and checks each result. A LIST has commas between its items; every combination runs.",
        .example = "tilemm bench --type bf16,f32 --shape 4096x4096x4096",
        .options = options};
    CLI_TRY(cli_parse(&syntax, argc, argv, NULL));
    if (s->request.suite && cells[BENCH_SHAPE]) return cli_usage_error("give --shape or --suite, not both");
    if (!s->request.suite && (s->request.classes || s->request.names))
        return cli_usage_error("--class and --name choose rows of a suite; give --suite too");
    if (s->quick && s->sustained) return cli_usage_error("give --quick or --sustained, not both");
    CLI_TRY(cli_check_plot_path(s->plot));
    if (s->overhead && s->quantize) return cli_usage_error("give --overhead or --quantize, not both");
    if (s->plot && (s->overhead || s->quantize))
        return cli_usage_error("--%s makes no plot", s->overhead ? "overhead" : "quantize");
    if (s->bias) cells[BENCH_BIAS] = "yes";
    if (s->batch_invariant) cells[BENCH_BATCH_INVARIANT] = "yes";
    if (s->packed) cells[BENCH_PACKED] = "yes";
    if (s->host) cells[BENCH_HOST] = "yes";
    return CLI_DONE;
}

static int parse_method(const settings *s, bench_method *method) {
    *method = s->quick ? bench_quick_method() : s->sustained ? bench_sustained_method() : bench_burst_method();
    int64_t rounds = method->rounds, samples = method->samples, burst_ms = 0, pause_ms = 0;
    if (s->rounds) CLI_TRY(cli_parse_integer("--rounds", s->rounds, 1, BENCH_MAX_ROUNDS, &rounds));
    if (s->samples) CLI_TRY(cli_parse_integer("--samples", s->samples, 4, 1 << 20, &samples));
    if (s->burst) CLI_TRY(cli_parse_integer("--burst", s->burst, 0, 60000, &burst_ms));
    if (s->burst) method->burst_seconds = 1e-3 * (double)burst_ms;
    if (s->pause) CLI_TRY(cli_parse_integer("--pause", s->pause, 0, 60000, &pause_ms));
    if (s->pause) method->pause_seconds = 1e-3 * (double)pause_ms;
    method->rounds = (int)rounds;
    method->samples = (int)samples;
    method->graphs = !s->no_graph;
    return CLI_DONE;
}

static int run_cases(const settings *s, bench_device *device, const bench_cases *cases, bench_results *all) {
    if (s->quantize) return bench_quantize(device, cases, all, s->json);
    cli_output plot = {0};
    if (s->plot) CLI_TRY(cli_output_open(&plot, s->plot));
    bench_peer peers[BENCH_MAX_PEERS];
    all->peers = peers;
    all->peer_count = s->no_peer ? 0 : bench_open_peers(device, peers);
    int status = all->peer_count < 0 ? cli_fail("%s", bench_last_error()) : CLI_DONE;
    if (all->peer_count == 0 && !s->no_peer) cli_note("no peer to compare with: %s", bench_last_error());
    if (status == CLI_DONE && s->overhead)
        status = bench_overhead(device, cases, all, s->open_seconds, s->json);
    else if (status == CLI_DONE)
        status = bench_sweep(device, cases, s->json ? &bench_json_printer : &bench_table_printer, all);
    if (status == CLI_DONE && s->plot)
        status = bench_plot(all, plot.file) ? cli_output_commit(&plot) : cli_fail("out of memory");
    cli_output_discard(&plot);
    bench_close_peers(device, peers, all->peer_count);
    all->peers = NULL;
    free(all->results);
    return status;
}

static int run_on_queue(settings *s, tilemm_queue *queue, int64_t threads, bench_cases *cases, bench_results *all) {
    if (tilemm_set_option(queue, TILEMM_OPTION_THREADS, threads) != TILEMM_OK)
        return cli_fail("%s", tilemm_last_error());
    bench_device *device = bench_open(queue);
    if (!device) return cli_fail("%s", bench_last_error());
    all->device = bench_info(device);
    all->threads = bench_threads(device);
    int status = CLI_DONE;
    if (cases->count == 0) {
        const char *large = all->device->is_gpu ? "4096x4096x4096" : "1024x1024x1024";
        s->request.cells[BENCH_SHAPE] = s->overhead ? "64x64x64" : large;
        status = bench_read_cases(&s->request, cases);
    }
    if (status == CLI_DONE) status = run_cases(s, device, cases, all);
    bench_close(device);
    return status;
}

int cli_bench(int argc, char **argv) {
    settings s = {.device = "auto"};
    CLI_TRY(parse_options(argc, argv, &s));
    bench_results all = {.verbose = s.verbose};
    int64_t threads = 0;
    CLI_TRY(parse_method(&s, &all.method));
    if (s.threads) CLI_TRY(cli_parse_integer("--threads", s.threads, 1, 1024, &threads));
    bench_cases cases = {0};
    tilemm_queue *queue = NULL;
    int status = s.request.suite || s.request.cells[BENCH_SHAPE] ? bench_read_cases(&s.request, &cases) : CLI_DONE;
    if (status == CLI_DONE && s.overhead) bench_create_context(strcmp(s.device, "auto") == 0 ? "cuda" : s.device);
    const double start = cli_seconds();
    if (status == CLI_DONE) status = cli_open_device(s.device, &queue);
    s.open_seconds = cli_seconds() - start;
    if (status == CLI_DONE) status = run_on_queue(&s, queue, threads, &cases, &all);
    tilemm_close(queue);
    free(cases.items);
    return status;
}
