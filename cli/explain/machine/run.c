#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/report.h"
#include "explain/machine/machine.h"

explain_port explain_the_port;
explain_machine machine;

enum { MOST_IDLE_SECONDS = 2 }; /* of processor time */

/* ---- Faults ---- */

explain_where explain_where_is(const explain_thread *thread, uintptr_t pc) {
    explain_where where = {0};
    int count = 0;
    if (pc) where.pcs[count++] = (uint32_t)(pc - machine.object_start);
    for (int depth = thread ? thread->depth : 0; depth > 1 && count < EXPLAIN_CALLERS; depth--)
        where.pcs[count++] = (uint32_t)(thread->frames[depth].caller - machine.object_start);
    return where;
}

void explain_add_fault(explain_fault_kind kind, explain_where where, const explain_where *other, const char *format,
                       ...) {
    explain_trace *trace = machine.trace;
    explain_fault fault = {.kind = kind, .where = where};
    if (other) fault.other = *other;
    for (const explain_fault *known = trace->faults; known < trace->faults + trace->fault_count; known++)
        if (!memcmp(known, &fault, offsetof(explain_fault, message)) && kind != EXPLAIN_WRONG_RESULT) return;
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

void explain_cut_short(void) {
    machine.trace->state = EXPLAIN_CUT_SHORT;
    if (machine.launch->m)
        snprintf(machine.trace->product, sizeof machine.trace->product, "not checked; try a smaller --shape");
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

#define misuse(...) (machine.trace->state = EXPLAIN_MISUSED, explain_refuse(__VA_ARGS__))

void *explain_reserve(size_t bytes) {
    void *memory = mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) explain_refuse("cannot reserve %zu bytes: %s", bytes, strerror(errno));
    return memory;
}

explain_words explain_thread_words(int rank) {
    explain_words words;
    snprintf(words.text, sizeof words.text, "thread %s of block %s",
             explain_place_label((uint64_t)rank, machine.launch->block).text,
             explain_place_label(machine.block, machine.launch->grid).text);
    return words;
}

static void on_trap(const char *why) {
    if (!machine.current) explain_refuse("an assertion failed before the launch: %s", why);
    explain_add_fault(EXPLAIN_TRAP, explain_where_is(machine.current, explain_the_port.last_access), NULL,
                      "%s stops at %s", explain_thread_words(machine.current->rank).text, why);
    explain_stop_early();
}

/* A return address just after the interrupted instruction if that is the kernel's, else its latest access. */
static uintptr_t interrupted_pc(const ucontext_t *context) {
    uintptr_t pc = 0;
#if defined(__x86_64__)
    pc = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    pc = context->uc_mcontext.pc;
#else
    (void)context;
#endif
    Dl_info about;
    const bool in_kernel = dladdr((void *)pc, &about) && (uintptr_t)about.dli_fbase == machine.object_start;
    return in_kernel ? pc + 1 : explain_the_port.last_access;
}

static void on_signal(int number, siginfo_t *about, void *context) {
    if (!machine.current) explain_refuse("the kernel's run ended with the signal '%s'", strsignal(number));
    const explain_words thread = explain_thread_words(machine.current->rank);
    const explain_where where = explain_where_is(machine.current, interrupted_pc(context));
    if (number == SIGSEGV || number == SIGBUS)
        explain_add_fault(EXPLAIN_OUT_OF_BOUNDS, where, NULL, "%s touches address %#lx, which is in no buffer or array",
                          thread.text, (unsigned long)about->si_addr);
    else if (number == SIGPROF)
        explain_add_fault(EXPLAIN_ENDLESS_LOOP, where, NULL,
                          "%s is stuck in an endless loop, on or just after this line", thread.text);
    else
        explain_add_fault(EXPLAIN_TRAP, where, NULL, "%s %s", thread.text,
                          number == SIGFPE ? "divides an integer by zero" : "aborts");
    explain_stop_early();
}

/* warps.c bounds loops by counting their turns, but g++ puts no hook in a loop that is empty. */
static void on_tick(int number, siginfo_t *about, void *context) {
    static uint64_t work_before;
    static int idle_ticks;
    idle_ticks = machine.current && machine.work == work_before ? idle_ticks + 1 : 0;
    work_before = machine.work;
    if (idle_ticks == MOST_IDLE_SECONDS) on_signal(number, about, context);
}

/* ---- Arguments ---- */

static void expect_arguments(int count) {
    const explain_launch *launch = machine.launch;
    if (count != launch->parameter_count)
        misuse("%s takes %d argument%s, but --args lists %d", launch->kernel, count, count == 1 ? "" : "s",
               launch->parameter_count);
}

static void bind_number(const explain_argument *item, explain_type type, void *value) {
    const int bits = 8 * type.bytes;
    const bool is_integer = type.scalar == EXPLAIN_SIGNED || type.scalar == EXPLAIN_UNSIGNED;
    if (type.is_pointer && !(item->is_whole && item->integer == 0))
        misuse("the parameter '%s' is a pointer, but --args gives it %s; write A, B, C or [N]", item->name, item->text);
    if (type.is_pointer) return;
    const int64_t most = bits >= 64 ? INT64_MAX : ((int64_t)1 << (bits - (type.scalar == EXPLAIN_SIGNED))) - 1;
    const int64_t least = type.scalar == EXPLAIN_SIGNED ? -most - 1 : 0;
    if (is_integer && (!item->is_whole || item->integer < least || item->integer > most))
        misuse("the parameter '%s' is a%s %d-bit integer, and cannot hold %s", item->name, least ? "" : "n unsigned",
               bits, item->text);
    explain_store_number(value, type, item->real, item->integer);
}

static int make_buffer(const explain_argument *item, explain_type type) {
    const bool is_matrix = item->role <= EXPLAIN_C;
    if (is_matrix && (type.scalar == EXPLAIN_OPAQUE || item->is_local))
        misuse("the parameter '%s' does not point to numbers in global memory, so it cannot be %s; write [N]",
               item->name, item->text);
    if (is_matrix && machine.matrices[item->role] >= 0) return machine.matrices[item->role];
    explain_region region = {.space = item->is_local ? EXPLAIN_SHARED : EXPLAIN_GLOBAL, .role = item->role};
    snprintf(region.name, sizeof region.name, "%s", is_matrix ? item->text : item->name);
    region.element_bytes = is_matrix ? type.scalar_bytes : type.bytes;
    region.bytes = item->integer * region.element_bytes;
    if (is_matrix) region.columns = item->role == EXPLAIN_A ? machine.launch->k : machine.launch->n;
    const int index = explain_add_region(region);
    machine.memories[index].type = type;
    if (is_matrix) machine.matrices[item->role] = index;
    if (!item->is_local) explain_fill(index);
    return index;
}

static void bind_argument(int index, explain_type type, void *value) {
    const explain_argument *item = &machine.launch->arguments[index];
    if (!type.is_pointer && (type.scalar == EXPLAIN_OPAQUE || type.scalar_bytes != type.bytes))
        misuse("the parameter '%s' is a struct; list its fields in braces, as in {m,k,A}", item->name);
    if (item->role == EXPLAIN_NUMBER) {
        bind_number(item, type, value);
        return;
    }
    if (!type.is_pointer) misuse("the parameter '%s' is a number, but --args gives it %s", item->name, item->text);
    memcpy(value, &machine.memories[make_buffer(item, type)].data, sizeof(char *));
}

/* ---- The child process ---- */

static void guard_process(const explain_build *build) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    enum { HANDLER_STACK_BYTES = 1 << 18 };
    const stack_t stack = {.ss_sp = explain_reserve(HANDLER_STACK_BYTES), .ss_size = HANDLER_STACK_BYTES};
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaltstack(&stack, NULL);
    for (size_t i = 0; i < CLI_COUNT(fatal); i++) sigaction(fatal[i], &action, NULL);
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = action.sa_flags | SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_interval.tv_sec = 1, .it_value.tv_sec = 1}, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &build->signals, NULL);
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO); /* the kernel's printf would garble the report */
}

