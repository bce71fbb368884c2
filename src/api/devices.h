/* What the rest of the core knows of the process's devices. */
#ifndef TM_DEVICES_H
#define TM_DEVICES_H

#include <stdbool.h>

/* Whether this process has opened a queue on a device other than the CPU. */
bool tm_gpu_has_started(void);

#endif
