#include "overhead.h"

#include "check.h"
#include "common/report.h"

enum { CALLS = 100, ROUNDS = 21 }; /* few enough calls in a row that a driver's queue never fills */
static const double patience_seconds = 0.1;

typedef struct {
    const char *name;
    double first_seconds; /* until the result is there */
    double call_seconds;  /* until a warm call returns */
} costs;

void bench_create_context(const char *device) {
    if (strncmp(device, "cuda", 4) == 0) bench_cuda_close(bench_cuda_open(bench_cuda_ordinal(device), NULL));
}

/* The host's time for each of `calls` calls, and for all of them to finish. */
static tilemm_status time_calls(const bench_operands *operands, bench_contender *contender, int calls,
                                double *call_seconds, double *finish_seconds) {
    bench_device *device = operands->device;
    const tilemm_problem problem = bench_operands_problem(operands, contender, 0);
    tilemm_status status = TILEMM_OK;
    const double start = cli_seconds();
    for (int i = 0; i < calls && status == TILEMM_OK; i++) status = bench_call(device, contender, &problem);
    *call_seconds = (cli_seconds() - start) / calls;
    if (status == TILEMM_OK) status = bench_check(tilemm_wait(device->queue));
    *finish_seconds = cli_seconds() - start;
    return status;
}

static tilemm_status measure(const bench_operands *operands, bench_reference *reference, bench_contender *contender,
                             costs *found) {
    double rounds[ROUNDS] = {0}, unused = 0;
    tilemm_status status = bench_reference_spoil(reference, contender);
    if (status == TILEMM_OK) status = time_calls(operands, contender, 1, &unused, &found->first_seconds);
    const double deadline = cli_seconds() + patience_seconds;
    int count = 0;
    while (status == TILEMM_OK && count < ROUNDS && (count == 0 || cli_seconds() < deadline))
        status = time_calls(operands, contender, CALLS, &rounds[count++], &unused);
    if (status == TILEMM_OK) found->call_seconds = bench_median(rounds, count);
    if (status == TILEMM_OK) status = bench_reference_compare(reference, contender, &contender->error);
    if (status != TILEMM_OK || contender->error.bound_used <= 1) return status;
    return bench_fail(TILEMM_ERROR_DEVICE, "the result of %s is outside the error bound", found->name);
}

static void print_row(const bench_case *what, const costs *found, bool json, bool is_first) {
    char shape[BENCH_LABEL_BYTES], options[BENCH_LABEL_BYTES];
    if (!json) {
        printf("%-21s %-12s %-9s %16.3f %14.2f\n", bench_shape_label(&what->shape, shape),
               bench_options_label(what, options), found->name, 1e3 * found->first_seconds, 1e6 * found->call_seconds);
        return;
    }
    fputs(is_first ? "  " : ", ", stdout);
    bench_print_json_case(what);
    printf(", \"library\": \"%s\", \"first_seconds\": %.6g, \"call_seconds\": %.6g}\n", found->name,
           found->first_seconds, found->call_seconds);
}

static int run_case(bench_device *device, const bench_case *what, const bench_results *all, double open_seconds,
                    bool json, bool is_first) {
    bench_operands operands;
    if (bench_operands_prepare(&operands, device, &what->shape, what->bias) != TILEMM_OK)
        return cli_fail("%s", bench_last_error());
    bench_reference *reference = bench_reference_make(&operands, all->method.samples, what->gate);
    if (!reference) return cli_fail("out of memory");
    int status = CLI_DONE;
    for (int i = -1; i < all->peer_count && status == CLI_DONE; i++) {
        const bench_peer *peer = i < 0 ? NULL : &all->peers[i];
        if (peer && what->shape.a_rows) break;
        bench_contender contender = bench_contender_for(what, peer);
        costs found = {.name = peer ? peer->name : "tilemm"};
        const tilemm_status outcome = measure(&operands, reference, &contender, &found);
        if (is_first) found.first_seconds += peer ? peer->start_seconds : open_seconds;
        if (outcome == TILEMM_OK)
            print_row(what, &found, json, is_first && !peer);
        else if (!peer || outcome != TILEMM_ERROR_UNSUPPORTED)
            status = cli_fail("%s", bench_last_error());
    }
    bench_reference_free(reference);
    return status;
}

int bench_overhead(bench_device *device, const bench_cases *cases, const bench_results *all, double open_seconds,
                   bool json) {
    if (json) {
        bench_print_json_context(all);
        fputs(" \"results\": [\n", stdout);
    } else {
        printf("%s: %s. The first shape's first product includes opening the queue or handle.\n\n", all->device->id,
               all->device->name);
        printf("%-21s %-12s %-9s %16s %14s\n", "shape", "type", "library", "first product ms", "warm call us");
    }
    int status = CLI_DONE;
    for (int i = 0; i < cases->count && status == CLI_DONE; i++)
        status = run_case(device, &cases->items[i], all, open_seconds, json, i == 0);
    if (json) fputs(" ]}\n", stdout);
    return status;
}
