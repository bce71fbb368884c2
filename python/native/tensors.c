/* A short cut for the commonest calls on PyTorch tensors, where Python's share of the work would outlast a small
 * product: factors of one type that the library takes, and no broadcasting but of a matrix B and a vector bias. */
#include "native.h"

static tilemm_type type_of(DLDataType type) {
    if (type.lanes != 1) return TILEMM_ABSENT;
    if (type.code == kDLBfloat) return TILEMM_BF16;
    if (type.code == kDLInt) return type.bits == 32 ? TILEMM_I32 : type.bits == 64 ? TILEMM_I64 : TILEMM_ABSENT;
    if (type.code != kDLFloat) return TILEMM_ABSENT;
    return type.bits == 16 ? TILEMM_F16 : type.bits == 32 ? TILEMM_F32 : type.bits == 64 ? TILEMM_F64 : TILEMM_ABSENT;
}

/* False, with no exception, for a tensor that needs the long way. None is absent. */
static bool borrow_tensor(const DLPackExchangeAPI *exchange, PyObject *tensor, int index, operand *operands) {
    operand *borrowed = &operands[index];
    begin_operand(index, borrowed);
    if (tensor == Py_None) return true;
    DLTensor view;
    if (exchange->dltensor_from_py_object_no_sync(tensor, &view) == 0) borrowed->type = type_of(view.dtype);
    borrowed->exchange = exchange;
    if (borrowed->type && borrowed->type == operands[OPERAND_A].type && describe_tensor(&view, borrowed)) return true;
    PyErr_Clear();
    return false;
}

/* Whether `array` has the dimensions of A, and its first `count` sizes. */
static bool opens_like(const operand *array, const operand *a, int count) {
    return array->dimensions == a->dimensions && !memcmp(array->shape, a->shape, (size_t)count * sizeof *a->shape);
}

static bool shapes_are_plain(const operand *operands) {
    const operand *a = &operands[OPERAND_A], *b = &operands[OPERAND_B];
    const operand *bias = &operands[OPERAND_BIAS], *out = &operands[OPERAND_OUT];
    const int last = a->dimensions - 1;
    if (last < 1 || (b->dimensions != 2 && !opens_like(b, a, last - 1))) return false;
    const int64_t n = b->shape[b->dimensions - 1];
    return a->shape[last] == b->shape[b->dimensions - 2] &&
           (!bias->type || (bias->dimensions == 1 && bias->shape[0] == n)) &&
           (!out->type || (opens_like(out, a, last) && out->shape[last] == n));
}

static bool put(PyObject *tuple, int index, int64_t value) {
    PyObject *number = PyLong_FromLongLong(value);
    return number && PyTuple_SetItem(tuple, index, number) == 0;
}

/* Calls create(shape, strides, dtype) for a dense product. */
static PyObject *create_output(const operand *a, const operand *b, PyObject *create, PyObject *dtype) {
    PyObject *shape = PyTuple_New(a->dimensions), *strides = PyTuple_New(a->dimensions);
    bool filled = shape && strides;
    uint64_t stride = 1;
    for (int axis = a->dimensions - 1; filled && axis >= 0; axis--) {
        const int64_t size = axis == a->dimensions - 1 ? b->shape[b->dimensions - 1] : a->shape[axis];
        filled = put(shape, axis, size) && put(strides, axis, (int64_t)stride);
        stride *= size ? (uint64_t)size : 1;
    }
    PyObject *out = filled ? PyObject_CallFunctionObjArgs(create, shape, strides, dtype, NULL) : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(strides);
    return out;
}

PyObject *multiply_tensors(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    enum { A, B, BIAS, OUT, OPTIONS, CREATE, DTYPE, COUNT };
    if (count != COUNT) return PyErr_Format(PyExc_TypeError, "multiply_tensors takes %d arguments", COUNT);
    const DLPackExchangeAPI *exchange = find_exchange((PyObject *)Py_TYPE(arguments[A]));
    PyObject *const tensors[OPERAND_COUNT] = {arguments[A], arguments[B], Py_None, arguments[BIAS], arguments[OUT]};
    operand operands[OPERAND_COUNT];
    for (int index = 0; index < OPERAND_COUNT; index++)
        if (!exchange || !borrow_tensor(exchange, tensors[index], index, operands)) Py_RETURN_NONE;
    if (!operands[OPERAND_B].type || !shapes_are_plain(operands)) Py_RETURN_NONE;

    const bool given = arguments[OUT] != Py_None;
    PyObject *out =
        given ? Py_NewRef(arguments[OUT])
              : create_output(&operands[OPERAND_A], &operands[OPERAND_B], arguments[CREATE], arguments[DTYPE]);
    if (!out) return NULL;
    const bool usable = given || borrow_tensor(exchange, out, OPERAND_OUT, operands);
    const int ran = usable ? multiply_operands(operands, arguments[OPTIONS], Py_None, false) : 0;
    if (ran > 0) return out;
    Py_DECREF(out);
    return ran < 0 ? NULL : Py_NewRef(Py_None);
}
