/* tilemm: D = activation(alpha A B + beta C + bias), on a CUDA or OpenCL device or on the CPU.
 *
 *     tilemm_problem p = tilemm_product(m, n, k, tilemm_by_rows(a, TILEMM_F32, k),
 *                                       tilemm_by_rows(b, TILEMM_F32, n), tilemm_by_rows(d, TILEMM_F32, n));
 *     if (tilemm_gemm(NULL, &p) != TILEMM_OK) puts(tilemm_last_error());
 *
 * A struct that opens with `size` grows only at its end: set `size` to its sizeof, and zero what you do not use.
 * A queue serves one thread at a time. Different queues, and the NULL queue (the CPU), may be used at once. */
#ifndef TILEMM_H
#define TILEMM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TILEMM_VERSION_MAJOR 1
#define TILEMM_VERSION_MINOR 1
#define TILEMM_VERSION_PATCH 0

#if defined(__GNUC__)
#define TILEMM_API __attribute__((visibility("default")))
#else
#define TILEMM_API
#endif

/* Without this, GCC warns about a view of a D that is not yet written. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__) && !defined(__CUDACC__)
#define TILEMM_DATA_UNREAD __attribute__((__access__(__none__, 1)))
#else
#define TILEMM_DATA_UNREAD
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Describing a product ---- */

typedef enum {
    TILEMM_OK = 0,
    TILEMM_ERROR_ARGUMENT = 1,    /* the call is wrong on any device; nothing was written */
    TILEMM_ERROR_UNSUPPORTED = 2, /* this device, or the forced kernel, cannot do it; nothing was written */
    TILEMM_ERROR_NO_DEVICE = 3,   /* the named device or its driver is not there */
    TILEMM_ERROR_MEMORY = 4,      /* out of memory, or a workspace or limit too small */
    TILEMM_ERROR_DEVICE = 5,      /* the driver reported a failure; D may be partly written */
    TILEMM_FINISHED_ON_CPU = 6    /* only with TILEMM_FINISH_ON_CPU: the device failed, and D is right */
} tilemm_status;

/* A and B have one type, except that I8 and U8 may be mixed. C, D and bias have that type too, except that 8-bit
 * inputs give I32, and that with F16 or BF16 inputs each of the three may be F32. In a quantised product, which is one
 * of FP8 inputs (these mix too) or of 8-bit integers with a scale, each of the three is F32, F16 or BF16.
 * So they are where only B is quantised: A is then F32, F16 or BF16 too, and B any 8-bit type. */
typedef enum {
    TILEMM_ABSENT = 0,
    TILEMM_F64 = 1,
    TILEMM_F32 = 2,
    TILEMM_F16 = 3,
    TILEMM_BF16 = 4,
    TILEMM_I8 = 5,
    TILEMM_U8 = 6,
    TILEMM_I32 = 7,
    TILEMM_I64 = 8,
    TILEMM_C64 = 9,   /* two F32: real, imaginary */
    TILEMM_C128 = 10, /* two F64 */
    TILEMM_E4M3 = 11, /* FP8 as OCP defines it: up to 448, with NaN but no infinity */
    TILEMM_E5M2 = 12, /* up to 57344, with both */
    TILEMM_E2M1 = 13, /* FP4, in the low four bits of a byte; only for weights. MXFP4 has blocks of 32 x 1 */
    TILEMM_E8M0 = 14  /* the scales of E2M1, and nothing else: the byte s is 2^(s - 127), and 255 is NaN */
} tilemm_type;

typedef enum {
    TILEMM_ACTIVATION_NONE = 0,
    TILEMM_ACTIVATION_RELU = 1, /* the only one for integers; complex types take none */
    TILEMM_ACTIVATION_GELU = 2, /* the erf form */
    TILEMM_ACTIVATION_GELU_TANH = 3,
    TILEMM_ACTIVATION_SILU = 4
} tilemm_activation;

/* With a gate, B, C and the bias have 2 n columns, and D = activation(gate part) times other part. */
typedef enum {
    TILEMM_GATE_NONE = 0,
    TILEMM_GATE_HALVES = 1,     /* the gate is the first n columns */
    TILEMM_GATE_INTERLEAVED = 2 /* the gate is the even columns */
} tilemm_gate;

