#include "common/binding.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/record.h"

/* One loaded object: the one that holds `address`, or without an address, the one after `skipped` others. */
typedef struct {
    uintptr_t address;
    int skipped;
    uintptr_t first, last;
    char path[PATH_MAX];
} object;

static int match_object(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    object *wanted = context;
    bool matches = !wanted->address && wanted->skipped-- == 0;
    for (int at = 0; wanted->address && !matches && at < info->dlpi_phnum; at++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[at];
        const uintptr_t first = info->dlpi_addr + segment->p_vaddr;
        matches = segment->p_type == PT_LOAD && wanted->address - first < segment->p_memsz;
        if (matches) wanted->first = first, wanted->last = first + segment->p_memsz - 1;
    }
    if (matches) snprintf(wanted->path, sizeof wanted->path, "%s", info->dlpi_name);
    return matches;
}

/* As the object and its dependencies define it; NULL if that is this drop-in's own. */
static void *find_from(const object *from, const char *name) {
    void *handle = from->path[0] ? dlopen(from->path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle) return NULL;
    void *function = dlsym(handle, name);
    Dl_info theirs, ours;
    if (function && dladdr(function, &theirs) && dladdr(&shim_settings, &ours) && theirs.dli_fbase == ours.dli_fbase)
        function = NULL;
    dlclose(handle);
    return function;
}

/* For a caller that looked the name up itself, or that was reached by a tail call. */
static void *find_anywhere(const char *name) {
    void *function = NULL;
    object each = {0};
    for (int index = 1; !function && (each.skipped = index, dl_iterate_phdr(match_object, &each)); index++)
        function = find_from(&each, name);
    return function;
}

static void resolve(const shim_symbol *symbol, const void *caller, shim_binding *found) {
    object from = {(uintptr_t)caller, .first = (uintptr_t)caller, .last = (uintptr_t)caller};
    void *global = dlsym(RTLD_NEXT, symbol->name);
    if (global && !symbol->is_versioned) {
        *found = (shim_binding){0, UINTPTR_MAX, .function = global};
    } else {
        dl_iterate_phdr(match_object, &from);
        *found = (shim_binding){from.first, from.last, .function = find_from(&from, symbol->name)};
        if (!found->function) found->function = global ? global : find_anywhere(symbol->name);
    }
    Dl_info definer;
    if (found->function && dladdr(found->function, &definer))
        found->library = dlopen(definer.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

shim_binding *shim_add_binding(shim_symbol *symbol, const void *caller) {
    static SHIM_THREAD_LOCAL shim_binding spare; /* serves one call when memory has run out */
    const int callers_errno = errno;
    shim_read_settings();
    shim_binding *added = malloc(sizeof *added);
    resolve(symbol, caller, added ? added : &spare);
    dlerror();
    errno = callers_errno;
    if (!added) return &spare;
    added->next = atomic_load(&symbol->bindings);
    while (!atomic_compare_exchange_weak(&symbol->bindings, &added->next, added)) continue;
    return added;
}
