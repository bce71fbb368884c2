// The main loop of the tiled direct kernels, fma.cu and dmma.cu. They differ in their `Engine`, which holds a thread's
// sums, loads its fragments for one step of k and multiplies them. One kernel takes any strides and alignment.
//
// Shared memory: a ring of stages, each `depth` k of A's tile and then of B's; afterwards, the sums on their way out.
// One barrier a stage, before its last step: by then each thread has read all of this stage, so that the next round may
// refill it, and has waited for its own copies into the next.
#pragma once

#include "direct.cuh"
#include "direct_variants.h"

// The bytes between neighbours in a tile in shared memory.
struct pitches {
    uint32_t line, k;
};

// One thread's share in copying a panel to shared memory, a tile at a time. Threads lie along the operand's fast
// direction, and take 16 bytes each where both sides allow it; then they move down the slow direction, pass by pass.
template <class T, int Lines, int Depth, int Threads> class tile_copier {
    static constexpr int width = 16 / sizeof(T), element_passes = Lines * Depth / Threads;
    static_assert(Threads % Lines == 0 && Threads % Depth == 0 && element_passes >= 1);

    const T *from;
    int64_t pass_stride, tile_stride;
    uint32_t to, pass_pitch;
    int lines, present_passes, present_bytes;
    bool along_k, vectors;

    struct place {
        int line, k, pass_shift; // a pass covers 1 << pass_shift lines, or that many k
    };

    static constexpr __device__ int log2_of(int x) { return x > 1 ? 1 + log2_of(x / 2) : 0; }

    DEVICE place my_place() const {
        constexpr int width_bits = log2_of(width), depth_bits = log2_of(Depth), line_bits = log2_of(Lines);
        constexpr int thread_bits = log2_of(Threads);
        const int chunk_shift = vectors ? width_bits : 0, shift = (along_k ? depth_bits : line_bits) - chunk_shift;
        const int slow = threadIdx.x >> shift, fast = (threadIdx.x - (slow << shift)) << chunk_shift;
        return {along_k ? slow : fast, along_k ? fast : slow, thread_bits - shift};
    }

  public:
    DEVICE tile_copier(const panel<T> &source, pitches tile, uint32_t tile_offset) {
        along_k = source.along_k();
        vectors = element_passes >= width && source.has_vectors() && (width == 1 || (along_k ? tile.k : tile.line) == sizeof(T));
        lines = source.lines;
        const place mine = my_place();
        from = source.first + mine.line * source.line_stride + mine.k * source.k_stride;
        pass_stride = (along_k ? source.line_stride : source.k_stride) * (1 << mine.pass_shift);
        tile_stride = Depth * source.k_stride;
        to = tile_offset + mine.line * tile.line + mine.k * tile.k;
        pass_pitch = (along_k ? tile.line : tile.k) << mine.pass_shift;
        limit_k(Depth);
    }

    // What lies past `k_count`, or past the panel's lines, becomes zero.
    DEVICE void limit_k(int k_count) {
        const place mine = my_place();
        const int line_room = lines - mine.line, k_room = k_count - mine.k;
        const int fast_room = along_k ? k_room : line_room, slow_room = along_k ? line_room : k_room;
        present_passes = fast_room > 0 ? ((slow_room - 1) >> mine.pass_shift) + 1 : 0;
        present_bytes = lesser(fast_room, width) * int(sizeof(T));
    }

    // Starts half of a tile; the second half moves on to the next tile.
    DEVICE void copy(uint32_t stage, int half) {
        const auto each_pass = [&](int passes, auto action) {
            const int begin = half ? (passes + 1) / 2 : 0, end = half ? passes : (passes + 1) / 2;
            const T *source = from + begin * pass_stride;
#pragma unroll
            for (int pass = begin; pass < end; pass++, source += pass_stride)
                action(stage + to + pass * pass_pitch, (const char *)source, pass < present_passes);
        };
        if (vectors) {
            each_pass(element_passes / width, [&](uint32_t target, const char *source, bool present) {
                copy_vector_async(target, source, present ? present_bytes : 0);
            });
        } else if (is_complex<T> && (sizeof(T) == 16 || uintptr_t(from) % sizeof(T))) {
            constexpr int part = is_complex<T> ? sizeof(T) / 2 : sizeof(T);
            each_pass(element_passes, [&](uint32_t target, const char *source, bool present) {
                copy_async<part>(target, source, present);
                copy_async<part>(target + part, source + part, present);
            });
        } else {
            each_pass(element_passes, [&](uint32_t target, const char *source, bool present) {
                copy_async<sizeof(T)>(target, source, present);
            });
        }
        if (half) from += tile_stride;
    }
};

