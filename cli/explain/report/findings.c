#include "explain/report/findings.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/report.h"

/* ---- From code addresses to lines ---- */

static int where_count(const explain_trace *trace) { return trace->site_count + 2 * trace->fault_count; }

static explain_where *where_at(explain_trace *trace, int index) {
    if (index < trace->site_count) return &trace->sites[index].where;
    explain_fault *fault = &trace->faults[(index - trace->site_count) / 2];
    return (index - trace->site_count) % 2 ? &fault->other : &fault->where;
}

/* addr2line spells paths its own way, so files are told apart by identity, and failing that (#line) by their end. */
static int file_number(const explain_files *files, const char *path) {
    struct stat wanted, candidate;
    const bool exists = stat(path, &wanted) == 0;
    for (int file = 0; file < files->count; file++) {
        const char *own = files->paths[file];
        if (strstr(own, "/tilemm-explain-")) continue;
        if (exists
                ? stat(own, &candidate) == 0 && wanted.st_ino == candidate.st_ino && wanted.st_dev == candidate.st_dev
                : strlen(path) >= strlen(own) && !strcmp(path + strlen(path) - strlen(own), own))
            return file;
    }
    return -1;
}

/* A struct's copy constructor and assignment are functions on the struct's line, but belong to their caller's. */
static bool is_copy(const char *symbol) {
    static const char *const marks[] = {"aSERK", "aSEO", "C1ERK", "C2ERK", "C1EO", "C2EO"};
    for (size_t i = 0; i < CLI_COUNT(marks); i++)
        if (strstr(symbol, marks[i])) return true;
    return false;
}

/* `*answers` has two lines for each address: a symbol, and PATH:LINE. The innermost line of the user's wins. */
static void read_answers(char **answers, const explain_files *files, explain_where *where) {
    for (int i = 0; i < EXPLAIN_CALLERS && where->pcs[i]; i++) {
        const char *symbol = strsep(answers, "\n");
        char *path = strsep(answers, "\n"), *colon = path ? strrchr(path, ':') : NULL;
        if (where->line || !colon || is_copy(symbol)) continue;
        *colon = 0;
        const int file = file_number(files, path);
        if (file < 0) continue;
        where->file = file;
        where->line = (int)strtol(colon + 1, NULL, 10);
    }
}

static int find_lines(const explain_build *build, explain_trace *trace) {
    FILE *questions = explain_create(build, "addresses");
    if (!questions) return CLI_FAILED;
    for (int index = 0; index < where_count(trace); index++)
        for (int i = 0; i < EXPLAIN_CALLERS && where_at(trace, index)->pcs[i]; i++)
            fprintf(questions, "%#x\n", where_at(trace, index)->pcs[i] - 1); /* within the call, not after it */
    if (fclose(questions)) return cli_fail("cannot write in %s", build->folder);

    char *output = NULL;
    const char *const command[] = {"addr2line", "-f", "-e", build->object, NULL};
    const int exit_status = explain_run_tool(build, command, "addresses", &output);
    if (exit_status > 0) cli_note("addr2line failed: %s", output);
    char *answers = output;
    for (int index = 0; !exit_status && index < where_count(trace); index++)
        read_answers(&answers, &build->files, where_at(trace, index));
    free(output);
    return exit_status ? CLI_FAILED : CLI_DONE;
}

/* ---- Accesses ---- */

bool explain_site_is_in(const explain_site *site, const explain_access *access) {
    return site->where.file == access->file && site->where.line == access->line && site->region == access->region &&
           site->bytes == access->request.bytes && site->is_store == access->request.is_store;
}

static int excess_of_worst(const explain_access *access, const explain_site *site) {
    const explain_cost cost = explain_count(access->request, site->worst);
    return cost.transactions - cost.ideal;
}

static void add_site(explain_findings *findings, const explain_site *site) {
    explain_access *access = findings->accesses, *end = access + findings->access_count;
    while (access < end && !explain_site_is_in(site, access)) access++;
    if (access == end) {
        const explain_request request = {findings->trace->regions[site->region].space, site->bytes,
                                         findings->launch->banks, site->is_store};
        *access = (explain_access){site->where.file, site->where.line, site->region, request, .worst = site};
        findings->access_count++;
    }
    access->requests += site->requests;
    access->transactions += site->transactions;
    access->ideal += site->ideal;
    if (excess_of_worst(access, site) > excess_of_worst(access, access->worst)) access->worst = site;
}

static int compare_accesses(const void *left, const void *right) {
    const explain_access *a = left, *b = right;
    const int differences[] = {a->file - b->file,
                               a->line - b->line,
                               a->request.is_store - b->request.is_store,
                               a->request.space - b->request.space,
                               a->request.bytes - b->request.bytes,
                               a->region - b->region};
    for (size_t i = 0; i < CLI_COUNT(differences); i++)
        if (differences[i]) return differences[i];
    return 0;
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
    static const char *const kinds[] = {"race",         "divergent-barrier", "out-of-bounds", "misaligned",
                                        "wrong-result", "endless-loop",      "trap"};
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

int explain_gather(const explain_launch *launch, const explain_build *build, explain_trace *trace,
                   explain_findings *findings) {
    findings->launch = launch;
    findings->trace = trace;
    findings->files = &build->files;
    CLI_TRY(find_lines(build, trace));
    findings->accesses = calloc((size_t)trace->site_count + 1, sizeof *findings->accesses);
    if (!findings->accesses) return cli_fail("out of memory");
    for (int file = 0; file < build->files.count; file++)
        findings->sources[file] = explain_read_file(build->files.paths[file]);
    for (int i = 0; i < trace->site_count; i++)
        if (trace->sites[i].requests) add_site(findings, &trace->sites[i]);
    qsort(findings->accesses, (size_t)findings->access_count, sizeof *findings->accesses, compare_accesses);
    for (int i = 0; i < findings->access_count; i++) explain_prescribe(findings, &findings->accesses[i]);
    for (int i = 0; i < trace->fault_count; i++) add_fault(findings, &trace->faults[i]);
    return CLI_DONE;
}

void explain_free_findings(explain_findings *findings) {
    for (int file = 0; file < EXPLAIN_MOST_FILES; file++) free(findings->sources[file]);
    free(findings->accesses);
}
