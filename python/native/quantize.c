/* tilemm_quantize, for arrays of three dimensions. */
#include "native.h"

static tilemm_matrix stack_of(const operand *array) {
    return (tilemm_matrix){array->data,       0,           array->strides[1], array->strides[2],
                           array->strides[0], array->type, array->flags};
}

bool lay_out_quantization(const operand *arrays, int64_t block_rows, int64_t block_cols, tilemm_quantization *call) {
    const operand *x = &arrays[QUANTIZED_X], *values = &arrays[QUANTIZED_VALUES], *scale = &arrays[QUANTIZED_SCALE];
    const int64_t sides[] = {1, block_rows, block_cols};
    for (int i = 0; i < QUANTIZED_COUNT; i++)
        if (!arrays[i].type || arrays[i].dimensions != 3 || arrays[i].device != x->device) return false;
    for (int axis = 0; axis < 3; axis++)
        if (values->shape[axis] != x->shape[axis] || scale->shape[axis] != count_blocks(x->shape[axis], sides[axis]))
            return false;
    *call = (tilemm_quantization){
        sizeof *call, 0,           x->shape[1],      x->shape[2],
        x->shape[0],  stack_of(x), stack_of(values), tilemm_scales(stack_of(scale), block_rows, block_cols)};
    if (values->type == TILEMM_E2M1) call->scaling.scale.type = TILEMM_E8M0;
    return true;
}

static tilemm_status call_quantize(tilemm_queue *queue, const void *call) { return tilemm_quantize(queue, call); }

static PyObject *quantize_arrays(const operand *arrays, int64_t block_rows, int64_t block_cols, PyObject *stream) {
    tilemm_quantization call;
    if (!lay_out_quantization(arrays, block_rows, block_cols, &call))
        return PyErr_Format(PyExc_ValueError, "the arrays do not describe a quantization");
    return run_call(arrays, stream, call_quantize, &call);
}

PyObject *quantize(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *pairs[QUANTIZED_COUNT], *stream;
    long long block_rows, block_cols;
    if (!PyArg_ParseTuple(arguments, "OOOLLO", &pairs[0], &pairs[1], &pairs[2], &block_rows, &block_cols, &stream))
        return NULL;
    operand arrays[QUANTIZED_COUNT];
    int held = 0;
    bool borrowed = true;
    for (; borrowed && held < QUANTIZED_COUNT; held++)
        borrowed = borrow_operand(pairs[held], held == QUANTIZED_X ? OPERAND_A : OPERAND_OUT, &arrays[held]);
    PyObject *result = borrowed ? quantize_arrays(arrays, block_rows, block_cols, stream) : NULL;
    while (held) release_operand(&arrays[--held]);
    return result;
}
