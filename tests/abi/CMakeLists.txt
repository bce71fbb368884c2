tilemm_add_pytest(abi test_abi.py)
