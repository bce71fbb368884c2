# AUTO builds the package if Python's headers and dlpack.h are there.
set(TILEMM_PYTHON OFF CACHE STRING "Build the Python package into python/ of the build folder: ON, OFF or AUTO")
if(NOT TILEMM_PYTHON)
    return()
endif()

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import importlib.util as u; print(u.find_spec('tvm_ffi').submodule_search_locations[0])"
    OUTPUT_VARIABLE header_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(TILEMM_DLPACK_INCLUDE dlpack/dlpack.h HINTS ${header_package}/include NO_CMAKE_SYSTEM_PATH
          NO_SYSTEM_ENVIRONMENT_PATH DOC "The folder that holds dlpack/dlpack.h, version 1.2 or later")
if(NOT Python_FOUND OR NOT TILEMM_DLPACK_INCLUDE)
    set(severity FATAL_ERROR)
    if(TILEMM_PYTHON STREQUAL AUTO)
        set(severity STATUS)
    endif()
    message(${severity} "The Python package needs Python 3.11 or later with its headers (python3-dev), and dlpack.h "
                        "(pip install apache-tvm-ffi, or set TILEMM_DLPACK_INCLUDE)")
    return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/tilemm)
add_library(tilemm_python MODULE native/experts.c native/kernel.c native/module.c native/operand.c native/pack.c
                                 native/product.c native/quantize.c native/queues.c native/tensors.c native/threads.c
                                 native/workspace.c native/xla.c)
target_compile_definitions(tilemm_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(tilemm_python SYSTEM PRIVATE ${TILEMM_DLPACK_INCLUDE})
target_link_libraries(tilemm_python PRIVATE tilemm Python::Module Threads::Threads ${CMAKE_DL_LIBS} m)
set_target_properties(tilemm_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                                               LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tilemm/*.py tilemm/*.pyi tilemm/*.typed)
foreach(module ${modules})
    configure_file(${module} ${PROJECT_BINARY_DIR}/python/${module} COPYONLY)
endforeach()

# A wheel holds no links, so the library goes in once, under the name that the module and the program ask for.
if(SKBUILD)
    install(TARGETS tilemm_python LIBRARY DESTINATION tilemm COMPONENT python)
    install(TARGETS tilemm_cli RUNTIME DESTINATION tilemm/bin COMPONENT python)
    install(PROGRAMS $<TARGET_FILE:tilemm> DESTINATION tilemm/lib RENAME libtilemm.so.${PROJECT_VERSION_MAJOR}
            COMPONENT python)
endif()
