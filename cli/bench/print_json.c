/* Results as one JSON object, with a line for each result. docs/bench.md lists the keys. */
#include "common/json.h"
#include "common/options.h"
#include "results.h"

static void put_text(const char *key, const char *text) {
    printf(", \"%s\": ", key);
    cli_json_string(stdout, text && *text ? text : NULL);
}

static void put_number(const char *key, double value) {
    printf(", \"%s\": ", key);
    cli_json_number(stdout, value);
}

static void put_switch(const char *key, bool value) { printf(", \"%s\": %s", key, value ? "true" : "false"); }

const char *bench_status_name(const bench_contender *contender) {
    static const char *const names[] = {"passed", "wrong", "refused", "failed"};
    return names[contender->outcome];
}

void bench_print_json_context(const bench_results *all) {
    printf("{\"version\": \"%s\",\n \"device\": {\"id\": \"%s\"", tilemm_version(), all->device->id);
    put_text("name", all->device->name);
    put_text("details", all->device->details);
    printf(", \"threads\": %d},\n \"peers\": [", all->threads);
    for (int i = 0; i < all->peer_count; i++) {
        printf("%s{\"name\": \"%s\"", i ? ", " : "", all->peers[i].name);
        put_text("version", all->peers[i].version);
        putchar('}');
    }
    fputs("],\n", stdout);
}

static void begin(const bench_results *all) {
    bench_print_json_context(all);
    printf(" \"method\": {\"rounds\": %d", all->method.rounds);
    put_number("burst_seconds", all->method.burst_seconds);
    put_number("pause_seconds", all->method.pause_seconds);
    printf(", \"samples\": %d},\n \"results\": [\n", all->method.samples);
}

/* Opens an object with the keys that results and classes share. */
static void put_options(const bench_case *what) {
    printf("{\"type\": \"%s\"", tilemm_type_name(what->shape.type));
    put_text("out_type", tilemm_type_name(what->shape.out_type));
    put_text("class", what->class_name);
    put_text("data", bench_data_name(&what->shape));
    if (what->shape.modulus) printf(", \"modulus\": %llu", (unsigned long long)what->shape.modulus);
    if (what->shape.scales) put_text("scales", bench_scales_name(what->shape.scales));
    if (what->shape.weights) put_text("weights", bench_weights_name(what->shape.weights));
    if (what->shape.grouping) put_text("groups_along", what->shape.grouping == BENCH_GROUPS_ALONG_K ? "k" : "m");
    if (what->gate) put_text("gate", bench_gate_name(what->gate));
    put_text("accuracy", cli_accuracy_name(what->accuracy));
    put_text("activation", bench_activation_name(what->activation));
    put_switch("bias", what->bias);
    put_switch("batch_invariant", what->batch_invariant);
    if (what->packed) put_switch("packed", true);
    put_switch("host", what->shape.host);
    put_text("forced_kernel", strcmp(what->kernel, "auto") == 0 ? NULL : what->kernel);
}

void bench_print_json_case(const bench_case *what) {
    const bench_shape *shape = &what->shape;
    put_options(what);
    put_text("name", what->name);
    printf(", \"m\": %lld, \"n\": %lld, \"k\": %lld, \"batch\": %lld", (long long)shape->m, (long long)shape->n,
           (long long)shape->k, (long long)bench_batch_of_a(shape));
    if (shape->grouping) printf(", \"groups\": %lld", (long long)shape->batch);
    if (shape->a_rows) printf(", \"a_rows\": %lld", (long long)shape->a_rows);
    put_text("layout", bench_layout_name(shape));
}

static void put_measurement(const bench_shape *shape, const bench_contender *contender) {
    put_number("seconds", contender->seconds);
    put_number("tops", bench_tops(shape, contender));
    put_number("error", contender->error.largest);
    put_number("rms_error", contender->error.rms);
    put_number("bound_used", contender->error.bound_used);
    put_switch("graph", contender->from_graph);
}

static void row(const bench_results *all, const bench_result *result) {
    const bench_shape *shape = &result->what.shape;
    fputs(result == all->results ? "  " : ", ", stdout);
    bench_print_json_case(&result->what);
    put_text("status", bench_status_name(&result->ours));
    put_text("note", bench_was_timed(&result->ours) ? (result->peer ? NULL : result->theirs.note) : result->ours.note);
    put_text("kernel", result->ours.plan.kernel);
    put_text("plan", result->ours.plan.description);
    if (bench_was_timed(&result->ours)) put_measurement(shape, &result->ours);
    if (result->peer) {
        printf(", \"peer\": {\"name\": \"%s\"", result->peer->name);
        put_measurement(shape, &result->theirs);
        putchar('}');
    } else {
        put_text("peer", NULL);
    }
    put_number("ratio", result->ratio);
    fputs("}\n", stdout);
}

static void end(const bench_results *all) {
    fputs(" ],\n \"classes\": [\n", stdout);
    const char *before = "  ";
    for (int i = 0; i < all->count; i++) {
        bench_class summary;
        if (!bench_class_at(all, i, &summary)) continue;
        fputs(before, stdout);
        before = ", ";
        put_options(summary.what);
        printf(", \"shapes\": %d", summary.count);
        put_number("geometric_mean", summary.geometric_mean);
        put_number("least", summary.least);
        fputs("}\n", stdout);
    }
    fputs(" ]}\n", stdout);
}

const bench_printer bench_json_printer = {begin, row, end};
