# Grouped products themselves are in the conformance suite.
tilemm_add_test(experts experts.c ../conformance/numbers.c)
tilemm_add_command_test(experts_cuda experts cuda)
set_tests_properties(experts_cuda PROPERTIES LABELS gpu)
