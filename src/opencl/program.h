/* Programs: found in the context, else on disk, else built from source. */
#ifndef TM_OPENCL_PROGRAM_H
#define TM_OPENCL_PROGRAM_H

#include "opencl/context.h"

enum { TM_CL_OPTIONS_BYTES = 320 };

/* `sources` is a static, NULL-ended list. The program belongs to the context. */
tilemm_status tm_cl_get_program(tm_cl_context *context, const char *const *sources, const char *options,
                                cl_program *program);

void tm_cl_release_programs(tm_cl_context *context);

#endif
