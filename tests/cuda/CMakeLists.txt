# These need a CUDA device, and skip without one. They build without the toolkit.
tilemm_add_test(cuda_scenarios main.c driver.c graphs.c memory.c sharing.c streams.c)
target_link_libraries(cuda_scenarios PRIVATE conformance_cases tilemm_static ${CMAKE_DL_LIBS})
set_tests_properties(cuda_scenarios PROPERTIES LABELS gpu RUN_SERIAL ON)
