// How the tiled direct kernels bring A and B to shared memory: asynchronous copies, for any strides and alignment.
#pragma once

#include "cuda/kernels/direct/direct.cuh"

// The bytes between neighbours in a tile in shared memory. Its rows come in groups.
template <int GroupMn, int GroupBytes> struct tile_pitches {
    uint32_t mn, k;

    DEVICE uint32_t offset(uint32_t at_mn, uint32_t at_k) const {
        return at_mn / GroupMn * GroupBytes + at_mn % GroupMn * mn + at_k * k;
    }
};

// One thread's share in copying an operand tile to shared memory, a tile at a time. Threads lie along the operand's
// fast direction, and take 16 bytes each where both sides allow it; then they move down the slow direction, pass by
// pass. Rows that do not exist are left as they are, since their accumulators are dropped. With `PartsApart`, a complex
// number's imaginary part lands a whole element after its real part.
template <class T, int TileMn, int Depth, int Threads, bool PartsApart = false> class tile_copier {
    static constexpr int width = PartsApart ? 1 : 16 / sizeof(T), most_passes = TileMn * Depth / Threads;
    static constexpr int piece = is_complex<T> ? sizeof(T) / 2 : sizeof(T), spread = PartsApart ? 2 : 1;
    static_assert(Threads % TileMn == 0 && Threads % Depth == 0 && most_passes >= 1);

    const char *from;
    int64_t pass_stride, tile_stride; // the latter follows the last pass
    uint32_t to, pass_pitch;
    int first_k, pass_k;               // where this thread's first pass lies in the tile, and how far each moves it
    int passes;                        // those on rows that exist
    int vector_passes, element_passes; // what copy_part() does: one is 0, and both once it is stopped
    bool vectors;

    static constexpr __device__ int log2_of(int x) { return x > 1 ? 1 + log2_of(x / 2) : 0; }

  public:
    template <class Pitches> DEVICE tile_copier(const operand_tile<T> &source, Pitches tile, uint32_t tile_offset) {
        constexpr int width_bits = log2_of(width), depth_bits = log2_of(Depth), mn_bits = log2_of(TileMn);
        constexpr int thread_bits = log2_of(Threads);
        const bool k_major = source.k_major();
        vectors = width > 1 && most_passes >= width && source.has_vectors() && source.starts_at_vector() &&
                  (k_major ? tile.k == sizeof(T) : source.mn_size % width == 0);
        const int chunk_bits = vectors ? width_bits : 0, row_bits = (k_major ? depth_bits : mn_bits) - chunk_bits;
        const int slow = threadIdx.x >> row_bits, fast = (threadIdx.x - (slow << row_bits)) << chunk_bits;
        const int mn = k_major ? slow : fast, pass_rows = Threads >> row_bits;
        first_k = k_major ? fast : slow;
        pass_k = k_major ? 0 : pass_rows;
        from = opaque((const char *)(source.first + mn * source.mn_stride + first_k * source.k_stride));
        pass_stride = opaque((k_major ? source.mn_stride : source.k_stride) * (pass_rows * int(sizeof(T))));
        tile_stride = opaque(source.k_stride * (Depth * int(sizeof(T))) - most_passes * pass_stride);
        to = opaque(tile_offset + tile.offset(mn, first_k));
        pass_pitch = opaque((k_major ? spread * tile.mn : tile.k) * pass_rows);
        passes = k_major ? ((source.mn_size - mn - 1) >> (thread_bits - row_bits)) + 1 : most_passes >> chunk_bits;
        if (mn >= source.mn_size) passes = 0;
        vector_passes = opaque(vectors ? passes : 0);
        element_passes = opaque(vectors ? 0 : passes);
    }

    // A complex number may be aligned only as its parts are.
    DEVICE bool has_aligned_elements() const {
        return !is_complex<T> || PartsApart || uintptr_t(from) % sizeof(T) == 0;
    }

    DEVICE bool takes_vectors() const { return vectors; }
    DEVICE void stop_parts() { vector_passes = element_passes = 0; }
    DEVICE void skip_parts() { from += most_passes * pass_stride; }
    DEVICE void next_tile() { from += tile_stride; }

    // One of `Parts` parts of a tile of full depth, without a branch.
    template <int Parts, bool OnlyVectors> DEVICE void copy_part(uint32_t stage, int part) {
        constexpr int vector_count = width > 1 ? most_passes / width : 0,
                      count = OnlyVectors ? vector_count : most_passes;
#pragma unroll
        for (int pass = part * count / Parts; pass < (part + 1) * count / Parts; pass++) {
            const uint32_t target = stage + to + pass * pass_pitch;
            if (pass < vector_count) copy_async_if<16>(pass < vector_passes, target, from);
            if (!OnlyVectors) copy_async_if<sizeof(T) / spread>(pass < element_passes, target, from);
            if (PartsApart) copy_async_if<piece>(pass < element_passes, target + sizeof(T), from + piece);
            from = opaque(from + pass_stride);
        }
        if (part == Parts - 1) from += (most_passes - count) * pass_stride;
    }

    // All of a tile, with zeros from `k_count` on.
    DEVICE void copy_padded(uint32_t stage, int k_count) const {
        uint32_t target = stage + to;
        const char *source = from;
        int k_room = k_count - first_k;
#pragma unroll 1
        for (int pass = 0; pass < passes; pass++, target += pass_pitch, source += pass_stride, k_room -= pass_k) {
            if (!vectors) {
#pragma unroll
                for (int at = 0; at < int(sizeof(T)); at += piece)
                    copy_async<piece>(target + spread * at, source + at, k_room > 0);
            } else if (pass_k || k_room <= 0 || k_room >= width) {
                copy_async<16>(target, source, k_room > 0);
            } else { // k ends inside this vector
#pragma unroll
                for (int at = 0; at < 16; at += piece)
                    copy_async<piece>(target + at, source + at, at / int(sizeof(T)) < k_room);
            }
        }
    }
};

