# The CUDA back end's host code, tested without a GPU: the planner by itself, and the whole library over a double of
# the driver.
tilemm_add_test(cuda_ranges ranges.c)

if(NOT TILEMM_WITH_CUDA)
    foreach(name cuda_planner cuda_over_double cuda_regret)
        tilemm_add_command_test(${name} sh -c "echo 'skipped: built without CUDA' && exit 77")
    endforeach()
    return()
endif()

get_filename_component(nvcc_path ${TILEMM_NVCC} REALPATH)
get_filename_component(nvcc_folder ${nvcc_path} DIRECTORY)
find_path(TILEMM_CUDA_INCLUDE cudaTypedefs.h HINTS ${nvcc_folder}/../include REQUIRED
          PATHS ${nvcc_folder}/../targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)

# It has a folder of its own, where only these tests look.
add_library(driver_double SHARED double/calls.c double/contexts.c double/grouped.c double/launches.c double/memory.c double/model.c
                                 double/experts.c double/quantised.c double/residues.c ../conformance/numbers.c)
set_target_properties(driver_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
                                               LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(driver_double SYSTEM PUBLIC ${TILEMM_CUDA_INCLUDE})
target_include_directories(driver_double PRIVATE ../conformance ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(driver_double PRIVATE IMAGE_FOLDER="${PROJECT_BINARY_DIR}/src/cuda")
target_compile_options(driver_double PRIVATE -O2)
target_link_libraries(driver_double PRIVATE Threads::Threads m)

add_library(double_scenarios OBJECT main.c failures.c products.c residues.c rules.c)
target_include_directories(double_scenarios PRIVATE ${PROJECT_SOURCE_DIR}/tests)
list(JOIN TILEMM_CUDA_ARCHITECTURES " " architectures)
target_compile_definitions(double_scenarios PRIVATE ARCHITECTURES="${architectures}")
target_compile_options(double_scenarios PRIVATE -O1)
target_link_libraries(double_scenarios PUBLIC driver_double conformance_cases Threads::Threads)

add_executable(cuda_over_double)
target_link_libraries(cuda_over_double PRIVATE double_scenarios tilemm)
tilemm_add_command_test(cuda_over_double cuda_over_double)

tilemm_add_command_test(experts_over_double experts cuda)
set_tests_properties(experts_over_double PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR})

# The host code once more under ASan and UBSan. The rest, kernel images included, comes from the static library.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS ${sanitizers})
check_c_source_compiles("int main(void) { return 0; }" TILEMM_HAS_SANITIZERS)
set(layers base job staging lowering quantised api cuda/plan cuda/runtime)
list(TRANSFORM layers REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0/*.c")
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS ${layers})
add_library(checked_host_code OBJECT ${host_sources})
target_include_directories(checked_host_code PUBLIC $<TARGET_PROPERTY:tilemm_objects,INCLUDE_DIRECTORIES>)
target_compile_definitions(checked_host_code PRIVATE $<TARGET_PROPERTY:tilemm_objects,COMPILE_DEFINITIONS>)
target_link_libraries(checked_host_code INTERFACE tilemm_static)
if(TILEMM_HAS_SANITIZERS)
    target_compile_options(checked_host_code PRIVATE -O1 -g1 ${sanitizers})
    target_link_options(checked_host_code INTERFACE ${sanitizers})

    add_executable(cuda_over_double_sanitized)
    target_link_libraries(cuda_over_double_sanitized PRIVATE double_scenarios checked_host_code)
    tilemm_add_command_test(cuda_over_double_sanitized cuda_over_double_sanitized --brief)
endif()

tilemm_add_test(cuda_planner planner.c)
target_link_libraries(cuda_planner PRIVATE checked_host_code conformance_cases)

tilemm_add_pytest(cuda_regret test_regret.py)
