/* A short cut for the commonest calls on PyTorch tensors, where Python's share of the work would outlast a small
 * product: factors of one type that the library takes, and no broadcasting of factors but of a matrix B. */
#include "native.h"

static const DLPackExchangeAPI *exchange;

const DLPackExchangeAPI *torch_exchange(void) { return exchange; }

PyObject *attach_torch(PyObject *Py_UNUSED(module), PyObject *tensor_type) {
    exchange = find_exchange(tensor_type);
    find_torch_threads();
    return PyBool_FromLong(exchange != NULL);
}

static tilemm_type type_of(DLDataType type) {
    if (type.lanes != 1) return TILEMM_ABSENT;
    if (type.code == kDLBfloat) return TILEMM_BF16;
    if (type.code == kDLInt) return type.bits == 32 ? TILEMM_I32 : type.bits == 64 ? TILEMM_I64 : TILEMM_ABSENT;
    if (type.code != kDLFloat) return TILEMM_ABSENT;
    return type.bits == 16 ? TILEMM_F16 : type.bits == 32 ? TILEMM_F32 : type.bits == 64 ? TILEMM_F64 : TILEMM_ABSENT;
}

/* Wrappers and lazy zeros have no memory, and weights that are mapped from a file may start on any byte. */
static bool is_readable(const operand *array) {
    return array->data && (uintptr_t)array->data % tilemm_type_size(array->type) == 0;
}

/* False, with no exception, for a tensor that needs the long way. None is absent. */
static bool borrow_tensor(PyObject *tensor, int index, operand *operands) {
    operand *borrowed = &operands[index];
    begin_operand(index, borrowed);
    if (tensor == Py_None) return true;
    DLTensor view;
    if (exchange->dltensor_from_py_object_no_sync(tensor, &view) == 0) borrowed->type = type_of(view.dtype);
    borrowed->exchange = exchange;
    if (borrowed->type && borrowed->type == operands[OPERAND_A].type && describe_tensor(&view, borrowed))
        return borrowed->device == operands[OPERAND_A].device && is_readable(borrowed);
    PyErr_Clear();
    return false;
}

/* Whether `array` has the dimensions of A, and its first `count` sizes. */
static bool opens_like(const operand *array, const operand *a, int count) {
    return array->dimensions == a->dimensions && !memcmp(array->shape, a->shape, (size_t)count * sizeof *a->shape);
}

/* Whether an addend broadcasts to the product, which has the shape of A but for its n columns. */
static bool can_add(const operand *addend, const operand *a, int64_t n) {
    if (!addend->type) return true;
    if (addend->dimensions > a->dimensions) return false;
    for (int from_end = 1; from_end <= addend->dimensions; from_end++) {
        const int64_t size = addend->shape[addend->dimensions - from_end];
        if (size != 1 && size != (from_end == 1 ? n : a->shape[a->dimensions - from_end])) return false;
    }
    return true;
}

static bool shapes_are_plain(const operand *operands) {
    const operand *a = &operands[OPERAND_A], *b = &operands[OPERAND_B], *out = &operands[OPERAND_OUT];
    const int last = a->dimensions - 1;
    if (last < 1 || (b->dimensions != 2 && !opens_like(b, a, last - 1))) return false;
    const int64_t n = b->shape[b->dimensions - 1];
    return a->shape[last] == b->shape[b->dimensions - 2] && can_add(&operands[OPERAND_C], a, n) &&
           can_add(&operands[OPERAND_BIAS], a, n) &&
           (!out->type || (opens_like(out, a, last) && out->shape[last] == n));
}

static bool put(PyObject *tuple, int index, int64_t value) {
    PyObject *number = PyLong_FromLongLong(value);
    return number && PyTuple_SetItem(tuple, index, number) == 0;
}

/* Calls create(shape, strides, dtype) for a dense product, or like.new_empty(shape) if `create` is None. */
static PyObject *create_output(const operand *operands, PyObject *like, PyObject *create, PyObject *dtype) {
    const operand *a = &operands[OPERAND_A], *b = &operands[OPERAND_B];
    PyObject *shape = PyTuple_New(a->dimensions), *strides = PyTuple_New(a->dimensions);
    bool filled = shape && strides;
    uint64_t stride = 1;
    for (int axis = a->dimensions - 1; filled && axis >= 0; axis--) {
        const int64_t size = axis == a->dimensions - 1 ? b->shape[b->dimensions - 1] : a->shape[axis];
        filled = put(shape, axis, size) && put(strides, axis, (int64_t)stride);
        stride *= size ? (uint64_t)size : 1;
    }
    PyObject *out = !filled             ? NULL
                    : create == Py_None ? PyObject_CallMethod(like, "new_empty", "(O)", shape)
                                        : PyObject_CallFunctionObjArgs(create, shape, strides, dtype, NULL);
    Py_XDECREF(shape);
    Py_XDECREF(strides);
    return out;
}

PyObject *multiply_plain(PyObject *const *tensors, PyObject *options, bool transposes_b, bool b_has_planes,
                         PyObject *create, PyObject *dtype) {
    operand operands[OPERAND_COUNT];
    for (int index = 0; index < OPERAND_COUNT; index++)
        if (!borrow_tensor(tensors[index], index, operands)) Py_RETURN_NONE;
    operand *b = &operands[OPERAND_B];
    if (!b->type || b->dimensions < 2) Py_RETURN_NONE;
    if (transposes_b) transpose_operand(b);
    if (b_has_planes) b->flags |= TILEMM_PACKED;
    if (!shapes_are_plain(operands)) Py_RETURN_NONE;

    const bool given = tensors[OPERAND_OUT] != Py_None;
    PyObject *out =
        given ? Py_NewRef(tensors[OPERAND_OUT]) : create_output(operands, tensors[OPERAND_A], create, dtype);
    if (!out) return NULL;
    const bool usable = given || borrow_tensor(out, OPERAND_OUT, operands);
    const int ran = usable ? multiply_operands(operands, NULL, NULL, options, 0, Py_None, Py_None) : 0;
    if (ran > 0) return out;
    Py_DECREF(out);
    return ran < 0 ? NULL : Py_NewRef(Py_None);
}

PyObject *multiply_tensors(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    enum { OPTIONS = OPERAND_COUNT, TRANSPOSES_B, B_HAS_PLANES, CREATE, DTYPE, COUNT };
    if (count != COUNT) return PyErr_Format(PyExc_TypeError, "multiply_tensors takes %d arguments", COUNT);
    if (!exchange) Py_RETURN_NONE;
    return multiply_plain(arguments, arguments[OPTIONS], arguments[TRANSPOSES_B] == Py_True,
                          arguments[B_HAS_PLANES] == Py_True, arguments[CREATE], arguments[DTYPE]);
}
