// How the threads of a direct kernel share a ring of stages, which they all fill and all read. One stage is being read,
// and the one before it refilled. A thread calls wait_for_room() before it copies, and turn() once it has asked for all
// its copies and has loaded all its fragments.
#pragma once

#include "cuda/kernels/ptx/ptx.cuh"

// All warps meet once for each stage. By then each thread has read all of this stage, and has waited for its own copies
// into the next.
template <int Stages, int StageBytes> class lockstep_ring {
    uint32_t first, to_read, to_write;

  public:
    DEVICE lockstep_ring(uint32_t first_stage, uint32_t)
        : first(first_stage), to_read(first), to_write(first + (Stages - 1) * StageBytes) {}

    DEVICE uint32_t reading() const { return to_read; }
    DEVICE uint32_t writing() const { return to_write; }
    DEVICE void filled_ahead(int) const { copies_commit(); }
    DEVICE void wait_for_room() const {}

    DEVICE void wait_for_data() const {
        copies_wait<Stages - 2>();
        __syncthreads();
    }

    DEVICE void turn() {
        copies_commit();
        wait_for_data();
        to_write = to_read;
        to_read = to_read == first + (Stages - 1) * StageBytes ? first : to_read + StageBytes;
    }
};

// From sm_90 on. Each stage has two mbarriers: `full`, at which all threads' copies arrive, and `empty`, at which the
// threads do. Warps may so drift apart, and one multiplies while another turns.
template <int Stages, int StageBytes> class mbarrier_ring {
    uint32_t first, barriers;
    uint32_t to_read = 0, to_write = Stages - 1, read_phase = 0, write_phase = 1;

    DEVICE uint32_t full(uint32_t stage) const { return barriers + 16 * stage; }
    DEVICE uint32_t empty(uint32_t stage) const { return full(stage) + 8; }

  public:
    DEVICE mbarrier_ring(uint32_t first_stage, uint32_t barriers_) : first(first_stage), barriers(barriers_) {}

    // Once in a kernel, by all threads. With a lane for each barrier, ptxas makes a loop over lanes, in which racecheck
    // sees writes by the threads that skip it.
    DEVICE static void set_up(uint32_t barriers, int threads) {
        if (threadIdx.x == 0)
#pragma unroll
            for (int i = 0; i < 2 * Stages; i++) barrier_init(barriers + 8 * i, threads);
        __syncthreads();
    }

    // Last in a kernel. The last turns fill stages that nobody reads. Their arrivals must not outlive the block, since
    // the next one on this multiprocessor has its barriers in the same place.
    DEVICE static void drain(uint32_t barriers, uint32_t turns) {
        const uint32_t fill = turns + 1 + threadIdx.x;
        if (threadIdx.x < Stages - 2) barrier_wait(barriers + 16 * (fill % Stages), fill / Stages % 2);
    }

    DEVICE uint32_t reading() const { return first + to_read * StageBytes; }
    DEVICE uint32_t writing() const { return first + to_write * StageBytes; }
    DEVICE void filled_ahead(int stage) const { barrier_arrive_after_copies(full(stage)); }
    DEVICE void wait_for_room() const { barrier_wait(empty(to_write), write_phase); }
    DEVICE void wait_for_data() const { barrier_wait(full(to_read), read_phase); }

    DEVICE void turn() {
        filled_ahead(to_write);
        barrier_arrive_in_cluster(empty(to_read), true);
        to_write = to_read, write_phase = read_phase;
        if (++to_read == Stages) to_read = 0, read_phase ^= 1;
        wait_for_data();
    }
};
