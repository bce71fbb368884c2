/* The part of OpenCL 1.2 that this back end calls, found at run time so that neither its headers nor its library are
 * needed to build. The values are the specification's. */
#ifndef TM_OPENCL_LOADER_H
#define TM_OPENCL_LOADER_H

#include "tilemm.h"

typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_bitfield;

enum {
    CL_SUCCESS = 0,
    CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CL_OUT_OF_RESOURCES = -5,
    CL_OUT_OF_HOST_MEMORY = -6,
    CL_MEM_COPY_OVERLAP = -8,
    CL_INVALID_BUFFER_SIZE = -61,

    CL_DEVICE_TYPE_CPU = 1 << 1,
    CL_DEVICE_TYPE_GPU = 1 << 2,
    CL_DEVICE_TYPE_ACCELERATOR = 1 << 3,
    CL_FP_DENORM = 1 << 0,
    CL_FP_INF_NAN = 1 << 1,
    CL_FP_ROUND_TO_NEAREST = 1 << 2,
    CL_FP_FMA = 1 << 5,
    CL_LOCAL = 1,
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1 << 0,
    CL_MEM_READ_WRITE = 1 << 0,
    CL_MEM_WRITE_ONLY = 1 << 1,
    CL_MEM_READ_ONLY = 1 << 2,
    CL_MEM_ALLOC_HOST_PTR = 1 << 4,
    CL_MAP_READ = 1 << 0,
    CL_MAP_WRITE = 1 << 1,
    CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED = 1 << 1,
    CL_MEM_OBJECT_BUFFER = 0x10F0,

    CL_PLATFORM_VERSION = 0x0901,
    CL_PLATFORM_NAME = 0x0902,
    CL_PLATFORM_EXTENSIONS = 0x0904,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
    CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    CL_DEVICE_LOCAL_MEM_TYPE = 0x1022,
    CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    CL_DEVICE_AVAILABLE = 0x1027,
    CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_DEVICE_PROFILE = 0x102E,
    CL_DEVICE_VERSION = 0x102F,
    CL_DEVICE_EXTENSIONS = 0x1030,
    CL_DEVICE_PLATFORM = 0x1031,
    CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
    CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT = 0x103A,
    CL_CONTEXT_PLATFORM = 0x1084,
    CL_QUEUE_CONTEXT = 0x1090,
    CL_QUEUE_DEVICE = 0x1091,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_MEM_TYPE = 0x1100,
    CL_MEM_FLAGS = 0x1101,
    CL_MEM_SIZE = 0x1102,
    CL_MEM_HOST_PTR = 0x1103,
    CL_MEM_CONTEXT = 0x1106,
    CL_MEM_ASSOCIATED_MEMOBJECT = 0x1107,
    CL_MEM_OFFSET = 0x1108,
    CL_PROGRAM_DEVICES = 0x1163,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_WORK_GROUP_SIZE = 0x11B0
};

/* Every query ends in (what, capacity, value, size), and every command in an event list and an event. */
#define TM_CL_QUERY cl_uint, size_t, void *, size_t *
#define TM_CL_EVENTS cl_uint, const void *, void *
#define TM_CL_FUNCTIONS(X)                                                                                             \
    X(cl_int, GetPlatformIDs, cl_uint, cl_platform_id *, cl_uint *)                                                    \
    X(cl_int, GetPlatformInfo, cl_platform_id, TM_CL_QUERY)                                                            \
    X(cl_int, GetDeviceIDs, cl_platform_id, cl_bitfield, cl_uint, cl_device_id *, cl_uint *)                           \
    X(cl_int, GetDeviceInfo, cl_device_id, TM_CL_QUERY)                                                                \
    X(cl_context, CreateContext, const intptr_t *, cl_uint, const cl_device_id *, void *, void *, cl_int *)            \
    X(cl_int, RetainContext, cl_context)                                                                               \
    X(cl_int, ReleaseContext, cl_context)                                                                              \
    X(cl_command_queue, CreateCommandQueue, cl_context, cl_device_id, cl_bitfield, cl_int *)                           \
    X(cl_int, GetCommandQueueInfo, cl_command_queue, TM_CL_QUERY)                                                      \
    X(cl_int, RetainCommandQueue, cl_command_queue)                                                                    \
    X(cl_int, ReleaseCommandQueue, cl_command_queue)                                                                   \
    X(cl_int, Flush, cl_command_queue)                                                                                 \
    X(cl_int, Finish, cl_command_queue)                                                                                \
    X(cl_int, EnqueueMarkerWithWaitList, cl_command_queue, TM_CL_EVENTS)                                               \
    X(cl_mem, CreateBuffer, cl_context, cl_bitfield, size_t, void *, cl_int *)                                         \
    X(cl_int, GetMemObjectInfo, cl_mem, TM_CL_QUERY)                                                                   \
    X(cl_int, ReleaseMemObject, cl_mem)                                                                                \
    X(cl_program, CreateProgramWithSource, cl_context, cl_uint, const char *const *, const size_t *, cl_int *)         \
    X(cl_program, CreateProgramWithBinary, cl_context, cl_uint, const cl_device_id *, const size_t *, void *const *,   \
      cl_int *, cl_int *)                                                                                              \
    X(cl_int, BuildProgram, cl_program, cl_uint, const cl_device_id *, const char *, void *, void *)                   \
    X(cl_int, GetProgramInfo, cl_program, TM_CL_QUERY)                                                                 \
    X(cl_int, GetProgramBuildInfo, cl_program, cl_device_id, TM_CL_QUERY)                                              \
    X(cl_int, ReleaseProgram, cl_program)                                                                              \
    X(cl_kernel, CreateKernel, cl_program, const char *, cl_int *)                                                     \
    X(cl_int, GetKernelWorkGroupInfo, cl_kernel, cl_device_id, TM_CL_QUERY)                                            \
    X(cl_int, SetKernelArg, cl_kernel, cl_uint, size_t, const void *)                                                  \
    X(cl_int, ReleaseKernel, cl_kernel)                                                                                \
    X(cl_int, EnqueueNDRangeKernel, cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *,              \
      const size_t *, TM_CL_EVENTS)                                                                                    \
    X(cl_int, EnqueueReadBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, TM_CL_EVENTS)              \
    X(cl_int, EnqueueWriteBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t, const void *, TM_CL_EVENTS)       \
    X(cl_int, EnqueueCopyBuffer, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, TM_CL_EVENTS)               \
    X(void *, EnqueueMapBuffer, cl_command_queue, cl_mem, cl_uint, cl_bitfield, size_t, size_t, TM_CL_EVENTS,          \
      cl_int *)                                                                                                        \
    X(cl_int, EnqueueUnmapMemObject, cl_command_queue, cl_mem, void *, TM_CL_EVENTS)                                   \
    X(cl_int, EnqueueMigrateMemObjects, cl_command_queue, cl_uint, const cl_mem *, cl_bitfield, TM_CL_EVENTS)

typedef struct {
#define TM_CL_MEMBER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
    TM_CL_FUNCTIONS(TM_CL_MEMBER)
#undef TM_CL_MEMBER
} tm_cl_functions;

/* Filled once tm_cl_load has succeeded. */
extern tm_cl_functions tm_cl;

tilemm_status tm_cl_load(void);

/* Fails in a child that was forked after tm_cl_load. It lacks the driver's threads, so any call could hang. */
tilemm_status tm_cl_check_process(void);

/* TILEMM_OK for CL_SUCCESS; otherwise fails with "OpenCL could not ACTION" and the code's name. */
tilemm_status tm_cl_check(cl_int code, const char *action);

#endif
