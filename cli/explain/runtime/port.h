/* The one struct through which a compiled kernel and the machine that runs it (../machine/) talk. This folder is
 * embedded in the program as text, and compiled with each kernel. */
#ifndef EXPLAIN_PORT_H
#define EXPLAIN_PORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EXPLAIN_WARP = 32 };
enum { EXPLAIN_LOAD = 0, EXPLAIN_STORE = 1, EXPLAIN_ATOMIC = 2, EXPLAIN_PIECE = 4 /* one part of a longer copy */ };
enum { EXPLAIN_GLOBAL = 0, EXPLAIN_SHARED = 1 };
enum { EXPLAIN_OPAQUE, EXPLAIN_SIGNED, EXPLAIN_UNSIGNED, EXPLAIN_FLOAT, EXPLAIN_BFLOAT };

typedef struct {
    unsigned x, y, z;
} explain_dim;

/* A parameter, or what it points to, or an array's element. A float4 has 16 bytes and a 4-byte float as its scalar. */
typedef struct {
    bool is_pointer;
    int scalar, scalar_bytes, bytes;
} explain_type;

typedef struct {
    uintptr_t arena, arena_bytes;      /* all global and shared memory lies here */
    uintptr_t last_block, last_access; /* code addresses */
    explain_dim thread, block, block_size, grid_size;

    /* Control flow and accesses, from hooks.c. */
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
    void (*bad_index)(const char *array_type, long index);
    void *(*copy_unseen)(void *to, const void *from, size_t bytes);

    /* An array of `bytes` bytes (0: dynamic shared memory), whose last dimension is `columns` (0: it has only one).
     * `signature` ends with its type and a bracket: "float [16][17]]". */
    void *(*declare)(const void *tag, const char *name, const char *signature, int space, size_t bytes,
                     int element_bytes, size_t columns);
    void (*expect_arguments)(int count);
    void (*bind)(int argument, explain_type type, void *value);
    void (*launch)(void (*kernel)(void *), void *arguments);
} explain_port;

/* The kernel is loaded by a fork of the program that compiled it, so the port's address is known by then. */
#ifdef EXPLAIN_PORT_ADDRESS
#define EXPLAIN_PORT ((explain_port *)EXPLAIN_PORT_ADDRESS)
#endif

#endif
