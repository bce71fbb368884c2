/* What the peers cuBLAS and cuBLASLt share. Sums keep 32 bits or more, and TF32 is used only when it is asked for. */
#ifndef CLI_BENCH_CUBLAS_H
#define CLI_BENCH_CUBLAS_H

#include "peer.h"

enum { BENCH_CUBLAS_WORKSPACE_BYTES = 64 << 20 };

/* A product in cuBLAS's terms and constants, less its addresses. cuBLAS stores by columns, so it computes the transpose
 * of D, with B first. There is no padding. */
typedef struct {
    long long batch_strides[3];
    int m, n, k, batch;
    int transposes[2], leading[2];
    int input_type, output_type, compute_type, scale_type;
    int has_narrow_output;                     /* only then can partial sums be added in too few bits */
    int scale_modes[2], has_scales, sums_fast; /* of FP8, which only cuBLASLt takes */
    int unused;
} bench_cublas_call;

/* Also gives the addresses of the first factor, the second and the result. It may refuse. */
tilemm_status bench_cublas_call_of(bench_contender *contender, const tilemm_problem *problem, bench_cublas_call *call,
                                   void *addresses[3]);

/* cuBLASLt's symbols are found through it too. */
void *bench_load_cublas(const char *variable);

void bench_print_cublas_version(bench_peer *peer, int version);

#endif
