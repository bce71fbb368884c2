/* The one struct through which compiled code and whatever runs it (../fibres/, ../ptx/, ../timing/) talk. This folder
 * is embedded in the program as text, and compiled with each kernel. */
#ifndef EXPLAIN_PORT_H
#define EXPLAIN_PORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EXPLAIN_WARP = 32 };
enum {
    EXPLAIN_LOAD = 0,
    EXPLAIN_STORE = 1,
    EXPLAIN_ATOMIC = 2,
    EXPLAIN_PIECE = 4, /* one part of a longer copy */
    EXPLAIN_VOLATILE = 8,
    EXPLAIN_SAME_VALUE = 16, /* a store that leaves the memory as it is */
    EXPLAIN_BYPASSES_L1 = 32 /* cp.async.cg */
};
enum { EXPLAIN_GLOBAL = 0, EXPLAIN_SHARED = 1 };
enum { EXPLAIN_OPAQUE, EXPLAIN_SIGNED, EXPLAIN_UNSIGNED, EXPLAIN_FLOAT, EXPLAIN_BFLOAT, EXPLAIN_E4M3, EXPLAIN_E5M2 };

/* An H100's limits. */
enum { EXPLAIN_MOST_STATIC_BYTES = 48 << 10, EXPLAIN_MOST_SHARED_BYTES = 227 << 10, EXPLAIN_MULTIPROCESSORS = 132 };

typedef struct {
    unsigned x, y, z;
} explain_dim;

/* A parameter, or what it points to, or an array's element. A float4 has 16 bytes and a 4-byte float as its scalar. */
typedef struct {
    int is_pointer, scalar, scalar_bytes, bytes, alignment;
} explain_type;

typedef struct {
    explain_dim grid, block, cluster; /* a cluster of zeros: as the kernel says */
    int64_t shared_bytes;             /* dynamic */
} explain_geometry;

/* The arguments of cuTensorMapEncodeTiled. */
typedef struct {
    void *address;
    int data_type, rank, interleave, swizzle, promotion, fills_with_nan;
    uint64_t sizes[5], strides[4];
    uint32_t box[5], steps[5];
} explain_tensor;

typedef struct {
    uintptr_t arena, arena_bytes;      /* all global and shared memory lies here, and private arrays that are guarded */
    uintptr_t last_block, last_access; /* code addresses */
    explain_dim thread, block;
    explain_geometry geometry;

    /* ---- For a kernel that g++ compiled ---- */

    /* Control flow and accesses, from hooks.h. */
    void (*access)(uintptr_t address, int bytes, int flags, uintptr_t pc);
    void (*loop)(uintptr_t pc);
    void (*enter)(uintptr_t caller);
    void (*leave)(void);

    /* Returns the number of threads whose `vote` was true. */
    int (*barrier)(bool vote);
    /* Waits for the lanes in `mask` (0: those that arrive together), and returns them and each one's `value`. */
    unsigned (*exchange)(unsigned mask, uint64_t value, uint64_t *values, bool orders_memory);
    void (*fence)(void);
    void (*trap)(const char *why);
    void (*refuse)(const char *why);
    void (*bad_index)(const char *array_type, long index);
    void (*bound_block)(unsigned most_threads, explain_dim required); /* 0 for no such limit */
    void *(*copy_unseen)(void *to, const void *from, size_t bytes);

    /* An array of `bytes` bytes (0: dynamic shared memory), whose last dimension is `columns` (0: it has only one).
     * `signature` ends with its type and a bracket: "float [16][17]]". */
    void *(*declare)(const void *tag, const char *name, const char *signature, int space, size_t bytes,
                     int element_bytes, size_t columns);
    /* A copy of a thread's private array, in a place where an access outside it shows. */
    void *(*guard)(void *array, size_t bytes, int element_bytes, const char *name);

    /* ---- For start.hpp ---- */

    void (*configure)(explain_geometry geometry); /* fills the gaps in `geometry` above */
    void (*bind)(int argument, explain_type type, void *value);
    void (*start)(void (*call)(void *), void *arguments);

    /* ---- For host code that nvcc compiled, from host.h ---- */

    void (*launch)(const char *entry, explain_geometry geometry, void **parameters);
    void (*allow_shared)(const char *entry, int bytes);
    bool (*encode)(void *map, const explain_tensor *tensor);
    void *(*allocate)(size_t bytes);
    void (*copy)(void *to, const void *from, size_t bytes);
    void (*fill)(void *to, int value, size_t bytes);
} explain_port;

/* The code is loaded by the program that compiled it, or by a fork of that, so the port's address is known by then. */
#ifdef EXPLAIN_PORT_ADDRESS
#define EXPLAIN_PORT ((explain_port *)EXPLAIN_PORT_ADDRESS)
#endif

#endif
