tilemm_add_test(blas_entries entries.c)
target_link_libraries(blas_entries PRIVATE tilemm_blas ${CMAKE_DL_LIBS})
set_target_properties(blas_entries PROPERTIES ENABLE_EXPORTS ON)

# The drop-in's own objects, with the calls that find and open devices led to a mock.
tilemm_add_test(blas_routing routing.c $<TARGET_OBJECTS:tilemm_blas_objects> $<TARGET_OBJECTS:tilemm_shim_objects>)
target_link_libraries(blas_routing PRIVATE mock_backend)
target_link_options(blas_routing PRIVATE
    LINKER:--wrap=tilemm_open,--wrap=tilemm_get_device,--wrap=tilemm_estimate)

tilemm_add_pytest(blas_programs test_programs.py)
tilemm_add_pytest(blas_run test_run.py)
tilemm_add_pytest(blas_netlib test_netlib.py)
tilemm_add_pytest(blas_scalapack test_scalapack.py)

add_executable(blas_gain ${PROJECT_SOURCE_DIR}/bench/blas_gain.c)
target_link_libraries(blas_gain PRIVATE ${CMAKE_DL_LIBS} m)
