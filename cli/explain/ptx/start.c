/* Launches the kernel: through the host code that nvcc compiled with it, or for a file of PTX alone from --args. */
#include <stdio.h>

#include "explain/ptx/warps.h"

static const explain_ptx *source;
static bool has_run;

static struct {
    const char *entry;
    int bytes;
} allowances[256];
static size_t allowance_count;

static void run(void) {
    explain_geometry geometry = machine.launch->geometry;
    if (ptx.cluster.x) geometry.cluster = ptx.cluster;
    explain_set_geometry(geometry);
    explain_bound_block((unsigned)explain_volume(ptx.most_threads), ptx.required_block);
    ptx_add_shared_regions();
    explain_run_grid();
    has_run = true;
}

/* ---- With host code ---- */

static void on_allow_shared(const char *entry, int bytes) {
    allowances[allowance_count % CLI_COUNT(allowances)].entry = entry;
    allowances[allowance_count++ % CLI_COUNT(allowances)].bytes = bytes;
}

static void check_allowance(const char *entry) {
    int64_t fixed = 0, allowed = -1;
    for (int i = 0; i < ptx.shared_count; i++) fixed += ptx.shared[i].bytes;
    for (size_t i = 0; i < allowance_count && i < CLI_COUNT(allowances); i++)
        if (allowances[i].entry == entry) allowed = allowances[i].bytes;
    if (allowed < 0) allowed = fixed < EXPLAIN_MOST_STATIC_BYTES ? EXPLAIN_MOST_STATIC_BYTES - fixed : 0;
    if (machine.launch->geometry.shared_bytes <= allowed) return;
    explain_add_fault(EXPLAIN_BAD_LAUNCH, ptx_locate(), NULL,
                      "the launch asks for %lld bytes of dynamic shared memory, but may have %lld; raise "
                      "cudaFuncAttributeMaxDynamicSharedMemorySize first",
                      (long long)machine.launch->geometry.shared_bytes, (long long)allowed);
    explain_stop_early();
}

/* Only the kernel's first launch is run. */
static void on_launch(const char *entry, explain_geometry geometry, void **parameters) {
    if (has_run || !explain_is_entry(machine.launch, entry)) {
        machine.trace->has_other_launches = true;
        return;
    }
    snprintf(machine.trace->entry, sizeof machine.trace->entry, "%s", entry);
    ptx_read_program(source, entry);
    for (int i = 0; i < ptx.kernel.parameter_count; i++)
        memcpy((void *)(uintptr_t)ptx.kernel.parameters[i].address, parameters[i],
               (size_t)ptx.kernel.parameters[i].bytes);
    explain_the_port.configure(geometry);
    check_allowance(entry);
    run();
}

static void on_start(void (*call)(void *), void *arguments) {
    explain_fill_buffers();
    call(arguments);
    if (!has_run)
        explain_refuse("%s did not launch %s; does it accept this --shape?", machine.launch->host,
                       machine.launch->kernel[0] ? machine.launch->kernel : "a kernel");
}

static void *on_allocate(size_t bytes) {
    explain_region region = {.space = EXPLAIN_GLOBAL,
                             .role = EXPLAIN_BUFFER,
                             .is_untyped = true,
                             .element_bytes = 1,
                             .bytes = (int64_t)bytes};
    snprintf(region.name, sizeof region.name, "allocation %d", machine.trace->region_count);
    return machine.memories[explain_add_region(region)].data;
}

/* ---- PTX alone ---- */

static void choose_entry(void) {
    explain_launch *launch = machine.launch;
    char name[sizeof machine.trace->entry], list[400] = "";
    int count = 0;
    for (const char *text = source->text; ptx_next_entry(&text, name, sizeof name);) {
        explain_append(list, sizeof list, "%s%s", list[0] ? ", " : "", name);
        if (strcmp(name, launch->kernel) != 0 && !explain_is_entry(machine.launch, name)) continue;
        memcpy(machine.trace->entry, name, sizeof name);
        count++;
    }
    if (count > 1) explain_misuse("%s has several kernels (%s); choose one with --kernel", launch->path, list);
    if (!count)
        explain_refuse("%s has no kernel%s%s%s%s", launch->path, launch->kernel[0] ? " " : "", launch->kernel,
                       list[0] ? "; it has " : "", list);
}

