if(NOT TILEMM_OPENCL)
    return()
endif()

tilemm_add_test(opencl_plan plan.c)
tilemm_add_test(opencl_faults faults.c)
tilemm_add_test(opencl_wrap wrap.c)
tilemm_add_test(opencl_drivers drivers.c)
tilemm_add_test(opencl_process process.c)
target_link_libraries(opencl_process PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(opencl_process PRIVATE SHARED_LIBRARY="$<TARGET_FILE:tilemm>")
add_dependencies(opencl_process tilemm)
# The two pytest files run this program.
add_executable(opencl_kernels kernels.c)
target_include_directories(opencl_kernels PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(opencl_kernels PRIVATE tilemm_static m)
tilemm_add_pytest(opencl_cache test_cache.py)
tilemm_add_pytest(opencl_oclgrind test_oclgrind.py)

# PoCL takes a second or two to build each pair of kernel and type, so the run for every change takes each source file
# in every type and each kernel in f32. `tilemm_conformance --device opencl` takes every pair.
set(every_type unforced,vector,packed_medium,direct_small)
tilemm_add_command_test(conformance_opencl tilemm_conformance --device opencl --quick --jobs 1 --kernel ${every_type})
tilemm_add_command_test(conformance_opencl_f32 tilemm_conformance --device opencl --quick --jobs 1 --type f32)
set_tests_properties(conformance_opencl conformance_opencl_f32 opencl_drivers opencl_faults opencl_process opencl_wrap
                     PROPERTIES ENVIRONMENT TILEMM_CACHE_DIR= TIMEOUT 600)
