/* Compiles with nvcc and the toolkit's real headers. It is given copies of the user's files in which the declarations
 * that the launch does not need are blank, as they may want headers that are missing, and take most of the time. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/report.h"
#include "explain/source/compile.h"
#include "explain/source/headers.h"

typedef struct {
    int capability;
    const char *code; /* "sm", or "compute" to stop at PTX */
} gpu;

static const gpu h100 = {90, "sm"}, h100_ptx = {90, "compute"};

typedef struct {
    int count;
    const char *words[4 * CLI_LIST_CAPACITY + 40];
    explain_path links[CLI_LIST_CAPACITY][2];
} command;

/* ---- The copies ---- */

static char *start_of_line(char *text, int line) {
    for (; line > 1 && *text; text++) line -= *text == '\n';
    return text;
}

/* Only a declaration with lines of its own, but for a needless semicolon, can be blanked. Directives stay. */
static void blank(char *text, const explain_token *first, const explain_token *last) {
    last += explain_is(last + 1, ";") && last[1].line == last->line;
    if ((first[-1].file == first->file && first[-1].line == first->line) || last->file != first->file ||
        (last[1].file == last->file && last[1].line == last->line))
        return;
    char *from = start_of_line(text, first->line), *const end = start_of_line(from, last->line - first->line + 2);
    int depth = 0;
    for (const char *c = from; c < end; c++)
        depth += (*c == '(') - (*c == ')') + 1000 * (!strncmp(c, "/*", 2) - !strncmp(c, "*/", 2));
    if (depth && (first->line == last->line || abs(depth) > 500)) return; /* a macro's call or a comment goes on */
    for (bool continues = false; from < end;) {
        const size_t length = strcspn(from, "\n");
        const bool is_directive = continues || (from[strspn(from, " \t")] == '#' && !memmem(from, length, "unroll", 6));
        continues = is_directive && memchr(from + (length > 1 ? length - 2 : 0), '\\', length > 1 ? 2 : length);
        if (!is_directive) memset(from, ' ', length);
        from += length + 1;
    }
}

/* A copy lies at its original's whole path under "copies", so that includes find each other as before. */
static explain_path copy_of(const char *original) {
    explain_path path = {"copies"};
    char *whole = realpath(original, NULL);
    explain_append(path.text, sizeof path.text, "%s", whole ? whole : "/missing");
    free(whole);
    return path;
}

static int copy_file(const explain_build *build, const explain_outline *file, int number, bool prunes) {
    char *text = explain_read_file(build->files.paths[number]);
    if (!text) return CLI_DONE;
    const explain_token *at = file->tokens.at;
    EACH_DECLARATION(item, file) {
        if (prunes && !explain_stays(file, item) && at[item->from].file == number)
            blank(text, &at[item->from], &at[item->to - 1]);
    }
    if (prunes) explain_drop_includes(text, file);
    FILE *to = explain_create(build, copy_of(build->files.paths[number]).text);
    if (to)
        fprintf(to, "#line 1 \"%s\"\n%s\n", build->files.paths[number],
                text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3));
    free(text);
    return to ? explain_finish_file(build, to) : CLI_FAILED;
}

static int write_unit(const explain_build *build, const explain_launch *launch, const explain_unit *unit, bool prunes) {
    for (int number = 0; number < build->files.count; number++)
        CLI_TRY(copy_file(build, &unit->outline, number, prunes));
    FILE *to = explain_create(build, "unit.cu");
    if (!to) return CLI_FAILED;
    fputs("#include \"include/explain/start.hpp\"\n", to);
    explain_write_macros(launch, to);
    fprintf(to, "#include \"%s\"\n#line 1 \"<launch>\"\n%s\n", copy_of(build->files.paths[0]).text, unit->start);
    return explain_finish_file(build, to);
}

/* ---- nvcc ---- */

static void add(command *to, const char *word) { to->words[to->count++] = word; }

/* nvcc splits its options at commas and hands them to a shell, so it gets a link in place of each path of the user's.
 */
static explain_path link_to(const explain_build *build, const char *original, int number, const char *ending) {
    explain_path link = explain_path_of(build, "link");
    char *whole = realpath(original, NULL);
    explain_append(link.text, sizeof link.text, "%d%s", number, ending);
    if (whole && symlink(whole, link.text) != 0 && errno != EEXIST)
        cli_note("cannot link to %s: %s", whole, strerror(errno));
    free(whole);
    return link;
}

