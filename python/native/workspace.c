/* Scratch from the arrays' own framework, whose cache may hold all of the device's free memory. */
#include "native.h"

/* A framework that cannot lend this much has nothing to lend, and the library's own pool gets a turn. */
enum { LEAST_BYTES = 1 << 20 };

static void ignore_error(void *context, const char *kind, const char *message) {
    (void)context, (void)kind, (void)message;
}

static void *take_tensor(allocator *base, size_t bytes) {
    array_allocator *self = (array_allocator *)base;
    int64_t size = (int64_t)bytes;
    DLTensor wanted = {.device = {kDLCUDA, self->like->device}, .ndim = 1, .dtype = {kDLUInt, 8, 1}, .shape = &size};
    DLManagedTensorVersioned *made = NULL;
    if (self->like->exchange->managed_tensor_allocator(&wanted, &made, NULL, ignore_error) != 0) return NULL;
    self->held = made;
    return (char *)made->dl_tensor.data + made->dl_tensor.byte_offset;
}

static void give_back_tensor(allocator *base) {
    DLManagedTensorVersioned *made = ((array_allocator *)base)->held;
    if (made->deleter) made->deleter(made);
}

static void *take_capsule(allocator *base, size_t bytes) {
    array_allocator *self = (array_allocator *)base;
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *capsule = PyObject_CallFunction(self->function, "n", (Py_ssize_t)bytes);
    const DLManagedTensor *made = capsule ? PyCapsule_GetPointer(capsule, "dltensor") : NULL;
    if (!made) {
        if (!PyErr_ExceptionMatches(PyExc_MemoryError)) PyErr_WriteUnraisable(self->function);
        PyErr_Clear();
        Py_CLEAR(capsule);
    }
    PyGILState_Release(state);
    self->held = capsule;
    return made ? (char *)made->dl_tensor.data + made->dl_tensor.byte_offset : NULL;
}

static void give_back_capsule(allocator *base) {
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)((array_allocator *)base)->held);
    PyGILState_Release(state);
}

allocator *allocate_like(const operand *like, PyObject *function, array_allocator *storage) {
    *storage = (array_allocator){{take_capsule, give_back_capsule}, like, function, NULL};
    if (function != Py_None) return &storage->base;
    storage->base = (allocator){take_tensor, give_back_tensor};
    return like->exchange && like->exchange->managed_tensor_allocator ? &storage->base : NULL;
}

/* In a smaller workspace the library takes more panels, and gives the same bits. */
tilemm_status multiply_in_workspace(tilemm_queue *queue, const tilemm_problem *problem, allocator *memory) {
    tilemm_plan_info plan = {.size = sizeof plan};
    const tilemm_status described = memory ? tilemm_describe(queue, problem, &plan) : TILEMM_OK;
    if (described != TILEMM_OK) return described;
    for (size_t bytes = plan.workspace_bytes; memory && bytes; bytes = bytes > LEAST_BYTES ? bytes / 2 : 0) {
        tilemm_problem lent = *problem;
        lent.workspace = memory->take(memory, bytes);
        lent.workspace_bytes = bytes;
        if (!lent.workspace) continue;
        const tilemm_status status = tilemm_gemm(queue, &lent);
        memory->give_back(memory);
        if (status != TILEMM_ERROR_MEMORY) return status;
        break;
    }
    return tilemm_gemm(queue, problem);
}
