/* The report as text and as JSON. */
#include "common/json.h"
#include "explain/report/findings.h"
#include "tilemm.h"

const char explain_caveat[] = "These counts are of the source's accesses; a compiler may merge, widen or remove some.";

static const char *space_of(const explain_access *access) {
    return access->request.space == EXPLAIN_SHARED ? "shared" : "global";
}

static const char *operation_of(const explain_access *access) { return access->request.is_store ? "store" : "load"; }

void explain_describe_launch(const explain_findings *findings, char *text, size_t size) {
    const explain_launch *launch = findings->launch;
    snprintf(text, size, "%s in %s (%s): grid %u x %u x %u, block %u x %u x %u, %d banks", launch->kernel, launch->path,
             launch->is_opencl ? "OpenCL C" : "CUDA", launch->grid.x, launch->grid.y, launch->grid.z, launch->block.x,
             launch->block.y, launch->block.z, launch->banks);
}

void explain_describe_blocks(const explain_findings *findings, char *text, size_t size) {
    const explain_trace *trace = findings->trace;
    const unsigned long long traced = trace->block_count, total = explain_volume(findings->launch->grid);
    if (trace->state == EXPLAIN_FINISHED && !trace->sample_count) {
        snprintf(text, size, total == 1 ? "Traced the one block." : "Traced all %llu blocks.", total);
        return;
    }
    const char *how = trace->state == EXPLAIN_STOPPED     ? "Stopped at a fault, having traced"
                      : trace->state == EXPLAIN_CUT_SHORT ? "Stopped in a block that is too long to trace, having begun"
                                                          : "Traced a sample of";
    size_t length = (size_t)snprintf(text, size, "%s %llu of %llu blocks:", how, traced, total);
    for (int i = 0; i < trace->sample_count && length < size; i++)
        length += (size_t)snprintf(text + length, size - length, " %s",
                                   explain_place_label(trace->samples[i], findings->launch->grid).text);
    if (length < size) snprintf(text + length, size - length, traced > (unsigned)trace->sample_count ? " ..." : ".");
}

void explain_describe_access(const explain_findings *findings, const explain_access *access, char *text, size_t size) {
    const double requests = (double)access->requests;
    const bool is_one = access->transactions == access->requests;
    snprintf(text, size, "%s %s of %s, %d bytes: %.3g %s%s a request, ideal %.3g (%llu request%s)", space_of(access),
             operation_of(access), findings->trace->regions[access->region].name, access->request.bytes,
             (double)access->transactions / requests, access->request.space == EXPLAIN_SHARED ? "wavefront" : "sector",
             is_one ? "" : "s", (double)access->ideal / requests, (unsigned long long)access->requests,
             access->requests == 1 ? "" : "s");
}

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

void explain_print_text(const explain_findings *findings, FILE *to) {
    char text[PATH_MAX + 512];
    explain_describe_launch(findings, text, sizeof text);
    fprintf(to, "%s\n", text);
    explain_describe_blocks(findings, text, sizeof text);
    fprintf(to, "%s\n%s\n\n", text, explain_caveat);
    for (int i = 0; i < findings->access_count; i++) {
        const explain_access *access = &findings->accesses[i];
        if (!i || access[-1].line != access->line || access[-1].file != access->file)
            print_source_line(findings, access->file, access->line, to);
        explain_describe_access(findings, access, text, sizeof text);
        fprintf(to, "  %c %s\n", access->remedy[0] ? '!' : ' ', text);
        if (access->remedy[0]) fprintf(to, "      remedy: %s\n", access->remedy);
    }
    fputs(findings->access_count ? "\n" : "The kernel touched no global or shared memory.\n\n", to);
    for (const explain_finding *fault = findings->faults; fault < findings->faults + findings->fault_count; fault++)
        fprintf(to, "%s:%d: %s: %s\n", findings->files->paths[fault->file], fault->line, fault->kind, fault->message);
    if (findings->trace->product[0]) fprintf(to, "Product: %s.\n", findings->trace->product);
    if (findings->fault_count)
        fprintf(to, "%d fault%s.\n", findings->fault_count, findings->fault_count == 1 ? "" : "s");
    else
        fputs("No faults.\n", to);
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
            (unsigned long long)explain_volume(findings->launch->grid), (unsigned long long)trace->block_count,
            trace->state == EXPLAIN_FINISHED ? "false" : "true", trace->sample_count ? "[" : "null}");
    for (int i = 0; i < trace->sample_count; i++) {
        const explain_dim at = explain_place(trace->samples[i], findings->launch->grid);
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

void explain_print_json(const explain_findings *findings, FILE *to) {
    fprintf(to, "{\n  \"version\": \"%s\",\n  \"kernel\": ", tilemm_version());
    cli_json_string(to, findings->launch->kernel);
    fprintf(to, ",\n  \"banks\": %d,\n  \"note\": \"%s\",\n  \"blocks\": ", findings->launch->banks, explain_caveat);
    print_blocks(findings, to);
    fputs(",\n  \"product\": ", to);
    print_product(findings->trace, to);
    fputs(",\n  \"accesses\": [", to);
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
