/* The report as text and as JSON. */
#include "common/json.h"
#include "explain/report/findings.h"
#include "tilemm.h"

static const char *space_of(const explain_access *access) {
    return access->request.space == EXPLAIN_SHARED ? "shared" : "global";
}

static const char *operation_of(const explain_access *access) { return access->request.is_store ? "store" : "load"; }

/* ---- Text ---- */

static void print_source_line(const explain_findings *findings, int file, int line, FILE *to) {
    const char *text = findings->sources[file] ? findings->sources[file] : "";
    for (int at = 1; at < line && *text; text++) at += *text == '\n';
    text += strspn(text, " \t");
    fprintf(to, "%s:%d:  ", findings->files->paths[file], line);
    for (int count = 0; line && *text && *text != '\n' && *text != '\r' && count < 200; text++, count++)
        fputc((unsigned char)*text < ' ' ? ' ' : *text, to);
    fputc('\n', to);
}

static void print_verdict(const explain_findings *findings, FILE *to) {
    for (const explain_finding *fault = findings->faults; fault < findings->faults + findings->fault_count; fault++)
        fprintf(to, "%s:%d: %s: %s\n", findings->files->paths[fault->file], fault->line, fault->kind, fault->message);
    if (findings->trace->product[0]) fprintf(to, "Product: %s.\n", findings->trace->product);
    if (findings->fault_count)
        fprintf(to, "%d fault%s.\n", findings->fault_count, findings->fault_count == 1 ? "" : "s");
    else
        fputs("No faults.\n", to);
}

static void print_ranking(const explain_findings *findings, FILE *to) {
    char text[512];
    if (findings->access_count)
        fputs(findings->ranked_count ? "\nThe lines that cost most:\n" : "Every access is within 5% of its ideal.\n",
              to);
    for (int i = 0; i < findings->ranked_count; i++) {
        fprintf(to, "%d. ", i + 1);
        print_source_line(findings, findings->ranked[i]->file, findings->ranked[i]->line, to);
        explain_describe_rank(findings, findings->ranked[i], text, sizeof text);
        fprintf(to, "    %s\n      remedy: %s\n", text, findings->ranked[i]->remedy);
    }
}

void explain_print_text(const explain_findings *findings, FILE *to) {
    char text[PATH_MAX + 2048];
    explain_describe_launch(findings, text, sizeof text);
    fprintf(to, "%s\n", text);
    print_verdict(findings, to);
    print_ranking(findings, to);
    explain_describe_resources(findings, text, sizeof text);
    if (text[0]) fprintf(to, "\n%s\n", text);
    explain_describe_timing(findings, text, sizeof text);
    if (text[0]) fprintf(to, "\n%s\n", text);
    explain_describe_blocks(findings, text, sizeof text);
    fprintf(to, "\n%s\n%s\n\n", text, explain_caveat(findings));
    for (int i = 0; i < findings->access_count; i++) {
        const explain_access *access = &findings->accesses[i];
        if (!i || access[-1].line != access->line || access[-1].file != access->file)
            print_source_line(findings, access->file, access->line, to);
        explain_describe_access(findings, access, text, sizeof text);
        fprintf(to, "  %c %s\n", access->remedy[0] ? '!' : ' ', text);
        int rank = 0;
        while (rank < findings->ranked_count && findings->ranked[rank] != access) rank++;
        if (access->remedy[0])
            fprintf(to, "      remedy: %s\n", rank < findings->ranked_count ? "see above" : access->remedy);
    }
    if (!findings->access_count) fputs("The kernel touched no global or shared memory.\n", to);
}

/* ---- JSON ---- */

static void print_counts(const explain_access *access, FILE *to) {
    fprintf(to, "\"requests\": %llu, \"transactions\": %llu, \"ideal\": %llu", (unsigned long long)access->requests,
            (unsigned long long)access->transactions, (unsigned long long)access->ideal);
}

static bool share_entry(const explain_access *a, const explain_access *b) {
    return a->file == b->file && a->line == b->line && a->request.space == b->request.space &&
           a->request.is_store == b->request.is_store && a->request.bytes == b->request.bytes;
}

/* One entry sums the arrays that a line touches in the same way. Returns the access after the entry's last. */
static const explain_access *print_entry(const explain_findings *findings, const explain_access *first, FILE *to) {
    const explain_access *end = first + 1;
    explain_access total = *first;
    for (; end < findings->accesses + findings->access_count && share_entry(first, end); end++) {
        total.requests += end->requests;
        total.transactions += end->transactions;
        total.ideal += end->ideal;
    }
    fputs("{\"file\": ", to);
    cli_json_string(to, findings->files->paths[first->file]);
    fprintf(to, ", \"line\": %d, \"space\": \"%s\", \"op\": \"%s\", \"bytes\": %d, ", first->line, space_of(first),
            operation_of(first), first->request.bytes);
    print_counts(&total, to);
    fputs(", \"arrays\": [", to);
    for (const explain_access *access = first; access < end; access++) {
        fputs(access > first ? ",\n      {\"name\": " : "\n      {\"name\": ", to);
        cli_json_string(to, findings->trace->regions[access->region].name);
        fputs(", \"instruction\": ", to);
        cli_json_string(to, explain_instruction_name(access));
        fputs(", ", to);
        print_counts(access, to);
        fputs(", \"remedy\": ", to);
        cli_json_string(to, access->remedy[0] ? access->remedy : NULL);
        fputc('}', to);
    }
    fputs("]}", to);
    return end;
}

