// The order in which warpgroups run, and end.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

// A return would meet the other ways out, and keep their registers in use.
DEVICE void leave_kernel() {
    asm volatile("exit;" ::: "memory");
    __builtin_unreachable();
}

// One warpgroup follows another. Two named barriers take turns, so the leader may be one turn ahead.
DEVICE void let_follower_go(bool is_leader, bool is_odd_turn) {
    asm volatile("{ .reg .pred even, odd; setp.eq.u32 even, %0, 1; setp.eq.u32 odd, %0, 2;"
                 "  @even bar.arrive 3, 256; @odd bar.arrive 4, 256; }" ::"r"(is_leader << is_odd_turn)
                 : "memory");
}

DEVICE void follow_leader(bool is_follower, bool is_odd_turn) {
    asm volatile("{ .reg .pred even, odd; setp.eq.u32 even, %0, 1; setp.eq.u32 odd, %0, 2;"
                 "  @even bar.sync 3, 256; @odd bar.sync 4, 256; }" ::"r"(is_follower << is_odd_turn)
                 : "memory");
}
