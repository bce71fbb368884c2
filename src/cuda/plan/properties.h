/* All that the planner knows of a device. */
#ifndef TM_CUDA_PROPERTIES_H
#define TM_CUDA_PROPERTIES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int capability; /* 90 for sm_90 */
    int multiprocessors;
    int shared_bytes; /* the most that one block may have */
    bool has_wgmma;
    double clock_hz, memory_bytes_per_second;
    int64_t l2_bytes;
} tm_device_properties;

/* The clusters of so many blocks that run at once, with `resident` blocks on each multiprocessor. A cluster lies within
 * a group of up to 18 multiprocessors, and a chip's groups vary. */
static inline int64_t tm_clusters_held(const tm_device_properties *properties, int blocks, int64_t resident) {
    if (blocks <= 2) return properties->multiprocessors / blocks * resident;
    return properties->multiprocessors / 18 * (16 * resident / blocks) + 8 * resident / blocks;
}

/* The blocks of a grid that fall to the busiest multiprocessor. */
static inline int64_t tm_busiest_share(const tm_device_properties *properties, int64_t grid, int cluster_blocks) {
    int64_t share = (grid + properties->multiprocessors - 1) / properties->multiprocessors;
    while (share < 32 && tm_clusters_held(properties, cluster_blocks, share) * cluster_blocks < grid) share++;
    return share;
}

#endif
