/* The CPU's tiled kernels. Each row has two forms: outer products under its name, and dot products under NAME_dot. */
#ifndef TM_CPU_TABLE_H
#define TM_CPU_TABLE_H

#include "cpu/machine.h"
#include "cpu/routines.h"

typedef struct {
    const char *name;
    const tm_routines *routines;
    uint32_t features; /* that the machine must have */
    uint32_t types;    /* bit 1 << type for each type of A and B that it takes */
    tm_cell cell;      /* TM_CELL_I8_QUAD stands for both kinds of quad */
} tm_cpu_kernel;

/* For each type, the fastest comes first. The rows that multiply limbs come last, the widest instructions first. */
extern const tm_cpu_kernel tm_cpu_kernels[];
extern const int tm_cpu_kernel_count;

#define TM_DOT_SUFFIX "_dot"

static inline bool tm_machine_runs(const tm_machine *machine, const tm_cpu_kernel *kernel) {
    return (machine->features & kernel->features) == kernel->features;
}

static inline bool tm_uses_limbs(const tm_cpu_kernel *kernel) {
    return kernel->types >> TILEMM_I64 & 1 && kernel->cell != TM_CELL_I64;
}

/* AVX2's tiles read one cache line of B at each step. They have less work to hide a wait behind than the others, and
 * instructions to spare for one prefetch. */
static inline bool tm_has_narrow_tiles(const tm_cpu_kernel *kernel) {
    return kernel->routines->vector_bytes == TM_NARROW_VECTOR_BYTES;
}

/* Columns in one vector, and in one tile. */
static inline int tm_lanes(const tm_cpu_kernel *kernel) {
    return kernel->routines->vector_bytes >> __builtin_ctz((unsigned)tm_cell_bytes(kernel->cell));
}

static inline int tm_tile_cols(const tm_cpu_kernel *kernel, bool dot) {
    const int lanes = tm_lanes(kernel), vectors = kernel->routines->tile_vectors;
    return !dot ? lanes * vectors : lanes < vectors ? lanes : vectors;
}

#endif