/* The least that an F32 or C64 product promises; a device may do better. Other types ignore it, except that STRICT
 * also keeps BF16 off CPU instructions that flush subnormals. FP8 tensor cores keep only 14 bits of a sum: DEFAULT
 * moves it to F32 after every 128 terms, FAST and TF32 need not, and STRICT sums in F32 throughout. */
typedef enum {
    TILEMM_ACCURACY_DEFAULT = 0, /* no input bit is dropped */
    TILEMM_ACCURACY_STRICT = 1,  /* plain fused multiply-adds */
    TILEMM_ACCURACY_FAST = 2,    /* f32 inputs keep 22 bits; f64 may go by residues, within its usual bound */
    TILEMM_ACCURACY_TF32 = 3     /* inputs keep 11 bits */
} tilemm_accuracy;

/* tilemm_matrix.flags */
enum {
    TILEMM_CONJUGATE = 1,  /* read this input conjugated; no effect on real types */
    TILEMM_HOST = 2,       /* `data` is a host pointer, though the queue is a GPU's; the call then blocks */
    TILEMM_POINTERS = 8,   /* `data` is an array of pointers, and batch b is behind the one at b batch_stride */
    TILEMM_FOUR_BITS = 16, /* I8 whose values, and any zero points, lie from -8 to 7; or E2M1 */
    TILEMM_PACKED = 32     /* made by tilemm_pack, in a layout of the library's own; only for B */
};

/* Element (i, j) of batch b lies at data[offset + b batch_stride + i row_stride + j col_stride]. All four count
 * elements and may be negative; a stride of 0 broadcasts an input. This struct never changes. */
typedef struct {
    void *data; /* a host pointer, a CUDA pointer or a cl_mem */
    int64_t offset, row_stride, col_stride, batch_stride;
    int32_t type; /* a tilemm_type */
    uint32_t flags;
} tilemm_matrix;

typedef enum {
    TILEMM_SCALAR_UNSET = 0, /* 0 as beta; refused as alpha */
    TILEMM_SCALAR_REAL = 1,
    TILEMM_SCALAR_COMPLEX = 2,
    TILEMM_SCALAR_INTEGER = 3
} tilemm_scalar_kind;

/* Made by tilemm_real, tilemm_complex or tilemm_integer. Any kind suits any type that can hold its value.
 * The parts that its kind does not use must be 0. */
typedef struct {
    int32_t kind;      /* a tilemm_scalar_kind */
    uint32_t reserved; /* 0 */
    double real, imag;
    int64_t integer;
} tilemm_scalar;

/* Element (i, j) of a quantised matrix stands for (value - zero(p, q)) scale(p, q), where p = i / block_rows and
 * q = j / block_cols. A block size of 0 means all rows, or all columns, and blocks at the edges may be partial.
 * This struct never changes. */
typedef struct {
    tilemm_matrix scale; /* F32; absent for none. E2M1 values need one, in E8M0 */
    tilemm_matrix zero;  /* of the values' type, which must be an integer; absent for none */
    int64_t block_rows, block_cols;
} tilemm_scaling;

/* tilemm_problem.flags. They share no bit with a matrix's, so one that is set on the wrong struct is refused. */
enum {
    TILEMM_BATCH_INVARIANT = 0x10000, /* a row's bits depend on that row, B and the options alone */
    TILEMM_FINISH_ON_CPU = 0x20000,   /* all operands on the host: if the device fails, the CPU does the rest */
    TILEMM_ANY_BITS = 0x40000,        /* short of scratch, take the fastest method that fits, though its bits differ */
    TILEMM_GROUPS_ALONG_K = 0x80000   /* `ends` cuts k, not the rows: batch g of D sums the terms of group g */
};

