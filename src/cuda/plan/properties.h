/* All that the planner knows of a device. */
#ifndef TM_CUDA_PROPERTIES_H
#define TM_CUDA_PROPERTIES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tm_model tm_model;

typedef struct {
    int capability;                           /* 90 for sm_90 */
    int multiprocessors, most_cluster_blocks; /* that a context may use; a part of a device may have fewer */
    int shared_bytes;                         /* the most that one block may have */
    bool has_wgmma;
    double clock_hz, memory_bytes_per_second;
    int64_t l2_bytes;
    const tm_model *model; /* the constants of the cost model */
} tm_device_properties;

/* The clusters of so many blocks that run at once, with `resident` blocks on each multiprocessor. A cluster lies within
 * a group of up to 18 multiprocessors, and a chip's groups vary. */
static inline int tm_clusters_held(const tm_device_properties *properties, int blocks, int resident) {
    if (blocks <= 2) return (properties->multiprocessors >> (blocks - 1)) * resident;
    return properties->multiprocessors / 18 * (16 * resident / blocks) + 8 * resident / blocks;
}

/* The blocks of a grid that fall to the busiest multiprocessor. */
static inline int64_t tm_busiest_share(const tm_device_properties *properties, int64_t grid, int cluster_blocks) {
    int64_t share = (grid + properties->multiprocessors - 1) / properties->multiprocessors;
    while (cluster_blocks > 1 && share < 32 &&
           (int64_t)tm_clusters_held(properties, cluster_blocks, (int)share) * cluster_blocks < grid)
        share++;
    return share;
}

#endif
