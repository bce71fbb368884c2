#include "sweep.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

#include "common/report.h"

enum { MAX_PEER_LANES = 2 * BENCH_MAX_PEERS }; /* each peer may run with TF32 and without */

static bool is_pattern(const char *kernel) { return strpbrk(kernel, "*?[") != NULL; }

/* Adds a case for each kernel that matches the pattern and takes the type. What follows a slash is kept. */
static int add_matches(bench_device *device, const bench_case *what, bench_cases *variants) {
    char pattern[BENCH_WORD_BYTES];
    const int length = (int)strcspn(what->kernel, "/");
    snprintf(pattern, sizeof pattern, "%.*s", length, what->kernel);
    tilemm_kernel_info kernel = {.size = sizeof kernel};
    for (int i = 0; tilemm_get_kernel(bench_queue(device), i, &kernel) == TILEMM_OK; i++) {
        if (fnmatch(pattern, kernel.name, 0) != 0 || !(kernel.types >> what->shape.type & 1)) continue;
        if (bench_has_modes(what->shape.type) && !(kernel.accuracies >> what->accuracy & 1)) continue;
        bench_case variant = *what;
        snprintf(variant.kernel, sizeof variant.kernel, "%.63s%.31s", kernel.name, what->kernel + length);
        CLI_TRY(bench_add_case(variants, &variant));
    }
    return CLI_DONE;
}

/* The peers' contenders follow the variants'. */
typedef struct {
    bench_contender *contenders;
    int count;
} field;

static bench_contender *find_peer(const field *f, const bench_peer *peer, const bench_case *what) {
    const tilemm_accuracy accuracy = bench_contender_for(what, peer).accuracy;
    for (bench_contender *c = f->contenders; c < f->contenders + f->count; c++)
        if (c->run == peer->run && c->state == peer->state && c->accuracy == accuracy) return c;
    return NULL;
}

static void line_up(field *f, const bench_cases *variants, const bench_results *all) {
    const bench_case *end = variants->items + variants->count;
    for (const bench_case *what = variants->items; what < end; what++)
        f->contenders[f->count++] = bench_contender_for(what, NULL);
    for (const bench_case *what = variants->items; what < end; what++)
        for (const bench_peer *peer = all->peers; peer < all->peers + all->peer_count; peer++)
            if (!find_peer(f, peer, what)) f->contenders[f->count++] = bench_contender_for(what, peer);
}

static void choose_peer(bench_result *result, const field *f, const bench_results *all) {
    for (const bench_peer *peer = all->peers; peer < all->peers + all->peer_count; peer++) {
        const bench_contender *theirs = find_peer(f, peer, &result->what);
        if (theirs->outcome != BENCH_PASSED && !result->peer) {
            char *note = result->theirs.note;
            const size_t used = strlen(note);
            snprintf(note + used, BENCH_NOTE_BYTES - used, "%s%s: %.200s", used ? "; " : "", peer->name,
                     theirs->outcome == BENCH_WRONG ? "its result is outside the bound" : theirs->note);
        } else if (theirs->outcome == BENCH_PASSED && (!result->peer || theirs->seconds < result->theirs.seconds)) {
            result->peer = peer;
            result->theirs = *theirs;
            result->ratio = bench_ratio(&result->ours, theirs, all->method.rounds);
        }
    }
}

static bool is_named(const bench_case *variant, const bench_case *cases, int count) {
    for (int i = 0; i < count; i++)
        if (bench_same_options(variant, &cases[i])) return true;
    return false;
}

/* A kernel that a pattern brought in, and that refuses, is not listed. */
static int record(const bench_case *cases, int count, const bench_cases *variants, const field *f,
                  const bench_printer *printer, bench_results *all) {
    bench_result *results = realloc(all->results, (size_t)(all->count + variants->count) * sizeof *results);
    if (!results) return cli_fail("out of memory");
    all->results = results;
    for (int i = 0; i < variants->count; i++) {
        if (f->contenders[i].outcome == BENCH_REFUSED && !is_named(&variants->items[i], cases, count)) continue;
        bench_result *result = &results[all->count++];
        *result = (bench_result){.what = variants->items[i], .ours = f->contenders[i], .ratio = NAN};
        result->ours.kernel = NULL; /* it points into `variants` */
        if (bench_was_timed(&result->ours)) choose_peer(result, f, all);
        printer->row(all, result);
    }
    fflush(stdout);
    return CLI_DONE;
}

static int race_variants(bench_device *device, const bench_case *cases, int count, const bench_cases *variants,
                         const bench_printer *printer, bench_results *all) {
    field f = {.contenders = calloc((size_t)variants->count + MAX_PEER_LANES, sizeof(bench_contender))};
    if (!f.contenders) return cli_fail("out of memory");
    line_up(&f, variants, all);
    const tilemm_status status = bench_race(device, &cases->shape, &all->method, f.contenders, f.count);
    for (int i = 0; status != TILEMM_OK && i < variants->count; i++) {
        f.contenders[i].outcome = BENCH_FAILED;
        snprintf(f.contenders[i].note, BENCH_NOTE_BYTES, "%.*s", BENCH_NOTE_BYTES - 1, bench_last_error());
    }
    char shape[BENCH_LABEL_BYTES], options[BENCH_LABEL_BYTES];
    const int outcome = status == TILEMM_ERROR_DEVICE
                            ? cli_fail("%s %s: %s", bench_shape_label(&cases->shape, shape),
                                       bench_options_label(cases, options), bench_last_error())
                            : record(cases, count, variants, &f, printer, all);
    free(f.contenders);
    return outcome;
}

/* `cases` share their operands. */
static int run_group(bench_device *device, const bench_case *cases, int count, const bench_printer *printer,
                     bench_results *all) {
    bench_cases variants = {0};
    int status = CLI_DONE;
    for (int i = 0; i < count && status == CLI_DONE; i++)
        status = is_pattern(cases[i].kernel) ? add_matches(device, &cases[i], &variants)
                                             : bench_add_case(&variants, &cases[i]);
    if (status == CLI_DONE && variants.count > 0) status = race_variants(device, cases, count, &variants, printer, all);
    free(variants.items);
    return status;
}

static int verdict(const bench_results *all) {
    int counts[BENCH_FAILED + 1] = {0};
    for (int i = 0; i < all->count; i++) counts[all->results[i].ours.outcome]++;
    if (counts[BENCH_WRONG] + counts[BENCH_FAILED] > 0)
        return cli_fail("of %d results, %d are outside the error bound and %d failed", all->count, counts[BENCH_WRONG],
                        counts[BENCH_FAILED]);
    if (counts[BENCH_PASSED] > 0) return CLI_DONE;
    return cli_fail(
        "nothing was timed: no kernel that was asked for takes these problems; see `tilemm devices --kernels`");
}

int bench_sweep(bench_device *device, const bench_cases *cases, const bench_printer *printer, bench_results *all) {
    int status = CLI_DONE;
    for (int i = 0; i < cases->count; i++) all->has_forced_kernels |= strcmp(cases->items[i].kernel, "auto") != 0;
    printer->begin(all);
    for (int first = 0, end = 0; first < cases->count && status == CLI_DONE; first = end) {
        while (end < cases->count && bench_same_operands(&cases->items[first], &cases->items[end])) end++;
        status = run_group(device, cases->items + first, end - first, printer, all);
    }
    printer->end(all);
    fflush(stdout);
    return status == CLI_DONE ? verdict(all) : status;
}
