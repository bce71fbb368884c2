/* Finding OpenCL devices, and asking what they can do. */
#ifndef TM_OPENCL_DEVICE_H
#define TM_OPENCL_DEVICE_H

#include "opencl/loader.h"
#include "opencl/plan.h"

typedef struct {
    cl_device_id id;
    cl_platform_id platform;
    tm_cl_properties properties;
    tilemm_device_info info;
    bool uses_dispatch; /* every object of its platform opens with a pointer to the driver's functions */
    bool needs_markers; /* its clFinish may wait only for commands that came after the last clFlush */
    char identity[768]; /* changes whenever a built program may be stale */
} tm_cl_device;

/* Devices of all platforms are numbered from 0, GPUs first. */
tilemm_status tm_cl_find_device(int index, cl_device_id *id);

/* -1 for a device that is not listed, such as a sub-device. */
int tm_cl_device_index(cl_device_id id);

/* TILEMM_ERROR_NO_DEVICE, with the reason, for a device that cannot keep the contract. Such a device is not listed. */
tilemm_status tm_cl_read_device(cl_device_id id, tm_cl_device *device);

#endif