typedef struct {
    uint32_t size, flags;
    int64_t m, n, k, batch;
    tilemm_matrix a;    /* m x k */
    tilemm_matrix b;    /* k x n */
    tilemm_matrix c;    /* m x n; may be exactly D; not read when beta is 0 */
    tilemm_matrix d;    /* m x n, the result */
    tilemm_matrix bias; /* m x n, or absent; tilemm_by_rows(v, type, 0) adds the vector v to every row */
    tilemm_scalar alpha, beta;
    int32_t activation, accuracy;
    const char *kernel; /* NULL: choose; else a name from tilemm_get_kernel */
    void *workspace;    /* device memory for scratch; NULL: the queue's pool */
    size_t workspace_bytes;
    /* If not NULL, these replace alpha and beta. Each points to the queue's memory, at one number of the type in which
     * the product is summed, and is read when the product runs. */
    const void *alpha_pointer, *beta_pointer;
    /* 0, or for integer types a number from 2 to 2^63 (to 2^31 if D is I32). D is then the remainder of the true value
     * of alpha A B + beta C + bias, from 0 to modulus - 1. Nothing wraps, and there is no activation. */
    uint64_t modulus;
    tilemm_scaling a_scaling, b_scaling; /* for 8-bit inputs */
    /* If not NULL, the product is grouped. These are `batch` numbers in the queue's memory, read when the product runs.
     * Rows ends[g - 1] to ends[g] - 1 of the one A, C and D go with batch g of B and of the bias. Rows past the last
     * end get neither a product nor a bias. */
    const int32_t *ends;
    /* If not NULL, m numbers in the queue's memory. A and its scaling then have `a_rows` rows, and row i of the product
     * is made from row rows[i]. */
    const int32_t *rows;
    int64_t a_rows;
    int32_t gate;      /* a tilemm_gate */
    uint32_t reserved; /* 0 */
} tilemm_problem;

static inline tilemm_scalar tilemm_real(double value) {
    tilemm_scalar scalar = {TILEMM_SCALAR_REAL, 0, value, 0, 0};
    return scalar;
}

static inline tilemm_scalar tilemm_complex(double real, double imag) {
    tilemm_scalar scalar = {TILEMM_SCALAR_COMPLEX, 0, real, imag, 0};
    return scalar;
}

static inline tilemm_scalar tilemm_integer(int64_t value) {
    tilemm_scalar scalar = {TILEMM_SCALAR_INTEGER, 0, 0, 0, value};
    return scalar;
}

/* Inputs and the result have one type of view, which drops `const`. Only D is ever written. */
#if defined(__GNUC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wcast-qual"
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#endif
#endif

/* A row-major matrix whose rows start `row_stride` elements apart. */
TILEMM_DATA_UNREAD
static inline tilemm_matrix tilemm_by_rows(const void *data, tilemm_type type, int64_t row_stride) {
    tilemm_matrix matrix = {(void *)data, 0, row_stride, 1, 0, (int32_t)type, 0};
    return matrix;
}

/* A column-major matrix whose columns start `col_stride` elements apart. */
TILEMM_DATA_UNREAD
static inline tilemm_matrix tilemm_by_columns(const void *data, tilemm_type type, int64_t col_stride) {
    tilemm_matrix matrix = {(void *)data, 0, 1, col_stride, 0, (int32_t)type, 0};
    return matrix;
}

#if defined(__GNUC__)
#pragma GCC diagnostic pop
#endif

static inline tilemm_matrix tilemm_transposed(tilemm_matrix matrix) {
    const int64_t row_stride = matrix.row_stride;
    matrix.row_stride = matrix.col_stride;
    matrix.col_stride = row_stride;
    return matrix;
}

static inline tilemm_matrix tilemm_conjugated(tilemm_matrix matrix) {
    matrix.flags ^= TILEMM_CONJUGATE;
    return matrix;
}

/* A matrix in host memory, for any queue. */
static inline tilemm_matrix tilemm_on_host(tilemm_matrix matrix) {
    matrix.flags |= TILEMM_HOST;
    return matrix;
}

/* A batch whose matrices lie anywhere: `data` is an array of their addresses, itself in the queue's memory. */
static inline tilemm_matrix tilemm_through_pointers(tilemm_matrix matrix) {
    matrix.flags |= TILEMM_POINTERS;
    matrix.batch_stride = 1;
    return matrix;
}

/* One scale for each block. (0, 0) is one for the whole matrix, (1, 0) one for each row, and (0, 1) for each column. */
static inline tilemm_scaling tilemm_scales(tilemm_matrix scale, int64_t block_rows, int64_t block_cols) {
    tilemm_scaling scaling = {scale, {NULL, 0, 0, 0, 0, TILEMM_ABSENT, 0}, block_rows, block_cols};
    return scaling;
}

