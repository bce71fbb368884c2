target_sources(tilemm_cli PRIVATE ladder.c)

# The module of bf16 rungs. It leaves the driver's cuTensorMapEncodeTiled undefined, so that it links without a driver.
if(TILEMM_WITH_CUDA)
    file(GLOB rungs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/ladder/bf16/*.cu)
    foreach(source ${rungs} ${CMAKE_CURRENT_SOURCE_DIR}/bf16_rungs.cu)
        get_filename_component(name ${source} NAME_WE)
        set(flags -gencode=arch=compute_80,code=[compute_80,sm_80,sm_90])
        if(name MATCHES "^1[6-9]")
            set(flags -gencode=arch=compute_90a,code=sm_90a)
        endif()
        if(TILEMM_WERROR)
            list(APPEND flags -Werror=all-warnings)
        endif()
        add_custom_command(
            OUTPUT ${name}.o DEPENDS ${source} DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${name}.d VERBATIM
            COMMAND ${TILEMM_NVCC} -std=c++17 -O3 ${flags} -Xcompiler=-fPIC -I${PROJECT_SOURCE_DIR}/include -MD -MF
                    ${name}.d -c ${source} -o ${name}.o)
        list(APPEND objects ${name}.o)
    endforeach()
    set(module ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tilemm_ladder.so)
    add_custom_command(OUTPUT ${module} DEPENDS ${objects} VERBATIM
                       COMMAND ${TILEMM_NVCC} -shared -arch=sm_80 ${objects} -o ${module})
    add_custom_target(tilemm_ladder DEPENDS ${module})
    add_dependencies(tilemm_cli tilemm_ladder)
    install(FILES ${module} DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT cli)
    install(FILES ${module} DESTINATION tilemm/lib COMPONENT python EXCLUDE_FROM_ALL)
endif()
