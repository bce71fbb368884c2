// The pack stage of a product by residues (abi/residues.h):
//
//   residues_scan     finds the largest integers, or profiles each row of floats
//   residues_decide   says how many planes follow, and works out their weights
//   residues_pack     writes them
//
// Blocks take pieces in turn, so that a launch with nothing to do ends soon.
#include "cuda/kernels/common/channels.cuh"
#include "cuda/kernels/common/integers.cuh"
#include "cuda/kernels/pack/converters.cuh"

// Loads `Count` elements of a row, `step` apart in k, and zeros from `k_left` on. Integers are loaded as int64_t.
template <class T, int Count>
DEVICE void load_run(const tm_operand &x, int64_t index, int step, int k_left, T (&values)[Count]) {
    const auto load_all = [&](const auto *data, auto convert) {
        const char *from = opaque((const char *)(data + index));
        const int64_t step_bytes = opaque(x.k_stride * step * int(sizeof *data));
#pragma unroll
        for (int i = 0; i < Count; i++, from += step_bytes) {
            uint32_t words[4];
            std::decay_t<decltype(*data)> stored;
            constexpr int part_bytes = alignof(decltype(stored));
#pragma unroll
            for (int byte = 0; byte < int(sizeof stored); byte += part_bytes)
                load_if<part_bytes>(i * step < k_left, from + byte, words + byte / 4);
            memcpy(&stored, words, sizeof stored);
            values[i] = convert(stored);
        }
    };
    if constexpr (std::is_integral_v<T>) {
        with_integers(x, [&](const auto *data) { load_all(data, [](auto value) { return T(value); }); });
    } else if constexpr (is_complex<T>) {
        if (x.flags & TM_VECTORS) return load_all((const T *)x.data, [](T value) { return value; });
        load_all((const two<double> *)x.data, [](two<double> value) { return T{value.real, value.imag}; });
    } else {
        load_all((const T *)x.data, [](T value) { return value; });
    }
}

DEVICE double magnitude_of(double x) { return fabs(x); }
DEVICE double magnitude_of(double2 x) { return fmax(fabs(x.x), fabs(x.y)); }

DEVICE tm_row_profile &profile_of(const tm_residue_operand &x, int64_t batch, int64_t mn) {
    return x.profiles[batch * x.profiles_batch_stride + mn];
}

// ---- The scan ----

// What it gathers of a row. summarise() gives the row's part in tm_residue_summary's `largest`.
template <class T> struct row_statistics {
    double magnitudes, squares;

    DEVICE void add(T x, const tm_modulus &) {
        magnitudes += magnitude_of(x);
        if constexpr (is_complex<T>) {
            squares = fma(x.x, x.x, fma(x.y, x.y, squares));
        } else {
            squares = fma(x, x, squares);
        }
    }
    DEVICE void join(row_statistics other) { magnitudes += other.magnitudes, squares += other.squares; }
    DEVICE uint64_t summarise(const tm_residue_pass &p, const tm_residue_operand &x, int64_t batch, int64_t mn) const {
        const tm_row_profile row = profile_of(x, batch, mn) = tm_profile_of(magnitudes, squares, p.k, p.radius);
        return uint64_t(row.unevenness * 0x1p40F);
    }
};

template <> struct row_statistics<int64_t> {
    uint64_t largest;

    DEVICE void add(int64_t x, const tm_modulus &modulus) {
        x = tm_centred(x, &modulus);
        join({uint64_t(x < 0 ? ~x : x)});
    }
    DEVICE void join(row_statistics other) { largest = max(largest, other.largest); }
    DEVICE uint64_t summarise(const tm_residue_pass &, const tm_residue_operand &, int64_t, int64_t) const {
        return largest;
    }
};

