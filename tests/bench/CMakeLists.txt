function(bench_add_preload name source)
    add_library(${name} SHARED ${source})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET default
                                             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

bench_add_preload(bench_faults faults.c)

# The mock bears the driver's name, so that dlopen finds it once it is preloaded.
find_path(TILEMM_CUBLAS_HEADERS cublas_v2.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(TILEMM_CUBLAS_HEADERS AND NOT CMAKE_CROSSCOMPILING)
    bench_add_preload(bench_mock_cuda mock_cuda.c)
    target_include_directories(bench_mock_cuda SYSTEM PRIVATE ${TILEMM_CUBLAS_HEADERS})
    set_target_properties(bench_mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
endif()

tilemm_add_pytest(bench .)
