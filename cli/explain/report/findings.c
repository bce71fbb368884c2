#include "explain/report/findings.h"

#include <stdlib.h>

#include "common/report.h"

/* ---- Accesses ---- */

static const explain_trace *sorted_trace;

static int compare_sites(const void *left, const void *right) {
    const explain_site *a = *(const explain_site *const *)left, *b = *(const explain_site *const *)right;
    const int differences[] = {a->where.file - b->where.file,
                               a->where.line - b->where.line,
                               a->is_store - b->is_store,
                               sorted_trace->regions[a->region].space - sorted_trace->regions[b->region].space,
                               a->bytes - b->bytes,
                               a->region - b->region,
                               (int)a->instruction - (int)b->instruction};
    for (size_t i = 0; i < CLI_COUNT(differences); i++)
        if (differences[i]) return differences[i];
    return 0;
}

/* The sites come in order. */
static void add_site(explain_findings *findings, const explain_site **place) {
    const explain_site *site = *place;
    if (place == findings->sites || compare_sites(place - 1, place)) {
        const explain_request request = {findings->trace->regions[site->region].space,
                                         site->bytes,
                                         findings->launch->banks,
                                         site->is_store,
                                         site->instruction,
                                         site->bypasses_l1,
                                         NULL};
        findings->accesses[findings->access_count++] =
            (explain_access){site->where.file,    site->where.line, site->region, request,
                             .lowest = INT64_MAX, .sites = place,   .worst = site};
    }
    explain_access *access = &findings->accesses[findings->access_count - 1];
    access->site_count++;
    access->requests += site->requests;
    access->transactions += site->transactions;
    access->ideal += site->ideal;
    findings->transactions += site->transactions;
    if (site->lowest < access->lowest) access->lowest = site->lowest;
    if (site->highest > access->highest) access->highest = site->highest;
    if (site->worst_excess > access->worst->worst_excess) access->worst = site;
}

static void rank_accesses(explain_findings *findings) {
    for (; findings->ranked_count < EXPLAIN_MOST_RANKED; findings->ranked_count++) {
        const explain_access *best = NULL;
        for (const explain_access *access = findings->accesses; access < findings->accesses + findings->access_count;
             access++) {
            bool is_new = access->remedy[0];
            for (int i = 0; i < findings->ranked_count; i++)
                is_new &= findings->ranked[i]->line != access->line || findings->ranked[i]->file != access->file;
            if (is_new && (!best || access->transactions - access->ideal > best->transactions - best->ideal))
                best = access;
        }
        if (!best) return;
        findings->ranked[findings->ranked_count] = best;
    }
}

/* ---- Faults ---- */

static bool same_line(explain_where a, explain_where b) { return a.file == b.file && a.line == b.line; }

/* A race between two lines is found from either side. */
static bool repeats(const explain_fault *a, const explain_fault *b) {
    if (a->kind != b->kind || a->kind == EXPLAIN_WRONG_RESULT) return false;
    return (same_line(a->where, b->where) && same_line(a->other, b->other)) ||
           (same_line(a->where, b->other) && same_line(a->other, b->where));
}

static void add_fault(explain_findings *findings, const explain_fault *fault) {
    static const char *const kinds[] = {"race",       "divergent-barrier", "out-of-bounds",
                                        "misaligned", "wrong-result",      "endless-loop",
                                        "trap",       "bad-launch",        "deadlock"};
    for (const explain_fault *earlier = findings->trace->faults; earlier < fault; earlier++)
        if (repeats(earlier, fault)) return;
    explain_finding *finding = &findings->faults[findings->fault_count++];
    *finding = (explain_finding){kinds[fault->kind], fault->where.file, fault->where.line, ""};
    const char *mark = fault->other.pcs[0] ? strchr(fault->message, '@') : NULL;
    const bool elsewhere = fault->other.file != fault->where.file;
    if (mark)
        snprintf(finding->message, sizeof finding->message, "%.*sline %d%s%.200s%s", (int)(mark - fault->message),
                 fault->message, fault->other.line, elsewhere ? " of " : "",
                 elsewhere ? findings->files->paths[fault->other.file] : "", mark + 1);
    else
        snprintf(finding->message, sizeof finding->message, "%s", fault->message);
}

int explain_gather(const explain_launch *launch, const explain_files *files, const explain_trace *trace,
                   explain_findings *findings) {
    findings->launch = launch;
    findings->trace = sorted_trace = trace;
    findings->files = files;
    findings->accesses = calloc((size_t)trace->site_count + 1, sizeof *findings->accesses);
    findings->sites = calloc((size_t)trace->site_count + 1, sizeof(const explain_site *));
    if (!findings->accesses || !findings->sites) return cli_fail("out of memory");
    for (int file = 0; file < files->count; file++) findings->sources[file] = explain_read_file(files->paths[file]);
    size_t count = 0;
    for (int i = 0; i < trace->site_count; i++)
        if (explain_site_counts(trace, &trace->sites[i])) findings->sites[count++] = &trace->sites[i];
    qsort(findings->sites, count, sizeof(const explain_site *), compare_sites);
    for (size_t i = 0; i < count; i++) add_site(findings, &findings->sites[i]);
    for (int i = 0; i < findings->access_count; i++) explain_prescribe(findings, &findings->accesses[i]);
    rank_accesses(findings);
    for (int i = 0; i < trace->fault_count; i++) add_fault(findings, &trace->faults[i]);
    return CLI_DONE;
}

void explain_free_findings(explain_findings *findings) {
    for (int file = 0; file < EXPLAIN_MOST_FILES; file++) free(findings->sources[file]);
    free(findings->accesses);
    free(findings->sites);
}
