/* A trace in the user's terms: its sites gathered by source line, each with a remedy, and its faults in words. */
#ifndef EXPLAIN_FINDINGS_H
#define EXPLAIN_FINDINGS_H

#include "explain/model/cost.h"
#include "explain/source/compile.h"

/* The loads, or the stores, of one width that one line makes to one array. */
typedef struct {
    int file, line, region;
    explain_request request;
    uint64_t requests, transactions, ideal;
    const explain_site *worst; /* the site with the worst request */
    char remedy[640];          /* empty within 5% of the ideal */
} explain_access;

typedef struct {
    const char *kind;
    int file, line;
    char message[768];
} explain_finding;

typedef struct {
    const explain_launch *launch;
    const explain_trace *trace;
    const explain_files *files;
    char *sources[EXPLAIN_MOST_FILES]; /* NULL for a file that cannot be read */
    int access_count, fault_count;
    explain_access *accesses; /* by file, line, space, operation and width */
    explain_finding faults[EXPLAIN_MOST_FAULTS];
} explain_findings;

/* Fills in the lines of `trace` too. `findings` starts zeroed, and is freed even after a failure. */
int explain_gather(const explain_launch *launch, const explain_build *build, explain_trace *trace,
                   explain_findings *findings);
void explain_free_findings(explain_findings *findings);

bool explain_site_is_in(const explain_site *site, const explain_access *access);

/* remedy.c */
void explain_prescribe(const explain_findings *findings, explain_access *access);

/* print.c */
extern const char explain_caveat[];
void explain_print_text(const explain_findings *findings, FILE *to);
void explain_print_json(const explain_findings *findings, FILE *to);
void explain_describe_launch(const explain_findings *findings, char *text, size_t size);
void explain_describe_blocks(const explain_findings *findings, char *text, size_t size);
void explain_describe_access(const explain_findings *findings, const explain_access *access, char *text, size_t size);

/* page.c */
void explain_print_page(const explain_findings *findings, FILE *to);

#endif
