#include "driver.h"

#include <dlfcn.h>

driver_functions driver;

bool start_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) return false;
#define LOAD_FUNCTION(name, suffix, parameters) REQUIRE((*(void **)&driver.name = dlsym(library, #name suffix)));
    DRIVER_FUNCTIONS(LOAD_FUNCTION)
    checks_made = 0;
    void *context = NULL;
    return driver.cuInit(0) == 0 && driver.cuDevicePrimaryCtxRetain(&context, 0) == 0 &&
           driver.cuCtxSetCurrent(context) == 0;
}

void *new_stream(void) {
    enum { NON_BLOCKING = 1 };
    void *stream = NULL;
    DRIVER(cuStreamCreate(&stream, NON_BLOCKING));
    return stream;
}

tilemm_queue *wrap_stream(void *stream) {
    tilemm_queue *queue = NULL;
    if (!CHECK_OK(tilemm_wrap("cuda", stream, &queue))) exit(1);
    return queue;
}

fixture *new_fixture(void) {
    tilemm_queue *queue = NULL;
    if (!CHECK_OK(tilemm_open("cuda", &queue))) exit(1);
    fixture *setup = allocate(sizeof *setup);
    open_fixture(setup, queue);
    return setup;
}

test_case normal_case(const char *name, const mode *how, int64_t m, int64_t n, int64_t k) {
    test_case test = plain_case(name, how, m, n, k);
    set_data(&test, DATA_NORMAL, DATA_NORMAL);
    return test;
}

const mode *mode_of(tilemm_type type) {
    const mode *how = modes;
    while (how->a != type) how++;
    return how;
}
