# Each subfolder registers its own tests with ctest. A test that exits with 77 is reported as skipped.
if(NOT TILEMM_TESTS)
    return()
endif()

find_program(TILEMM_TEST_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/.venv/bin DOC "The Python that runs pytest")

# tilemm_add_command_test(NAME COMMAND...) runs any command as a test.
function(tilemm_add_command_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

# tilemm_add_test(NAME SOURCES...) builds the program NAME, which may use check.h and the library's internal headers.
function(tilemm_add_test name)
    add_executable(${name} ${ARGN})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name} PRIVATE tilemm_static Threads::Threads m)
    tilemm_add_command_test(${name} ${name})
endfunction()

# tilemm_add_pytest(NAME PATH [PYTEST_ARGUMENTS...]) runs a file or folder, with the build folder in $TILEMM_BUILD.
function(tilemm_add_pytest name path)
    get_filename_component(path ${path} ABSOLUTE)
    tilemm_add_command_test(${name} ${TILEMM_TEST_PYTHON} -m pytest -q -rs --tb=short -p no:cacheprovider ${path}
                            --junitxml=${PROJECT_BINARY_DIR}/pytest/${name}.xml ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT TILEMM_BUILD=${PROJECT_BINARY_DIR} LABELS pytest)
endfunction()

file(GLOB areas CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(area ${areas})
    get_filename_component(area ${area} DIRECTORY)
    add_subdirectory(${area})
endforeach()
