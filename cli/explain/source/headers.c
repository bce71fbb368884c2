#include "explain/source/headers.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/report.h"

// clang-format off
static const char *const cuda_headers[] = {
    "cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h", "cuda_fp16.h", "cuda_bf16.h",
    "vector_types.h", "cuda_pipeline.h", "cuda_pipeline_primitives.h", "cublas_v2.h", "cooperative_groups.h", "mma.h"};

static const char *const host_prefixes[] = {
    "cuda", "cublas", "curand", "cudnn", "cusparse", "cusolver", "cufft", "cuComplex.h", "cub/", "thrust/", "nvtx",
    "nvToolsExt", "nvml", "nvrtc", "nccl", "device_", "vector_", "driver_", "sm_", "math_constants.h",
    "math_functions.h", "cooperative_groups/", "helper_", "torch/", "ATen/", "c10/", "pybind11/", "Python.h", "mpi.h",
    "cblas.h", "windows.h", "cute/", "cutlass/"};
// clang-format on

static int hide(const explain_build *build, const char *name, size_t length) {
    char path[240];
    snprintf(path, sizeof path, "include/%.*s", (int)length, name);
    return strstr(path, "..") ? CLI_FAILED : explain_write_file(build, path, "");
}

int explain_hide_cuda_headers(const explain_build *build) {
    for (size_t i = 0; i < CLI_COUNT(cuda_headers); i++) CLI_TRY(hide(build, cuda_headers[i], strlen(cuda_headers[i])));
    return CLI_DONE;
}

bool explain_is_library_folder(const char *folder) {
    static const char *const witnesses[] = {"cuda_runtime.h", "cutlass/cutlass.h", "cutlass/util/host_tensor.h"};
    for (size_t i = 0; i < CLI_COUNT(witnesses); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, witnesses[i]);
        if (access(path, F_OK) == 0) return true;
    }
    return false;
}

static bool is_host_header(const char *name) {
    for (size_t i = 0; i < CLI_COUNT(host_prefixes); i++)
        if (!strncmp(name, host_prefixes[i], strlen(host_prefixes[i]))) return true;
    return false;
}

/* One of the user's own may have held macros that change the kernel, so it gets a note. */
static bool hide_missing(const explain_build *build, const char *name, size_t length) {
    char path[240];
    if (is_host_header(name)) return hide(build, name, length) == CLI_DONE;
    size_t climbed = 0;
    while (climbed < 3 * EXPLAIN_MISSING_DEPTH && !strncmp(name + climbed, "../", 3)) climbed += 3;
    if (*name == '/' || memmem(name + climbed, length - climbed, "..", 2)) return false;
    snprintf(path, sizeof path, EXPLAIN_MISSING_FOLDER "/%.*s", (int)length, name);
    cli_note("%.*s was not found, and is taken to be empty; if the kernel needs it, give its folder with -I",
             (int)length, name);
    return explain_write_file(build, path, "") == CLI_DONE;
}

/* The part of an included file's `path` that follows the toolkit's include folder, if it is a host header there. */
static const char *name_in_toolkit(const char *path, const char *end) {
    for (const char *slash = path; (slash = memchr(slash, '/', (size_t)(end - slash))); slash++) {
        char witness[PATH_MAX];
        snprintf(witness, sizeof witness, "%.*s/cuda_runtime.h", (int)(slash - path), path);
        if (is_host_header(slash + 1) && access(witness, F_OK) == 0) return slash + 1;
    }
    return NULL;
}

void explain_hide_missing_headers(const explain_build *build, const char *rule) {
    for (size_t length = 0; *(rule += strspn(rule, " \n")); rule += length) {
        char name[240];
        length = strcspn(rule, " \n");
        snprintf(name, sizeof name, "%.*s", (int)length, rule);
        if (is_host_header(name) && access(name, F_OK) != 0) hide(build, name, strlen(name));
    }
}

bool explain_hide_host_header(const explain_build *build, const char *output) {
    for (const char *line = output; *line;) {
        const char *end = line + strcspn(line, "\n"), *path = line + strspn(line, ".") + 1;
        const bool is_foreign = *line == '.' && path < end && strncmp(path, build->folder, strlen(build->folder)) != 0;
        const char *name = is_foreign ? name_in_toolkit(path, end) : NULL;
        if (name) return hide(build, name, (size_t)(end - name)) == CLI_DONE;
        line = end + (*end == '\n');
    }
    const char *name = strstr(output, "fatal error: "), *end = name ? strstr(name, ": No such file") : NULL;
    if (!end) return false;
    name += strlen("fatal error: ");
    return hide_missing(build, name, (size_t)(end - name));
}

/* ---- For nvcc, which reads every header three times ---- */

/* Each is dropped if the code that stays lacks the word beside it. */
static const char *const costly_headers[][2] = {{"thrust/", "thrust"},     {"cuda/barrier", "cuda"},
                                                {"cuda/pipeline", "cuda"}, {"cooperative_groups", "cooperative_groups"},
                                                {"iostream", "std"},       {"fstream", "std"},
                                                {"sstream", "std"},        {"iomanip", "std"},
                                                {"random", "std"},         {"chrono", "std"},
                                                {"vector>", "std"}};

void explain_drop_includes(char *text, const explain_outline *file) {
    for (size_t i = 0; i < CLI_COUNT(costly_headers); i++) {
        char line[64];
        snprintf(line, sizeof line, "#include <%s", costly_headers[i][0]);
        bool is_used = false;
        EACH_DECLARATION(item, file) {
            is_used |=
                explain_stays(file, item) && explain_find(&file->tokens, item->from, item->to, costly_headers[i][1]);
        }
        for (char *include = text; !is_used && (include = strstr(include, line));) include[0] = include[1] = '/';
    }
}

/* CuTe includes its instructions for every GPU. CUTLASS's own kernels name some of each. */
int explain_hide_cute_atoms(const explain_build *build) {
    static const char *const atoms[] = {"mma_traits_sm100",    "mma_traits_sm120",      "mma_traits_sm120_sparse",
                                        "copy_traits_sm100",   "copy_traits_sm100_tma", "mma_traits_sm90",
                                        "mma_traits_sm90_gmma"};
    enum { BLACKWELLS = 5 };
    bool uses_cute = false, uses_hopper = false, uses_all = false;
    for (int number = 0; number < build->files.count; number++) {
        char *text = explain_read_file(build->files.paths[number]);
        if (!text) continue;
        uses_cute |= strstr(text, "cute/") != NULL;
        uses_hopper |= strstr(text, "GMMA") || strstr(text, "SM90");
        uses_all |= strstr(text, "cutlass/gemm/") || strstr(text, "cutlass/epilogue/") || strstr(text, "SM1");
        free(text);
    }
    for (size_t i = 0; uses_cute && !uses_all && i < (uses_hopper ? BLACKWELLS : CLI_COUNT(atoms)); i++) {
        char path[96];
        snprintf(path, sizeof path, EXPLAIN_ATOMS_FOLDER "/cute/atom/%s.hpp", atoms[i]);
        CLI_TRY(explain_write_file(build, path, ""));
    }
    return CLI_DONE;
}