static void print_blocks(const explain_findings *findings, FILE *to) {
    const explain_trace *trace = findings->trace;
    fprintf(to, "{\"total\": %llu, \"traced\": %llu, \"stopped_early\": %s, \"sample\": %s",
            (unsigned long long)explain_volume(findings->launch->geometry.grid), (unsigned long long)trace->block_count,
            trace->state == EXPLAIN_FINISHED ? "false" : "true", trace->sample_count ? "[" : "null}");
    for (int i = 0; i < trace->sample_count; i++) {
        const explain_dim at = explain_block_place(findings->launch, trace->samples[i], 0);
        fprintf(to, "[%u, %u, %u]%s", at.x, at.y, at.z, i + 1 < trace->sample_count ? ", " : "]}");
    }
}

static void print_product(const explain_trace *trace, FILE *to) {
    static const char *const names[] = {
        [EXPLAIN_UNCHECKED] = "unchecked", [EXPLAIN_PASSED] = "passed", [EXPLAIN_WRONG] = "wrong"};
    fprintf(to, "{\"status\": \"%s\", \"note\": ", names[trace->product_status]);
    cli_json_string(to, trace->product[0] ? trace->product : NULL);
    fputc('}', to);
}

static void print_launch(const explain_launch *launch, FILE *to) {
    const explain_dim sizes[] = {launch->geometry.grid, launch->geometry.block, launch->geometry.cluster};
    fprintf(to, "{\"engine\": \"%s\"", launch->engine == EXPLAIN_PTX_ENGINE ? "ptx" : "source");
    for (int i = 0; i < 3; i++)
        fprintf(to, ", \"%s\": [%u, %u, %u]",
                i == 0   ? "grid"
                : i == 1 ? "block"
                         : "cluster",
                sizes[i].x, sizes[i].y, sizes[i].z);
    fprintf(to, ", \"shared_bytes\": %lld, \"inferred\": ", (long long)launch->geometry.shared_bytes);
    cli_json_string(to, launch->inferred[0] ? launch->inferred + 1 : NULL);
    fputc('}', to);
}

static void print_costliest(const explain_findings *findings, FILE *to) {
    for (int i = 0; i < findings->ranked_count; i++) {
        const explain_access *access = findings->ranked[i];
        fputs(i ? ", {\"file\": " : "{\"file\": ", to);
        cli_json_string(to, findings->files->paths[access->file]);
        fprintf(to, ", \"line\": %d, \"excess\": %llu}", access->line,
                (unsigned long long)(access->transactions - access->ideal));
    }
}

static void print_resources(const explain_resources *used, FILE *to) {
    if (!used->registers) return (void)fputs("null", to);
    fprintf(to,
            "{\"registers\": %d, \"spilled_bytes\": %d, \"stack_bytes\": %d, \"shared_bytes\": %d, "
            "\"resident_blocks\": %d, \"limit\": \"%s\", \"occupancy\": ",
            used->registers, used->spilled_bytes, used->stack_bytes, used->shared_bytes, used->resident_blocks,
            used->limit);
    cli_json_number(to, used->occupancy);
    fputc('}', to);
}

static void print_timing(const explain_timing *timing, FILE *to) {
    if (!timing->count) return (void)fputs("null", to);
    fputs("{\"device\": ", to);
    cli_json_string(to, timing->device);
    for (const explain_time *row = timing->rows; row < timing->rows + timing->count; row++) {
        fputs(row > timing->rows ? ", {\"name\": " : ", \"results\": [{\"name\": ", to);
        cli_json_string(to, row->name);
        fprintf(to, ", \"status\": \"%s\", \"seconds\": ", row->status);
        cli_json_number(to, row->seconds);
        fputs(", \"tops\": ", to);
        cli_json_number(to, row->tops);
        fputs(", \"ratio\": ", to);
        cli_json_number(to, row->ratio);
        fputc('}', to);
    }
    fputs("]}", to);
}

void explain_print_json(const explain_findings *findings, FILE *to) {
    fprintf(to, "{\n  \"version\": \"%s\",\n  \"kernel\": ", tilemm_version());
    cli_json_string(to, findings->launch->kernel);
    fprintf(to, ",\n  \"banks\": %d,\n  \"note\": \"%s\",\n  \"blocks\": ", findings->launch->banks,
            explain_caveat(findings));
    print_blocks(findings, to);
    fputs(",\n  \"product\": ", to);
    print_product(findings->trace, to);
    fputs(",\n  \"launch\": ", to);
    print_launch(findings->launch, to);
    fputs(",\n  \"resources\": ", to);
    print_resources(&findings->resources, to);
    fputs(",\n  \"timing\": ", to);
    print_timing(&findings->timing, to);
    fputs(",\n  \"costliest\": [", to);
    print_costliest(findings, to);
    fputs("],\n  \"accesses\": [", to);
    for (const explain_access *access = findings->accesses; access < findings->accesses + findings->access_count;) {
        fputs(access > findings->accesses ? ",\n    " : "\n    ", to);
        access = print_entry(findings, access, to);
    }
    fputs("],\n  \"faults\": [", to);
    for (const explain_finding *fault = findings->faults; fault < findings->faults + findings->fault_count; fault++) {
        fprintf(to, "%s\n    {\"kind\": \"%s\", \"file\": ", fault > findings->faults ? "," : "", fault->kind);
        cli_json_string(to, findings->files->paths[fault->file]);
        fprintf(to, ", \"line\": %d, \"message\": ", fault->line);
        cli_json_string(to, fault->message);
        fputc('}', to);
    }
    fputs("]\n}\n", to);
}
