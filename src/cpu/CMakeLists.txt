if(EXISTS ${PROJECT_SOURCE_DIR}/src/core/half.h)
    target_sources(tilemm_objects PRIVATE backend.c reference.c ${PROJECT_SOURCE_DIR}/src/core/threads.c)
endif()
