/* Which host threads a product gets. PyTorch's threads spin between operators, so a second pool beside them would get
 * half of each core. Products of its tensors run on those threads instead, through its stable C interface. */
#include "native.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

static struct {
    int32_t (*parallel_for)(int64_t first, int64_t end, int64_t grain, tilemm_task *task, void *context);
    int32_t (*get_num_threads)(uint32_t *threads);
    bool found, lost_in_fork;
} torch;

/* A number that was given to tilemm also limits PyTorch's. tilemm's default does not. */
static atomic_bool set_by_program, set_by_environment;

PyObject *set_num_threads(PyObject *Py_UNUSED(module), PyObject *number) {
    int threads = 0;
    if (!PyArg_Parse(number, "i", &threads)) return NULL;
    const tilemm_status status = tilemm_set_num_threads(threads);
    if (status != TILEMM_OK) return raise_status(status);
    set_by_program = threads > 0;
    Py_RETURN_NONE;
}

PyObject *get_num_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return PyLong_FromLong(tilemm_get_num_threads());
}

/* GNU OpenMP hangs in the child of a process that has used it. */
static void lose_torch_threads(void) { torch.lost_in_fork = true; }

void find_torch_threads(void) {
    void *library = torch.found ? NULL : dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return;
    *(void **)&torch.parallel_for = dlsym(library, "torch_parallel_for");
    *(void **)&torch.get_num_threads = dlsym(library, "torch_get_num_threads");
    set_by_environment = getenv("TILEMM_NUM_THREADS") != NULL;
    torch.found = torch.parallel_for && torch.get_num_threads && pthread_atfork(NULL, NULL, lose_torch_threads) == 0;
}

bool uses_torch_threads(const operand *array) {
    return torch.found && array->exchange && array->exchange == torch_exchange();
}

static void run_in_torch(int64_t count, tilemm_task *task, void *context) {
    torch.parallel_for(0, count, 1, task, context);
}

tilemm_status choose_threads(tilemm_queue *queue, bool of_torch) {
    uint32_t threads = 0; /* the library's default */
    if (of_torch) torch.get_num_threads(&threads);
    if ((set_by_program || set_by_environment) && threads > (uint32_t)tilemm_get_num_threads()) threads = 0;
    if (of_torch && !torch.lost_in_fork) tilemm_set_parallel_for(run_in_torch);
    return tilemm_set_option(queue, TILEMM_OPTION_THREADS, threads);
}

tilemm_status run_on_threads(tilemm_queue *queue, product *laid_out, bool of_torch) {
    tilemm_status status = choose_threads(queue, of_torch);
    if (status == TILEMM_OK) status = run_product(queue, laid_out, NULL);
    tilemm_set_parallel_for(NULL);
    return status;
}
