tilemm_add_test(opencl_kernels kernels.c)
