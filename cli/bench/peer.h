/* Peers: the other libraries that a device's results are compared with. Each is opened at run time, if it is there. */
#ifndef CLI_BENCH_PEER_H
#define CLI_BENCH_PEER_H

#include "race.h"

enum { BENCH_MAX_PEERS = 3 };

/* To race one, give a contender its `run` and `state`. Peers compute the plain product, without bias or activation. */
typedef struct {
    char name[32], version[96];
    bool has_tf32;        /* it does other work when the contender's accuracy is TF32 */
    double start_seconds; /* spent making its handle, once its files were loaded */
    bench_run *run;
    void *state;
    void (*close)(bench_device *device, void *state);
} bench_peer;

/* Opens the device's peers, with as many threads as its queue has, and returns their number. If that is 0,
 * bench_last_error says what was looked for. Returns -1 if an environment variable names a peer that does not open. */
int bench_open_peers(bench_device *device, bench_peer peers[BENCH_MAX_PEERS]);
void bench_close_peers(bench_device *device, bench_peer *peers, int count);

/* ---- For the peers' own files ---- */

enum { BENCH_MOST_TYPES = 32 }; /* as tilemm_device_info.types has bits */

/* `variable` is the environment variable that may name the library's file. */
typedef bool bench_peer_opener(bench_device *device, const char *variable, bench_peer *peer);
bench_peer_opener bench_open_cublas, bench_open_cublaslt, bench_open_openblas, bench_open_blis, bench_open_onednn,
    bench_open_clblast;

/* A dense operand, or a block of one, as BLAS sees it. */
typedef struct {
    void *address; /* of its first element, unless it is a cl_mem */
    bool by_columns;
    int64_t leading;
} bench_blas_view;

bench_blas_view bench_blas_view_of(const tilemm_matrix *matrix, int64_t columns);

/* 1 and 0 in the type that sums of `type` have. */
const void *bench_one(tilemm_type type);
const void *bench_zero(void);

int bench_threads(const bench_device *device);

/* The second is whether TILEMM_MAX_CPU_ISA keeps tilemm from using it. Then the peers may not use it either. */
bool bench_has_avx512(void);
bool bench_is_held_to_avx2(const bench_device *device);

/* Puts the reason in the contender's note, and returns TILEMM_ERROR_UNSUPPORTED. */
tilemm_status bench_refuse(bench_contender *contender, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
