/* A double of cuBLAS, built as libcublas.so.13 and .12. Its handles keep their modes. Its products only note their
 * arguments and give the handle's `status`. cuBLASLt's descriptors need no GPU, and are those of the real library. */
#ifndef TEST_CUBLAS_DOUBLE_H
#define TEST_CUBLAS_DOUBLE_H

#include <stdint.h>

enum { MOST_ARGUMENTS = 22 };

struct cublasContext {
    void *stream;
    int pointer_mode, math_mode, multiprocessors;
    int status;

    int calls, release;
    const char *name;                   /* of the last call */
    uint64_t arguments[MOST_ARGUMENTS]; /* after the handle. Only the low half of an int means anything */
};

#endif
