target_sources(tilemm_objects PRIVATE plain.c)
target_include_directories(tilemm_objects PUBLIC ${PROJECT_SOURCE_DIR})

# OpenCL builds from one string, so the files are joined. A cl_mem cannot point into the middle of a buffer, so there
# each rung also takes three offsets.
if(TILEMM_OPENCL)
    file(GLOB rungs RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} 0?_*.cu 10_*.cu)
    set(joined "")
    foreach(file ladder.h vectors.h ${rungs})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
        file(READ ${file} text)
        string(REGEX REPLACE "#include [^\n]*" "" text "${text}")
        string(REPLACE "int k) {" "int k, long at_a, long at_b, long at_c) { a += at_a; b += at_b; c += at_c;" text "${text}")
        string(APPEND joined "${text}")
    endforeach()
    file(CONFIGURE OUTPUT ladder.cl CONTENT "@joined@" @ONLY)
    tilemm_embed(tilemm_objects tm_cl_ladder_source ${CMAKE_CURRENT_BINARY_DIR}/ladder.cl)
endif()

# The experiments are programs of their own, for compute capability 8.0 and later. Only this target builds them.
if(TILEMM_WITH_CUDA)
    add_custom_target(ladder_experiments)
    function(ladder_experiment name source)
        set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
        add_custom_command(
            OUTPUT ${program} DEPENDS experiments/${source} DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${name}.d VERBATIM
            COMMAND ${TILEMM_NVCC} -std=c++17 -O3 -gencode=arch=compute_80,code=[compute_80,sm_90] ${ARGN} -MD -MF ${name}.d
                    ${CMAKE_CURRENT_SOURCE_DIR}/experiments/${source} -o ${program})
        add_custom_target(${name}_program DEPENDS ${program})
        add_dependencies(ladder_experiments ${name}_program)
    endfunction()
    ladder_experiment(ladder_panel panel.cu)
    ladder_experiment(ladder_overlap overlap.cu)
    ladder_experiment(ladder_counters counters.cu)
    ladder_experiment(ladder_counters_as_written counters.cu -DAS_WRITTEN)
endif()
