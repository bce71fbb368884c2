# Quantised products themselves are in the conformance suite.
tilemm_add_test(quantised_refusals refusals.c)

tilemm_add_test(quantize quantize.c ../conformance/numbers.c)
tilemm_add_command_test(quantize_cuda quantize cuda)
set_tests_properties(quantize_cuda PROPERTIES LABELS gpu)
