# The experiments are programs of their own, for compute capability 8.0 and later. Only this target builds them.
if(TILEMM_WITH_CUDA)
    add_custom_target(ladder_experiments)
    function(ladder_experiment name source)
        set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
        add_custom_command(
            OUTPUT ${program} DEPENDS experiments/${source} DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${name}.d VERBATIM
            COMMAND ${TILEMM_NVCC} -std=c++17 -O3 -I${PROJECT_SOURCE_DIR}/src
                    -gencode=arch=compute_80,code=[compute_80,sm_90] ${ARGN} -MD -MF ${name}.d
                    ${CMAKE_CURRENT_SOURCE_DIR}/experiments/${source} -o ${program})
        add_custom_target(${name}_program DEPENDS ${program})
        add_dependencies(ladder_experiments ${name}_program)
    endfunction()
    ladder_experiment(ladder_panel panel.cu)
    ladder_experiment(ladder_overlap overlap.cu)
    ladder_experiment(ladder_counters counters.cu)
    ladder_experiment(ladder_counters_as_written counters.cu -DAS_WRITTEN)
endif()
