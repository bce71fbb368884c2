/* The module's functions; tilemm/_native.pyi describes them. */
#include "native.h"

/* multiply's arguments after the operands. */
enum { OPTIONS = OPERAND_COUNT, MODULUS, STREAM, ALLOCATE, SCALINGS, STRUCTURE };

PyObject *raise_status(tilemm_status status) {
    PyObject *kind = status == TILEMM_ERROR_ARGUMENT ? PyExc_ValueError
                     : status == TILEMM_ERROR_MEMORY ? PyExc_MemoryError
                                                     : PyExc_RuntimeError;
    PyErr_SetString(kind, tilemm_last_error());
    return NULL;
}

static int read_scalar(PyObject *number, void *scalar) {
    *(tilemm_scalar *)scalar = PyLong_Check(number) ? tilemm_integer(PyLong_AsLongLong(number))
                               : PyComplex_Check(number)
                                   ? tilemm_complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number))
                                   : tilemm_real(PyFloat_AsDouble(number));
    return !PyErr_Occurred();
}

static bool read_options(PyObject *options, tilemm_problem *problem, const char **device) {
    *problem = (tilemm_problem){.size = sizeof *problem, .alpha = tilemm_integer(1)};
    int batch_invariant = 0;
    if (options != Py_None &&
        !PyArg_ParseTuple(options, "O&O&iipz", read_scalar, &problem->alpha, read_scalar, &problem->beta,
                          &problem->activation, &problem->accuracy, &batch_invariant, device))
        return false;
    problem->flags = batch_invariant ? TILEMM_BATCH_INVARIANT : 0;
    return true;
}

static void name_device(int device, char name[32]) {
    if (device == HOST)
        memcpy(name, "cpu", sizeof "cpu");
    else if (device == 0)
        memcpy(name, "cuda:0", sizeof "cuda:0");
    else
        snprintf(name, 32, "cuda:%d", device);
}

static bool check_beside(const operand *a, const operand *other) {
    if (!other->type || other->device == a->device) return true;
    char first[32], second[32];
    name_device(a->device, first);
    name_device(other->device, second);
    PyErr_Format(PyExc_ValueError, "%s is on %s, but %s is on %s", a->name, first, other->name, second);
    return false;
}

static bool check_one_device(const operand *operands, int count, const structure *form) {
    for (const operand *other = operands + 1; other < operands + count; other++)
        if (!check_beside(operands, other)) return false;
    return !form || (check_beside(operands, &form->ends) && check_beside(operands, &form->rows));
}

bool choose_queue(const operand *a, const char *device, PyObject *stream, queue_key *key) {
    *key = (queue_key){.wraps_stream = a->device != HOST};
    name_device(a->device, key->device);
    if (!key->wraps_stream) {
        if (!device || snprintf(key->device, sizeof key->device, "%s", device) < (int)sizeof key->device) return true;
        PyErr_Format(PyExc_ValueError, "there is no device '%s'", device);
        return false;
    }
    if (device && strcmp(device, key->device) != 0 && strcmp(device, "cuda") != 0 && strcmp(device, "auto") != 0) {
        PyErr_Format(PyExc_ValueError, "device is '%s', but the arrays are on %s", device, key->device);
        return false;
    }
    if (stream != Py_None) key->stream = PyLong_AsVoidPtr(stream);
    if (stream == Py_None && a->exchange)
        return a->exchange->current_work_stream(kDLCUDA, a->device, &key->stream) == 0;
    return !PyErr_Occurred();
}

int multiply_operands(operand *operands, const int64_t *blocks, const structure *form, PyObject *options,
                      uint64_t modulus, PyObject *stream, PyObject *allocate) {
    const operand *a = &operands[OPERAND_A];
    const int count = blocks ? SCALED_OPERAND_COUNT : OPERAND_COUNT;
    product laid_out;
    queue_key key;
    const char *device = NULL;
    if (!read_options(options, &laid_out.problem, &device) || !check_one_device(operands, count, form) ||
        !choose_queue(a, device, stream, &key))
        return -1;
    laid_out.problem.modulus = modulus;
    const operand *misfit = lay_out_product(operands, blocks, form, &laid_out);
    if (misfit) {
        PyErr_Format(PyExc_ValueError, "the shape of %s does not fit the product", misfit->name);
        return -1;
    }
    if (!is_output_apart(operands, count)) return 0;

    tilemm_queue *queue = NULL;
    tilemm_status status = take_queue(&key, &queue);
    if (status == TILEMM_OK) {
        array_allocator storage;
        const bool of_torch = uses_torch_threads(a);
        PyThreadState *thread = PyEval_SaveThread();
        status = a->device == HOST ? run_on_threads(queue, &laid_out, of_torch)
                                   : run_product(queue, &laid_out, allocate_like(a, allocate, &storage));
        PyEval_RestoreThread(thread);
    }
    if (status != TILEMM_OK) raise_status(status);
    if (queue) return_queue(&key, queue);
    return status == TILEMM_OK ? 1 : -1;
}

