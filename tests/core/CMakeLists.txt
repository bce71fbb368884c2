foreach(test canonical half overlap parallel_for plain queue staging validate)
    tilemm_add_test(core_${test} ${test}.c)
endforeach()

add_library(mock_backend STATIC mock.c)
target_include_directories(mock_backend PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(mock_backend PUBLIC tilemm_static)

add_library(core_samples STATIC sample.c)
target_link_libraries(core_samples PUBLIC mock_backend)
foreach(test canonical overlap queue staging validate)
    target_link_libraries(core_${test} PRIVATE core_samples)
endforeach()

tilemm_add_test(core_indirect indirect.c ../conformance/numbers.c)
target_link_libraries(core_indirect PRIVATE mock_backend)
tilemm_add_command_test(core_indirect_cuda core_indirect cuda)
set_tests_properties(core_indirect_cuda PROPERTIES LABELS gpu)

tilemm_add_pytest(core_manual test_manual.py)
