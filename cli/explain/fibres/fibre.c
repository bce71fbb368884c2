#include "explain/fibres/fibre.h"

#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)

/* Six saved registers, the return address, and a slot that aligns the stack as a call would. */
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
__asm__(".pushsection .text\n.globl explain_fibre_switch\n.hidden explain_fibre_switch\nexplain_fibre_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n.popsection");

#elif defined(__aarch64__)

/* x19 to x30, of which the last is the return address, and d8 to d15. */
enum { FRAME_WORDS = 20, RETURN_WORD = 11 };
__asm__(".pushsection .text\n.balign 4\n.globl explain_fibre_switch\n.hidden explain_fibre_switch\n"
        "explain_fibre_switch:\n"
        "stp x19, x20, [sp, -160]!; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]; stp x25, x26, [sp, 48]\n"
        "stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]\n"
        "stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]\n"
        "mov x2, sp; str x2, [x0]; ldr x2, [x1]; mov sp, x2\n"
        "ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]\n"
        "ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]\n"
        "ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]; ldp x25, x26, [sp, 48]; ldp x19, x20, [sp], 160\n"
        "ret\n.popsection");

#endif

#if defined(__x86_64__) || defined(__aarch64__)

void explain_fibre_prepare(explain_fibre *fibre, char *stack, size_t bytes, void (*body)(void)) {
    uintptr_t *frame = (uintptr_t *)(stack + bytes) - FRAME_WORDS;
    memset(frame, 0, FRAME_WORDS * sizeof *frame);
    frame[RETURN_WORD] = (uintptr_t)body;
    *fibre = frame;
}

#else

void explain_fibre_prepare(explain_fibre *fibre, char *stack, size_t bytes, void (*body)(void)) {
    getcontext(fibre);
    fibre->uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    fibre->uc_link = NULL;
    makecontext(fibre, body, 0);
}

void explain_fibre_switch(explain_fibre *from, explain_fibre *to) { swapcontext(from, to); }

#endif
