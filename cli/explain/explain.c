/* `tilemm explain`: runs a CUDA or OpenCL C kernel on the host, and says what its accesses cost and what is wrong.
 *
 *     model/     what the stages below share: the launch, the trace, and the cost of one request
 *     source/    drops the host code, and compiles the kernel with runtime/ so that it reports each access
 *     machine/   runs its threads as fibres, warp by warp, and fills the trace with counts and faults
 *     report/    gathers the trace by source line, finds remedies, and prints text, JSON or a page */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/commands.h"
#include "common/output.h"
#include "common/report.h"
#include "explain/machine/run.h"
#include "explain/report/findings.h"

typedef struct {
    bool json;
    const char *plot;
} report_options;

static int check_plot_path(const char *plot, const char *source) {
    struct stat a, b;
    CLI_TRY(cli_check_plot_path(plot));
    if (plot && stat(plot, &a) == 0 && stat(source, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino)
        return cli_usage_error("--plot %s would overwrite the kernel", plot);
    return CLI_DONE;
}

static int parse(int argc, char **argv, explain_launch *launch, report_options *report) {
    const char *grid = NULL, *block = NULL, *arguments = NULL, *shape = NULL, *shared = "0", *banks = "32";
    const cli_option options[] = {
        {"kernel", 0, "NAME", "which kernel, if there are several; a template as 'mm<16>'",
         .value = &launch->kernel_option},
        {"grid", 0, "X[,Y[,Z]]", "blocks in the grid (OpenCL: work-groups, not work-items)", .value = &grid},
        {"block", 0, "X[,Y[,Z]]", "threads in a block", .value = &block},
        {"args", 0, "LIST", "in order: A, B, C, m, n, k, a number, [N] for N elements, {...} for a struct",
         .value = &arguments},
        {"shape", 0, "MxNxK", "gives m, n, k and the row-major A, B and C, and checks the product", .value = &shape},
        {NULL, 'D', "NAME=VALUE", "define a macro", .list = &launch->macros},
        {NULL, 'I', "DIR", "look for headers here too", .list = &launch->include_folders},
        {"shared", 0, "BYTES", "dynamic shared memory (default 0)", .value = &shared},
        {"banks", 0, "N", "shared-memory banks: 32 (default), or 16 as on the oldest devices", .value = &banks},
        {"json", 0, NULL, "print JSON", .flag = &report->json},
        {"plot", 0, "FILE", "write an HTML page with the source, the lanes and the tiles", .value = &report->plot},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "FILE --grid X[,Y[,Z]] --block X[,Y[,Z]] --args LIST [OPTIONS]",
        .about =
            "Runs a CUDA or OpenCL C kernel on the host, with no GPU. Reports each line's sectors and bank conflicts\n"
            "with a remedy, and races, stray accesses and a wrong product. Exits 1 if there are faults. Needs g++.",
        .example = "tilemm explain mm.cu --grid 64,64 --block 16,16 --args A,B,C,m,n,k --shape 1024x1024x1024",
        .options = options,
        .operand_count = 1};
    CLI_TRY(cli_parse(&syntax, argc, argv, &launch->path));
    CLI_TRY(explain_parse_dim("--grid", grid, &launch->grid));
    CLI_TRY(explain_parse_dim("--block", block, &launch->block));
    if (explain_volume(launch->block) > EXPLAIN_MOST_THREADS)
        return cli_usage_error("--block %s has more than %d threads", block, EXPLAIN_MOST_THREADS);
    if (shape) CLI_TRY(cli_parse_shape(shape, &launch->m, &launch->n, &launch->k));
    int64_t bank_count = 0;
    CLI_TRY(cli_parse_integer("--shared", shared, 0, 1 << 20, &launch->shared_bytes));
    CLI_TRY(cli_parse_integer("--banks", banks, 4, EXPLAIN_WARP, &bank_count));
    if (bank_count & (bank_count - 1)) return cli_usage_error("--banks must be a power of two, not %s", banks);
    launch->banks = (int)bank_count;
    if (!arguments) return cli_usage_error("--args is needed; for a kernel without parameters, give --args ''");
    CLI_TRY(explain_parse_arguments(arguments, launch));
    return check_plot_path(report->plot, launch->path);
}

static int investigate(explain_launch *launch, explain_build *build, explain_trace *trace, explain_findings *findings) {
    CLI_TRY(explain_compile(launch, &explain_the_port, build));
    CLI_TRY(explain_run(launch, build, trace));
    return explain_gather(launch, build, trace, findings);
}

static int publish(const explain_findings *findings, report_options report, cli_output *page) {
    (report.json ? explain_print_json : explain_print_text)(findings, stdout);
    if (report.plot) {
        explain_print_page(findings, page->file);
        CLI_TRY(cli_output_commit(page));
    }
    return findings->fault_count ? CLI_FAILED : CLI_DONE;
}

int cli_explain(int argc, char **argv) {
    static explain_launch launch;
    static explain_build build;
    static explain_findings findings;
    report_options report = {0};
    CLI_TRY(parse(argc, argv, &launch, &report));
    explain_trace *trace =
        mmap(NULL, sizeof *trace, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (trace == MAP_FAILED) return cli_fail("cannot reserve memory for the trace: %s", strerror(errno));

    cli_output page = {0};
    int status = report.plot ? cli_output_open(&page, report.plot) : CLI_DONE;
    if (status == CLI_DONE) status = investigate(&launch, &build, trace, &findings);
    explain_remove_build(&build);
    if (status == CLI_DONE) status = publish(&findings, report, &page);
    cli_output_discard(&page);
    explain_free_findings(&findings);
    for (int file = 0; file < build.files.count; file++) free(build.files.paths[file]);
    munmap(trace, sizeof *trace);
    return status;
}
