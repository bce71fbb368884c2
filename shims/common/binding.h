/* Finds the function that a call would have reached without the drop-in.
 *
 * That depends on the caller: Python loads each module's libraries privately, so one process may hold two BLAS
 * libraries, or cuBLAS 12 and 13, none of which RTLD_NEXT sees. */
#ifndef SHIM_BINDING_H
#define SHIM_BINDING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct shim_binding {
    uintptr_t first, last; /* the callers that it serves */
    void *function;        /* NULL if the program has no such function */
    void *library;         /* the handle of the library that defines it, which stays loaded */
    void *_Atomic notes;   /* what the drop-in has learnt of that library */
    struct shim_binding *next;
} shim_binding;

typedef struct {
    const char *name;
    bool is_versioned; /* callers are tied to the release that they were linked with */
    shim_binding *_Atomic bindings;
} shim_symbol;

shim_binding *shim_add_binding(shim_symbol *symbol, const void *caller);

static inline shim_binding *shim_bind(shim_symbol *symbol, const void *caller) {
    for (shim_binding *each = atomic_load_explicit(&symbol->bindings, memory_order_acquire); each; each = each->next)
        if ((uintptr_t)caller >= each->first && (uintptr_t)caller <= each->last) return each;
    return shim_add_binding(symbol, caller);
}

#endif
