/* The way of a BLAS call. entry.c gathers its arguments. take.c has route.c decide whether tilemm runs it, and where.
 * If not, entry.c passes it on to the program's own BLAS. */
#ifndef BLAS_ENTRY_H
#define BLAS_ENTRY_H

#include "common/binding.h"
#include "common/record.h"

/* One exported name. */
typedef struct {
    shim_symbol symbol;    /* "scipy_dgemm_64_" */
    const char *dgemm;     /* the name of dgemm in the same style */
    const char *standard;  /* "dgemm" */
    const char *arguments; /* their names, in order, each between spaces */
    bool is_cblas, has_wide_integers;
} blas_entry;

/* The matrix that this thread's CBLAS call writes, while the program's BLAS has that call. The reference CBLAS hands it
 * to the Fortran name, where it is not a new call. An error handler may never return, so this is no mere flag. */
extern SHIM_THREAD_LOCAL const void *blas_passed_result;

/* NULL if the call is finished with; else the program's own function, which is to have it. */
void *blas_take(blas_entry *entry, const void *caller, shim_call *call);

#endif
