/* tilemm_sort_choices and tilemm_gather_sum. Each takes four arrays, and then a stream. */
#include "native.h"

enum { ARRAY_COUNT = 4 };

static bool is_dense(const operand *array, int dimensions) {
    if (!array->type || array->dimensions != dimensions) return false;
    int64_t stride = 1;
    bool is_in_order = true;
    for (int axis = dimensions; axis-- > 0; stride *= array->shape[axis])
        is_in_order &= array->shape[axis] == 1 || array->strides[axis] == stride;
    return is_in_order || !stride;
}

static bool are_alike(const operand *one, const operand *other) {
    return one->dimensions == 2 && other->dimensions == 2 && one->shape[0] == other->shape[0] &&
           one->shape[1] == other->shape[1];
}

static PyObject *with_arrays(PyObject *arguments, PyObject *(*run)(const operand *arrays, PyObject *stream)) {
    PyObject *pairs[ARRAY_COUNT], *stream;
    if (!PyArg_ParseTuple(arguments, "OOOOO", &pairs[0], &pairs[1], &pairs[2], &pairs[3], &stream)) return NULL;
    operand arrays[ARRAY_COUNT];
    int held = 0;
    bool is_usable = true;
    for (; is_usable && held < ARRAY_COUNT; held++) {
        is_usable = borrow_operand(pairs[held], OPERAND_A, &arrays[held]);
        if (is_usable && (!arrays->type || (arrays[held].type && arrays[held].device != arrays->device)))
            is_usable = PyErr_Format(PyExc_ValueError, "the arrays are not all on one device") != NULL;
    }
    PyObject *result = is_usable ? run(arrays, stream) : NULL;
    while (held) release_operand(&arrays[--held]);
    return result;
}

static tilemm_status call_sort(tilemm_queue *queue, const void *call) { return tilemm_sort_choices(queue, call); }

static PyObject *sort_arrays(const operand *arrays, PyObject *stream) {
    const operand *chosen = &arrays[0], *ends = &arrays[1], *rows = &arrays[2], *places = &arrays[3];
    if (!is_dense(chosen, 2) || !is_dense(ends, 1) || !is_dense(rows, 1) || !is_dense(places, 2) ||
        ends->type != TILEMM_I32 || rows->type != TILEMM_I32 || places->type != TILEMM_I32 ||
        !are_alike(chosen, places) || rows->shape[0] != chosen->shape[0] * chosen->shape[1])
        return PyErr_Format(PyExc_ValueError, "the arrays do not describe a sort");
    const tilemm_sorting call = {.size = sizeof call,
                                 .type = chosen->type,
                                 .tokens = chosen->shape[0],
                                 .choices = chosen->shape[1],
                                 .groups = ends->shape[0],
                                 .chosen = chosen->data,
                                 .ends = (int32_t *)ends->data,
                                 .rows = (int32_t *)rows->data,
                                 .places = (int32_t *)places->data};
    return run_call(chosen, stream, call_sort, &call);
}

PyObject *sort_choices(PyObject *Py_UNUSED(module), PyObject *arguments) { return with_arrays(arguments, sort_arrays); }

static tilemm_matrix matrix_of(const operand *array) {
    if (!array->type) return (tilemm_matrix){0};
    return (tilemm_matrix){array->data, 0, array->strides[0], array->strides[1], 0, array->type, 0};
}

static tilemm_status call_gather(tilemm_queue *queue, const void *call) { return tilemm_gather_sum(queue, call); }

static PyObject *gather_arrays(const operand *arrays, PyObject *stream) {
    const operand *x = &arrays[0], *places = &arrays[1], *weights = &arrays[2], *out = &arrays[3];
    if (x->dimensions != 2 || !is_dense(places, 2) || places->type != TILEMM_I32 || !is_dense(out, 2) ||
        (weights->type && !are_alike(weights, places)) || out->shape[0] != places->shape[0] ||
        out->shape[1] != x->shape[1])
        return PyErr_Format(PyExc_ValueError, "the arrays do not describe a sum of gathered rows");
    const tilemm_gathering call = {.size = sizeof call,
                                   .m = out->shape[0],
                                   .n = out->shape[1],
                                   .terms = places->shape[1],
                                   .x_rows = x->shape[0],
                                   .x = matrix_of(x),
                                   .places = (const int32_t *)places->data,
                                   .weights = matrix_of(weights),
                                   .d = matrix_of(out)};
    return run_call(x, stream, call_gather, &call);
}

PyObject *gather_sum(PyObject *Py_UNUSED(module), PyObject *arguments) { return with_arrays(arguments, gather_arrays); }
