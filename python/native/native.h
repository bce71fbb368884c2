/* The extension module tilemm._native. The Python side settles types and shapes and makes the output; this side finds
 * the arrays' memory, lays their batches out for the library, and calls it. Functions that return false or NULL have
 * set a Python exception, unless they say otherwise. */
#ifndef TILEMM_NATIVE_H
#define TILEMM_NATIVE_H

#include <Python.h>
#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "tilemm.h"

#if DLPACK_MAJOR_VERSION != 1 || DLPACK_MINOR_VERSION < 2
#error "dlpack.h must be version 1.2 or a later 1.x"
#endif

enum { MOST_DIMENSIONS = 64, HOST = -1, CONJUGATED = 256 };
enum { OPERAND_A, OPERAND_B, OPERAND_C, OPERAND_BIAS, OPERAND_OUT, OPERAND_COUNT };

/* ---- operand.c ---- */

typedef struct {
    const char *name;
    char *data;
    int32_t type; /* TILEMM_ABSENT for None */
    uint32_t flags;
    int device; /* HOST, or a CUDA device's number */
    int dimensions;
    int64_t shape[MOST_DIMENSIONS + 2], strides[MOST_DIMENSIONS + 2]; /* in elements; room for two vectors' axes */
    const DLPackExchangeAPI *exchange;                                /* of the array's type, if it has one */
    bool has_buffer;
    Py_buffer buffer;
} operand;

/* `pair` is None or (array, code). The array is a DLPack capsule, has DLPack's C exchange table, or is a buffer. The
 * code is a tilemm_type of the elements' size, plus CONJUGATED. Release an operand even if borrowing it failed. */
bool borrow_operand(PyObject *pair, int index, operand *borrowed);
void release_operand(operand *borrowed);

/* The steps of borrowing: an absent operand; then, once its type is set, the rest. */
void begin_operand(int index, operand *borrowed);
bool describe_tensor(const DLTensor *tensor, operand *borrowed);

/* The C exchange table of an array type, or NULL. Sets no exception. */
const DLPackExchangeAPI *find_exchange(PyObject *type);

/* ---- product.c ---- */

/* One call of the library, repeated over the batch axes that do not fold into its one. */
typedef struct {
    tilemm_problem problem;
    int loops;
    int64_t counts[MOST_DIMENSIONS], steps[MOST_DIMENSIONS][OPERAND_COUNT];
} product;

/* Broadcasts the operands to the output, changing their shapes, and fills the problem's sizes and matrices. */
bool lay_out_product(operand *operands, product *laid_out);

/* Whether the output is sure to overlap neither itself nor an input, other than by being C. Sets no exception. */
bool is_output_apart(const operand *operands);

/* Needs no GIL. */
tilemm_status run_product(tilemm_queue *queue, product *laid_out);

/* ---- module.c, tensors.c ---- */

/* Returns 1 when done, 0 if the output is not apart and nothing was done, and -1 with an exception. */
int multiply_operands(operand *operands, PyObject *options, PyObject *stream, bool wait);

PyObject *multiply_tensors(PyObject *module, PyObject *const *arguments, Py_ssize_t count);

/* ---- queues.c ---- */

typedef struct {
    char device[32];
    void *stream;
    bool wraps_stream;
} queue_key;

/* A queue serves one thread at a time, so it leaves the cache while in use. All three need the GIL, and set no
 * exception. */
tilemm_status take_queue(const queue_key *key, tilemm_queue **queue);
void return_queue(const queue_key *key, tilemm_queue *queue);
tilemm_status trim_queues(void);

#endif
