# Each drop-in has its own copy of the common code. Neither can be unloaded: it keeps its GPU queue, and the program's
# functions, for the life of the process.
add_library(tilemm_shim_objects OBJECT common/binding.c common/call.c common/record.c common/settings.c)
target_include_directories(tilemm_shim_objects PUBLIC . ${PROJECT_SOURCE_DIR}/include)

# The objects are apart from the library so that a test can link them over a mock device.
function(tilemm_add_drop_in name)
    add_library(tilemm_${name}_objects OBJECT ${ARGN})
    target_link_libraries(tilemm_${name}_objects PRIVATE tilemm_shim_objects)
    add_library(tilemm_${name} SHARED $<TARGET_OBJECTS:tilemm_${name}_objects> $<TARGET_OBJECTS:tilemm_shim_objects>)
    target_link_libraries(tilemm_${name} PRIVATE tilemm Threads::Threads ${CMAKE_DL_LIBS} m)
    target_link_options(tilemm_${name} PRIVATE LINKER:-z,nodelete)
    set_target_properties(tilemm_${name} PROPERTIES
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN EXPORT_NAME ${name})
    install(TARGETS tilemm_${name} EXPORT tilemm_targets
            LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT library NAMELINK_COMPONENT development)
    add_dependencies(tilemm_cli tilemm_${name})

    # A program that calls only LAPACK or cuSOLVER uses none of these names itself, and the linker would drop the library.
    target_link_options(tilemm_${name} INTERFACE LINKER:--no-as-needed)

    # A wheel holds no links. `tilemm run` asks for this name.
    if(SKBUILD)
        install(PROGRAMS $<TARGET_FILE:tilemm_${name}> DESTINATION tilemm/lib
                RENAME libtilemm_${name}.so.${PROJECT_VERSION_MAJOR} COMPONENT python)
        set_target_properties(tilemm_${name} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
    endif()
endfunction()

tilemm_add_drop_in(blas blas/copies.c blas/entry.c blas/gpu.c blas/route.c blas/speed.c blas/take.c blas/xerbla.c)
tilemm_add_drop_in(cublas cublas/attributes.c cublas/entry.c cublas/gain.c cublas/handle.c cublas/lt.c cublas/take.c)
