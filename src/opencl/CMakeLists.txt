# OpenCL is opened at run time, and its kernels are built there from the source that is embedded here.
if(NOT TILEMM_OPENCL)
    return()
endif()

target_compile_definitions(tilemm_objects PRIVATE TM_WITH_OPENCL)
target_sources(tilemm_objects PRIVATE
    backend.c buffers.c cache.c context.c device.c ladder.c launch.c loader.c memory.c plan.c program.c queue.c table.c)

tilemm_embed(tilemm_objects tm_cl_arguments_source kernels/arguments.h)
foreach(name values finish pack tiled vector)
    tilemm_embed(tilemm_objects tm_cl_${name}_source kernels/${name}.cl)
endforeach()
