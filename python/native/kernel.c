/* The kernel that tilemm.torch.enable() gives PyTorch's dispatcher. It remembers what Python decided for each kind of
 * call, so that a product which is passed on, or which takes the short cut, runs no Python. */
#include "native.h"

/* The kernel's settings and a decision are tuples; tilemm/torch/_kernels.py names the same fields. */
enum { DECISIONS, DECIDE, ORIGINAL, MULTIPLY, FIRST_FACTOR, HAS_SHORT_CUT };
enum { COUNTS, OPERATIONS, TAKEN, OPTIONS, CREATE, DTYPE };
enum { MOST_RANK = 3, MOST_DECISIONS = 16384, VECTOR_BYTES = 16 };

/* All that a decision may depend on, of one factor. */
typedef struct {
    DLDataType type;
    int32_t device, rank, address_bits;
    int64_t shape[MOST_RANK], strides[MOST_RANK];
} factor_key;

static bool view_tensor(PyObject *tensor, DLTensor *view) {
    if (torch_exchange()->dltensor_from_py_object_no_sync(tensor, view) == 0) return true;
    PyErr_Clear();
    return false;
}

static bool read_key(PyObject *tensor, factor_key *key) {
    DLTensor view;
    if (!view_tensor(tensor, &view) || view.ndim > MOST_RANK || !view.strides) return false;
    *key = (factor_key){.type = view.dtype,
                        .device = view.device.device_type == kDLCUDA ? view.device.device_id : HOST,
                        .rank = view.ndim,
                        .address_bits = (int32_t)(((uintptr_t)view.data + view.byte_offset) % VECTOR_BYTES)};
    memcpy(key->shape, view.shape, (size_t)view.ndim * sizeof *view.shape);
    memcpy(key->strides, view.strides, (size_t)view.ndim * sizeof *view.strides);
    return true;
}

/* A decision, None for a call that is not a product, or a function that gives a decision. */
static PyObject *recall(PyObject *settings, PyObject *a, PyObject *b) {
    PyObject *decisions = PyTuple_GetItem(settings, DECISIONS), *decide = PyTuple_GetItem(settings, DECIDE);
    factor_key factors[2];
    if (!read_key(a, &factors[0]) || !read_key(b, &factors[1])) return PyObject_CallFunctionObjArgs(decide, a, b, NULL);
    PyObject *key = PyBytes_FromStringAndSize((const char *)factors, sizeof factors);
    if (!key) return NULL;
    PyObject *decision = Py_XNewRef(PyDict_GetItem(decisions, key));
    if (!decision) {
        if (PyDict_Size(decisions) >= MOST_DECISIONS) PyDict_Clear(decisions);
        decision = PyObject_CallFunctionObjArgs(decide, a, b, NULL);
        if (decision && PyDict_SetItem(decisions, key, decision) < 0) Py_CLEAR(decision);
    }
    Py_DECREF(key);
    return decision;
}

/* For a call with at most a vector to add and an `out`. Otherwise, or if it fails, NULL and no exception. */
static PyObject *take_short_cut(PyObject *decision, Py_ssize_t first, PyObject *arguments, PyObject *keywords) {
    const Py_ssize_t keyword_count = keywords ? PyDict_Size(keywords) : 0;
    PyObject *out = keyword_count == 1 ? PyDict_GetItemString(keywords, "out") : NULL;
    PyObject *bias = first ? PyTuple_GetItem(arguments, 0) : Py_None;
    DLTensor view;
    if ((keyword_count && !out) || (first && !(view_tensor(bias, &view) && view.ndim == 1))) return NULL;
    PyObject *const tensors[OPERAND_COUNT] = {PyTuple_GetItem(arguments, first), PyTuple_GetItem(arguments, first + 1),
                                              Py_None, bias, out ? out : Py_None};
    PyObject *result = multiply_plain(tensors, PyTuple_GetItem(decision, OPTIONS), false, false,
                                      PyTuple_GetItem(decision, CREATE), PyTuple_GetItem(decision, DTYPE));
    PyErr_Clear(); /* the long way meets the same error, and knows what to do about it */
    if (result == Py_None) Py_CLEAR(result);
    return result;
}

static PyObject *count_call(PyObject *decision, PyObject *result) {
    if (!result) return NULL;
    double counts[2]; /* calls and operations */
    char *stored = PyByteArray_AsString(PyTuple_GetItem(decision, COUNTS));
    memcpy(counts, stored, sizeof counts);
    counts[0] += 1;
    counts[1] += PyFloat_AsDouble(PyTuple_GetItem(decision, OPERATIONS));
    memcpy(stored, counts, sizeof counts);
    return result;
}

static PyObject *carry_out(PyObject *settings, PyObject *decision, PyObject *arguments, PyObject *keywords) {
    PyObject *original = PyTuple_GetItem(settings, ORIGINAL);
    if (decision == Py_None) return PyObject_Call(original, arguments, keywords);
    if (PyTuple_GetItem(decision, TAKEN) != Py_True)
        return count_call(decision, PyObject_Call(original, arguments, keywords));
    const Py_ssize_t first = PyLong_AsSsize_t(PyTuple_GetItem(settings, FIRST_FACTOR));
    PyObject *result = PyTuple_GetItem(settings, HAS_SHORT_CUT) == Py_True
                           ? take_short_cut(decision, first, arguments, keywords)
                           : NULL;
    if (result) return count_call(decision, result);
    return PyObject_CallFunctionObjArgs(PyTuple_GetItem(settings, MULTIPLY), decision, arguments,
                                        keywords ? keywords : Py_None, NULL);
}

static PyObject *run_kernel(PyObject *settings, PyObject *arguments, PyObject *keywords) {
    const Py_ssize_t first = PyLong_AsSsize_t(PyTuple_GetItem(settings, FIRST_FACTOR));
    PyObject *b = PyTuple_GetItem(arguments, first + 1);
    PyObject *recalled = b ? recall(settings, PyTuple_GetItem(arguments, first), b) : NULL;
    PyObject *decision = recalled && PyCallable_Check(recalled) ? PyObject_CallNoArgs(recalled) : Py_XNewRef(recalled);
    PyObject *result = decision ? carry_out(settings, decision, arguments, keywords) : NULL;
    Py_XDECREF(decision);
    Py_XDECREF(recalled);
    return result;
}

PyObject *make_kernel(PyObject *Py_UNUSED(module), PyObject *settings) {
    static PyMethodDef kernel = {"tilemm_kernel", (PyCFunction)(void (*)(void))run_kernel, METH_VARARGS | METH_KEYWORDS,
                                 NULL};
    if (!torch_exchange()) return PyErr_Format(PyExc_RuntimeError, "this PyTorch has no DLPack exchange table");
    return PyCFunction_New(&kernel, settings);
}