/* D = A B, once. Set further fields on the result. */
static inline tilemm_problem tilemm_product(int64_t m, int64_t n, int64_t k, tilemm_matrix a, tilemm_matrix b,
                                            tilemm_matrix d) {
    tilemm_problem problem;
    memset(&problem, 0, sizeof problem);
    problem.size = sizeof problem;
    problem.m = m;
    problem.n = n;
    problem.k = k;
    problem.batch = 1;
    problem.a = a;
    problem.b = b;
    problem.d = d;
    problem.alpha = tilemm_integer(1);
    return problem;
}

/* ---- Running it ---- */

typedef struct tilemm_queue tilemm_queue;

/* `device` is "cpu", "cuda", "cuda:N", "opencl", "opencl:N", or "auto" for the best that is there.
 * A GPU queue has a stream of its own, which keeps no order with CUDA's default stream. */
TILEMM_API tilemm_status tilemm_open(const char *device, tilemm_queue **queue);

/* A queue on the caller's CUstream ("cuda" or "cuda:N"; NULL is the default stream) or in-order cl_command_queue
 * ("opencl"). The caller keeps `native` alive until tilemm_close. Cheap, and allowed under graph capture. */
TILEMM_API tilemm_status tilemm_wrap(const char *device, void *native, tilemm_queue **queue);

/* Work already queued still completes. NULL is allowed. */
TILEMM_API void tilemm_close(tilemm_queue *queue);

/* With device operands, queues the product and returns. On the CPU, or with any host operand, blocks. */
TILEMM_API tilemm_status tilemm_gemm(tilemm_queue *queue, const tilemm_problem *problem);

TILEMM_API tilemm_status tilemm_wait(tilemm_queue *queue);

/* Why this thread's last failed call failed. Never NULL; valid until the thread's next call. */
TILEMM_API const char *tilemm_last_error(void);

/* ---- The rest of level-3 BLAS, in F32, F64, C64 and C128 ---- */

/* The problem always describes the product A B, with any transposing and conjugating done by its views. */
typedef enum {
    TILEMM_GEMMT = 1, /* one triangle of D = alpha A B + beta C */
    TILEMM_SYRK = 2,  /* the same, where B is the transpose of A */
    TILEMM_HERK = 3,  /* the same, where B is the conjugate transpose of A */
    TILEMM_SYR2K = 4, /* one triangle of D = alpha A B + (alpha A B)^T + beta C */
    TILEMM_HER2K = 5, /* one triangle of D = alpha A B + (alpha A B)^H + beta C */
    TILEMM_SYMM = 6,  /* D = alpha A B + beta C, where one triangle gives the symmetric A */
    TILEMM_HEMM = 7,  /* the same, where A is Hermitian */
    TILEMM_TRMM = 8,  /* D = alpha A B, where A is triangular; D may be exactly B */
    TILEMM_TRSM = 9   /* solves A D = alpha B, where A is triangular; D may be exactly B */
} tilemm_routine;

/* The options of tilemm_level3. One of the first two names the triangle, as the view shows it. */
enum {
    TILEMM_LOWER = 0x100,
    TILEMM_UPPER = 0x200,
    TILEMM_RIGHT = 0x400,        /* B is the symmetric or triangular factor; TRSM then solves D B = alpha A */
    TILEMM_UNIT_DIAGONAL = 0x800 /* the triangular factor's diagonal is taken as ones */
};

/* Like tilemm_gemm, except that on OpenCL it waits for the queue. */
TILEMM_API tilemm_status tilemm_level3(tilemm_queue *queue, tilemm_routine routine, uint32_t options,
                                       const tilemm_problem *problem);

/* ---- Quantising and packing ---- */

typedef struct {
    uint32_t size, reserved;
    int64_t rows, cols, batch;
    tilemm_matrix x;        /* F32, F16 or BF16 */
    tilemm_matrix values;   /* the result: E4M3, E5M2, E2M1 or I8, which may have TILEMM_FOUR_BITS */
    tilemm_scaling scaling; /* its scales are results too; it has no zero points */
} tilemm_quantization;

/* Gives each block the scale that maps its largest magnitude to the type's, and rounds x / scale to nearest.
 * E2M1 takes blocks of 1 x 32 or 32 x 1, whose scales are powers of two by OCP's rule. Queued like a product. */
