target_sources(tilemm_objects PRIVATE plain.c)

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
