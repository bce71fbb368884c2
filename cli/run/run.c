/* tilemm run: starts a program with the drop-ins preloaded, and says what they did. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/commands.h"
#include "common/options.h"
#include "common/output.h"
#include "common/report.h"
#include "run/child.h"
#include "run/summary.h"

static int set_variable(const char *name, const char *value) {
    return setenv(name, value, 1) == 0 ? CLI_DONE : cli_fail("cannot set %s: %s", name, strerror(errno));
}

static int prepend(const char *name, const char *item) {
    const char *rest = getenv(name);
    char *list = NULL;
    if (!rest || !*rest) return set_variable(name, item);
    if (asprintf(&list, "%s:%s", item, rest) < 0) return cli_fail("out of memory");
    const int status = set_variable(name, list);
    free(list);
    return status;
}

/* They lie beside libtilemm. LD_PRELOAD cannot hold a space, but LD_LIBRARY_PATH can. */
static int preload_drop_ins(void) {
    static const char *const drop_ins[] = {"cublas", "blas"};
    char library[PATH_MAX], path[PATH_MAX + 32];
    Dl_info found;
    if (!dladdr(tilemm_version(), &found) || !realpath(found.dli_fname, library))
        return cli_fail("cannot find the folder of libtilemm");
    const char *folder = dirname(library);
    const bool has_space = strchr(folder, ' ');
    if (strpbrk(folder, has_space ? ":;" : ":"))
        return cli_fail("the drop-ins are in %s, but the dynamic linker cannot preload from a path with ':' or ';'",
                        folder);
    if (has_space) CLI_TRY(prepend("LD_LIBRARY_PATH", folder));
    for (size_t at = 0; at < CLI_COUNT(drop_ins); at++) {
        snprintf(path, sizeof path, "%s/libtilemm_%s.so.%d", folder, drop_ins[at], TILEMM_VERSION_MAJOR);
        if (access(path, R_OK) != 0) return cli_fail("cannot read the drop-in %s: %s", path, strerror(errno));
        CLI_TRY(prepend("LD_PRELOAD", has_space ? strrchr(path, '/') + 1 : path));
    }
    return CLI_DONE;
}

/* It is reached through /proc, since launchers close the descriptors that they inherit. NULL, with errno, on failure.
 */
static shim_tally *create_tally(void) {
    uint64_t token = 0;
    const int descriptor = memfd_create("tilemm-tally", MFD_CLOEXEC);
    if (descriptor < 0 || ftruncate(descriptor, sizeof(shim_tally)) != 0 || getrandom(&token, sizeof token, 0) < 0)
        return NULL;
    shim_tally *tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (tally == MAP_FAILED) return NULL;
    snprintf(tally->name, sizeof tally->name, "/proc/%d/fd/%d:%" PRIx64, (int)getpid(), descriptor, token);
    return setenv("TILEMM_TALLY", tally->name, 1) == 0 ? tally : NULL;
}

/* A limit on file sizes must fail these with a message, and then reach the program as it was. */
static int prepare_report(const char *path, cli_output *output, const shim_tally **tally) {
    const sighandler_t on_large_file = signal(SIGXFSZ, SIG_IGN);
    if (!(*tally = create_tally())) return cli_fail("cannot make room for the counts of calls: %s", strerror(errno));
    if (path) CLI_TRY(cli_output_open(output, path));
    if (path && fileno(output->file) > STDERR_FILENO) fcntl(fileno(output->file), F_SETFD, FD_CLOEXEC);
    signal(SIGXFSZ, on_large_file);
    return CLI_DONE;
}

int cli_run(int argc, char **argv) {
    const char *accuracy_name = NULL, *report_path = NULL;
    int first = 0, wait_status = 0;
    const cli_option options[] = {
        {"accuracy", 0, "MODE", "for f32 and c64: default, strict, fast or tf32", .value = &accuracy_name},
        {"report", 0, "FILE", "write the report as JSON too", .value = &report_path},
        {0}};
    const cli_syntax syntax = {
        "[OPTIONS] [--] PROGRAM [ARGUMENTS]",
        "Runs a program and its children with tilemm in front of their BLAS and cuBLAS. tilemm takes the calls that "
        "it\n"
        "expects to do faster, and passes on the rest. At the end it reports on standard error what it took.\n"
        "The exit status is the program's, or 126 or 127 if that cannot be run.",
        "tilemm run python train.py",
        options,
        0,
        &first};
    tilemm_accuracy accuracy;
    CLI_TRY(cli_parse(&syntax, argc, argv, NULL));
    if (first == argc) return cli_usage_error("needs a program to run");
    if (accuracy_name) CLI_TRY(cli_parse_accuracy(accuracy_name, &accuracy));
    if (accuracy_name) CLI_TRY(set_variable("TILEMM_ACCURACY", accuracy_name));
    CLI_TRY(preload_drop_ins());

    static cli_summary summary;
    const shim_tally *tally = NULL;
    cli_output report = {0};
    CLI_TRY(prepare_report(report_path, &report, &tally));
    const int status = cli_run_child(argv + first, &wait_status);
    if (status != CLI_DONE) {
        cli_output_discard(&report);
        return status;
    }
    cli_summarise(tally, &summary);
    cli_print_summary(&summary);
    if (report_path) cli_write_summary(report.file, &summary, argv + first, wait_status);
    if (report_path && cli_output_commit(&report) != CLI_DONE && wait_status == 0) return CLI_FAILED;
    cli_end_like(wait_status);
}
