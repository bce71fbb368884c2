/* The custom call that tilemm/jax/_primitive.py lowers to. XLA runs it on its own threads, without the GIL, with dense
 * row-major buffers: A, B, then C, the bias, and any scales and zero points, if their types are given. The
 * ends and the rows of a grouped product come last. */
#include "native.h"

#include <fenv.h>

#include "xla.h"

/* The attributes, in the order of their names: a string, then arrays of 64-bit integers and of doubles. A plain
 * product lacks the last, whose integers are the gate and the number of vectors. */
enum { DEVICE, INTEGERS, REALS, STRUCTURE };

/* The integers open with the operands' types. A scalar is a kind and an integer here, and two parts in the reals. */
enum { TRANSPOSES_A = OPERAND_COUNT, TRANSPOSES_B, ACTIVATION, ACCURACY, BATCH_INVARIANT, ALPHA, BETA = ALPHA + 2 };
enum { MODULUS = BETA + 2, REAL_COUNT = 4 }; /* the integers end before the modulus if there is none */

/* A quantised product's go on, with the types of its further operands and the sides of its blocks. */
enum { SCALING_TYPES = MODULUS + 1, BLOCKS = SCALING_TYPES + SCALED_OPERAND_COUNT - OPERAND_COUNT };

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

static bool read_operands(const xla_call *call, const int64_t *integers, int device, operand *operands, int count) {
    int64_t inputs = 0;
    for (int index = 0; index < count; index++) {
        begin_operand(index, &operands[index]);
        operands[index].type =
            (int32_t)(integers[index < OPERAND_COUNT ? index : SCALING_TYPES + index - OPERAND_COUNT] % FLAG_WEIGHT);
        if (!operands[index].type && index > OPERAND_B && index != OPERAND_OUT) continue;
        const xla_buffers *list = index == OPERAND_OUT ? &call->outputs : &call->inputs;
        const int64_t place = index == OPERAND_OUT ? 0 : inputs++;
        if (place >= list->count || !describe_buffer(list->buffers[place], device, &operands[index])) return false;
    }
    if (operands[OPERAND_A].dimensions <= integers[TRANSPOSES_A] ||
        operands[OPERAND_B].dimensions <= integers[TRANSPOSES_B])
        return false;
    if (integers[TRANSPOSES_A]) transpose_operand(&operands[OPERAND_A]);
    if (integers[TRANSPOSES_B]) transpose_operand(&operands[OPERAND_B]);
    return true;
}

static tilemm_scalar read_scalar(const int64_t *integers, const double *parts) {
    return (tilemm_scalar){.kind = (int32_t)integers[0], .integer = integers[1], .real = parts[0], .imag = parts[1]};
}

static bool read_structure(const xla_call *call, int device, structure *form) {
    const xla_array *integer_array = call->attributes.values[STRUCTURE];
    const int64_t *integers = integer_array->values;
    operand *const vectors[] = {&form->ends, &form->rows};
    if (integer_array->count != 2 || integers[1] > call->inputs.count) return false;
    form->gate = (int32_t)integers[0];
    for (int i = 0; i < 2; i++) {
        begin_operand(OPERAND_ENDS + i, vectors[i]);
        if (i >= integers[1]) continue;
        vectors[i]->type = TILEMM_I32;
        if (!describe_buffer(call->inputs.buffers[call->inputs.count - integers[1] + i], device, vectors[i]))
            return false;
    }
    return true;
}

static bool read_product(const xla_call *call, int device, product *laid_out) {
    structure storage, *form = call->attributes.count == STRUCTURE + 1 ? &storage : NULL;
    if (form ? !read_structure(call, device, form) : call->attributes.count != STRUCTURE) return false;
    const xla_array *integer_array = call->attributes.values[INTEGERS], *real_array = call->attributes.values[REALS];
    const bool is_scaled = integer_array->count == BLOCKS + BLOCK_SIDES;
    const bool has_modulus = is_scaled || integer_array->count == MODULUS + 1;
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
    operand operands[SCALED_OPERAND_COUNT];
    return read_operands(call, integers, device, operands, is_scaled ? SCALED_OPERAND_COUNT : OPERAND_COUNT) &&
           !lay_out_product(operands, is_scaled ? &integers[BLOCKS] : NULL, form, laid_out);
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

/* Its one attribute has the types of x and of the values, and the sides of a block. */
static bool read_quantization(const xla_call *call, int device, tilemm_quantization *quantization) {
    if (call->attributes.count != 1 || call->inputs.count != 1 || call->outputs.count != 2) return false;
    const xla_array *integer_array = call->attributes.values[0];
    const int64_t *integers = integer_array->values;
    operand arrays[QUANTIZED_COUNT];
    for (int i = 0; i < QUANTIZED_COUNT; i++) {
        const xla_buffer *buffer = i == QUANTIZED_X ? call->inputs.buffers[0] : call->outputs.buffers[i - 1];
        if (integer_array->count != 4 || !describe_buffer(buffer, device, &arrays[i])) return false;
        arrays[i].type = i == QUANTIZED_SCALE ? TILEMM_F32 : (int32_t)(integers[i] % FLAG_WEIGHT);
        arrays[i].flags = i == QUANTIZED_VALUES ? (uint32_t)(integers[i] / FLAG_WEIGHT) : 0;
    }
    return lay_out_quantization(arrays, integers[2], integers[3], quantization);
}

static xla_error *handle_quantize(const xla_call *call, bool on_gpu) {
    tilemm_quantization quantization;
    if (gives_metadata(call)) return NULL;
    if (!read_quantization(call, on_gpu ? 0 : HOST, &quantization))
        return fail(call, TILEMM_ERROR_ARGUMENT, "the call's operands and attributes do not describe a quantization");
    xla_stream current = {{sizeof current, NULL}, call->context, NULL};
    xla_error *error = on_gpu ? call->api->get_stream(&current) : NULL;
    if (error) return error;
    tilemm_queue *queue = NULL;
    tilemm_status status = on_gpu ? tilemm_wrap("cuda", current.stream, &queue) : TILEMM_OK;
    if (status == TILEMM_OK) status = tilemm_quantize(queue, &quantization);
    error = status == TILEMM_OK ? NULL : fail(call, status, tilemm_last_error());
    tilemm_close(queue);
    return error;
}

/* XLA's threads flush subnormal numbers, which tilemm promises to count. */
static xla_error *with_subnormals(xla_error *handler(const xla_call *, bool), const xla_call *call) {
    fenv_t of_xla;
    fegetenv(&of_xla);
    fesetenv(FE_DFL_ENV);
    xla_error *error = handler(call, false);
    fesetenv(&of_xla);
    return error;
}

static xla_error *handle_on_cpu(xla_call *call) { return with_subnormals(handle, call); }
static xla_error *handle_on_gpu(xla_call *call) { return handle(call, true); }
static xla_error *quantize_on_cpu(xla_call *call) { return with_subnormals(handle_quantize, call); }
static xla_error *quantize_on_gpu(xla_call *call) { return handle_quantize(call, true); }

static PyObject *by_platform(xla_error *on_cpu(xla_call *), xla_error *on_gpu(xla_call *)) {
    return Py_BuildValue("{sNsN}", "cpu", PyCapsule_New((void *)on_cpu, NULL, NULL), "CUDA",
                         PyCapsule_New((void *)on_gpu, NULL, NULL));
}

PyObject *get_xla_handlers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return by_platform(handle_on_cpu, handle_on_gpu);
}

PyObject *get_xla_quantizers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return by_platform(quantize_on_cpu, quantize_on_gpu);
}
