#include "explain/source/build.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/report.h"

extern const char explain_port_h[], explain_hooks_h[], explain_host_h[], explain_start_hpp[], explain_common_hpp[],
    explain_cuda_hpp[], explain_opencl_hpp[];

enum { MOST_SOURCE_BYTES = 64 << 20, MOST_ERROR_LINES = 24 };

explain_path explain_path_of(const explain_build *build, const char *name) {
    explain_path path;
    snprintf(path.text, sizeof path.text, "%s/", build->folder);
    explain_append(path.text, sizeof path.text, "%s", name);
    return path;
}

char *explain_read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    struct stat about;
    if (!file) return NULL;
    int error = fstat(fileno(file), &about) ? errno : S_ISDIR(about.st_mode) ? EISDIR : 0;
    if (!error) error = !S_ISREG(about.st_mode) ? ESPIPE : about.st_size > MOST_SOURCE_BYTES ? EFBIG : 0;
    char *text = error ? NULL : calloc((size_t)about.st_size + 1, 1);
    if (text && fread(text, 1, (size_t)about.st_size, file) != (size_t)about.st_size) error = EIO;
    fclose(file);
    if (!error) return text;
    free(text);
    errno = error;
    return NULL;
}

FILE *explain_create(const explain_build *build, const char *name) {
    explain_path path = explain_path_of(build, name);
    for (char *slash = path.text + strlen(build->folder) + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = 0;
        mkdir(path.text, 0700);
    }
    FILE *file = fopen(path.text, "w");
    if (!file) cli_note("cannot create %s: %s", path.text, strerror(errno));
    return file;
}

int explain_finish_file(const explain_build *build, FILE *file) {
    const bool failed = ferror(file);
    return fclose(file) || failed ? cli_fail("cannot write in %s: %s", build->folder, strerror(errno)) : CLI_DONE;
}

int explain_write_file(const explain_build *build, const char *name, const char *text) {
    FILE *file = explain_create(build, name);
    if (!file) return CLI_FAILED;
    fputs(text, file);
    return explain_finish_file(build, file);
}

void explain_write_macros(const explain_launch *launch, FILE *to) {
    fputs("#line 1 \"<command-line>\"\n", to);
    for (int i = 0; i < launch->macros.count; i++) {
        const char *macro = launch->macros.items[i], *equals = strchr(macro, '='), *value = equals ? equals + 1 : "1";
        fprintf(to, "#define %.*s %.*s\n", (int)strcspn(macro, "=\n"), macro, (int)strcspn(value, "\n"), value);
    }
    fputs("#include <assert.h>\n", to); /* again, for NDEBUG */
}

