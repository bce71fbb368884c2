/* From the source engine's code addresses to the user's lines. */
#include <stdlib.h>

#include "common/report.h"
#include "explain/source/compile.h"

static int where_count(const explain_trace *trace) { return trace->site_count + 2 * trace->fault_count; }

static explain_where *where_at(explain_trace *trace, int index) {
    if (index < trace->site_count) return &trace->sites[index].where;
    explain_fault *fault = &trace->faults[(index - trace->site_count) / 2];
    return (index - trace->site_count) % 2 ? &fault->other : &fault->where;
}

/* A struct's copy constructor and assignment are functions on the struct's line, but belong to their caller's. */
static bool is_copy(const char *symbol) {
    static const char *const marks[] = {"aSERK", "aSEO", "C1ERK", "C2ERK", "C1EO", "C2EO"};
    for (size_t i = 0; i < CLI_COUNT(marks); i++)
        if (strstr(symbol, marks[i])) return true;
    return false;
}

/* `*answers` has two lines for each address: a symbol, and PATH:LINE. The innermost line of the user's wins. */
static void read_answers(char **answers, const explain_files *files, explain_where *where) {
    for (int i = 0; i < EXPLAIN_CALLERS && where->pcs[i]; i++) {
        const char *symbol = strsep(answers, "\n");
        char *path = strsep(answers, "\n"), *colon = path ? strrchr(path, ':') : NULL;
        if (where->line || !colon || is_copy(symbol)) continue;
        *colon = 0;
        const int file = explain_file_number(files, path);
        if (file < 0) continue;
        where->file = file;
        where->line = (int)strtol(colon + 1, NULL, 10);
    }
}

/* Variables start as a huge number, so an unset one shows in the result. An optimising g++ can tell which it is. */
static void name_unset_variable(const explain_build *build, explain_fault *fault) {
    const explain_path source = explain_path_of(build, "kernel.ii"), object = explain_path_of(build, "unset.o");
    const char *const command[] = {explain_compiler(),
                                   "-c",
                                   "-std=gnu++17",
                                   "-O1",
                                   "-fPIC",
                                   "-fpermissive",
                                   "-Wuninitialized",
                                   "-Wmaybe-uninitialized",
                                   "-Wno-narrowing",
                                   source.text,
                                   "-o",
                                   object.text,
                                   NULL};
    char *output = NULL, name[EXPLAIN_NAME_BYTES], path[PATH_MAX];
    int line_number = 0;
    explain_run_tool(build, command, NULL, &output);
    for (char *rest = output, *line = NULL; (line = strsep(&rest, "\n"));) {
        // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the compiler wrote the number
        if (!strstr(line, "uninitialized") ||
            sscanf(line, "%4095[^:]:%d:%*d: warning: '%47[^'.[]", path, &line_number, name) != 3)
            continue;
        if (explain_file_number(&build->files, path) < 0 || strstr(name, "_explain")) continue;
        explain_append(fault->message, sizeof fault->message, "; line %d uses %s before it is set", line_number, name);
        free(output);
        return;
    }
    free(output);
    explain_append(fault->message, sizeof fault->message, "; is a variable used before it is set?");
}

int explain_find_lines(const explain_build *build, explain_trace *trace) {
    FILE *questions = explain_create(build, "addresses");
    if (!questions) return CLI_FAILED;
    for (int index = 0; index < where_count(trace); index++)
        for (int i = 0; i < EXPLAIN_CALLERS && where_at(trace, index)->pcs[i]; i++)
            fprintf(questions, "%#x\n", where_at(trace, index)->pcs[i] - 1); /* within the call, not after it */
    if (fclose(questions)) return cli_fail("cannot write in %s", build->folder);

    char *output = NULL;
    const explain_path object = explain_path_of(build, "kernel.so");
    const char *const command[] = {"addr2line", "-f", "-e", object.text, NULL};
    const int exit_status = explain_run_tool(build, command, "addresses", &output);
    if (exit_status > 0) cli_note("addr2line failed: %s", output);
    char *answers = output;
    for (int index = 0; !exit_status && index < where_count(trace); index++)
        read_answers(&answers, &build->files, where_at(trace, index));
    free(output);
    for (explain_fault *fault = trace->faults; fault < trace->faults + trace->fault_count; fault++)
        if (fault->may_be_unset_variable) name_unset_variable(build, fault);
    return exit_status ? CLI_FAILED : CLI_DONE;
}
