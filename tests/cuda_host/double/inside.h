/* What the double's files share. */
#ifndef DOUBLE_INSIDE_H
#define DOUBLE_INSIDE_H

#include "double.h"
#include "numbers.h"

struct CUctx_st {
    int device, multiprocessors, most_cluster_blocks;
    unsigned long long id; /* 0 while it is not active */
};

struct CUstream_st {
    CUcontext context;
    bool is_live, is_capturing;
};

__attribute__((format(printf, 2, 3))) _Noreturn void violation(const char *function, const char *format, ...);
#define RULE(condition, ...) ((condition) ? (void)0 : violation(__func__, __VA_ARGS__))

/* Counts the call and locks the double until the function returns. `injected` is what the call must give. */
CUresult enter_call(const char *function);
void leave_call(const CUresult *injected);
#define ENTER_AND_GO_ON __attribute__((cleanup(leave_call))) const CUresult injected = enter_call(__func__)
#define ENTER                                                                                                          \
    ENTER_AND_GO_ON;                                                                                                   \
    if (injected != CUDA_SUCCESS) return injected

/* Each of these is a violation if there is none. */
CUcontext current_context(const char *function);
CUstream live_stream(const char *function, CUstream stream);
CUstream stream_in_context(const char *function, CUstream stream);

/* For a call that the driver forbids while a graph is being captured, unless the thread has relaxed that. */
void unsafe_call(const char *function);

/* The contents of `bytes` at a device address; NULL with `addresses_only`. A violation unless one allocation has all.
 */
char *device_bytes(const char *what, uint64_t address, uint64_t bytes);

/* The double's own reading of a CUtensorMap. */
typedef struct {
    uint64_t magic, address, element_bytes, sizes[3], strides[2];
} tensor_map;
enum { TENSOR_MAP_MAGIC = 0x7e4503 };

void play_kernel(const char *name, void *const *all_arguments);

#endif