explain_tool explain_start_tool(const explain_build *build, const char *const *command, const char *input,
                                const char *log) {
    const explain_path to = explain_path_of(build, log), from = explain_path_of(build, input ? input : "");
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, input ? from.text : "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, to.text, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &build->signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    explain_tool tool = {.program = command[0], .log = log};
    tool.error = posix_spawnp(&tool.process, command[0], &files, &attributes, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return tool;
}

int explain_finish_tool(const explain_build *build, explain_tool tool, char **output) {
    const explain_path log = explain_path_of(build, tool.log);
    int status = 0, error = tool.error;
    *output = NULL;
    if (!error && (waitpid(tool.process, &status, 0) < 0 || !(*output = explain_read_file(log.text)))) error = errno;
    if (*output) return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    cli_note("cannot run %s: %s; %s", tool.program, strerror(error),
             tool.program == build->nvcc ? "$TILEMM_NVCC names nvcc, or is empty to do without"
                                         : "this command needs g++ and binutils ($TILEMM_CXX names another g++)");
    return -1;
}

int explain_run_tool(const explain_build *build, const char *const *command, const char *input, char **output) {
    return explain_finish_tool(build, explain_start_tool(build, command, input, "output"), output);
}

const char *explain_compiler(void) {
    const char *name = getenv("TILEMM_CXX");
    return name && *name ? name : "g++";
}

/* Tools spell paths their own way, so files are told apart by identity, and failing that (#line) by their end. */
int explain_file_number(const explain_files *files, const char *path) {
    struct stat wanted, candidate;
    const bool exists = stat(path, &wanted) == 0;
    for (int file = 0; file < files->count; file++) {
        const char *own = files->paths[file];
        if (strstr(own, "/tilemm-explain-")) continue;
        if (exists
                ? stat(own, &candidate) == 0 && wanted.st_ino == candidate.st_ino && wanted.st_dev == candidate.st_dev
                : strlen(path) >= strlen(own) && !strcmp(path + strlen(path) - strlen(own), own))
            return file;
    }
    return -1;
}

/* Whether an error is about a name that the rewriting made up, and so only follows from an earlier one. */
static bool is_about_rewriting(const char *error) {
    return strstr(error, "_explain") || strstr(error, "explain_") || strstr(error, "explain::");
}

int explain_report_errors(const explain_build *build, const explain_launch *launch, char *output) {
    const char *first = strstr(output, ": error"), *its_line = first;
    while (first && its_line > output && its_line[-1] != '\n') its_line--;
    if (first && !strncmp(its_line, "<launch>", strlen("<launch>"))) {
        const char *cause = first + strspn(first, ": ");
        if (launch->host[0])
            return cli_fail("cannot call %s; a template needs its arguments, as in --host 'name<float>' (%.*s)",
                            launch->host, (int)strcspn(cause, "\n"), cause);
        if (!launch->geometry.grid.x && !strstr(launch->kernel, "<>"))
            return cli_fail("cannot follow the file's launch of %s; name the folders of its headers with -I, or give "
                            "--grid, --block and any template arguments (%.*s)",
                            launch->kernel, (int)strcspn(cause, "\n"), cause);
        return cli_fail("cannot launch %s; a template needs its arguments, as in --kernel 'name<16>'%s (%.*s)",
                        launch->kernel,
                        launch->geometry.grid.x ? "" : ", and --grid and --block replace the file's launch",
                        (int)strcspn(cause, "\n"), cause);
    }
    cli_note("the kernel does not compile:");
    int count = 0;
    bool shows = false;
    for (char *line = NULL; count < MOST_ERROR_LINES && (line = strsep(&output, "\n"));) {
        const char *error = strstr(line, "error: ") ? strstr(line, "error: ") : strstr(line, "error   : ");
        if (count && error && is_about_rewriting(error)) break;
        if (line[0] != ' ')
            shows = error || strstr(line, "undefined reference") || strstr(line, " fatal ") ||
                    (strstr(line, "required from here") && line[0] != '<' && !strstr(line, build->folder));
        if (shows) count += fprintf(stderr, "%s\n", line) > 0;
    }
    return CLI_FAILED;
}

/* $TILEMM_NVCC, which is empty to do without; else on the PATH, or where a toolkit usually lies. */
static void find_nvcc(char *path, size_t size) {
    const char *chosen = getenv("TILEMM_NVCC"), *search = getenv("PATH"), *home = getenv("CUDA_HOME");
    char *folders = NULL;
    snprintf(path, size, "%s", chosen ? chosen : "");
    if (chosen || asprintf(&folders, "%s:%s/bin", search ? search : "", home ? home : "/usr/local/cuda") < 0) return;
    for (char *rest = folders, *folder = NULL; !path[0] && (folder = strsep(&rest, ":"));) {
        snprintf(path, size, "%s/nvcc", folder);
        if (access(path, X_OK) != 0) path[0] = 0;
    }
    free(folders);
}

static int make_folder(explain_build *build) {
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGHUP);
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    snprintf(build->folder, sizeof build->folder, "%s/tilemm-explain-XXXXXX", parent);
    if (!mkdtemp(build->folder)) {
        build->folder[0] = 0;
        return cli_fail("cannot make a temporary folder in %s: %s", parent, strerror(errno));
    }
    sigprocmask(SIG_BLOCK, &held, &build->signals);
    return CLI_DONE;
}

int explain_open_build(explain_build *build, const char *source, const explain_port *port) {
    static const char *const runtime[][2] = {
        {"include/explain/port.h", explain_port_h},         {"include/explain/hooks.h", explain_hooks_h},
        {"include/explain/host.h", explain_host_h},         {"include/explain/start.hpp", explain_start_hpp},
        {"include/explain/common.hpp", explain_common_hpp}, {"include/explain/cuda.hpp", explain_cuda_hpp},
        {"include/explain/opencl.hpp", explain_opencl_hpp}};
    snprintf(build->port_macro, sizeof build->port_macro, "-DEXPLAIN_PORT_ADDRESS=%pul", (const void *)port);
    setenv("LC_ALL", "C", 1); /* the compilers' messages are searched for English words */
    find_nvcc(build->nvcc, sizeof build->nvcc);
    if (explain_add_file(&build->files, source) < 0) return cli_fail("out of memory");
    CLI_TRY(make_folder(build));
    for (size_t i = 0; i < CLI_COUNT(runtime); i++) CLI_TRY(explain_write_file(build, runtime[i][0], runtime[i][1]));
    return CLI_DONE;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk) {
    (void)about, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void explain_remove_build(explain_build *build) {
    if (!build->folder[0]) return;
    nftw(build->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    build->folder[0] = 0;
    sigprocmask(SIG_SETMASK, &build->signals, NULL);
}
