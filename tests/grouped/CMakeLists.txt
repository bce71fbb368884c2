# The products themselves are in the conformance suite.
tilemm_add_test(grouped_refusals refusals.c)
target_link_libraries(grouped_refusals PRIVATE mock_backend)
