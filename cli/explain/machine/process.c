#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/report.h"
#include "explain/machine/machine.h"

explain_port explain_the_port;
explain_machine machine;

void explain_add_fault(explain_fault_kind kind, explain_where where, const explain_where *other, const char *format,
                       ...) {
    explain_trace *trace = machine.trace;
    explain_fault fault = {
        .kind = kind, .where = where, .may_be_unset_variable = machine.may_use_unset_variable && !other};
    if (other) fault.other = *other;
    for (const explain_fault *known = trace->faults; known < trace->faults + trace->fault_count; known++)
        if (known->kind == kind && kind != EXPLAIN_WRONG_RESULT && !memcmp(&known->where, &fault.where, sizeof where) &&
            !memcmp(&known->other, &fault.other, sizeof where))
            return;
    /* The last slots are kept for the kinds that come once, at the end. */
    if (trace->fault_count >= EXPLAIN_MOST_FAULTS - (kind < EXPLAIN_WRONG_RESULT ? 4 : 0)) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault.message, sizeof fault.message, format, arguments);
    va_end(arguments);
    trace->faults[trace->fault_count++] = fault;
}

void explain_stop_early(void) {
    machine.trace->state = EXPLAIN_STOPPED;
    _exit(0);
}

void explain_refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(machine.trace->refusal, sizeof machine.trace->refusal, format, arguments);
    va_end(arguments);
    if (machine.trace->state != EXPLAIN_MISUSED) machine.trace->state = EXPLAIN_REFUSED;
    _exit(0);
}

void *explain_reserve(size_t bytes) {
    void *memory = mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) explain_refuse("cannot reserve %zu bytes: %s", bytes, strerror(errno));
    return memory;
}

explain_words explain_thread_words(int rank) {
    const explain_geometry *geometry = &machine.launch->geometry;
    const explain_dim thread = explain_place((uint64_t)(rank % machine.block_ranks), geometry->block);
    const explain_dim block = explain_block_place(machine.launch, machine.cluster, rank / machine.block_ranks);
    explain_words words;
    snprintf(words.text, sizeof words.text, "thread %s of block %s", explain_place_label(thread, geometry->block).text,
             explain_place_label(block, geometry->grid).text);
    return words;
}

explain_starter *explain_load(const char *object) {
    void *loaded = dlopen(object, RTLD_LAZY), *start = loaded ? dlsym(loaded, "explain_start") : NULL;
    if (!start) explain_refuse("cannot load the compiled kernel: %s", dlerror());
    return (explain_starter *)start;
}

static void on_refusal(const char *why) { explain_refuse("%s", why); }

/* What the command line says comes first. */
static void on_configure(explain_geometry geometry) {
    explain_geometry *known = &machine.launch->geometry;
    if (!known->grid.x) known->grid = geometry.grid;
    if (!known->block.x) known->block = geometry.block;
    if (!known->cluster.x) known->cluster = geometry.cluster;
    if (known->shared_bytes < 0) known->shared_bytes = geometry.shared_bytes;
    explain_the_port.geometry = *known;
}

static void prepare_child(explain_launch *launch, explain_trace *trace, const sigset_t *signals) {
    machine = (explain_machine){.launch = launch, .trace = trace, .matrices = {-1, -1, -1, -1}};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, signals, NULL);
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO); /* the kernel's printf would garble the report */
    explain_the_port = (explain_port){
        .geometry = launch->geometry, .refuse = on_refusal, .bind = explain_bind, .configure = on_configure};
    explain_open_memory();
}

int explain_run(explain_launch *launch, explain_trace *trace, const sigset_t *signals, char *const *paths,
                void (*engine)(const void *), const void *program) {
    int status = 0;
    do {
        if (trace->state == EXPLAIN_AGAIN) memset(trace, 0, offsetof(explain_trace, pool));
        explain_set_sizes(launch);
        fflush(NULL);
        const pid_t child = fork();
        if (child == 0) {
            prepare_child(launch, trace, signals);
            engine(program);
            trace->state = EXPLAIN_FINISHED;
            _exit(0);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0) return cli_fail("cannot start a process: %s", strerror(errno));
    } while (trace->state == EXPLAIN_AGAIN);
    if (trace->state == EXPLAIN_MISUSED)
        return cli_usage_error("%s%s%s", trace->refusal, launch->signature[0] ? "\n    " : "", launch->signature);
    if (trace->state == EXPLAIN_REFUSED && trace->refused_at.line)
        return cli_fail("%s:%d: %s", paths[trace->refused_at.file], trace->refused_at.line, trace->refusal);
    if (trace->state == EXPLAIN_REFUSED) return cli_fail("%s", trace->refusal);
    if (trace->state == EXPLAIN_RUNNING)
        return cli_fail("the kernel's run ended early: %s",
                        WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                        : launch->host[0]   ? "its host code called exit(), or a function that explain lacks"
                                            : "it called exit()");
    return CLI_DONE;
}