TILEMM_API tilemm_status tilemm_quantize(tilemm_queue *queue, const tilemm_quantization *quantization);

typedef struct {
    uint32_t size;
    int32_t accuracy; /* of the products to come */
    int64_t k, n;
    tilemm_matrix b;
    void *memory; /* the queue's, aligned to 16 bytes; NULL only sets `bytes` to what is needed */
    size_t bytes;
    tilemm_matrix packed; /* the result. Use it as it is, as the B of products with this k and n, on this device */
    int64_t batch;        /* the matrices in B, such as the experts of a grouped product; 0 also means 1 */
} tilemm_packing;

/* Copies B into the form that the device multiplies fastest: E2M1, or I8 with TILEMM_FOUR_BITS, into four bits for each
 * value. Its scaling stays as it was. The form may change in any release, so it is not one for files. Blocks.
 * On CUDA, one matrix of F32, C64, I32 or I64 is also kept as it is split for the tensor cores. */
TILEMM_API tilemm_status tilemm_pack(tilemm_queue *queue, tilemm_packing *packing);

/* ---- Around the grouped products of a mixture of experts. Both calls are queued like a product. ---- */

/* The arrays are dense, and in the queue's memory. The last three are the results. */
typedef struct {
    uint32_t size;
    int32_t type; /* of `chosen`: I32 or I64 */
    int64_t tokens, choices, groups;
    const void *chosen; /* tokens x choices: the groups that each token goes to */
    int32_t *ends;      /* one for each group, for tilemm_problem */
    int32_t *rows;      /* tokens x choices, likewise: the tokens in the order of their groups; 0 past the last end */
    int32_t *places;    /* tokens x choices: where each choice lies in `rows` */
} tilemm_sorting;

/* A stable sort of the choices by group. One outside 0 to groups - 1 is left out, and its place is -1. */
TILEMM_API tilemm_status tilemm_sort_choices(tilemm_queue *queue, const tilemm_sorting *sorting);

typedef struct {
    uint32_t size, reserved;
    int64_t m, n, terms, x_rows;
    tilemm_matrix x;       /* x_rows x n: F32, F16 or BF16 */
    const int32_t *places; /* m x terms, dense, in the queue's memory */
    tilemm_matrix weights; /* m x terms, of any of those types; absent for ones */
    tilemm_matrix d;       /* m x n, the result, of the type of x */
} tilemm_gathering;

/* Row i of D is the sum of weights(i, j) times row places(i, j) of X, made in F32 in the order of j. A term whose place
 * is outside 0 to x_rows - 1 is left out, whatever its weight. */
TILEMM_API tilemm_status tilemm_gather_sum(tilemm_queue *queue, const tilemm_gathering *gathering);

/* ---- Device memory, for callers with none of their own ---- */

typedef enum { TILEMM_TO_DEVICE = 1, TILEMM_TO_HOST = 2, TILEMM_WITHIN_DEVICE = 3 } tilemm_direction;

TILEMM_API tilemm_status tilemm_alloc(tilemm_queue *queue, size_t bytes, void **memory);

/* Waits for the queue's work first. NULL memory is allowed. */
TILEMM_API tilemm_status tilemm_free(tilemm_queue *queue, void *memory);

/* Runs after the queue's earlier work, and blocks. Offsets count bytes. */
TILEMM_API tilemm_status tilemm_copy(tilemm_queue *queue, tilemm_direction direction, void *to, size_t to_offset,
                                     const void *from, size_t from_offset, size_t bytes);

/* Waits, then gives pooled scratch and staging memory back to the system. */
TILEMM_API tilemm_status tilemm_trim(tilemm_queue *queue);

/* CUDA loads a kernel at its first use, which can wait for all work on the device. This loads every kernel for inputs
 * of a tilemm_type now, so that no later product waits. On other devices it does nothing. */
TILEMM_API tilemm_status tilemm_preload(tilemm_queue *queue, int32_t type);

/* ---- Options. None of them changes a result's bits. Setting 0 restores the default. ---- */

