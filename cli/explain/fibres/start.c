#include <dlfcn.h>
#include <sys/time.h>

#include "explain/fibres/fibres.h"
#include "explain/fibres/threads.h"

enum { MOST_IDLE_SECONDS = 2 }; /* of processor time */

uintptr_t explain_object_start;

explain_where explain_where_is(const explain_thread *thread, uintptr_t pc) {
    explain_where where = {0};
    int count = 0;
    if (pc) where.pcs[count++] = (uint32_t)(pc - explain_object_start);
    for (int depth = thread ? thread->depth : 0; depth > 1 && count < EXPLAIN_CALLERS; depth--)
        where.pcs[count++] = (uint32_t)(thread->frames[depth].caller - explain_object_start);
    return where;
}

static void on_trap(const char *why) {
    if (!explain_current) explain_refuse("an assertion failed before the launch: %s", why);
    explain_add_fault(EXPLAIN_TRAP, explain_where_is(explain_current, explain_the_port.last_access), NULL,
                      "%s stops at %s", explain_thread_words(explain_current->rank).text, why);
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
    const bool in_kernel = dladdr((void *)pc, &about) && (uintptr_t)about.dli_fbase == explain_object_start;
    return in_kernel ? pc + 1 : explain_the_port.last_access;
}

static void on_signal(int number, siginfo_t *about, void *context) {
    if (!explain_current) explain_refuse("the kernel's run ended with the signal '%s'", strsignal(number));
    const explain_words thread = explain_thread_words(explain_current->rank);
    const explain_where where = explain_where_is(explain_current, interrupted_pc(context));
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
    idle_ticks = explain_current && machine.work == work_before ? idle_ticks + 1 : 0;
    work_before = machine.work;
    if (idle_ticks == MOST_IDLE_SECONDS) on_signal(number, about, context);
}

static void catch_signals(void) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    enum { HANDLER_STACK_BYTES = 1 << 18 };
    const stack_t stack = {.ss_sp = explain_reserve(HANDLER_STACK_BYTES), .ss_size = HANDLER_STACK_BYTES};
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaltstack(&stack, NULL);
    for (size_t i = 0; i < CLI_COUNT(fatal); i++) sigaction(fatal[i], &action, NULL);
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = action.sa_flags | SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_interval.tv_sec = 1, .it_value.tv_sec = 1}, NULL);
}

void explain_run_fibres(const void *object) {
    explain_port *port = &explain_the_port;
    catch_signals();
    port->trap = on_trap;
    port->copy_unseen = memmove;
    explain_connect_arrays(port);
    explain_connect_warps(port);
    explain_starter *start = explain_load(object);
    Dl_info about;
    if (dladdr((void *)start, &about)) explain_object_start = (uintptr_t)about.dli_fbase;
    start();
    explain_check_product();
}