/* `options` ends with NULL. Headers that are missing are found as the empty files that g++ was given. */
static int run_nvcc(const explain_build *build, const explain_launch *launch, gpu target, bool prunes,
                    const char *const *options, char **output) {
    static command line;
    char code[64], hidden[2 * PATH_MAX + 64];
    const explain_path source = explain_path_of(build, "unit.cu"), atoms = explain_path_of(build, EXPLAIN_ATOMS_FOLDER);
    const char *suffix = target.capability == 90 ? "a" : "";
    snprintf(code, sizeof code, "-gencode=arch=compute_%d%s,code=%s_%d%s", target.capability, suffix, target.code,
             target.capability, suffix);
    snprintf(hidden, sizeof hidden, "-Xcompiler=-fPIC,-w,-idirafter,%s/include,-idirafter,%s/" EXPLAIN_MISSING_FOLDER,
             build->folder, build->folder);
    line.count = 0;
    const char *const always[] = {build->nvcc,
                                  prunes ? "-std=c++17" : "-std=c++20",
                                  "--expt-relaxed-constexpr",
                                  "--extended-lambda",
                                  code,
                                  hidden,
                                  build->port_macro,
                                  source.text};
    for (size_t i = 0; i < CLI_COUNT(always); i++) add(&line, always[i]);
    if (prunes) add(&line, "-I"), add(&line, atoms.text);
    for (int i = 0; i < launch->include_folders.count; i++) {
        const explain_path copy = explain_path_of(build, copy_of(launch->include_folders.items[i]).text);
        line.links[i][0] = link_to(build, copy.text, i, ".copy");
        line.links[i][1] = link_to(build, launch->include_folders.items[i], i, "");
        for (int j = 0; j < 2; j++) add(&line, "-I"), add(&line, line.links[i][j].text);
    }
    while (*options) add(&line, *options++);
    add(&line, NULL);
    return explain_run_tool(build, line.words, NULL, output);
}

/* Blanking can cut too deep, and C++17 be too old, so the whole files get a second chance in C++20. The first attempt's
 * errors are the kernel's. */
static int compile(const explain_build *build, const explain_launch *launch, const explain_unit *unit, gpu target,
                   const char *const *options, char **output) {
    if (write_unit(build, launch, unit, true) != CLI_DONE || explain_hide_cute_atoms(build) != CLI_DONE) return -1;
    const int exit_status = run_nvcc(build, launch, target, true, options, output);
    if (exit_status <= 0 || write_unit(build, launch, unit, false) != CLI_DONE) return exit_status;
    char *second = NULL;
    if (run_nvcc(build, launch, target, false, options, &second) != 0) return free(second), exit_status;
    free(*output);
    *output = second;
    return 0;
}

int explain_compile_ptx(const explain_build *build, explain_launch *launch, explain_unit *unit) {
    if (!build->nvcc[0]) return cli_fail("the PTX engine needs nvcc on the PATH, or named by $TILEMM_NVCC");
    if (launch->is_opencl) return cli_usage_error("the PTX engine runs only CUDA");
    CLI_TRY(explain_plan_launch(unit, launch, true));
    const explain_path object = explain_path_of(build, "unit.o"), host = explain_path_of(build, "host.c");
    const explain_path to = explain_path_of(build, "kernel.so");
    const char *const options[] = {"-c", "-lineinfo", "--keep", "--keep-dir", build->folder, "-o", object.text, NULL};
    char *output = NULL;
    int exit_status = compile(build, launch, unit, h100_ptx, options, &output);
    if (exit_status > 0) explain_report_errors(build, launch, output);
    free(output);
    if (exit_status) return CLI_FAILED;

    /* What the stand-in lacks stays undefined, which matters only if it is called. */
    // clang-format off
    const char *const link[] = {
        build->nvcc, "-shared", "-cudart=none", "--no-device-link", "-cudadevrt=none", "-Xcompiler=-fPIC,-w",
        "-Xlinker=-z,lazy,-Bsymbolic", build->port_macro, object.text, "-o", to.text, host.text, NULL};
    // clang-format on
    CLI_TRY(explain_write_file(build, "host.c", "#include \"include/explain/host.h\"\n"));
    exit_status = explain_run_tool(build, link, NULL, &output);
    if (exit_status > 0) explain_report_errors(build, launch, output);
    free(output);
    return exit_status ? CLI_FAILED : CLI_DONE;
}

char *explain_ask_ptxas(const explain_build *build, const explain_launch *launch, const explain_unit *unit) {
    const explain_path to = explain_path_of(build, "unit.cubin");
    char *log = NULL;
    if (compile(build, launch, unit, h100, (const char *[]){"-cubin", "-Xptxas=-v", "-o", to.text, NULL}, &log) == 0)
        return log;
    free(log);
    return NULL;
}

explain_tool explain_start_ptxas(const explain_build *build, const char *path) {
    const explain_path to = explain_path_of(build, "unit.cubin"), from = link_to(build, path, 0, ".ptx");
    const char *const words[] = {build->nvcc, "-cubin", "-arch=sm_90a", "-Xptxas=-v", "-o", to.text, from.text, NULL};
    return explain_start_tool(build, words, NULL, "ptxas.log");
}

int explain_compile_for_gpu(const explain_build *build, const explain_launch *launch, const explain_unit *unit,
                            int capability) {
    const explain_path to = explain_path_of(build, "gpu.so");
    char *log = NULL;
    const int exit_status = compile(build, launch, unit, (gpu){capability, "sm"},
                                    (const char *[]){"-shared", "-O3", "-o", to.text, NULL}, &log);
    if (exit_status > 0) explain_report_errors(build, launch, log);
    free(log);
    return exit_status ? CLI_FAILED : CLI_DONE;
}
