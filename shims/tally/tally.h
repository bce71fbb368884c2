/* The counts that the drop-ins keep for `tilemm run`. It creates this struct as a file in memory, and names the file in
 * the variable TILEMM_TALLY; every process of the program maps it. So the counts outlive a crash, and need no clean-up.
 */
#ifndef SHIM_TALLY_H
#define SHIM_TALLY_H

#include <stdatomic.h>
#include <stdint.h>

/* clang-format off */
/* X(name, key in the JSON report, words for people). The first two are tilemm's; the rest say why a call was passed on. */
#define SHIM_OUTCOMES(X) \
    X(ON_GPU,       "gpu",             "on the GPU") \
    X(ON_CPU,       "cpu",             "on the CPU") \
    X(SMALL,        "small",           "too small or too thin to gain") \
    X(AS_FAST,      "as_fast",         "its own library is as fast") \
    X(NOT_REPAID,   "gpu_not_started", "the products so far would not repay starting the GPU") \
    X(GPU_FAILED,   "gpu_failed",      "the GPU failed or did not start") \
    X(FORKED,       "forked",          "the process has forked") \
    X(OTHER_GPU,    "unmeasured_gpu",  "tilemm's speed on this GPU is not known") \
    X(PEDANTIC,     "pedantic",        "plain arithmetic was asked for") \
    X(UNSUPPORTED,  "unsupported",     "a type or attribute that tilemm lacks") \
    X(BAD_ARGUMENT, "bad_argument",    "a bad argument") \
    X(REFUSED,      "refused",         "tilemm refused it; TILEMM_VERBOSE=1 says why")

/* X(name): gemm, and then each tilemm_routine in its order. */
#define SHIM_ROUTINES(X) X(gemm) X(gemmt) X(syrk) X(herk) X(syr2k) X(her2k) X(symm) X(hemm) X(trmm) X(trsm)

typedef enum {
#define SHIM_ENUMERATE(name, ...) SHIM_##name,
    SHIM_OUTCOMES(SHIM_ENUMERATE) SHIM_OUTCOME_COUNT
} shim_outcome;

typedef enum { SHIM_ROUTINES(SHIM_ENUMERATE) SHIM_ROUTINE_COUNT } shim_routine;
#undef SHIM_ENUMERATE
/* clang-format on */

typedef enum { SHIM_BLAS, SHIM_CUBLAS, SHIM_LIBRARY_COUNT } shim_library;

enum { SHIM_TYPE_COUNT = 16, SHIM_SHEET_COUNT = 1024, SHIM_TALLY_NAME_BYTES = 64 };

typedef struct {
    uint64_t calls;
    double multiply_adds; /* of elements, whatever their type */
} shim_count;

/* Each thread takes the next sheet, and counts on it without atomics. Past the last one they are shared, and two
 * threads that count at the same instant may then lose a call. */
typedef struct {
    shim_count counts[SHIM_ROUTINE_COUNT][SHIM_TYPE_COUNT][SHIM_OUTCOME_COUNT];
} shim_sheet;

typedef struct {
    char name[SHIM_TALLY_NAME_BYTES]; /* the variable's value, "PATH:TOKEN". On another machine PATH is another file */
    atomic_uint sheets_taken[SHIM_LIBRARY_COUNT];
    shim_sheet sheets[SHIM_LIBRARY_COUNT][SHIM_SHEET_COUNT];
} shim_tally;

static inline const char *shim_outcome_words(shim_outcome outcome) {
#define SHIM_WORDS(name, key, words) words,
    static const char *const all[] = {SHIM_OUTCOMES(SHIM_WORDS)};
#undef SHIM_WORDS
    return all[outcome];
}

#endif
