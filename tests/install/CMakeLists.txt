tilemm_add_pytest(install test_install.py)