// Copies both panels, a stage at a time, in four parts that the main loop spreads among its arithmetic.
template <class Engine> class stage_copier {
    using Sum = typename Engine::Sum;
    tile_copier<Sum, Engine::rows, Engine::depth, Engine::threads> a;
    tile_copier<Sum, Engine::cols, Engine::depth, Engine::threads> b;
    int64_t k_left;

  public:
    static constexpr int parts = 4;

    DEVICE stage_copier(const tm_product &p, const work &w)
        : a(w.rows_of<Sum>(p.a), Engine::pitches_of(p.a, Engine::rows), 0),
          b(w.cols_of<Sum>(p.b), Engine::pitches_of(p.b, Engine::cols), Engine::a_bytes), k_left(w.k_count) {}

    DEVICE void copy(uint32_t stage, int part) {
        if (k_left > 0) {
            if (part == 0 && k_left < Engine::depth) {
                a.limit_k(int(k_left));
                b.limit_k(int(k_left));
            }
            part < 2 ? a.copy(stage, part) : b.copy(stage, part - 2);
        }
        if (part < parts - 1) return;
        k_left -= Engine::depth;
        copies_commit();
    }
};

template <class Engine, int Stages, int SharedBytes> DEVICE void multiply_tile(const tm_product &p) {
    constexpr int steps = Engine::steps, stage_bytes = Engine::a_bytes + Engine::b_bytes;
    constexpr int parts = stage_copier<Engine>::parts;
    static_assert(steps % 2 == 0 && Stages * stage_bytes <= SharedBytes && sizeof(typename Engine::staging) <= SharedBytes);
    extern __shared__ uint4 shared[];
    const uint32_t first_stage = shared_address(shared), last_stage = first_stage + (Stages - 1) * stage_bytes;

    const work w(p, blockIdx.x, Engine::rows, Engine::cols);
    stage_copier<Engine> copier(p, w);
    Engine engine(p);
    wait_for_earlier_kernels();
#pragma unroll 1
    for (uint32_t stage = first_stage; stage < last_stage; stage += stage_bytes)
#pragma unroll
        for (int part = 0; part < parts; part++) copier.copy(stage, part);
    copies_wait<Stages - 2>();
    __syncthreads();

    uint32_t reading = first_stage, writing = last_stage;
    typename Engine::fragments fragments[2]; // loaded one step ahead
    engine.load(fragments[0], reading, 0);
#pragma unroll 1
    for (int64_t k_left = w.k_count; k_left > 0; k_left -= Engine::depth) {
#pragma unroll
        for (int step = 0; step < steps; step++) {
            if (step == steps - 1) {
                copies_wait<Stages - 2>();
                __syncthreads();
                writing = reading;
                reading = reading == last_stage ? first_stage : reading + stage_bytes;
            }
            engine.load(fragments[(step + 1) % 2], reading, (step + 1) % steps);
            engine.multiply(fragments[step % 2]);
#pragma unroll
            for (int part = 0; part < parts; part++)
                if (step == part * (steps - 1) / parts) copier.copy(writing, part);
        }
    }

    // No copy is in flight, and what was read after the last barrier is never used.
    auto &staged = *(typename Engine::staging *)shared;
    __syncthreads();
    engine.stage(staged);
    __syncthreads();
    staged.store(p.out, w);
}
