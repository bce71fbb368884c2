#include "results.h"

#include <math.h>
#include <stdlib.h>

#include "common/element.h"
#include "common/options.h"
#include "plot/chart.h"

bench_contender bench_contender_for(const bench_case *what, const bench_peer *peer) {
    if (!peer)
        return (bench_contender){.kernel = strcmp(what->kernel, "auto") == 0 ? NULL : what->kernel,
                                 .accuracy = what->accuracy,
                                 .activation = what->activation,
                                 .gate = what->gate,
                                 .bias = what->bias,
                                 .batch_invariant = what->batch_invariant,
                                 .packed = what->packed};
    const bool tf32 = peer->has_tf32 && bench_has_modes(what->shape.type) && what->accuracy == TILEMM_ACCURACY_TF32;
    if (cli_is_fp8(what->shape.type) && what->accuracy == TILEMM_ACCURACY_FAST)
        return (bench_contender){.run = peer->run, .state = peer->state, .accuracy = TILEMM_ACCURACY_FAST};
    return (bench_contender){
        .run = peer->run, .state = peer->state, .accuracy = tf32 ? TILEMM_ACCURACY_TF32 : TILEMM_ACCURACY_DEFAULT};
}

static bool has_ratio(const bench_result *result) { return result->peer && result->ours.outcome == BENCH_PASSED; }

bool bench_class_at(const bench_results *all, int index, bench_class *summary) {
    if (!has_ratio(&all->results[index])) return false;
    *summary = (bench_class){.what = &all->results[index].what, .least = INFINITY};
    double logarithms = 0;
    for (int i = 0; i < all->count; i++) {
        const bench_result *result = &all->results[i];
        if (!has_ratio(result) || !bench_same_options(&result->what, summary->what)) continue;
        if (i < index) return false;
        summary->count++;
        logarithms += log(result->ratio);
        if (result->ratio < summary->least) summary->worst = &result->what;
        summary->least = fmin(summary->least, result->ratio);
    }
    summary->geometric_mean = exp(logarithms / summary->count);
    return true;
}

const char *bench_layout_name(const bench_shape *shape) {
    return shape->a_by_columns ? (shape->b_by_columns ? "TT" : "TN") : (shape->b_by_columns ? "NT" : "NN");
}

const char *bench_shape_label(const bench_shape *shape, char *text) {
    const int used = shape->batch > 1 ? snprintf(text, BENCH_LABEL_BYTES, "%lld%c", (long long)shape->batch,
                                                 shape->grouping ? ':' : '*')
                                      : 0;
    snprintf(text + used, (size_t)(BENCH_LABEL_BYTES - used), "%lldx%lldx%lld %s", (long long)shape->m,
             (long long)shape->n, (long long)shape->k, bench_layout_name(shape));
    return text;
}

static void append_if(bool wanted, char *text, const char *separator, const char *word) {
    const size_t used = strlen(text);
    if (wanted) snprintf(text + used, BENCH_LABEL_BYTES - used, "%s%s", separator, word);
}

const char *bench_options_label(const bench_case *what, char *text) {
    const bench_shape *shape = &what->shape;
    snprintf(text, BENCH_LABEL_BYTES, "%s", tilemm_type_name(shape->type));
    append_if(shape->out_type != bench_usual_out_type(shape), text, ">", tilemm_type_name(shape->out_type));
    append_if(shape->weights, text, " x ", bench_weights_name(shape->weights));
    append_if(shape->scales, text, " ", bench_scales_name(shape->scales));
    append_if(what->accuracy != TILEMM_ACCURACY_DEFAULT, text, " ", cli_accuracy_name(what->accuracy));
    append_if(shape->data != BENCH_DATA_NORMAL, text, " ", bench_data_name(shape));
    char modulus[24];
    snprintf(modulus, sizeof modulus, "%llu", (unsigned long long)shape->modulus);
    append_if(shape->modulus, text, " mod ", modulus);
    append_if(shape->grouping, text, " ", shape->grouping == BENCH_GROUPS_ALONG_K ? "k-grouped" : "grouped");
    append_if(shape->a_rows, text, " ", "picked");
    append_if(what->bias, text, " ", "bias");
    append_if(what->activation != TILEMM_ACTIVATION_NONE, text, " ", bench_activation_name(what->activation));
    append_if(what->gate, text, " ", bench_gate_name(what->gate));
    append_if(what->batch_invariant, text, " ", "invariant");
    append_if(what->packed, text, " ", "packed");
    append_if(shape->host, text, " ", "host");
    return text;
}

const char *bench_kernel_name(const bench_result *result) {
    const bool chosen = strcmp(result->what.kernel, "auto") == 0 && *result->ours.plan.kernel;
    return chosen ? result->ours.plan.kernel : result->what.kernel;
}

double bench_tops(const bench_shape *shape, const bench_contender *contender) {
    return bench_operations(shape) / contender->seconds / 1e12;
}

static plot_bar bar_for(const bench_result *result, double unit_per_tops) {
    const bench_case *what = &result->what;
    char shape[BENCH_LABEL_BYTES], options[BENCH_LABEL_BYTES];
    plot_bar bar = {.value = bench_tops(&what->shape, &result->ours) * unit_per_tops};
    const bool forced = strcmp(what->kernel, "auto") != 0;
    snprintf(bar.label, sizeof bar.label, "%.40s, %.40s%s%.60s",
             *what->name ? what->name : bench_shape_label(&what->shape, shape), bench_options_label(what, options),
             forced ? ", " : "", forced ? what->kernel : "");
    if (result->peer) {
        bar.peer_value = bench_tops(&what->shape, &result->theirs) * unit_per_tops;
        snprintf(bar.note, sizeof bar.note, "%.2fx %s", result->ratio, result->peer->name);
    }
    return bar;
}

bool bench_plot(const bench_results *all, FILE *file) {
    plot_bar *bars = calloc((size_t)all->count + 1, sizeof *bars);
    if (!bars) return false;
    const bool is_gpu = all->device->is_gpu;
    char title[BENCH_LABEL_BYTES];
    snprintf(title, sizeof title, "tilemm on %s", all->device->name);
    plot_chart chart = {.title = title, .unit = is_gpu ? "TOP/s" : "GOP/s", .name = "tilemm", .bars = bars};
    if (all->peer_count > 0) chart.peer_name = all->peer_count == 1 ? all->peers[0].name : "the fastest peer";
    for (int i = 0; i < all->count; i++)
        if (all->results[i].ours.outcome == BENCH_PASSED)
            bars[chart.count++] = bar_for(&all->results[i], is_gpu ? 1 : 1e3);
    plot_write_chart(file, &chart);
    free(bars);
    return true;
}
