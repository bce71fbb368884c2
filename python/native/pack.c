/* tilemm_pack, for a stack of matrices and an array of bytes. */
#include "native.h"

static PyObject *pack_arrays(const operand *b, const operand *memory, int accuracy, PyObject *stream) {
    if (!b->type || b->dimensions != 3 || (memory->type && (memory->dimensions != 1 || memory->device != b->device)))
        return PyErr_Format(PyExc_ValueError, "pack takes a stack of matrices, and bytes on its device");
    tilemm_packing call = {sizeof call,
                           accuracy,
                           b->shape[1],
                           b->shape[0] ? b->shape[2] : 0,
                           .b = {b->data, 0, b->strides[1], b->strides[2], b->strides[0], b->type, b->flags},
                           .batch = b->shape[0]};
    if (memory->type) {
        call.memory = memory->data;
        call.bytes = (size_t)memory->shape[0];
    }
    queue_key key;
    if (!choose_queue(b, NULL, stream, &key)) return NULL;
    tilemm_queue *queue = NULL;
    tilemm_status status = take_queue(&key, &queue);
    if (status == TILEMM_OK) {
        PyThreadState *thread = PyEval_SaveThread();
        status = tilemm_pack(queue, &call);
        PyEval_RestoreThread(thread);
    }
    if (status != TILEMM_OK) raise_status(status);
    if (queue) return_queue(&key, queue);
    if (status != TILEMM_OK) return NULL;
    const size_t planes_bytes = (size_t)call.packed.offset * tilemm_type_size(b->type);
    return Py_BuildValue("nLn", (Py_ssize_t)call.bytes, (long long)call.packed.col_stride, (Py_ssize_t)planes_bytes);
}

PyObject *pack(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *b_pair, *memory_pair, *stream, *result = NULL;
    int accuracy = 0;
    if (!PyArg_ParseTuple(arguments, "OOiO", &b_pair, &memory_pair, &accuracy, &stream)) return NULL;
    operand b, memory;
    if (borrow_operand(b_pair, OPERAND_B, &b)) {
        if (borrow_operand(memory_pair, OPERAND_OUT, &memory)) result = pack_arrays(&b, &memory, accuracy, stream);
        release_operand(&memory);
    }
    release_operand(&b);
    return result;
}
