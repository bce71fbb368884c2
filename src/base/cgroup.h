/* The limits that a container or a batch job sets through Linux's control groups, version 1 or 2. Each is the least of
 * the process's own group and those above it, and INT64_MAX if there is none. */
#ifndef TM_CGROUP_H
#define TM_CGROUP_H

#include <stdint.h>

/* The CPU quota, rounded up to whole processors. */
int64_t tm_cgroup_processors(void);

int64_t tm_cgroup_memory_bytes(void);

#endif
