#include "explain/source/compile.h"

#include <errno.h>
#include <stdlib.h>

#include "common/report.h"
#include "explain/source/headers.h"
#include "explain/source/rewrite.h"

static int preprocess(const explain_build *build, const explain_launch *launch) {
    const explain_path headers = explain_path_of(build, "include"), to = explain_path_of(build, "unit.ii");
    const explain_path missing = explain_path_of(build, EXPLAIN_MISSING_FOLDER);
    const char *runtime = launch->is_opencl ? "explain/opencl.hpp" : "explain/cuda.hpp";
    // clang-format off
    const char *command[2 * CLI_LIST_CAPACITY + 26] = {
        explain_compiler(), "-E", "-H", "-std=gnu++17", "-w", "-fno-exceptions", "-ftrack-macro-expansion=0",
        build->port_macro, "-isystem", headers.text, "-idirafter", missing.text, "-include", runtime, "-x", "c++", "-",
        "-o", to.text};
    // clang-format on
    int count = 0;
    while (command[count]) count++;
    for (int i = 0; i < launch->include_folders.count; i++) {
        if (explain_is_library_folder(launch->include_folders.items[i])) continue;
        command[count++] = "-I";
        command[count++] = launch->include_folders.items[i];
    }
    for (int attempt = 0;; attempt++) {
        char *output = NULL;
        const int exit_status = explain_run_tool(build, command, "input.cpp", &output);
        const bool retries = output && attempt < 64 && explain_hide_host_header(build, output);
        if (exit_status > 0 && !retries) explain_report_errors(build, launch, output);
        free(output);
        if (!retries) return exit_status ? CLI_FAILED : CLI_DONE;
        if (attempt != 1) continue;
        command[count] = "-M", command[count + 1] = "-MG"; /* there may be many more */
        explain_run_tool(build, command, "input.cpp", &output);
        command[count] = NULL;
        char *rule = explain_read_file(to.text);
        if (rule) explain_hide_missing_headers(build, rule);
        free(rule);
        free(output);
    }
}

/* By the file's ending, and failing that by its words. */
static int detect_language(explain_launch *launch) {
    char *text = explain_read_file(launch->path);
    if (!text)
        return cli_fail("cannot read %s: %s", launch->path, errno == ESPIPE ? "not a plain file" : strerror(errno));
    const char *dot = strrchr(launch->path, '.'), *ending = dot ? dot : "";
    const bool looks_like_opencl = strstr(text, "__kernel") || strstr(text, "kernel void");
    launch->is_opencl = !strcmp(ending, ".cl") || (looks_like_opencl && !strstr(text, "__global__"));
    free(text);
    return CLI_DONE;
}

int explain_read_unit(explain_build *build, explain_launch *launch, explain_unit *unit) {
    CLI_TRY(detect_language(launch));
    if (strpbrk(launch->path, "\"\n")) return cli_fail("g++ cannot include a file with a quote or newline in its name");
    FILE *input = explain_create(build, "input.cpp");
    if (!input) return CLI_FAILED;
    explain_write_macros(launch, input);
    fprintf(input, "#include \"%s\"\n" EXPLAIN_KERNEL_MARK " %.200s\n" EXPLAIN_HOST_MARK " %.200s\n", launch->path,
            launch->kernel_option ? launch->kernel_option : "", launch->host_option ? launch->host_option : "");
    CLI_TRY(explain_finish_file(build, input));
    CLI_TRY(explain_hide_cuda_headers(build));
    CLI_TRY(preprocess(build, launch));
    char *text = explain_read_file(explain_path_of(build, "unit.ii").text);
    if (!text) return cli_fail("cannot read the preprocessor's output: %s", strerror(errno));
    CLI_TRY(explain_tokenise(text, &unit->outline.tokens, &build->files));
    return explain_select_kernel(unit, &build->files, launch);
}

void explain_free_unit(explain_unit *unit) {
    explain_free_tokens(&unit->outline.tokens);
    free(unit->outline.items);
}

static int write_kernel(const explain_build *build, explain_unit *unit) {
    explain_tokens *tokens = &unit->outline.tokens;
    FILE *to = explain_create(build, "kernel.ii");
    if (!to) return CLI_FAILED;
    explain_rewrite(&unit->outline, &build->files);
    explain_write_tokens(tokens, to);
    fprintf(to, "\n# 1 \"<launch>\"\n%s\n", unit->start);
    return explain_finish_file(build, to);
}

/* The kernel is compiled apart from the link, which keeps the sanitizer's own library out. Without
 * -fno-elide-constructors, g++ does not report a vector that is passed to a function or assigned from one. */
static int compile_and_link(const explain_build *build, const explain_launch *launch, char **output) {
    const explain_path source = explain_path_of(build, "kernel.ii"), object = explain_path_of(build, "kernel.o");
    const explain_path hooks = explain_path_of(build, "include/explain/hooks.h"),
                       to = explain_path_of(build, "kernel.so");
    // clang-format off
    const char *compile[] = {
        explain_compiler(), "-ftrivial-auto-var-init=pattern", "--param=tsan-distinguish-volatile=1", "-c",
        "-std=gnu++17", "-O0", "-gdwarf-4", "-g1", "-w", "-fPIC", "-fsanitize=thread,bounds",
        "-fsanitize-coverage=trace-pc", "-fno-elide-constructors", "-fno-exceptions", "-fno-threadsafe-statics",
        "-fno-stack-protector", "-fvisibility=hidden", "-fwrapv", "-fmax-errors=3", "-Wno-narrowing", source.text,
        "-o", object.text, launch->is_opencl ? "-fpermissive" : NULL, NULL};
    const char *const link[] = {
        explain_compiler(), "-shared", "-O2", "-w", "-fPIC", "-fvisibility=hidden", build->port_macro, object.text,
        "-x", "c", hooks.text, "-Wl,--no-undefined", "-o", to.text, NULL};
    // clang-format on
    int exit_status = explain_run_tool(build, compile, NULL, output);
    if (exit_status > 0 && strstr(*output, compile[1])) { /* the first two options are too new for this g++ */
        compile[1] = compile[2] = "-w";
        free(*output);
        exit_status = explain_run_tool(build, compile, NULL, output);
    }
    if (exit_status) return exit_status;
    free(*output);
    return explain_run_tool(build, link, NULL, output);
}

int explain_compile_source(const explain_build *build, explain_launch *launch, explain_unit *unit, bool *gave_up) {
    const bool has_fallback = build->nvcc[0] && !launch->is_opencl && launch->engine == EXPLAIN_ANY_ENGINE;
    *gave_up = has_fallback && explain_needs_host(unit, launch);
    if (*gave_up) return CLI_DONE;
    if (launch->host_option) return cli_fail("--host needs the PTX engine, and so nvcc");
    explain_keep(&unit->outline, unit->kernel, false);
    const explain_words obstacle = explain_find_unsupported(&unit->outline, &build->files, has_fallback);
    *gave_up = has_fallback && obstacle.text[0];
    if (obstacle.text[0]) return *gave_up ? CLI_DONE : cli_fail("%s", obstacle.text);
    CLI_TRY(explain_plan_launch(unit, launch, false));
    CLI_TRY(write_kernel(build, unit));
    char *output = NULL;
    const int exit_status = compile_and_link(build, launch, &output);
    *gave_up = has_fallback && exit_status > 0;
    if (exit_status > 0 && !*gave_up) explain_report_errors(build, launch, output);
    free(output);
    return exit_status && !*gave_up ? CLI_FAILED : CLI_DONE;
}
