tilemm_add_pytest(ladder_opencl test_command.py -k "not cuda")
tilemm_add_pytest(ladder_machine_code test_machine_code.py)
tilemm_add_pytest(ladder_cuda test_command.py -k cuda)
set_tests_properties(ladder_cuda PROPERTIES LABELS gpu RUN_SERIAL ON)
