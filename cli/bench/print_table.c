/* Results as a table for people. */
#include "results.h"

static void begin(const bench_results *all) {
    const bench_method *method = &all->method;
    printf("%s: %s", all->device->id, all->device->name);
    if (strcmp(all->device->id, "cpu") == 0) printf(", %d thread%s", all->threads, all->threads == 1 ? "" : "s");
    for (int i = 0; i < all->peer_count; i++)
        printf("%s%s %s", i ? ", " : "; against ", all->peers[i].name, all->peers[i].version);
    printf("\nMedian of %d bursts of %g ms, %g ms apart. Error: the largest sampled, relative to abs(A) abs(B).\n\n",
           method->rounds, 1e3 * method->burst_seconds, 1e3 * method->pause_seconds);
    const char *unit = all->device->is_gpu ? "TOP/s" : "GOP/s";
    printf("%-12s %-21s %-12s %-32s %10s %8s %8s", "name", "shape", "type", "kernel", "us", unit, "error");
    if (all->peer_count > 0) printf("  %-8s %8s %8s %7s", "peer", unit, "error", "ratio");
    putchar('\n');
}

static void print_speed(const bench_results *all, const bench_shape *shape, const bench_contender *contender) {
    const double speed = bench_tops(shape, contender) * (all->device->is_gpu ? 1 : 1e3);
    printf(" %8.*f", speed < 1 ? 4 : speed < 100 ? 2 : 1, speed);
    printf(contender->error.largest == 0 ? " %8.0f" : " %8.1e", contender->error.largest);
}

static void row(const bench_results *all, const bench_result *result) {
    const bench_case *what = &result->what;
    const bench_contender *ours = &result->ours;
    char shape[BENCH_LABEL_BYTES], options[BENCH_LABEL_BYTES], kernel[BENCH_LABEL_BYTES];
    const bool marked = all->has_forced_kernels && strcmp(what->kernel, "auto") == 0;
    snprintf(kernel, sizeof kernel, "%s%s", bench_kernel_name(result), marked ? " (auto)" : "");
    printf("%-12s %-21s %-12s %-32s", *what->name ? what->name : "-", bench_shape_label(&what->shape, shape),
           bench_options_label(what, options), kernel);
    if (!bench_was_timed(ours)) {
        printf(" %s: %s\n", ours->outcome == BENCH_REFUSED ? "refused" : "FAILED", ours->note);
        return;
    }
    printf(" %10.2f", 1e6 * ours->seconds);
    print_speed(all, &what->shape, ours);
    if (result->peer) {
        printf("  %-8s", result->peer->name);
        print_speed(all, &what->shape, &result->theirs);
        printf(" %6.3fx", result->ratio);
    } else if (*result->theirs.note) {
        printf("  (%s)", result->theirs.note);
    }
    if (ours->outcome == BENCH_WRONG) printf("  WRONG: %.3g times the bound", ours->error.bound_used);
    if (all->verbose) printf("  | %s%s", ours->plan.description, ours->from_graph ? " | from a graph" : "");
    putchar('\n');
}

static void end(const bench_results *all) {
    bool titled = false;
    for (int i = 0; i < all->count; i++) {
        bench_class summary;
        if (!bench_class_at(all, i, &summary) || summary.count < 2) continue;
        if (!titled)
            printf("\n%-12s %-18s %-32s %6s %14s %7s\n", "class", "type", "kernel", "shapes", "geometric mean",
                   "least");
        titled = true;
        char options[BENCH_LABEL_BYTES], shape[BENCH_LABEL_BYTES];
        printf("%-12s %-18s %-32s %6d %13.3fx %6.3fx at %s\n",
               *summary.what->class_name ? summary.what->class_name : "-", bench_options_label(summary.what, options),
               summary.what->kernel, summary.count, summary.geometric_mean, summary.least,
               bench_shape_label(&summary.worst->shape, shape));
    }
}

const bench_printer bench_table_printer = {begin, row, end};
