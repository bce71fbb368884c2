#include <cublas_v2.h>

int multiply(cublasHandle_t handle) {
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 0, 0, 0, NULL, NULL, 1, NULL, 1, NULL, NULL, 1);
}
