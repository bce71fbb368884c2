/* A trace in the user's terms: its sites gathered by source line, each with a remedy, and its faults in words. */
#ifndef EXPLAIN_FINDINGS_H
#define EXPLAIN_FINDINGS_H

#include "explain/model/cost.h"
#include "explain/source/build.h"
#include "explain/timing/timing.h"

/* The loads, or the stores, of one width that one line makes to one array. */
typedef struct {
    int file, line, region;
    explain_request request;
    uint64_t requests, transactions, ideal;
    int64_t lowest, highest; /* byte offsets */
    int site_count;
    const explain_site **sites;
    const explain_site *worst; /* the site with the worst request */
    char remedy[768];          /* empty within 5% of the ideal */
} explain_access;

typedef struct {
    const char *kind;
    int file, line;
    char message[768];
} explain_finding;

/* What ptxas says of the kernel, and what follows for one multiprocessor of an H100. */
typedef struct {
    int registers; /* 0 if they are not known */
    int spilled_bytes, stack_bytes, shared_bytes, resident_blocks;
    double occupancy;
    const char *limit;
} explain_resources;

enum { EXPLAIN_MOST_RANKED = 3 };

typedef struct {
    const explain_launch *launch;
    const explain_trace *trace;
    const explain_files *files;
    char *sources[EXPLAIN_MOST_FILES]; /* NULL for a file that cannot be read */
    int access_count, fault_count;
    explain_access *accesses; /* by file, line, space, operation and width */
    const explain_site **sites;
    int ranked_count;
    const explain_access
        *ranked[EXPLAIN_MOST_RANKED]; /* those furthest above their ideal in all, a line's worst for each */
    uint64_t transactions;            /* of all accesses */
    explain_finding faults[EXPLAIN_MOST_FAULTS];
    explain_resources resources;
    explain_timing timing;
} explain_findings;

/* `findings` starts zeroed, and is freed even after a failure. */
int explain_gather(const explain_launch *launch, const explain_files *files, const explain_trace *trace,
                   explain_findings *findings);
void explain_free_findings(explain_findings *findings);

/* resources.c: from the output of ptxas -v. */
void explain_read_resources(explain_findings *findings, const char *log);

/* remedy.c */
void explain_prescribe(const explain_findings *findings, explain_access *access);

/* describe.c: the sentences that the text and the page share. Those that do not apply are empty. */
const char *explain_caveat(const explain_findings *findings);
const char *explain_instruction_name(const explain_access *access); /* NULL for a plain one */
void explain_describe_launch(const explain_findings *findings, char *text, size_t size);
void explain_describe_blocks(const explain_findings *findings, char *text, size_t size);
void explain_describe_access(const explain_findings *findings, const explain_access *access, char *text, size_t size);

void explain_describe_rank(const explain_findings *findings, const explain_access *access, char *text, size_t size);
void explain_describe_resources(const explain_findings *findings, char *text, size_t size);
void explain_describe_timing(const explain_findings *findings, char *text, size_t size);

/* print.c */
void explain_print_text(const explain_findings *findings, FILE *to);
void explain_print_json(const explain_findings *findings, FILE *to);

/* page.c */
void explain_print_page(const explain_findings *findings, FILE *to);

#endif
