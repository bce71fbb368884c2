// Ends a thread where it stands.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

// A return would meet the other ways out, and keep their registers in use.
DEVICE void leave_kernel() {
    asm volatile("exit;" ::: "memory");
    __builtin_unreachable();
}
