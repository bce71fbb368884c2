/* Fibres: stacks that take turns on one thread. */
#ifndef EXPLAIN_FIBRE_H
#define EXPLAIN_FIBRE_H

#include <stddef.h>

/* swapcontext makes a system call at each switch, and a trace has tens of millions of switches. */
#if defined(__x86_64__) || defined(__aarch64__)
typedef void *explain_fibre;
#else
#include <ucontext.h>
typedef ucontext_t explain_fibre;
#endif

/* The first switch to the fibre calls `body`, which must not return. The stack's end is 16-byte aligned. */
void explain_fibre_prepare(explain_fibre *fibre, char *stack, size_t bytes, void (*body)(void));

/* Saves the caller in `from`, and continues `to`. */
void explain_fibre_switch(explain_fibre *from, explain_fibre *to);

#endif