// A row's sums are added in a fixed order, so that its scale never varies.
template <class T> DEVICE void scan_piece(const tm_residue_pass &p, bool is_b, int64_t batch, int64_t first_mn) {
    constexpr int run = 128 / sizeof(T);
    __shared__ row_statistics<T> shares[TM_SUPPORT_THREADS];
    const tm_residue_operand &x = p.operands[is_b];
    const bool k_major = x.from.flags & TM_K_MAJOR;
    const int rows = tm_scan_rows(&x), readers = TM_SUPPORT_THREADS / rows;
    const int row = k_major ? threadIdx.x / readers : threadIdx.x % rows;
    const int reader = k_major ? threadIdx.x % readers : threadIdx.x / rows;
    row_statistics<T> mine = {};
#pragma unroll 1
    for (int k = reader; k < p.k && first_mn + row < x.mn_size; k += run * readers) {
        T values[run];
        load_run(x.from, index_of(x.from, batch, first_mn + row, k), readers, int(p.k) - k, values);
#pragma unroll
        for (const T value : values) mine.add(value, p.modulus);
    }
    __syncthreads();
    shares[reader * rows + row] = mine;
    __syncthreads();
    if (threadIdx.x >= rows || first_mn + threadIdx.x >= x.mn_size) return;
    row_statistics<T> all = {};
    for (int i = threadIdx.x; i < TM_SUPPORT_THREADS; i += rows) all.join(shares[i]);
    const uint64_t largest = all.summarise(p, x, batch, first_mn + threadIdx.x);
    if (largest > p.summary->largest[is_b]) atomicMax((unsigned long long *)&p.summary->largest[is_b], largest);
}

// B's pieces come first: if it is MN-major they are longer, and if it is not they are alike.
template <class T> DEVICE void scan(const tm_residue_pass &p) {
    pdl_launch_dependents_and_wait();
    int64_t piece = blockIdx.x;
#pragma unroll 1
    for (int is_b = 1; is_b >= 0; is_b--) {
        const tm_residue_operand &x = p.operands[is_b];
        const int64_t rows = tm_scan_rows(&x), down = (x.mn_size + rows - 1) / rows;
#pragma unroll 1
        for (; piece < down * x.batch; piece += gridDim.x) scan_piece<T>(p, is_b, piece / down, piece % down * rows);
        piece -= down * x.batch;
    }
}

// ---- The decision ----

// One block, with a warp for the real parts' weights, one for the imaginary parts', and a third for the product.
DEVICE void decide(const tm_residue_pass &p) {
    __shared__ tm_residue_summary made;
    constexpr int words = sizeof made / 4;
    static_assert(words <= TM_SUPPORT_THREADS);
    pdl_launch_dependents_and_wait();
    if (threadIdx.x < words) ((uint32_t *)&made)[threadIdx.x] = ((const uint32_t *)p.summary)[threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0) {
        made.planes = tm_decide_planes(&p, &made);
        made.first_channel = p.first_channel;
    }
    __syncthreads();
    const int part = threadIdx.x / 32, plane = threadIdx.x % 32;
    if (part <= bool(p.first_channel) && plane < tm_product_planes(made.planes))
        tm_set_weight(&made, part, plane, &p.modulus);
    if (threadIdx.x == 64) tm_set_negated_product(&made, &p.modulus);
    __syncthreads();
    if (threadIdx.x < words) ((uint32_t *)p.summary)[threadIdx.x] = ((const uint32_t *)&made)[threadIdx.x];
}

// ---- The planes ----

constexpr int pack_run = 16, pack_readers = TM_RESIDUE_PACK_K / pack_run;
static_assert(pack_readers * TM_RESIDUE_PACK_ROWS == TM_SUPPORT_THREADS);

template <class Byte> DEVICE void store_bytes(uint8_t *to, Byte byte) {
    const auto word = [&](int i) { return low_bytes(byte(i), byte(i + 1), byte(i + 2), byte(i + 3)); };
    *(uint4 *)to = {word(0), word(4), word(8), word(12)};
}

