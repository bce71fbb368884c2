# The objects are apart from the library so that a test can link them over a mock device.
add_library(tilemm_blas_objects OBJECT call.c entry.c gpu.c route.c xerbla.c)
target_include_directories(tilemm_blas_objects PUBLIC ${PROJECT_SOURCE_DIR}/include)

add_library(tilemm_blas SHARED $<TARGET_OBJECTS:tilemm_blas_objects>)
target_link_libraries(tilemm_blas PRIVATE tilemm Threads::Threads m)
set_target_properties(tilemm_blas PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN EXPORT_NAME blas)
install(TARGETS tilemm_blas EXPORT tilemm_targets
        LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT library NAMELINK_COMPONENT development)
