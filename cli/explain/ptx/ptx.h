/* The PTX engine: interprets a kernel's PTX, a warp at a time. */
#ifndef EXPLAIN_PTX_H
#define EXPLAIN_PTX_H

enum { EXPLAIN_MOST_PTX_FILES = 1024 };

typedef struct {
    const char *text;
    const char *object;                /* the host code that launches it; NULL for a file of PTX alone */
    int files[EXPLAIN_MOST_PTX_FILES]; /* for each .file, 1 + its number among the user's files; 0 for a library's */
} explain_ptx;

/* For explain_run; `program` is an explain_ptx. */
void explain_run_ptx(const void *program);

#endif