__attribute__((noreturn)) static void run_child(const explain_launch *launch, const explain_build *build,
                                                explain_trace *trace) {
    explain_port *port = &explain_the_port;
    machine = (explain_machine){.launch = launch, .trace = trace, .matrices = {-1, -1, -1}};
    guard_process(build);
    *port = (explain_port){.block_size = launch->block,
                           .grid_size = launch->grid,
                           .trap = on_trap,
                           .copy_unseen = memmove,
                           .expect_arguments = expect_arguments,
                           .bind = bind_argument,
                           .launch = explain_run_grid};
    explain_connect_memory(port);
    explain_connect_warps(port);

    void *object = dlopen(build->object, RTLD_NOW), *start = object ? dlsym(object, "explain_start") : NULL;
    Dl_info about;
    if (!start || !dladdr(start, &about)) explain_refuse("cannot load the compiled kernel: %s", dlerror());
    machine.object_start = (uintptr_t)about.dli_fbase;
    ((void (*)(void))start)();
    trace->state = EXPLAIN_FINISHED;
    _exit(0);
}

int explain_run(const explain_launch *launch, const explain_build *build, explain_trace *trace) {
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) run_child(launch, build, trace);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) return cli_fail("cannot start a process: %s", strerror(errno));
    if (trace->state == EXPLAIN_MISUSED) return cli_usage_error("%s", trace->refusal);
    if (trace->state == EXPLAIN_REFUSED) return cli_fail("%s", trace->refusal);
    if (trace->state == EXPLAIN_RUNNING)
        return cli_fail("the kernel's run ended early: %s",
                        WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it called exit()");
    return CLI_DONE;
}
