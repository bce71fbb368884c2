/* `tilemm explain`: runs a CUDA or OpenCL C kernel on the host, and says what its accesses cost and what is wrong.
 *
 *     model/     what the stages below share: the launch, the trace, and the cost of one request
 *     source/    drops the host code, and compiles the kernel with runtime/, by g++ or by nvcc
 *     fibres/    the source engine: runs g++'s code, with a fibre for each thread
 *     ptx/       the PTX engine: interprets nvcc's code, a warp at a time
 *     machine/   takes either engine's accesses, and fills the trace with counts and faults
 *     timing/    runs the kernel on a GPU, beside tilemm and cuBLAS
 *     report/    gathers the trace by source line, finds remedies, and prints text, JSON or a page */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/commands.h"
#include "common/output.h"
#include "common/report.h"
#include "explain/fibres/fibres.h"
#include "explain/machine/machine.h"
#include "explain/ptx/ptx.h"
#include "explain/report/findings.h"
#include "explain/source/compile.h"

typedef struct {
    bool json, time;
    const char *plot;
} report_options;

static int check_plot_path(const char *plot, const char *source) {
    struct stat a, b;
    CLI_TRY(cli_check_plot_path(plot));
    if (plot && stat(plot, &a) == 0 && stat(source, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino)
        return cli_usage_error("--plot %s would overwrite the kernel", plot);
    return CLI_DONE;
}

static bool is_ptx_file(const explain_launch *launch) {
    const char *dot = strrchr(launch->path, '.');
    return dot && !strcmp(dot, ".ptx");
}

static int parse_engine(const char *text, explain_launch *launch) {
    if (text && strcmp(text, "source") != 0 && strcmp(text, "ptx") != 0)
        return cli_usage_error("--engine is source or ptx, not '%s'", text);
    launch->engine = !text ? EXPLAIN_ANY_ENGINE : *text == 's' ? EXPLAIN_SOURCE_ENGINE : EXPLAIN_PTX_ENGINE;
    return CLI_DONE;
}

static int parse(int argc, char **argv, explain_launch *launch, report_options *report) {
    const char *grid = NULL, *block = NULL, *cluster = NULL, *shape = NULL, *shared = NULL, *banks = "32";
    const char *layout = NULL, *types = NULL, *engine = NULL;
    const cli_option options[] = {
        {"kernel", 0, "NAME", "which kernel, if there are several; a template as 'mm<16>'",
         .value = &launch->kernel_option},
        {"host", 0, "NAME", "call this host function, which launches the kernel; --args are then its",
         .value = &launch->host_option},
        {"grid", 0, "X[,Y[,Z]]", "blocks in the grid (OpenCL: work-groups); default: the file's own launch",
         .value = &grid},
        {"block", 0, "X[,Y[,Z]]", "threads in a block", .value = &block},
        {"cluster", 0, "X[,Y[,Z]]", "blocks in a cluster", .value = &cluster},
        {"shared", 0, "BYTES", "dynamic shared memory", .value = &shared},
        {"args", 0, "LIST", "in order: A, B, C, m, n, k, a number, [N] for N elements, {...}; default: by their names",
         .value = &launch->arguments_option},
        {"shape", 0, "MxNxK", "gives m, n, k, A, B and C, and checks the product", .value = &shape},
        {"layout", 0, "AB[C]", "N for a matrix stored by rows, T by columns; default: whichever fits",
         .value = &layout},
        {"type", 0, "T[,T]", "of A and B, and of C, where the signature does not say", .value = &types},
        {NULL, 'D', "NAME=VALUE", "define a macro", .list = &launch->macros},
        {NULL, 'I', "DIR", "look for headers here too", .list = &launch->include_folders},
        {"engine", 0, "E", "source (g++) or ptx (nvcc); default: source if it can run the kernel", .value = &engine},
        {"banks", 0, "N", "shared-memory banks: 32 (default), or 16 as on the oldest devices", .value = &banks},
        {"as-written", 0, NULL, "do not merge neighbouring accesses into vectors", .flag = &launch->counts_as_written},
        {"time", 0, NULL, "also run it on a GPU, check it, and time it beside tilemm and cuBLAS",
         .flag = &report->time},
        {"json", 0, NULL, "print JSON", .flag = &report->json},
        {"plot", 0, "FILE", "write an HTML page with the source, the lanes and the tiles", .value = &report->plot},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "FILE [--grid X[,Y[,Z]] --block X[,Y[,Z]]] [OPTIONS]",
        .about = "Runs a CUDA, OpenCL C or PTX kernel on the host, with no GPU. Reports each line's sectors and bank "
                 "conflicts\n"
                 "with a remedy, and races, stray accesses and a wrong product. Exits 1 if there are faults. Needs "
                 "g++, and\n"
                 "nvcc for tensor cores, asynchronous copies and inline PTX.",
        .example = "tilemm explain mm.cu --grid 64,64 --block 16,16 --args A,B,C,m,n,k --shape 1024x1024x1024",
        .options = options,
        .operand_count = 1};
    explain_geometry *geometry = &launch->geometry;
    CLI_TRY(cli_parse(&syntax, argc, argv, &launch->path));
    CLI_TRY(explain_parse_dim("--grid", grid, &geometry->grid));
    CLI_TRY(explain_parse_dim("--block", block, &geometry->block));
    CLI_TRY(explain_parse_dim("--cluster", cluster, &geometry->cluster));
    if (explain_volume(geometry->block) > EXPLAIN_MOST_THREADS)
        return cli_usage_error("--block %s has more than %d threads", block, EXPLAIN_MOST_THREADS);
    if (shape) CLI_TRY(cli_parse_shape(shape, &launch->m, &launch->n, &launch->k));
    int64_t bank_count = 0;
    geometry->shared_bytes = -1;
    if (shared) CLI_TRY(cli_parse_integer("--shared", shared, 0, 1 << 20, &geometry->shared_bytes));
    CLI_TRY(cli_parse_integer("--banks", banks, 4, EXPLAIN_WARP, &bank_count));
    if (bank_count & (bank_count - 1)) return cli_usage_error("--banks must be a power of two, not %s", banks);
    launch->banks = (int)bank_count;
    launch->counts_as_written |= bank_count < EXPLAIN_WARP; /* those devices had no wide shared accesses */
    CLI_TRY(explain_parse_layout(layout, launch));
    CLI_TRY(explain_parse_types(types, launch));
    CLI_TRY(parse_engine(engine, launch));
    if (cluster && !engine) launch->engine = EXPLAIN_PTX_ENGINE;
    if (cluster && launch->engine != EXPLAIN_PTX_ENGINE) return cli_usage_error("--cluster needs the PTX engine");
    if (report->time && is_ptx_file(launch)) return cli_usage_error("--time needs CUDA source, not PTX");
    return check_plot_path(report->plot, launch->path);
}

/* What the child process writes to. */
typedef struct {
    explain_launch launch;
    explain_trace trace;
} shared_state;

typedef struct {
    explain_launch *launch;
    explain_trace *trace;
    explain_build build;
    explain_unit unit;
    char *ptxas_log;
    explain_findings findings;
} inquiry;

/* The files that PTX alone names are the user's if they can be read, and are no library's. */
static void match_files(explain_ptx *ptx, explain_files *files) {
    for (const char *line = ptx->text; (line = strstr(line, ".file")); line++) {
        char *name = NULL, path[PATH_MAX];
        const unsigned long number = strtoul(line + strlen(".file"), &name, 10);
        name += strspn(name, " \t");
        if (*name != '"' || number >= EXPLAIN_MOST_PTX_FILES) continue;
        snprintf(path, sizeof path, "%.*s", (int)strcspn(name + 1, "\""), name + 1);
        const bool is_new =
            !ptx->object && access(path, R_OK) == 0 && !strstr(path, "/include/") && !strstr(path, "/triton/language/");
        ptx->files[number] = 1 + (is_new ? explain_add_file(files, path) : explain_file_number(files, path));
    }
}

/* Without its template arguments, which can fill a page. */
static void name_kernel(inquiry *all) {
    char *name = NULL;
    explain_run_tool(&all->build, (const char *[]){"c++filt", "-p", "--", all->trace->entry, NULL}, NULL, &name);
    const char *text = name ? name : all->trace->entry;
    explain_append(all->launch->kernel, sizeof all->launch->kernel, "%.*s", (int)strcspn(text, "<\n"), text);
    free(name);
}

static int run_ptx(inquiry *all, const char *path, const char *object) {
    static explain_ptx ptx;
    char *text = explain_read_file(path);
    if (!text) return cli_fail("cannot read %s: %s", path, strerror(errno));
    ptx.text = text, ptx.object = object;
    match_files(&ptx, &all->build.files);
    all->launch->engine = EXPLAIN_PTX_ENGINE;
    const explain_tool ptxas = all->build.nvcc[0] ? explain_start_ptxas(&all->build, path) : (explain_tool){0};
    int status =
        explain_run(all->launch, all->trace, &all->build.signals, all->build.files.paths, explain_run_ptx, &ptx);
    /* A file of PTX may be newer than this toolkit, so only what nvcc wrote must pass. */
    if (ptxas.program && explain_finish_tool(&all->build, ptxas, &all->ptxas_log) > 0 && object)
        status = explain_report_errors(&all->build, all->launch, all->ptxas_log);
    if (status == CLI_DONE && !all->launch->kernel[0]) name_kernel(all);
    ptx.text = ptx.object = NULL;
    free(text);
    return status;
}

static int run_ptx_file(inquiry *all) {
    explain_launch *launch = all->launch;
    snprintf(launch->kernel, sizeof launch->kernel, "%s", launch->kernel_option ? launch->kernel_option : "");
    CLI_TRY(explain_parse_arguments(launch->arguments_option ? launch->arguments_option : "", launch));
    return run_ptx(all, launch->path, NULL);
}

static int run_source_file(inquiry *all) {
    explain_launch *launch = all->launch;
    const explain_path object = explain_path_of(&all->build, "kernel.so"),
                       ptx = explain_path_of(&all->build, "unit.ptx");
    bool needs_nvcc = launch->engine == EXPLAIN_PTX_ENGINE;
    CLI_TRY(explain_read_unit(&all->build, launch, &all->unit));
    if (!needs_nvcc) CLI_TRY(explain_compile_source(&all->build, launch, &all->unit, &needs_nvcc));
    if (needs_nvcc) {
        CLI_TRY(explain_compile_ptx(&all->build, launch, &all->unit));
        return run_ptx(all, ptx.text, object.text);
    }
    CLI_TRY(
        explain_run(launch, all->trace, &all->build.signals, all->build.files.paths, explain_run_fibres, object.text));
    if (all->build.nvcc[0] && !launch->is_opencl) all->ptxas_log = explain_ask_ptxas(&all->build, launch, &all->unit);
    return explain_find_lines(&all->build, all->trace);
}

static int investigate(inquiry *all, bool times) {
    explain_findings *findings = &all->findings;
    CLI_TRY(explain_open_build(&all->build, all->launch->path, &explain_the_port));
    CLI_TRY(is_ptx_file(all->launch) ? run_ptx_file(all) : run_source_file(all));
    CLI_TRY(explain_gather(all->launch, &all->build.files, all->trace, findings));
    if (all->ptxas_log) explain_read_resources(findings, all->ptxas_log);
    if (times && findings->fault_count) cli_note("not timed: a kernel with faults could hang the GPU");
    if (times && !findings->fault_count)
        explain_time_kernel(&all->build, &all->unit, all->launch, all->trace, &explain_the_port, &findings->timing);
    return CLI_DONE;
}

static int publish(const explain_findings *findings, report_options report, cli_output *page) {
    (report.json ? explain_print_json : explain_print_text)(findings, stdout);
    if (report.plot) {
        explain_print_page(findings, page->file);
        CLI_TRY(cli_output_commit(page));
    }
    return findings->fault_count || (report.time && !findings->timing.has_passed) ? CLI_FAILED : CLI_DONE;
}

int cli_explain(int argc, char **argv) {
    static inquiry all;
    shared_state *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shared == MAP_FAILED) return cli_fail("cannot reserve memory for the trace: %s", strerror(errno));
    all.launch = &shared->launch, all.trace = &shared->trace;
    report_options report = {0};
    cli_output page = {0};
    int status = parse(argc, argv, all.launch, &report);
    if (status == CLI_DONE && report.plot) status = cli_output_open(&page, report.plot);
    if (status == CLI_DONE) status = investigate(&all, report.time);
    explain_remove_build(&all.build);
    if (status == CLI_DONE) status = publish(&all.findings, report, &page);
    cli_output_discard(&page);
    explain_free_findings(&all.findings);
    explain_free_unit(&all.unit);
    free(all.ptxas_log);
    for (int file = 0; file < all.build.files.count; file++) free(all.build.files.paths[file]);
    munmap(shared, sizeof *shared);
    return status;
}
