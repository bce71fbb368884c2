# The library once more, with a cost model that fit.py can change. It builds while fitted.c lacks a kernel's row.
if(TILEMM_WITH_CUDA)
    add_library(tilemm_fit MODULE planner.c $<TARGET_OBJECTS:tilemm_objects>)
    target_include_directories(tilemm_fit PRIVATE $<TARGET_PROPERTY:tilemm_objects,INCLUDE_DIRECTORIES>)
    target_link_libraries(tilemm_fit PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
    if(NOT TILEMM_TESTS)
        set_target_properties(tilemm_fit PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
endif()
