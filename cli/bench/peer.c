#include "peer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/report.h"
#include "device.h"

static const struct {
    const char *device, *name, *variable;
    bench_peer_opener *open;
} known_peers[] = {
    {"cuda", "cuBLAS", "TILEMM_BENCH_CUBLAS", bench_open_cublas},
    {"cuda", "cuBLASLt", "TILEMM_BENCH_CUBLAS", bench_open_cublaslt},
    {"opencl", "CLBlast", "TILEMM_BENCH_CLBLAST", bench_open_clblast},
    {"cpu", "OpenBLAS", "TILEMM_BENCH_OPENBLAS", bench_open_openblas},
    {"cpu", "BLIS", "TILEMM_BENCH_BLIS", bench_open_blis},
    {"cpu", "oneDNN", "TILEMM_BENCH_ONEDNN", bench_open_onednn},
};

int bench_open_peers(bench_device *device, bench_peer peers[BENCH_MAX_PEERS]) {
    char missing[BENCH_NOTE_BYTES] = "";
    int count = 0;
    for (size_t i = 0; i < sizeof known_peers / sizeof known_peers[0]; i++) {
        if (strncmp(device->info.id, known_peers[i].device, strlen(known_peers[i].device)) != 0) continue;
        const char *chosen = getenv(known_peers[i].variable);
        if (chosen && strcmp(chosen, "none") == 0) continue;
        const bool is_second_of_library = i > 0 && strcmp(known_peers[i].variable, known_peers[i - 1].variable) == 0;
        peers[count] = (bench_peer){0};
        snprintf(peers[count].name, sizeof peers[count].name, "%s", known_peers[i].name);
        if (known_peers[i].open(device, known_peers[i].variable, &peers[count])) {
            count++;
        } else if (is_second_of_library) {
            if (count > 0) cli_note("%s is left out: %s", known_peers[i].name, bench_last_error());
        } else if (chosen && *chosen) {
            bench_close_peers(device, peers, count);
            bench_fail(TILEMM_ERROR_ARGUMENT, "cannot use %s as %s: %s", chosen, known_peers[i].name,
                       bench_last_error());
            return -1;
        } else {
            const size_t used = strlen(missing);
            snprintf(missing + used, sizeof missing - used, "%s%.200s", used ? "; " : "", bench_last_error());
        }
    }
    if (count == 0) bench_fail(TILEMM_ERROR_NO_DEVICE, "%s", *missing ? missing : "all are turned off");
    return count;
}

void bench_close_peers(bench_device *device, bench_peer *peers, int count) {
    for (int i = 0; i < count; i++)
        if (peers[i].close) peers[i].close(device, peers[i].state);
}

bench_blas_view bench_blas_view_of(const tilemm_matrix *matrix, int64_t columns) {
    const bool by_columns = matrix->col_stride != 1 || matrix->row_stride < columns;
    const int64_t offset_bytes = matrix->offset * (int64_t)tilemm_type_size(matrix->type);
    return (bench_blas_view){(char *)matrix->data + offset_bytes, by_columns,
                             by_columns ? matrix->col_stride : matrix->row_stride};
}

const void *bench_one(tilemm_type type) {
    static _Alignas(16) const double doubles[2] = {1, 0};
    static _Alignas(8) const float floats[2] = {1, 0};
    static const int32_t integer = 1;
    if (cli_is_integer(type)) return &integer;
    return type == TILEMM_F64 || type == TILEMM_C128 ? (const void *)doubles : floats;
}

const void *bench_zero(void) {
    static _Alignas(16) const double zero[2] = {0, 0};
    return zero;
}

int bench_threads(const bench_device *device) {
    int64_t threads = 1;
    tilemm_get_option(device->queue, TILEMM_OPTION_THREADS, &threads);
    return (int)threads;
}

bool bench_has_avx512(void) {
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
#else
    return false;
#endif
}

bool bench_is_held_to_avx2(const bench_device *device) {
    return bench_has_avx512() && !strstr(device->info.details, "AVX-512");
}

tilemm_status bench_refuse(bench_contender *contender, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(contender->note, sizeof contender->note, format, arguments);
    va_end(arguments);
    return TILEMM_ERROR_UNSUPPORTED;
}
