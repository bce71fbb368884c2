/* The level-3 routines, each in one form. level3.c transposes the other forms into these. */
#ifndef TM_LEVEL3_ROUTINES_H
#define TM_LEVEL3_ROUTINES_H

#include "level3/steps.h"

typedef struct {
    bool is_upper, is_hermitian, has_unit_diagonal;
    bool adds_mirror; /* a rank-2k update */
    bool b_mirrors_a; /* a rank-k update */
    bool solves;
} tm_form;

/* gemmt, syrk, herk, syr2k and her2k: the lower triangle of the n x n D. */
void tm_update_triangle(tm_steps *steps, int64_t n, int64_t k, tm_form form, tm_terms terms);

/* symm and hemm: the m x m A is given by one triangle. */
void tm_multiply_symmetric(tm_steps *steps, int64_t m, int64_t n, tm_form form, tm_terms terms);

/* trmm and trsm: the m x m A is triangular. D is B, or apart from it. */
void tm_apply_triangle(tm_steps *steps, int64_t m, int64_t n, tm_form form, tm_terms terms);

#endif
