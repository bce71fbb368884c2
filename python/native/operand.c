/* Finds an array's memory, without copying or taking it: the caller's references keep it alive. */
#include "native.h"

static bool check_fit(const operand *borrowed, size_t element_bytes, int dimensions) {
    if (element_bytes == tilemm_type_size(borrowed->type) && dimensions <= MOST_DIMENSIONS) return true;
    PyErr_Format(PyExc_TypeError, "%s has %d dimensions and %zu-byte elements, which cannot be multiplied as %s",
                 borrowed->name, dimensions, element_bytes, tilemm_type_name(borrowed->type));
    return false;
}

bool describe_tensor(const DLTensor *tensor, operand *borrowed) {
    const DLDeviceType place = tensor->device.device_type;
    if (place != kDLCPU && place != kDLCUDAHost && place != kDLCUDA && place != kDLCUDAManaged) {
        PyErr_Format(PyExc_ValueError, "%s is on neither the CPU nor a CUDA device (DLPack device type %d)",
                     borrowed->name, (int)place);
        return false;
    }
    if (!check_fit(borrowed, (size_t)tensor->dtype.bits * tensor->dtype.lanes / 8, tensor->ndim)) return false;
    borrowed->device = place == kDLCUDA || place == kDLCUDAManaged ? tensor->device.device_id : HOST;
    borrowed->data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    borrowed->dimensions = tensor->ndim;
    const int64_t bytes = (int64_t)tilemm_type_size(borrowed->type);
    uint64_t dense = 1;
    for (int axis = tensor->ndim; axis-- > 0; dense *= (uint64_t)tensor->shape[axis]) {
        borrowed->shape[axis] = tensor->shape[axis];
        /* By way of bytes, since CuPy divides a negative stride by the element's size as an unsigned number. */
        const uint64_t stride = tensor->strides ? (uint64_t)tensor->strides[axis] : dense;
        borrowed->strides[axis] = (int64_t)(stride * (uint64_t)bytes) / bytes;
    }
    return true;
}

static bool from_buffer(PyObject *array, bool writable, operand *borrowed) {
    Py_buffer *buffer = &borrowed->buffer;
    if (PyObject_GetBuffer(array, buffer, writable ? PyBUF_STRIDED : PyBUF_STRIDED_RO) < 0) return false;
    borrowed->has_buffer = true;
    if (!check_fit(borrowed, (size_t)buffer->itemsize, buffer->ndim)) return false;
    borrowed->device = HOST;
    borrowed->data = buffer->buf;
    borrowed->dimensions = buffer->ndim;
    for (int axis = 0; axis < buffer->ndim; axis++) {
        borrowed->shape[axis] = buffer->shape[axis];
        borrowed->strides[axis] = buffer->strides[axis] / buffer->itemsize;
    }
    return true;
}

/* The table lives as long as the process, and the last type asked about is remembered. */
const DLPackExchangeAPI *find_exchange(PyObject *type) {
    static PyObject *known_type;
    static const DLPackExchangeAPI *known_table;
    if (type == known_type) return known_table;
    PyObject *capsule = PyObject_GetAttrString(type, "__dlpack_c_exchange_api__");
    const DLPackExchangeAPIHeader *header = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    while (header && header->version.major != DLPACK_MAJOR_VERSION) header = header->prev_api;
    const DLPackExchangeAPI *table = (const DLPackExchangeAPI *)header;
    if (table && !table->dltensor_from_py_object_no_sync) table = NULL;
    PyObject *forgotten = known_type;
    known_type = Py_NewRef(type);
    known_table = table;
    Py_XDECREF(forgotten);
    return table;
}

void begin_operand(int index, operand *borrowed) {
    static const char *const names[OPERAND_NAME_COUNT] = {"a",      "b",       "c",      "bias", "out", "a.scale",
                                                          "a.zero", "b.scale", "b.zero", "ends", "rows"};
    borrowed->name = names[index];
    borrowed->type = TILEMM_ABSENT;
    borrowed->flags = 0;
    borrowed->exchange = NULL;
    borrowed->has_buffer = false;
}

bool borrow_operand(PyObject *pair, int index, operand *borrowed) {
    begin_operand(index, borrowed);
    if (pair == Py_None) return true;
    PyObject *array = PyTuple_GetItem(pair, 0), *number = array ? PyTuple_GetItem(pair, 1) : NULL;
    const long code = number ? PyLong_AsLong(number) : -1;
    if (code < 0 || !tilemm_type_size((tilemm_type)(code % FLAG_WEIGHT))) {
        PyErr_Format(PyExc_TypeError, "%s must be None, or an array and the code of its type", borrowed->name);
        return false;
    }
    borrowed->type = (int32_t)(code % FLAG_WEIGHT);
    borrowed->flags = (uint32_t)(code / FLAG_WEIGHT) & (TILEMM_CONJUGATE | TILEMM_FOUR_BITS | TILEMM_PACKED);

    if (PyCapsule_CheckExact(array)) {
        const DLManagedTensor *managed = PyCapsule_GetPointer(array, "dltensor");
        return managed && describe_tensor(&managed->dl_tensor, borrowed);
    }
    borrowed->exchange = find_exchange((PyObject *)Py_TYPE(array));
    if (!borrowed->exchange) return from_buffer(array, index == OPERAND_OUT, borrowed);
    DLTensor tensor;
    return borrowed->exchange->dltensor_from_py_object_no_sync(array, &tensor) == 0 &&
           describe_tensor(&tensor, borrowed);
}

static void swap_pair(int64_t *pair) {
    const int64_t first = pair[0];
    pair[0] = pair[1];
    pair[1] = first;
}

void transpose_operand(operand *array) {
    swap_pair(&array->shape[array->dimensions - 2]);
    swap_pair(&array->strides[array->dimensions - 2]);
}

void release_operand(operand *borrowed) {
    if (borrowed->has_buffer) PyBuffer_Release(&borrowed->buffer);
}
