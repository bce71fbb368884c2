/* The custom call that tilemm/jax/_primitive.py lowers to. XLA runs it on its own threads, without the GIL, with dense
 * row-major buffers: A, B, then C and the bias if their types are given. */
#include "native.h"

#include <fenv.h>

#include "xla.h"

/* The attributes, in the order of their names: a string, then arrays of 64-bit integers and of doubles. */
enum { DEVICE, INTEGERS, REALS, ATTRIBUTE_COUNT };

/* The integers open with the operands' types. A scalar is a kind and an integer here, and two parts in the reals. */
enum { TRANSPOSES_A = OPERAND_COUNT, TRANSPOSES_B, ACTIVATION, ACCURACY, BATCH_INVARIANT, ALPHA, BETA = ALPHA + 2 };
enum { MODULUS = BETA + 2, REAL_COUNT = 4 }; /* the integers end before the modulus if there is none */

static xla_error *fail(const xla_call *call, tilemm_status status, const char *message) {
    const int code = status == TILEMM_ERROR_ARGUMENT ? XLA_INVALID_ARGUMENT
                     : status == TILEMM_ERROR_MEMORY ? XLA_RESOURCE_EXHAUSTED
                                                     : XLA_INTERNAL;
    xla_new_error error = {{sizeof error, NULL}, message, code};
    return call->api->create_error(&error);
}

static bool succeeded(const xla_call *call, xla_error *error) {
    xla_old_error old = {{sizeof old, NULL}, error};
    if (error) call->api->destroy_error(&old);
    return !error;
}

/* ---- Scratch from XLA's allocator ---- */

typedef struct {
    allocator base;
    const xla_call *call;
    xla_old_memory held;
} xla_allocator;

static void *take_memory(allocator *base, size_t bytes) {
    xla_allocator *self = (xla_allocator *)base;
    xla_new_memory wanted = {{sizeof wanted, NULL}, self->call->context, bytes, 1, NULL};
    if (!succeeded(self->call, self->call->api->allocate(&wanted))) return NULL;
    self->held = (xla_old_memory){{sizeof self->held, NULL}, self->call->context, bytes, wanted.data};
    return wanted.data;
}

static void give_back_memory(allocator *base) {
    xla_allocator *self = (xla_allocator *)base;
    succeeded(self->call, self->call->api->free(&self->held));
}

/* ---- Reading the call ---- */

static bool describe_buffer(const xla_buffer *buffer, int device, operand *array) {
    if (buffer->rank > MOST_DIMENSIONS) return false;
    array->data = buffer->data;
    array->device = device;
    array->dimensions = (int)buffer->rank;
    int64_t stride = 1;
    for (int axis = array->dimensions; axis-- > 0; stride *= buffer->shape[axis]) {
        array->shape[axis] = buffer->shape[axis];
        array->strides[axis] = stride;
    }
    return true;
}

static bool read_operands(const xla_call *call, const int64_t *integers, int device, operand *operands) {
    int64_t inputs = 0;
    for (int index = 0; index < OPERAND_COUNT; index++) {
        begin_operand(index, &operands[index]);
        operands[index].type = (int32_t)integers[index];
        if (!operands[index].type && (index == OPERAND_C || index == OPERAND_BIAS)) continue;
        const xla_buffers *list = index == OPERAND_OUT ? &call->outputs : &call->inputs;
        const int64_t place = index == OPERAND_OUT ? 0 : inputs++;
        if (place >= list->count || !describe_buffer(list->buffers[place], device, &operands[index])) return false;
    }
    if (operands[OPERAND_A].dimensions < 2 || operands[OPERAND_B].dimensions < 2) return false;
    if (integers[TRANSPOSES_A]) transpose_operand(&operands[OPERAND_A]);
    if (integers[TRANSPOSES_B]) transpose_operand(&operands[OPERAND_B]);
    return true;
}

static tilemm_scalar read_scalar(const int64_t *integers, const double *parts) {
    return (tilemm_scalar){.kind = (int32_t)integers[0], .integer = integers[1], .real = parts[0], .imag = parts[1]};
}

static bool read_product(const xla_call *call, int device, product *laid_out) {
    if (call->attributes.count != ATTRIBUTE_COUNT) return false;
    const xla_array *integer_array = call->attributes.values[INTEGERS], *real_array = call->attributes.values[REALS];
    const bool has_modulus = integer_array->count == MODULUS + 1;
    if ((integer_array->count != MODULUS && !has_modulus) || real_array->count != REAL_COUNT) return false;
    const int64_t *integers = integer_array->values;
    const double *reals = real_array->values;
    laid_out->problem = (tilemm_problem){.size = sizeof laid_out->problem,
                                         .flags = integers[BATCH_INVARIANT] ? TILEMM_BATCH_INVARIANT : 0,
                                         .alpha = read_scalar(&integers[ALPHA], &reals[0]),
                                         .beta = read_scalar(&integers[BETA], &reals[2]),
                                         .activation = (int32_t)integers[ACTIVATION],
                                         .accuracy = (int32_t)integers[ACCURACY],
                                         .modulus = has_modulus ? (uint64_t)integers[MODULUS] : 0};
    operand operands[OPERAND_COUNT];
    return read_operands(call, integers, device, operands) && !lay_out_product(operands, laid_out);
}

/* ---- The handlers ---- */

/* When a handler is registered, XLA calls it once to ask for its version. */
static bool gives_metadata(const xla_call *call) {
    const xla_extension *extension = call->header.extensions;
    if (!extension || extension->kind != XLA_METADATA_EXTENSION) return false;
    extension->metadata->version = (xla_version){{sizeof(xla_version), NULL}, XLA_MAJOR, XLA_MINOR};
    extension->metadata->traits = 0;
    return true;
}

static xla_error *handle(const xla_call *call, bool on_gpu) {
    product laid_out;
    if (gives_metadata(call)) return NULL;
    if (!read_product(call, on_gpu ? 0 : HOST, &laid_out))
        return fail(call, TILEMM_ERROR_ARGUMENT, "the call's operands and attributes do not describe a product");

    xla_stream current = {{sizeof current, NULL}, call->context, NULL};
    xla_error *error = on_gpu ? call->api->get_stream(&current) : NULL;
    if (error) return error;
    const xla_string *asked = call->attributes.values[DEVICE];
    char device[64];
    snprintf(device, sizeof device, "%.*s", (int)asked->bytes, asked->text);

    tilemm_queue *queue = NULL;
    xla_allocator memory = {.base = {take_memory, give_back_memory}, .call = call};
    tilemm_status status = on_gpu ? tilemm_wrap("cuda", current.stream, &queue) : tilemm_open(device, &queue);
    if (status == TILEMM_OK) status = run_product(queue, &laid_out, on_gpu ? &memory.base : NULL);
    error = status == TILEMM_OK ? NULL : fail(call, status, tilemm_last_error());
    tilemm_close(queue);
    return error;
}

/* XLA's threads flush subnormal numbers, which tilemm promises to count. */
static xla_error *handle_on_cpu(xla_call *call) {
    fenv_t of_xla;
    fegetenv(&of_xla);
    fesetenv(FE_DFL_ENV);
    xla_error *error = handle(call, false);
    fesetenv(&of_xla);
    return error;
}

static xla_error *handle_on_gpu(xla_call *call) { return handle(call, true); }

PyObject *get_xla_handlers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return Py_BuildValue("{sNsN}", "cpu", PyCapsule_New((void *)handle_on_cpu, NULL, NULL), "CUDA",
                         PyCapsule_New((void *)handle_on_gpu, NULL, NULL));
}
