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

enum { MOST_DIMENSIONS = 64, HOST = -1, FLAG_WEIGHT = 256 };
enum { OPERAND_A, OPERAND_B, OPERAND_C, OPERAND_BIAS, OPERAND_OUT, OPERAND_COUNT };

/* A quantised product has four more operands, and the rows and columns of A's blocks and of B's. */
enum { OPERAND_A_SCALE = OPERAND_COUNT, OPERAND_A_ZERO, OPERAND_B_SCALE, OPERAND_B_ZERO, SCALED_OPERAND_COUNT };
enum { BLOCK_SIDES = 4 };

/* The vectors of a grouped product. */
enum { OPERAND_ENDS = SCALED_OPERAND_COUNT, OPERAND_ROWS, OPERAND_NAME_COUNT };

/* -1 for a side that is not positive. */
static inline int64_t count_blocks(int64_t size, int64_t side) {
    return side > 0 ? size / side + (size % side > 0) : -1;
}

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
 * code is a tilemm_type of the elements' size, plus FLAG_WEIGHT times its flags. Release an operand even if borrowing
 * it failed. */
bool borrow_operand(PyObject *pair, int index, operand *borrowed);
void release_operand(operand *borrowed);

/* The steps of borrowing: an absent operand; then, once its type is set, the rest. */
void begin_operand(int index, operand *borrowed);
bool describe_tensor(const DLTensor *tensor, operand *borrowed);

/* Swaps the last two axes, which the array must have. */
void transpose_operand(operand *array);

/* The C exchange table of an array type, or NULL. Sets no exception. */
const DLPackExchangeAPI *find_exchange(PyObject *type);

/* ---- workspace.c ---- */

/* A framework's device memory, lent for one product. Memory that is given back may still be in use on the product's
 * stream, as the frameworks' allocators allow. Neither function needs the GIL or leaves an exception. */
typedef struct allocator {
    void *(*take)(struct allocator *self, size_t bytes); /* NULL if there is not that much */
    void (*give_back)(struct allocator *self);
} allocator;

/* Memory from the exchange table of an array's type, or else from a Python function that returns a DLPack capsule. */
typedef struct {
    allocator base;
    const operand *like;
    PyObject *function;
    void *held;
} array_allocator;

/* NULL, with no exception, if there is no way to allocate on the device of `like`. `function` may be None. */
allocator *allocate_like(const operand *like, PyObject *function, array_allocator *storage);

/* tilemm_gemm with scratch from `memory`, which may be NULL. Needs no GIL. */
tilemm_status multiply_in_workspace(tilemm_queue *queue, const tilemm_problem *problem, allocator *memory);

/* ---- product.c ---- */

/* One call of the library, repeated over the batch axes that do not fold into its one. */
typedef struct {
    tilemm_problem problem;
    int operand_count, loops;
    int64_t counts[MOST_DIMENSIONS], steps[MOST_DIMENSIONS][SCALED_OPERAND_COUNT];
} product;

/* The gate and the groups. Either vector may be absent, but there are no rows without ends. */
typedef struct {
    int32_t gate;
    operand ends, rows;
} structure;

/* Broadcasts the operands to the output, changing their shapes, and fills the problem's sizes and matrices.
 * Returns an operand whose shape does not fit, or NULL. `blocks` is NULL unless it is quantised, and `form` is NULL
 * for a plain product. Needs no GIL. */
const operand *lay_out_product(operand *operands, const int64_t *blocks, const structure *form, product *laid_out);

/* Whether the output is sure to overlap neither itself nor an input, other than by being C. Sets no exception. */
bool is_output_apart(const operand *operands, int count);

/* Needs no GIL. */
tilemm_status run_product(tilemm_queue *queue, product *laid_out, allocator *memory);

/* ---- module.c ---- */

/* Returns 1 when done, 0 if the output is not apart and nothing was done, and -1 with an exception. */
int multiply_operands(operand *operands, const int64_t *blocks, const structure *form, PyObject *options,
                      uint64_t modulus, PyObject *stream, PyObject *allocate);
PyObject *raise_status(tilemm_status status);

/* Runs function(queue, call) on the queue and the threads of `like`, without the GIL. Gives None, or NULL. */
PyObject *run_call(const operand *like, PyObject *stream, tilemm_status (*function)(tilemm_queue *, const void *),
                   const void *call);

/* ---- experts.c ---- */

PyObject *sort_choices(PyObject *module, PyObject *arguments);
PyObject *gather_sum(PyObject *module, PyObject *arguments);

/* ---- pack.c, quantize.c ---- */

PyObject *pack(PyObject *module, PyObject *arguments);

enum { QUANTIZED_X, QUANTIZED_VALUES, QUANTIZED_SCALE, QUANTIZED_COUNT };

/* False, with no exception, if the arrays do not fit together. Needs no GIL. */
bool lay_out_quantization(const operand *arrays, int64_t block_rows, int64_t block_cols, tilemm_quantization *call);
PyObject *quantize(PyObject *module, PyObject *arguments);

/* ---- tensors.c, kernel.c ---- */

/* The exchange table of PyTorch's tensors. NULL, with no exception, until attach_torch finds one. */
const DLPackExchangeAPI *torch_exchange(void);
PyObject *attach_torch(PyObject *module, PyObject *tensor_type);

/* `tensors` has a tensor or None for each operand. Gives None if the call is not a plain one. */
PyObject *multiply_plain(PyObject *const *tensors, PyObject *options, bool transposes_b, bool b_has_planes,
                         PyObject *create, PyObject *dtype);
PyObject *multiply_tensors(PyObject *module, PyObject *const *arguments, Py_ssize_t count);

PyObject *make_kernel(PyObject *module, PyObject *settings);

/* ---- threads.c ---- */

PyObject *set_num_threads(PyObject *module, PyObject *number);
PyObject *get_num_threads(PyObject *module, PyObject *nothing);
void find_torch_threads(void);

/* Whether products of this array run on PyTorch's threads. Sets no exception. */
bool uses_torch_threads(const operand *array);

/* Gives the queue PyTorch's threads or the library's, until tilemm_set_parallel_for(NULL). Needs no GIL. */
tilemm_status choose_threads(tilemm_queue *queue, bool of_torch);

/* run_product for host arrays, on those threads. Needs no GIL. */
tilemm_status run_on_threads(tilemm_queue *queue, product *laid_out, bool of_torch);

/* ---- xla.c ---- */

PyObject *get_xla_handlers(PyObject *module, PyObject *nothing);
PyObject *get_xla_quantizers(PyObject *module, PyObject *nothing);

/* ---- queues.c ---- */

typedef struct {
    char device[32];
    void *stream;
    bool wraps_stream;
} queue_key;

/* That of the array's device and stream, or for a host array, of `device`, which may be NULL. In module.c. */
bool choose_queue(const operand *a, const char *device, PyObject *stream, queue_key *key);

/* A queue serves one thread at a time, so it leaves the cache while in use. These need the GIL, and set no exception.
 */
tilemm_status take_queue(const queue_key *key, tilemm_queue **queue);
void return_queue(const queue_key *key, tilemm_queue *queue);

/* Closes the idle queues, and trims the CPU and each CUDA device that a queue was ever opened on. */
tilemm_status trim_devices(void);

#endif
