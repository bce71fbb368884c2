/* cuBLASLt's descriptors, which are opaque lists of numbered attributes. Each release adds some. */
#ifndef CUBLAS_ATTRIBUTES_H
#define CUBLAS_ATTRIBUTES_H

#include "common/binding.h"
#include "tilemm.h"

enum { LT_MOST_ATTRIBUTES = 128, LT_MOST_VALUE_BYTES = 32 };

/* One kind of descriptor in one library, with the values that a new one has in the attributes that lt.c does not read.
 */
typedef struct {
    int (*get)(const void *descriptor, int attribute, void *value, size_t bytes, size_t *written);
    int other_count;
    struct {
        int attribute;
        size_t bytes;
        char value[LT_MOST_VALUE_BYTES];
    } others[LT_MOST_ATTRIBUTES];
} lt_kind;

typedef struct {
    lt_kind operation, layout;
} lt_library;

/* NULL if the library cannot be understood. */
const lt_library *lt_library_of(shim_binding *own);

/* Whether every attribute that lt.c does not read, known to this release of tilemm or not, is as it began. */
bool lt_has_nothing_else(const lt_kind *kind, const void *descriptor);

#endif
