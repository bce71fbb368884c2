/* A strict double of the CUDA driver, built as libcuda.so.1 against the toolkit's own cuda.h.
 *
 * It checks contexts, capture rules, launch and tensor-map limits, and that every address a kernel is given lies in
 * live memory. A broken rule ends the process. Work happens at once, and kernels are played by a plain model (model.c),
 * so results show whether the host code's addresses and passes are right. Device pointers cannot be dereferenced. */
#ifndef DOUBLE_H
#define DOUBLE_H

#include <cuda.h>
#include <stdbool.h>

typedef struct {
    int driver_version, devices;
    int capability, multiprocessors, shared_bytes;
    int context_multiprocessors, most_cluster_blocks; /* of the contexts that are made next; 0: the whole device */
    size_t memory_bytes;
    bool addresses_only; /* memory has no contents and kernels do nothing, so any size is cheap */

    long calls, launches, loads; /* the last counts kernels that were loaded into a context */
    long unseen_frees;           /* of pooled memory, since the host last waited for an event that followed them all */
    long native_elements;        /* that a product by residues has left to the native kernel */
    long unread_flags; /* of rows that the planes could not hold, for which no kernel has yet been sent to fix up */
    long failing_call; /* this call, counted from 1, gives `failure`; one that releases something still does so */
    CUresult failure;
    const char *failed_function;

    long allocations, streams, pools; /* that are live */
    size_t used_bytes;
} double_state;

/* Starts as one H100. Change the device before the first call. */
extern double_state double_driver;

#endif
