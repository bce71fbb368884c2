/* All that the planner knows of a job: no address, stride or scalar. A plan is a pure function of a query and a
 * device's properties, so the query is the plan cache's key too. */
#ifndef TM_CUDA_QUERY_H
#define TM_CUDA_QUERY_H

#include "job/job.h"

typedef struct {
    int64_t m, n, batch;
} tm_extent;

/* How the caller stores A or B. */
typedef struct {
    bool k_major;
    bool is_dense;        /* the stride of its fast direction is 1 */
    bool is_word_aligned; /* and its rows in memory are whole, aligned four-byte words */
    bool has_vectors;     /* TM_VECTORS */
    bool is_shared;       /* by the whole batch */
    bool is_prepacked;    /* see prepacked.h */
} tm_source;

/* How the scales of a quantised job lie. Those that change along k do so between steps of 128. */
typedef enum {
    TM_NOT_QUANTISED,
    TM_OUTER_SCALES,      /* none changes along k */
    TM_SCALES_BY_ROWS,    /* some do, but B's that do are the same in all columns */
    TM_SCALES_BY_PARTS,   /* B's do, and are the same in each 128 columns */
    TM_SCALES_BY_COLUMNS, /* B's do, in any other way */
    TM_WEIGHTS_OF_4_BITS, /* only B is quantised, and suits the kernels for that */
    TM_WEIGHTS_OF_8_BITS,
    TM_OTHER_SCALES /* which no kernel takes */
} tm_scale_form;

typedef enum { TM_NO_GROUPS, TM_GROUPS_OF_ROWS, TM_GROUPS_ALONG_K } tm_grouping_form;

/* It has no padding, so that it can be compared as bytes. */
typedef struct {
    tm_extent whole, part; /* the job may be a part of a larger one, which alone decides the bits */
    int64_t k;
    int64_t limit_bytes; /* of scratch */
    tm_source a, b;
    uint8_t a_type, d_type, accuracy;
    bool has_c, is_plain;
    bool has_real_epilogue; /* it treats the parts of a complex number alike */
    bool d_is_dense, d_has_vectors;
    bool batch_invariant; /* and the type is not an integer, whose results are exact anyway */
    bool sees_all_rows;   /* so the data as a whole may decide the method; see abi/range.h */
    bool any_bits, has_workspace;
    uint8_t triangle;     /* a tm_triangle; none for a staged job */
    uint8_t modulus_bits; /* that hold its largest residue; 0 without one */
    uint8_t grouping, gate;
    bool picks_rows;
    bool d_has_column_vectors; /* it is stored by aligned columns, of whole vectors */
    bool adds_matrix;          /* C, or a bias whose rows differ */
    bool is_swapped;
    bool is_piece;            /* a head or a tail; see tail.h */
    uint8_t other_m, other_n; /* the other piece's rows or columns, modulo 128: they tell how rows are aligned */
    uint8_t scale_form, unused[4];
} tm_query;

tm_query tm_query_of(const tm_job *job);

static inline void tm_note_other_piece(tm_query *query, int64_t other_m, int64_t other_n) {
    query->is_piece = other_m || other_n;
    query->other_m = (uint8_t)(other_m % 128);
    query->other_n = (uint8_t)(other_n % 128);
}

static inline tm_extent tm_extent_of(const tm_job *job) { return (tm_extent){job->m, job->n, job->batch}; }

#endif
