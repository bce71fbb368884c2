// A leaner way than copier.cuh's to bring A and B to shared memory: for dense operands, whose layouts are known at
// compile time. Every instruction of a copy takes time from the arithmetic.
#pragma once

#include "cuda/kernels/direct/copier.cuh"

// An operand comes in vectors, unless the core wants it transposed. Then it comes an element at a time: a warp takes a
// sector from each of four rows, which land in different banks. Rows that do not exist are left as they are.
template <class Core, int TileMn, bool KMajor> class dense_tile_copier {
    using T = typename Core::Acc;
    static constexpr bool transposes = KMajor && Core::is_mn_major;
    static constexpr int run = transposes ? 1 : 16 / sizeof(T), fast_size = KMajor ? Core::depth : TileMn;
    static constexpr int lanes = transposes ? TM_SECTOR_BYTES / sizeof(T) : fast_size / run,
                         pass_rows = Core::threads / lanes;
    static constexpr int passes = (KMajor ? TileMn : Core::depth) / pass_rows, runs = fast_size / (lanes * run);
    static_assert(passes * runs * run * Core::threads == TileMn * Core::depth);

    const char *from;
    int64_t pass_stride;
    uint32_t to;
    int mn_left; // from this thread's first

    DEVICE static uint32_t offset(int slow, int fast) {
        return Core::pitches_of(KMajor, TileMn).offset(KMajor ? slow : fast, KMajor ? fast : slow);
    }

  public:
    DEVICE dense_tile_copier(const operand_tile<T> &source, uint32_t tile_offset) {
        const int slow = threadIdx.x / lanes, fast = threadIdx.x % lanes * run;
        const int64_t stride = KMajor ? source.mn_stride : source.k_stride;
        from = opaque((const char *)(source.first + slow * stride + fast));
        pass_stride = opaque(stride * int(pass_rows * sizeof(T)));
        to = opaque(tile_offset + offset(slow, fast));
        mn_left = opaque(source.mn_size - (KMajor ? slow : fast));
    }

    template <int Parts> DEVICE void copy_part(bool wanted, uint32_t stage, int part) {
#pragma unroll
        for (int pass = part * passes / Parts; pass < (part + 1) * passes / Parts; pass++) {
            const bool exists = wanted && mn_left > (KMajor ? pass * pass_rows : 0);
#pragma unroll
            for (int fast = 0; fast < fast_size; fast += lanes * run)
                copy_async_if<run * sizeof(T)>(exists, stage + to + offset(pass * pass_rows, fast),
                                               from + fast * sizeof(T));
            const bool turns_back = KMajor && pass == passes - 1;
            from = opaque(from + (turns_back ? int(Core::depth * sizeof(T)) - pass * pass_stride : pass_stride));
        }
    }

    // All of a tile, with zeros from `k_count` on. That may be inside a vector along k.
    DEVICE void copy_padded(uint32_t stage, int k_count) const {
        constexpr int piece = KMajor ? 1 : run;
        const char *source = from;
        uint32_t target = stage + to;
        int k_room = k_count - int(KMajor ? thread_index() % lanes * run : thread_index() / lanes);
#pragma unroll 1
        for (int slow = 0; slow < passes * pass_rows && mn_left > (KMajor ? slow : 0); slow += pass_rows) {
#pragma unroll
            for (int i = 0; i < runs * run; i += piece) {
                const int fast = i / run * lanes * run + i % run;
                copy_async<piece * sizeof(T)>(target + offset(0, fast), source + fast * sizeof(T),
                                              k_room > (KMajor ? fast : slow));
            }
            source += pass_stride, target += offset(pass_rows, 0);
        }
    }
};

template <class Core, class T> DEVICE bool is_dense(const operand_tile<T> &x) {
    if (Core::is_mn_major && x.k_major()) return x.k_stride == 1;
    return x.has_vectors() && x.starts_at_vector() && (x.k_major() || x.mn_size * sizeof(T) % 16 == 0);
}

// In place of stage_copier.
template <class Core, bool AKMajor, bool BKMajor> class dense_stage_copier {
    using Acc = typename Core::Acc;
    dense_tile_copier<Core, Core::rows, AKMajor> a;
    dense_tile_copier<Core, Core::cols, BKMajor> b;
    int k_left;

  public:
    DEVICE dense_stage_copier(const tm_product &p, const work &w)
        : a(w.rows_of<Acc>(p.a), 0), b(w.cols_of<Acc>(p.b), Core::a_bytes), k_left(int(w.k_count)) {}

    DEVICE static bool takes(const tm_product &p, const work &w) {
        return is_dense<Core>(w.rows_of<Acc>(p.a)) && is_dense<Core>(w.cols_of<Acc>(p.b)) && w.k_count <= INT32_MAX;
    }

    DEVICE bool begin(uint32_t stage) {
        if (k_left > 0 && k_left < Core::depth) a.copy_padded(stage, k_left), b.copy_padded(stage, k_left);
        return true;
    }

    template <int Parts, bool> DEVICE void copy_part(uint32_t stage, int part) {
        a.template copy_part<Parts>(k_left >= Core::depth, stage, part);
        b.template copy_part<Parts>(k_left >= Core::depth, stage, part);
    }

    DEVICE void skip_parts() {}
    DEVICE void end() { k_left -= Core::depth; }
    DEVICE int64_t k_to_copy() const { return k_left; }
};
