tilemm_add_pytest(cli_files . --ignore=${CMAKE_CURRENT_SOURCE_DIR}/test_fuzz.py)
tilemm_add_pytest(cli_fuzz test_fuzz.py)
