#include "cublas/attributes.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "cublas/abi.h"

static const uint64_t READ_OF_LAYOUT = (1 << (LT_BATCH_STRIDE + 1)) - 1;
static const uint64_t READ_OF_OPERATION = 1 << LT_COMPUTE_TYPE | 1 << LT_SCALE_TYPE | 1 << LT_POINTER_MODE |
                                          1 << LT_TRANSA | 1 << LT_TRANSB | 1 << LT_EPILOGUE | 1 << LT_BIAS |
                                          1 << LT_BIAS_BATCH_STRIDE | 1 << LT_BIAS_TYPE;

/* Asked for no bytes, the library gives an attribute's size, or fails if there is no such attribute. */
static bool list_others(lt_kind *kind, const void *fresh, uint64_t read) {
    for (int attribute = 0; attribute < LT_MOST_ATTRIBUTES; attribute++) {
        size_t bytes = 0;
        if ((attribute < 64 && read >> attribute & 1) || kind->get(fresh, attribute, NULL, 0, &bytes) != CB_SUCCESS)
            continue;
        if (bytes > LT_MOST_VALUE_BYTES) return false;
        kind->others[kind->other_count].attribute = attribute;
        kind->others[kind->other_count].bytes = bytes;
        kind->other_count +=
            kind->get(fresh, attribute, kind->others[kind->other_count].value, bytes, &bytes) == CB_SUCCESS;
    }
    return true;
}

static bool study(void *library, lt_library *found) {
    int (*create_operation)(void **, int, int) = dlsym(library, "cublasLtMatmulDescCreate");
    int (*create_layout)(void **, int, uint64_t, uint64_t, int64_t) = dlsym(library, "cublasLtMatrixLayoutCreate");
    int (*destroy_operation)(void *) = dlsym(library, "cublasLtMatmulDescDestroy");
    int (*destroy_layout)(void *) = dlsym(library, "cublasLtMatrixLayoutDestroy");
    found->operation.get = dlsym(library, "cublasLtMatmulDescGetAttribute");
    found->layout.get = dlsym(library, "cublasLtMatrixLayoutGetAttribute");
    if (!create_operation || !create_layout || !destroy_operation || !destroy_layout || !found->operation.get ||
        !found->layout.get)
        return false;
    void *operation = NULL, *layout = NULL;
    const bool is_understood = create_operation(&operation, CB_COMPUTE_32F, CB_F32) == CB_SUCCESS &&
                               create_layout(&layout, CB_F32, 1, 1, 1) == CB_SUCCESS &&
                               list_others(&found->operation, operation, READ_OF_OPERATION) &&
                               list_others(&found->layout, layout, READ_OF_LAYOUT);
    if (operation) destroy_operation(operation);
    if (layout) destroy_layout(layout);
    return is_understood;
}

const lt_library *lt_library_of(shim_binding *own) {
    lt_library *found = atomic_load(&own->notes);
    if (!found && own->library && (found = calloc(1, sizeof *found))) {
        if (!study(own->library, found)) found->layout.get = NULL;
        atomic_store(&own->notes, found);
    }
    return found && found->layout.get ? found : NULL;
}

bool lt_has_nothing_else(const lt_kind *kind, const void *descriptor) {
    for (int at = 0; at < kind->other_count; at++) {
        char value[LT_MOST_VALUE_BYTES];
        size_t bytes = kind->others[at].bytes;
        if (kind->get(descriptor, kind->others[at].attribute, value, bytes, &bytes) != CB_SUCCESS ||
            memcmp(value, kind->others[at].value, kind->others[at].bytes) != 0)
            return false;
    }
    return true;
}
