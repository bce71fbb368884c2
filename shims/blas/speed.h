/* Whether the program's BLAS is tuned for this processor, or is plain loops like the reference. */
#ifndef BLAS_SPEED_H
#define BLAS_SPEED_H

#include "blas/entry.h"

/* Who else could do a call. */
typedef enum { BLAS_NO_RIVAL, BLAS_SLOW_RIVAL, BLAS_FAST_RIVAL } blas_rival;

/* A binding's notes point to one of these once its library has been timed. */
extern const char blas_slow_note, blas_fast_note;

/* The first call for a binding times its library's dgemm, for about a millisecond if it is slow. */
blas_rival blas_speed_of(const blas_entry *entry, shim_binding *own);

static inline bool blas_is_known_fast(shim_binding *own) {
    return atomic_load_explicit(&own->notes, memory_order_relaxed) == &blas_fast_note;
}

#endif