typedef enum {
    TILEMM_OPTION_THREADS = 1,       /* host threads; default TILEMM_NUM_THREADS, else the affinity mask's count */
    TILEMM_OPTION_SCRATCH_LIMIT = 2, /* bytes of device scratch for one call; default 2 GB */
    TILEMM_OPTION_STAGING_LIMIT = 3  /* bytes of device memory for copies of host operands; default: what fits */
} tilemm_option;

TILEMM_API tilemm_status tilemm_set_option(tilemm_queue *queue, tilemm_option option, int64_t value);
TILEMM_API tilemm_status tilemm_get_option(tilemm_queue *queue, tilemm_option option, int64_t *value);

/* The process's default for TILEMM_OPTION_THREADS: for the NULL queue, and queues with no number of their own. */
TILEMM_API tilemm_status tilemm_set_num_threads(int threads);
TILEMM_API int tilemm_get_num_threads(void);

/* For a program with a thread pool of its own, which would compete with the library's. The calling thread's later
 * products share their work through `parallel_for`; NULL restores the library's pool. It must call `task` on ranges
 * that cover 0 to count - 1 once, in any order and on any threads, and return when all those calls have. `count` is
 * at most TILEMM_OPTION_THREADS. */
typedef void tilemm_task(int64_t first, int64_t end, void *context);
typedef void tilemm_parallel_for(int64_t count, tilemm_task *task, void *context);
TILEMM_API void tilemm_set_parallel_for(tilemm_parallel_for *parallel_for);

/* ---- Asking. Set `size` in each info struct first. Kernel names and plans may change in any release. ---- */

typedef struct {
    uint32_t size;
    uint32_t is_gpu;
    char id[32];       /* "cuda:0": what tilemm_open takes */
    char name[128];    /* "NVIDIA H100 80GB HBM3" */
    char details[128]; /* for people: architecture, driver, instruction sets */
    uint64_t memory_bytes;
    uint32_t compute_units;
    uint32_t types; /* bit 1 << type for each input type that it multiplies */
    void *native;   /* tilemm_get_queue only: the CUstream or cl_command_queue */
} tilemm_device_info;

typedef struct {
    uint32_t size;
    uint32_t types;      /* bit 1 << type for each type of A that it takes */
    uint32_t accuracies; /* bit 1 << accuracy for each that it serves in F32 and C64 */
    int32_t tile_m, tile_n, tile_k;
    char name[64];
} tilemm_kernel_info;

typedef struct {
    uint32_t size, reserved;
    uint64_t workspace_bytes; /* scratch that the plan uses; a smaller workspace means more panels */
    char kernel[64];          /* "none" when there is nothing to do */
    char description[256];    /* one line, for people */
} tilemm_plan_info;

typedef struct {
    uint32_t size, reserved;
    double cpu_seconds;
    double gpu_seconds;       /* transfers included; infinite if no GPU driver is installed */
    double gpu_start_seconds; /* paid once a process; 0 if a GPU queue was opened already */
} tilemm_estimate_info;

/* Devices are numbered from 0, the CPU first. Past the last one: TILEMM_ERROR_NO_DEVICE. */
TILEMM_API tilemm_status tilemm_get_device(int index, tilemm_device_info *info);
TILEMM_API tilemm_status tilemm_get_queue(tilemm_queue *queue, tilemm_device_info *info);

/* The kernels that the queue's device can run, numbered from 0. Past the last one: TILEMM_ERROR_ARGUMENT. */
TILEMM_API tilemm_status tilemm_get_kernel(tilemm_queue *queue, int index, tilemm_kernel_info *info);

/* What tilemm_gemm would do. Touches no operand. */
TILEMM_API tilemm_status tilemm_describe(tilemm_queue *queue, const tilemm_problem *problem, tilemm_plan_info *info);

/* Rough times for a product of host operands, to choose a device by. Starts no driver. */
TILEMM_API tilemm_status tilemm_estimate(const tilemm_problem *problem, tilemm_estimate_info *info);

/* These take a tilemm_type, or a matrix's `type` as it is. */
TILEMM_API const char *tilemm_type_name(int32_t type); /* "f32"; NULL if there is no such type */
TILEMM_API size_t tilemm_type_size(int32_t type);      /* bytes; 0 if there is no such type */

TILEMM_API const char *tilemm_version(void); /* "1.1.0" */

#ifdef __cplusplus
}
#endif
#endif
