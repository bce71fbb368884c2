// Loads column-major panels of 128 rows into the registers of 128 threads, in several ways. Each way states which
// element it leaves in which slot of which thread; that is checked, and then it is timed.
#include <cstdint>
#include <cstring>

#include "measure.cuh"

constexpr int ROWS = 128;

struct Place {
    int row, column;
};

// Thread t takes row t. A warp's load is 32 neighbours in one column.
template <int COLUMNS> struct Scalar {
    using Element = double;
    using Word = double;
    static Place place(int thread, int slot) { return {thread, slot}; }
    static __device__ void load(const double *panel, double (&held)[COLUMNS]) {
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) held[j] = panel[j * ROWS + threadIdx.x];
    }
};

// Neighbours in memory are two rows of one column. So two threads share two rows, and take alternate columns.
template <int COLUMNS> struct Vectors : Scalar<COLUMNS> {
    static Place place(int thread, int slot) { return {thread / 2 * 2 + slot % 2, slot / 2 * 2 + thread % 2}; }
    static __device__ void load(const double *panel, double (&held)[COLUMNS]) {
#pragma unroll
        for (int j = 0; j < COLUMNS; j += 2) {
            const double2 pair = *(const double2 *)&panel[(j + threadIdx.x % 2) * ROWS + threadIdx.x / 2 * 2];
            held[j] = pair.x;
            held[j + 1] = pair.y;
        }
    }
};

// The two threads then trade the elements of each other's row, which restores Scalar's arrangement.
template <int COLUMNS> struct Shuffled : Scalar<COLUMNS> {
    static __device__ void load(const double *panel, double (&held)[COLUMNS]) {
        Vectors<COLUMNS>::load(panel, held);
        const bool is_odd = threadIdx.x % 2;
#pragma unroll
        for (int j = 0; j < COLUMNS; j += 2) {
            const double received = __shfl_xor_sync(~0u, is_odd ? held[j] : held[j + 1], 1);
            held[j] = is_odd ? received : held[j];
            held[j + 1] = is_odd ? held[j + 1] : received;
        }
    }
};

// Scalar for 16-bit data, two columns to a register.
template <int COLUMNS> struct Scalar16 {
    using Element = uint16_t;
    using Word = uint32_t;
    static Place place(int thread, int slot) { return {thread, slot}; }
    static __device__ void load(const uint16_t *panel, uint32_t (&held)[COLUMNS / 2]) {
#pragma unroll
        for (int j = 0; j < COLUMNS; j += 2)
            held[j / 2] = panel[j * ROWS + threadIdx.x] | (uint32_t)panel[(j + 1) * ROWS + threadIdx.x] << 16;
    }
};

// 16-byte loads into shared memory, and ldmatrix.trans out of it. The instruction reads eight runs of 8 elements for
// each register, and gives lane l element l / 4 of runs 2 (l % 4) and 2 (l % 4) + 1. Run 2 q + e is made rows 8 q to
// 8 q + 7 of column j + e, so each lane again holds one whole row, though not the row of its own number.
template <int COLUMNS> struct Transposing : Scalar16<COLUMNS> {
    static Place place(int thread, int slot) { return {thread / 32 * 32 + thread % 4 * 8 + thread % 32 / 4, slot}; }
    static __device__ void load(const uint16_t *panel, uint32_t (&held)[COLUMNS / 2]) {
        constexpr int RUNS = ROWS / 8;
        __shared__ uint4 staged[COLUMNS][RUNS + 4]; // the padding puts the next column in the other 16 banks
#pragma unroll
        for (int i = 0; i < COLUMNS * RUNS; i += ROWS)
            staged[(i + threadIdx.x) / RUNS][threadIdx.x % RUNS] = ((const uint4 *)panel)[i + threadIdx.x];
        __syncthreads();
        const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
#pragma unroll
        for (int j = 0; j < COLUMNS; j += 8) {
            const uint4 *run = &staged[j + lane / 8 * 2 + lane % 2][warp * 4 + lane % 8 / 2];
            uint32_t *to = &held[j / 2];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                         : "r"((uint32_t)__cvta_generic_to_shared(run))
                         : "memory");
        }
    }
};

// Stands for the real work. It passes over the values twice, so all of them must be held at once.
__host__ __device__ inline double mix(double value, double total) { return value * total; }
__host__ __device__ inline uint32_t mix(uint32_t value, uint32_t total) { return value ^ total; }
template <class Word, int COUNT> __host__ __device__ Word digest(const Word (&held)[COUNT]) {
    Word total = 0, result = 0;
    for (int j = 0; j < COUNT; j++) total += held[j];
    for (int j = 0; j < COUNT; j++) result += mix(held[j], total);
    return result;
}

template <class Way, int COLUMNS>
constexpr int WORDS = COLUMNS * sizeof(typename Way::Element) / sizeof(typename Way::Word);