template <int Parts>
DEVICE void store_planes(const tm_residue_pass &p, const tm_residue_operand &x, int planes,
                         const int64_t (&numbers)[pack_run][Parts], uint8_t *to) {
    uint32_t words[pack_run][2 * Parts];
#pragma unroll
    for (int i = 0; i < pack_run; i++)
#pragma unroll
        for (int part = 0; part < Parts; part++) {
            words[i][2 * part] = uint32_t(numbers[i][part]);
            words[i][2 * part + 1] = uint32_t(numbers[i][part] >> 32) ^ 0x80000000U;
        }
#pragma unroll 1
    for (int plane = 0; plane < planes; plane++, to += x.plane_bytes) {
        const channel by = channels.at[p.first_channel + plane];
        store_bytes(to, [&](int i) {
            uint32_t sum = by.offset;
#pragma unroll
            for (int w = 0; w < 2 * Parts; w++) sum = __dp4a(words[i][w], by.byte_weights[w], sum);
            return by.remainder(sum);
        });
    }
}

// A thread reads every eighth of 128 k, and stores them side by side. Both operands get that order, which leaves their
// product as it is, and neither layout needs a transposition.
template <class T>
DEVICE void pack_piece(const tm_residue_pass &p, const tm_residue_operand &x, int planes, uint32_t piece) {
    const int first_k = tm_peel(&piece, x.to_pack.inner) * TM_RESIDUE_PACK_K, reader = threadIdx.x % pack_readers;
    const int64_t mn = int64_t(tm_peel(&piece, x.to_pack.outer)) * TM_RESIDUE_PACK_ROWS + threadIdx.x / pack_readers;
    const int64_t batch = piece;
    if (mn >= x.mn_size) return;
    T values[pack_run];
    load_run(x.from, index_of(x.from, batch, mn, first_k + reader), pack_readers, int(p.k) - first_k - reader, values);
    uint8_t *to = x.planes + batch * x.batch_bytes + mn * x.row_bytes + first_k + reader * pack_run;
    int64_t numbers[pack_run][is_complex<T> ? 2 : 1];
    if constexpr (std::is_integral_v<T>) { // the first channel's residue of a small integer is that integer, as a byte
#pragma unroll
        for (int i = 0; i < pack_run; i++) numbers[i][0] = tm_centred(values[i], &p.modulus);
    } else {
        const tm_row_profile row = profile_of(x, batch, mn);
        const double scale = __hiloint2double((1023 + row.shift) << 20, 0);
        if (planes == 1) {
            const double to_units = scale * __frcp_rn(row.unit);
            return store_bytes(to,
                               [&](int i) { return min(__double2uint_rz(magnitude_of(values[i]) * to_units), 127); });
        }
#pragma unroll
        for (int i = 0; i < pack_run; i++) {
            if constexpr (is_complex<T>) {
                numbers[i][0] = __double2ll_rn(values[i].x * scale);
                numbers[i][1] = __double2ll_rn(values[i].y * (x.from.flags & TILEMM_CONJUGATE ? -scale : scale));
            } else {
                numbers[i][0] = __double2ll_rn(values[i] * scale);
            }
        }
    }
    store_planes(p, x, planes, numbers, to);
}

template <class T> DEVICE void pack(const tm_residue_pass &p) {
    pdl_launch_dependents_and_wait();
    const int planes = p.summary->planes;
    const uint32_t of_a = p.operands[0].to_pack.blocks, pieces = planes ? of_a + p.operands[1].to_pack.blocks : 0;
#pragma unroll 1
    for (uint32_t piece = blockIdx.x; piece < pieces; piece += gridDim.x)
        pack_piece<T>(p, p.operands[piece >= of_a], planes, piece >= of_a ? piece - of_a : piece);
}

#define ENTRY(name, blocks)                                                                                            \
    extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS, blocks)                                           \
        residues_##name(const __grid_constant__ tm_residue_pass p)

ENTRY(scan_f64, 4) { scan<double>(p); }
ENTRY(scan_c128, 4) { scan<double2>(p); }
ENTRY(scan_integers, 4) { scan<int64_t>(p); }
ENTRY(decide, 1) { decide(p); }
ENTRY(pack_f64, 4) { pack<double>(p); }
ENTRY(pack_c128, 2) { pack<double2>(p); }
ENTRY(pack_integers, 3) { pack<int64_t>(p); }