/* PTX gives no type to a pointer's target, and may give none to a number: that is a float if it is written as one. */
static void bind_parameters(void) {
    explain_launch *launch = machine.launch;
    snprintf(launch->signature, sizeof launch->signature, "%.200s(", machine.trace->entry);
    for (const ptx_variable *own = ptx.kernel.parameters; own < ptx.kernel.parameters + ptx.kernel.parameter_count;
         own++)
        explain_append(launch->signature, sizeof launch->signature, "%s%c%d", own > ptx.kernel.parameters ? ", " : "",
                       "bsufBee"[own->type.scalar], 8 * (int)own -> bytes);
    explain_append(launch->signature, sizeof launch->signature, ")");
    if (launch->argument_count != ptx.kernel.parameter_count)
        explain_misuse("--args has %d items, but the kernel takes %d arguments:", launch->argument_count,
                       ptx.kernel.parameter_count);
    for (int i = 0; i < launch->argument_count; i++) {
        explain_argument *item = &launch->arguments[i];
        const ptx_variable *own = &ptx.kernel.parameters[i];
        const int scalar = own->type.scalar >= EXPLAIN_FLOAT           ? own->type.scalar
                           : own->bytes > 8                            ? EXPLAIN_OPAQUE
                           : own->bytes > 1 && strchr(item->text, '.') ? EXPLAIN_FLOAT
                           : item->integer < 0                         ? EXPLAIN_SIGNED
                                                                       : EXPLAIN_UNSIGNED;
        const explain_type number = {false, scalar, (int)own->bytes, (int)own->bytes, 1};
        if (!item->name[0]) snprintf(item->name, sizeof item->name, "param_%d", i);
        explain_bind(i, item->role != EXPLAIN_NUMBER && own->bytes == 8 ? (explain_type){.is_pointer = true} : number,
                     (void *)(uintptr_t)own->address);
    }
}

static void launch_alone(void) {
    choose_entry();
    ptx_read_program(source, machine.trace->entry);
    bind_parameters();
    explain_geometry geometry = {.block = ptx.required_block};
    for (int i = 0; i < ptx.shared_count; i++)
        geometry.shared_bytes -= ptx.shared[i].bytes ? ptx.shared[i].bytes : -EXPLAIN_MOST_SHARED_BYTES;
    if (geometry.shared_bytes < 0) geometry.shared_bytes = 0;
    machine.trace->has_guessed_shared = machine.launch->geometry.shared_bytes < 0 && geometry.shared_bytes;
    explain_the_port.configure(geometry);
    if (!machine.launch->geometry.grid.x || !machine.launch->geometry.block.x)
        explain_misuse("--grid and --block are needed for");
    explain_fill_buffers();
    run();
}

/* ---- What host code does to memory ---- */

static void *filled(const void *pointer, size_t bytes) {
    const uintptr_t region = explain_slot_of((uintptr_t)pointer);
    if (region >= (uintptr_t)machine.trace->region_count) return (void *)pointer;
    const explain_region *about = &machine.trace->regions[region];
    const int64_t offset = (const char *)pointer - machine.memories[region].data;
    if (offset < 0 || offset > about->bytes || bytes > (size_t)(about->bytes - offset))
        explain_refuse("the host code copies or sets memory outside %s", about->name);
    explain_fill_pages((int)region, offset, (int64_t)bytes);
    return (void *)pointer;
}

static void on_copy(void *to, const void *from, size_t bytes) {
    memmove(filled(to, bytes), filled(from, bytes), bytes);
}
static void on_fill(void *to, int value, size_t bytes) { memset(filled(to, bytes), value, bytes); }

void explain_run_ptx(const void *program) {
    explain_port *port = &explain_the_port;
    source = program;
    machine.locate = ptx_locate;
    machine.run_cluster = ptx_run_cluster;
    port->start = on_start;
    port->launch = on_launch;
    port->allow_shared = on_allow_shared;
    port->encode = ptx_encode_tensor_map;
    port->allocate = on_allocate;
    port->copy = on_copy;
    port->fill = on_fill;
    if (source->object)
        explain_load(source->object)();
    else
        launch_alone();
    explain_check_product();
}