// SHOWS also writes out what each thread holds.
template <class Way, int COLUMNS, bool SHOWS>
__global__ void __launch_bounds__(ROWS) load_panels(const typename Way::Element *panels, int panel_count,
                                                    typename Way::Word *digests, typename Way::Word *shown) {
    typename Way::Word held[WORDS<Way, COLUMNS>];
    Way::load(panels + (size_t)(blockIdx.x % panel_count) * ROWS * COLUMNS, held);
    digests[blockIdx.x * ROWS + threadIdx.x] = digest(held);
#pragma unroll
    for (int j = 0; j < (SHOWS ? WORDS<Way, COLUMNS> : 0); j++) shown[threadIdx.x * WORDS<Way, COLUMNS> + j] = held[j];
}

// Whole numbers, so that the digest is exact, and all different within a panel.
__host__ __device__ inline unsigned value_at(size_t index) { return index % 65521; }

template <class Element> __global__ void fill(Element *data) {
    const size_t index = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    data[index] = value_at(index);
}

// Checks what the threads hold of the first panel, and the timed kernel's digests of the last.
template <class Way, int COLUMNS, class Element, class Word>
bool is_right(const Element *panels, int last, const std::vector<Word> &digests) {
    Buffer<Word> shown(ROWS * WORDS<Way, COLUMNS>), unused(ROWS);
    load_panels<Way, COLUMNS, true><<<1, ROWS>>>(panels, 1, unused.data, shown.data);
    const std::vector<Word> held = shown.fetch();
    for (int thread = 0; thread < ROWS; thread++) {
        Element first_panel[COLUMNS], last_panel[COLUMNS];
        Word words[WORDS<Way, COLUMNS>];
        for (int slot = 0; slot < COLUMNS; slot++) {
            const Place at = Way::place(thread, slot);
            first_panel[slot] = value_at(at.column * ROWS + at.row);
            last_panel[slot] = value_at(((size_t)last * COLUMNS + at.column) * ROWS + at.row);
        }
        memcpy(words, last_panel, sizeof words);
        if (memcmp(first_panel, &held[thread * WORDS<Way, COLUMNS>], sizeof words)) return false;
        if (digests[(size_t)last * ROWS + thread] != digest(words)) return false;
    }
    return true;
}

static bool all_right = true;
static float baseline[2]; // milliseconds of the latest scalar way: from memory, and from the L2

// Each launch loads 512 MiB: once each from memory, or the same 8 MiB over and over from the L2 cache.
template <template <int> class Method, int COLUMNS> void measure(const char *name, bool is_baseline) {
    using Way = Method<COLUMNS>;
    using Element = typename Way::Element;
    constexpr size_t bytes = 512 << 20;
    constexpr int count = bytes / (ROWS * COLUMNS * sizeof(Element));
    const auto kernel = load_panels<Way, COLUMNS, false>;
    Buffer<Element> panels(bytes / sizeof(Element));
    Buffer<typename Way::Word> digests((size_t)count * ROWS);
    fill<<<panels.count / 256, 256>>>(panels.data);

    const float cached = milliseconds([&] { kernel<<<count, ROWS>>>(panels.data, count / 64, digests.data, nullptr); });
    const float uncached = milliseconds([&] { kernel<<<count, ROWS>>>(panels.data, count, digests.data, nullptr); });
    const bool right = is_right<Way, COLUMNS>(panels.data, count - 1, digests.fetch());
    all_right &= right;

    if (is_baseline) baseline[0] = uncached, baseline[1] = cached;
    const float gains[] = {baseline[0] / uncached, baseline[1] / cached};
    const char *verdicts[] = {"no", "from memory", "from the L2", "yes"};
    cudaFuncAttributes about;
    CHECK(cudaFuncGetAttributes(&about, kernel));
    printf("%-20s %7d %9d %7zu %8.0f %5.2fx %8.0f %5.2fx  %-6s %s\n", name, COLUMNS, about.numRegs,
           about.localSizeBytes, bytes / uncached / 1e6, gains[0], bytes / cached / 1e6, gains[1],
           right ? "ok" : "WRONG", is_baseline ? "" : verdicts[(gains[0] > 1.05f) + 2 * (gains[1] > 1.05f)]);
}

template <int COLUMNS> void measure_f64() {
    measure<Scalar, COLUMNS>("f64 scalar", true);
    measure<Vectors, COLUMNS>("f64 double2", false);
    measure<Shuffled, COLUMNS>("f64 double2+shuffle", false);
}

int main() {
    open_device();
    printf("%-20s %7s %9s %7s %15s %15s  %-6s %s\n", "", "columns", "registers", "spilled", "GB/s, memory", "GB/s, L2",
           "check", "paid (over 5%)");
    measure_f64<128>();
    measure_f64<32>();
    measure<Scalar16, 128>("16-bit scalar", true);
    measure<Transposing, 128>("16-bit ldmatrix", false);
    return all_right ? 0 : 1;
}