// Copies both operands, a stage at a time. The usual stage comes in parts that the main loop spreads among its
// arithmetic; begin() takes any other at once.
template <class Core> class stage_copier {
    using Acc = typename Core::Acc;
    tile_copier<Acc, Core::rows, Core::depth, Core::threads> a;
    tile_copier<Acc, Core::cols, Core::depth, Core::threads, Core::has_b_parts_apart> b;
    int64_t k_left;

    DEVICE static auto b_pitches(const tm_product &p) {
        const auto usual = Core::pitches_of(p.b.flags & TM_K_MAJOR, Core::cols);
        if constexpr (Core::has_b_parts_apart) {
            return tile_pitches<2, 2 * sizeof(Acc)>{usual.mn / 2, usual.k};
        } else {
            return usual;
        }
    }

  public:
    DEVICE stage_copier(const tm_product &p, const operand_tile<Acc> &rows, const operand_tile<Acc> &cols,
                        int64_t k_count)
        : a(rows, Core::pitches_of(p.a.flags & TM_K_MAJOR, Core::rows), 0), b(cols, b_pitches(p), Core::a_bytes),
          k_left(k_count) {}

    // Returns whether there are parts to copy; copying them anyway does nothing.
    DEVICE bool begin(uint32_t stage) {
        if (k_left >= Core::depth && a.has_aligned_elements() && b.has_aligned_elements()) return true;
        a.stop_parts();
        b.stop_parts();
        if (k_left > 0) {
            a.copy_padded(stage, int(lesser<int64_t>(k_left, Core::depth)));
            b.copy_padded(stage, int(lesser<int64_t>(k_left, Core::depth)));
        }
        return false;
    }

    DEVICE int64_t k_to_copy() const { return k_left; }
    DEVICE bool takes_only_vectors() const { return a.takes_vectors() && b.takes_vectors(); }

    template <int Parts, bool OnlyVectors> DEVICE void copy_part(uint32_t stage, int part) {
        a.template copy_part<Parts, OnlyVectors>(stage, part);
        b.template copy_part<Parts, OnlyVectors>(stage, part);
    }

    DEVICE void skip_parts() {
        a.skip_parts();
        b.skip_parts();
    }

    DEVICE void end() {
        a.next_tile();
        b.next_tile();
        k_left -= Core::depth;
    }
};
