/* The way of a cuBLAS call. entry.c and lt.c turn it into a request, for which gain.c says whether tilemm would win,
 * and take.c runs it on the program's stream. Any other call goes on to the program's own cuBLAS. */
#ifndef CUBLAS_TAKE_H
#define CUBLAS_TAKE_H

#include "common/binding.h"
#include "common/record.h"
#include "cublas/abi.h"

enum { CUBLAS_PASS_ON = -1 }; /* in place of a cuBLAS status */

typedef struct {
    const char *symbol;
    const shim_call *call;
    tilemm_problem problem; /* but for its scalars and accuracy */
    int compute_type, pointer_mode;
    void *stream;
} cublas_request;

/* While the program's cuBLAS has this thread's call. What it calls meanwhile is its own business. */
extern SHIM_THREAD_LOCAL bool cublas_is_passing_on;

/* SHIM_ON_GPU if the call is worth taking, else why not. Of the problem, it needs only A and B. */
shim_outcome cublas_weigh(const cublas_request *request);

/* Each records its verdict, and gives a cuBLAS status or CUBLAS_PASS_ON. */
int cublas_take(cublas_request *request);
int cublas_pass_on(const char *symbol, const shim_call *call, shim_outcome outcome, const char *reason);

/* For a program that has no such function: says so, and gives a status. */
int cublas_report_missing(const char *symbol);

/* Whether TILEMM_DEVICE asks for every call that tilemm can do. */
static inline bool cublas_is_forced(void) { return strncmp(shim_settings.device, "cuda", 4) == 0; }

/* TILEMM_ABSENT for a type that tilemm lacks. */
tilemm_type cublas_type(int data_type);

/* The type of alpha and beta; TILEMM_ABSENT unless cuBLAS and tilemm both have this combination. */
tilemm_type cublas_scale_type(const tilemm_problem *problem, int compute_type);

/* A cublasOperation_t as a shim_call has it. */
static inline int cublas_transposition(int operation) {
    return operation >= 0 && operation <= 2 ? SHIM_PLAIN + operation : 0;
}

#endif
