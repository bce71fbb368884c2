#include "loader.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "device.h"

static void *open_file(const char *path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }

/* Returns false if the name starts with a variable that is not set. */
static bool expand_variable(const char *name, char *path, size_t bytes) {
    if (name[0] != '$') return snprintf(path, bytes, "%s", name) < (int)bytes;
    char variable[64];
    const int length = (int)strcspn(name, "/");
    snprintf(variable, sizeof variable, "%.*s", length - 1, name + 1);
    const char *value = getenv(variable);
    return value && *value && snprintf(path, bytes, "%s%s", value, name + length) < (int)bytes;
}

static void *open_pattern(const char *name) {
    char pattern[PATH_MAX];
    if (!expand_variable(name, pattern, sizeof pattern)) return NULL;
    if (!strchr(pattern, '/')) return open_file(pattern);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0) return NULL;
    void *library = NULL;
    for (size_t i = found.gl_pathc; i > 0 && !library; i--) library = open_file(found.gl_pathv[i - 1]);
    globfree(&found);
    return library;
}

void *bench_load_library(const char *variable, const char *const *names) {
    const char *chosen = variable ? getenv(variable) : NULL;
    if (chosen && *chosen) {
        void *library = open_file(chosen);
        if (!library) bench_fail(TILEMM_ERROR_ARGUMENT, "%s: %s", variable, dlerror());
        return library;
    }
    for (const char *const *name = names; *name; name++) {
        void *library = open_pattern(*name);
        if (library) return library;
    }
    bench_fail(TILEMM_ERROR_NO_DEVICE, "%s was not found", names[0]);
    return NULL;
}

bool bench_load_symbol(void *library, const char *name, void *slot) {
    void *function = dlsym(library, name);
    memcpy(slot, &function, sizeof function);
    return function != NULL;
}

bool bench_load_symbols(void *library, const bench_symbol *symbols, void *table) {
    for (; symbols->name; symbols++) {
        if (bench_load_symbol(library, symbols->name, (char *)table + symbols->offset)) continue;
        bench_fail(TILEMM_ERROR_UNSUPPORTED, "the library lacks %s", symbols->name);
        return false;
    }
    return true;
}

void bench_library_version(void *library, char *version, size_t bytes) {
    struct link_map *map = NULL;
    char path[PATH_MAX];
    const bool found = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path);
    const char *suffix = found ? strstr(path, ".so.") : NULL;
    snprintf(version, bytes, "%s", suffix ? suffix + 4 : "");
}
