/* Tries a change to the kernel on the addresses that one block recorded. */
#ifndef EXPLAIN_TRIAL_H
#define EXPLAIN_TRIAL_H

#include "explain/report/findings.h"

typedef struct {
    enum {
        EXPLAIN_AS_IT_IS,
        EXPLAIN_WHOLE_LINES, /* each line of 128 bytes that cp.async writes is one that it reads */
        EXPLAIN_SWAP_THREADS,
        EXPLAIN_TRANSPOSE,
        EXPLAIN_PAD,
        EXPLAIN_SWIZZLE
    } kind;
    int64_t row_bytes, rows, unit_bytes; /* a transposition moves units */
    int64_t pad_bytes;                   /* below zero in a swizzle that takes the padding's place */
    int shift;                           /* a swizzle takes offset ^ (offset >> shift & mask) */
    int64_t mask;
    int64_t lowest, highest; /* the part of the array that changes */
} explain_change;

typedef struct {
    double here;       /* transactions a request, for the access in question */
    double gain;       /* the share of its transactions that go */
    double everywhere; /* the change in transactions, over every access; infinite if one would break */
    double harm;       /* the largest rise in any one's transactions a request */
} explain_outcome;

explain_outcome explain_try(const explain_findings *findings, const explain_access *access, explain_change with);

/* The same if the addresses that the first `threads` threads touch in turn were dealt to the lanes in order. */
explain_outcome explain_try_dealing(const explain_findings *findings, const explain_access *access, int threads);

#endif
