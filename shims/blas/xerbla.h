/* BLAS has no status to return: a bad argument goes to the program's error handler. */
#ifndef BLAS_XERBLA_H
#define BLAS_XERBLA_H

#include "blas/entry.h"

/* Prints to standard error if the program has no handler. */
void blas_report(const blas_entry *entry, const char *argument);

#endif