PyObject *run_call(const operand *like, PyObject *stream, tilemm_status (*function)(tilemm_queue *, const void *),
                   const void *call) {
    queue_key key;
    if (!choose_queue(like, NULL, stream, &key)) return NULL;
    tilemm_queue *queue = NULL;
    tilemm_status status = take_queue(&key, &queue);
    if (status == TILEMM_OK) {
        const bool of_torch = uses_torch_threads(like);
        PyThreadState *thread = PyEval_SaveThread();
        if (like->device == HOST) status = choose_threads(queue, of_torch);
        if (status == TILEMM_OK) status = function(queue, call);
        tilemm_set_parallel_for(NULL);
        PyEval_RestoreThread(thread);
    }
    if (status != TILEMM_OK) raise_status(status);
    if (queue) return_queue(&key, queue);
    return status == TILEMM_OK ? Py_NewRef(Py_None) : NULL;
}

/* Release its vectors even if this fails. */
static bool borrow_structure(PyObject *triple, structure *form) {
    PyObject *ends, *rows;
    begin_operand(OPERAND_ENDS, &form->ends);
    begin_operand(OPERAND_ROWS, &form->rows);
    return PyArg_ParseTuple(triple, "iOO", &form->gate, &ends, &rows) &&
           borrow_operand(ends, OPERAND_ENDS, &form->ends) && borrow_operand(rows, OPERAND_ROWS, &form->rows);
}

static PyObject *multiply(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    if (count < SCALINGS || count > STRUCTURE + 1)
        return PyErr_Format(PyExc_TypeError, "multiply takes from %d to %d arguments", SCALINGS, STRUCTURE + 1);
    const bool is_scaled = count > SCALINGS && arguments[SCALINGS] != Py_None;
    if (arguments[OPERAND_A] == Py_None || arguments[OPERAND_B] == Py_None || arguments[OPERAND_OUT] == Py_None)
        return PyErr_Format(PyExc_TypeError, "a, b and out cannot be None");
    const uint64_t modulus = PyLong_AsUnsignedLongLong(arguments[MODULUS]);
    if (PyErr_Occurred()) return NULL;
    PyObject *parts[SCALED_OPERAND_COUNT - OPERAND_COUNT];
    long long sides[BLOCK_SIDES] = {0};
    if (is_scaled && !PyArg_ParseTuple(arguments[SCALINGS], "OOOOLLLL", &parts[0], &parts[1], &parts[2], &parts[3],
                                       &sides[0], &sides[1], &sides[2], &sides[3]))
        return NULL;
    const int64_t blocks[BLOCK_SIDES] = {sides[0], sides[1], sides[2], sides[3]};
    operand operands[SCALED_OPERAND_COUNT];
    int held = 0;
    structure storage, *form = count > STRUCTURE && arguments[STRUCTURE] != Py_None ? &storage : NULL;
    bool borrowed = !form || borrow_structure(arguments[STRUCTURE], form);
    for (; borrowed && held < (is_scaled ? SCALED_OPERAND_COUNT : OPERAND_COUNT); held++)
        borrowed =
            borrow_operand(held < OPERAND_COUNT ? arguments[held] : parts[held - OPERAND_COUNT], held, &operands[held]);
    const int ran = borrowed ? multiply_operands(operands, is_scaled ? blocks : NULL, form, arguments[OPTIONS], modulus,
                                                 arguments[STREAM], arguments[ALLOCATE])
                             : -1;
    while (held) release_operand(&operands[--held]);
    if (form) {
        release_operand(&form->ends);
        release_operand(&form->rows);
    }
    return ran < 0 ? NULL : PyBool_FromLong(ran);
}

static PyObject *get_device(PyObject *Py_UNUSED(module), PyObject *number) {
    const long index = PyLong_AsLong(number);
    if (PyErr_Occurred()) return NULL;
    tilemm_device_info info = {.size = sizeof info};
    PyThreadState *thread = PyEval_SaveThread();
    const tilemm_status status = tilemm_get_device((int)index, &info);
    PyEval_RestoreThread(thread);
    if (status == TILEMM_ERROR_NO_DEVICE) Py_RETURN_NONE;
    if (status != TILEMM_OK) return raise_status(status);
    return Py_BuildValue("sssNK", info.id, info.name, info.details, PyBool_FromLong(info.is_gpu),
                         (unsigned long long)info.memory_bytes);
}

static PyObject *trim(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    const tilemm_status status = trim_devices();
    return status == TILEMM_OK ? Py_NewRef(Py_None) : raise_status(status);
}

static PyObject *version(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return PyUnicode_FromString(tilemm_version());
}

static PyMethodDef functions[] = {
    {"multiply", (PyCFunction)(void (*)(void))multiply, METH_FASTCALL, NULL},
    {"multiply_tensors", (PyCFunction)(void (*)(void))multiply_tensors, METH_FASTCALL, NULL},
    {"pack", pack, METH_VARARGS, NULL},
    {"quantize", quantize, METH_VARARGS, NULL},
    {"sort_choices", sort_choices, METH_VARARGS, NULL},
    {"gather_sum", gather_sum, METH_VARARGS, NULL},
    {"attach_torch", attach_torch, METH_O, NULL},
    {"make_kernel", make_kernel, METH_O, NULL},
    {"get_device", get_device, METH_O, NULL},
    {"get_xla_handlers", get_xla_handlers, METH_NOARGS, NULL},
    {"get_xla_quantizers", get_xla_quantizers, METH_NOARGS, NULL},
    {"set_num_threads", set_num_threads, METH_O, NULL},
    {"get_num_threads", get_num_threads, METH_NOARGS, NULL},
    {"trim", trim, METH_NOARGS, NULL},
    {"version", version, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tilemm._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) { return PyModule_Create(&definition); }
