if(NOT TILEMM_OPENCL)
    return()
endif()

tilemm_add_test(opencl_plan plan.c)
tilemm_add_test(opencl_wrap wrap.c)
tilemm_add_test(opencl_kernels kernels.c)
tilemm_add_pytest(opencl_cache test_cache.py)
tilemm_add_pytest(opencl_oclgrind test_oclgrind.py)
