#include "explain/source/compile.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/report.h"
#include "explain/source/headers.h"
#include "explain/source/rewrite.h"
#include "explain/source/select.h"

extern const char explain_port_h[], explain_hooks_h[], explain_common_hpp[], explain_cuda_hpp[], explain_opencl_hpp[];

enum { MOST_SOURCE_BYTES = 64 << 20, MOST_ERROR_LINES = 24 };

typedef struct {
    char text[PATH_MAX];
} build_path;

static build_path path_of(const explain_build *build, const char *name) {
    build_path path;
    snprintf(path.text, sizeof path.text, "%s/%.250s", build->folder, name);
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
    build_path path = path_of(build, name);
    for (char *slash = path.text + strlen(build->folder) + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = 0;
        mkdir(path.text, 0700);
    }
    FILE *file = fopen(path.text, "w");
    if (!file) cli_note("cannot create %s: %s", path.text, strerror(errno));
    return file;
}

static int finish_file(const explain_build *build, FILE *file) {
    const bool failed = ferror(file);
    return fclose(file) || failed ? cli_fail("cannot write in %s: %s", build->folder, strerror(errno)) : CLI_DONE;
}

int explain_write_file(const explain_build *build, const char *name, const char *text) {
    FILE *file = explain_create(build, name);
    if (!file) return CLI_FAILED;
    fputs(text, file);
    return finish_file(build, file);
}

int explain_run_tool(const explain_build *build, const char *const *command, const char *input, char **output) {
    const build_path log = path_of(build, "output"), from = path_of(build, input ? input : "");
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, input ? from.text : "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.text, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &build->signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child = 0;
    int status = 0, error = posix_spawnp(&child, command[0], &files, &attributes, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    *output = NULL;
    if (!error && (waitpid(child, &status, 0) < 0 || !(*output = explain_read_file(log.text)))) error = errno;
    if (*output) return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    cli_note("cannot run %s: %s; this command needs g++ and binutils ($TILEMM_CXX names another g++)", command[0],
             strerror(error));
    return -1;
}

static const char *compiler(void) {
    const char *name = getenv("TILEMM_CXX");
    return name && *name ? name : "g++";
}

/* Passes on the compiler's first errors, without its notes on the run-time and the system's headers. */
static int report_errors(const explain_build *build, const explain_launch *launch, char *output) {
    const char *error = strstr(output, "error"), *in_launch = strstr(output, "<launch>:1:");
    if (error && in_launch && in_launch < error && !memchr(in_launch, '\n', (size_t)(error - in_launch)))
        cli_note("%s does not name one kernel; a template needs its arguments, as in --kernel 'name<16>'",
                 launch->kernel);
    else
        cli_note("the kernel does not compile:");
    int count = 0;
    bool shows = false;
    for (char *line = NULL; count < MOST_ERROR_LINES && (line = strsep(&output, "\n"));) {
        const bool is_excerpt = line[0] == ' ' && strstr(line, " |");
        if (!is_excerpt)
            shows = strstr(line, "error: ") || strstr(line, "undefined reference") ||
                    (strstr(line, "required from here") && line[0] != '<' && !strstr(line, build->folder));
        if (shows) count += fprintf(stderr, "%s\n", line) > 0;
    }
    return CLI_FAILED;
}

static int preprocess(const explain_build *build, const explain_launch *launch, const char *port_macro) {
    const build_path headers = path_of(build, "include"), to = path_of(build, "unit.ii");
    const char *runtime = launch->is_opencl ? "explain/opencl.hpp" : "explain/cuda.hpp";
    // clang-format off
    const char *command[4 * CLI_LIST_CAPACITY + 24] = {
        compiler(), "-E", "-H", "-std=gnu++17", "-w", "-fno-exceptions", "-ftrack-macro-expansion=0", port_macro,
        "-isystem", headers.text, "-include", runtime, "-x", "c++", "-", "-o", to.text};
    // clang-format on
    int count = 0;
    while (command[count]) count++;
    for (int i = 0; i < launch->macros.count; i++) {
        command[count++] = "-D";
        command[count++] = launch->macros.items[i];
    }
    for (int i = 0; i < launch->include_folders.count; i++) {
        char toolkit[PATH_MAX];
        snprintf(toolkit, sizeof toolkit, "%s/cuda_runtime.h", launch->include_folders.items[i]);
        if (access(toolkit, F_OK) == 0) continue; /* the toolkit's own headers would clash with the run-time */
        command[count++] = "-I";
        command[count++] = launch->include_folders.items[i];
    }
    for (int attempt = 0;; attempt++) {
        char *output = NULL;
        const int exit_status = explain_run_tool(build, command, "unit.cpp", &output);
        const bool retries = output && attempt < 64 && explain_hide_host_header(build, output);
        if (exit_status > 0 && !retries) report_errors(build, launch, output);
        free(output);
        if (!retries) return exit_status ? CLI_FAILED : CLI_DONE;
    }
}

static int translate(explain_build *build, explain_launch *launch) {
    char *text = explain_read_file(path_of(build, "unit.ii").text);
    if (!text) return cli_fail("cannot read the preprocessor's output: %s", strerror(errno));
    explain_tokens tokens;
    build->files.paths[0] = strdup(launch->path + (strncmp(launch->path, "./", 2) ? 0 : 2));
    build->files.count = build->files.paths[0] != NULL;
    int status = explain_tokenise(text, &tokens, &build->files);
    if (status == CLI_DONE) status = explain_select_kernel(&tokens, &build->files, launch);
    if (status == CLI_DONE) status = explain_rewrite(&tokens, &build->files, launch->is_opencl);
    FILE *to = status == CLI_DONE ? explain_create(build, "kernel.ii") : NULL;
    if (to) {
        explain_write_tokens(&tokens, to);
        explain_write_start(launch, to);
    }
    if (status == CLI_DONE) status = to ? finish_file(build, to) : CLI_FAILED;
    explain_free_tokens(&tokens);
    free(text);
    return status;
}

/* The kernel is compiled apart from the link, which keeps the sanitizer's own library out. Without
 * -fno-elide-constructors, g++ does not report a vector that is passed to a function or assigned from one. */
static int compile_and_link(const explain_build *build, const explain_launch *launch, const char *port_macro) {
    const build_path source = path_of(build, "kernel.ii"), object = path_of(build, "kernel.o");
    const build_path hooks = path_of(build, "include/explain/hooks.h");
    // clang-format off
    const char *const steps[][24] = {
        {compiler(), "-c", "-std=gnu++17", "-O0", "-gdwarf-4", "-g1", "-w", "-fPIC", "-fsanitize=thread,bounds",
         "-fsanitize-coverage=trace-pc", "-fno-elide-constructors", "-fno-exceptions", "-fno-threadsafe-statics",
         "-fno-stack-protector", "-fvisibility=hidden", "-fwrapv", "-fmax-errors=3", "-Wno-narrowing", source.text,
         "-o", object.text, launch->is_opencl ? "-fpermissive" : NULL},
        {compiler(), "-shared", "-O2", "-w", "-fPIC", "-fvisibility=hidden", port_macro, object.text, "-x", "c",
         hooks.text, "-Wl,--no-undefined", "-o", build->object}};
    // clang-format on
    for (size_t step = 0; step < CLI_COUNT(steps); step++) {
        char *output = NULL;
        const int exit_status = explain_run_tool(build, steps[step], NULL, &output);
        if (exit_status > 0) report_errors(build, launch, output);
        free(output);
        if (exit_status) return CLI_FAILED;
    }
    return CLI_DONE;
}

static int write_runtime(const explain_build *build, const explain_launch *launch) {
    CLI_TRY(explain_write_file(build, "include/explain/port.h", explain_port_h));
    CLI_TRY(explain_write_file(build, "include/explain/hooks.h", explain_hooks_h));
    CLI_TRY(explain_write_file(build, "include/explain/common.hpp", explain_common_hpp));
    CLI_TRY(explain_write_file(build, "include/explain/cuda.hpp", explain_cuda_hpp));
    CLI_TRY(explain_write_file(build, "include/explain/opencl.hpp", explain_opencl_hpp));
    CLI_TRY(explain_hide_cuda_headers(build));
    char text[PATH_MAX + 512];
    if (strpbrk(launch->path, "\"\n")) return cli_fail("g++ cannot include a file with a quote or newline in its name");
    snprintf(text, sizeof text, "#include \"%s\"\n" EXPLAIN_KERNEL_MARK " %.200s\n", launch->path,
             launch->kernel_option ? launch->kernel_option : "");
    return explain_write_file(build, "unit.cpp", text);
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
    snprintf(build->object, sizeof build->object, "%s/kernel.so", build->folder);
    return CLI_DONE;
}

int explain_compile(explain_launch *launch, const explain_port *port, explain_build *build) {
    char port_macro[64];
    snprintf(port_macro, sizeof port_macro, "-DEXPLAIN_PORT_ADDRESS=%pul", (const void *)port);
    setenv("LC_ALL", "C", 1); /* the compiler's messages are searched for English words */
    CLI_TRY(detect_language(launch));
    CLI_TRY(make_folder(build));
    CLI_TRY(write_runtime(build, launch));
    CLI_TRY(preprocess(build, launch, port_macro));
    CLI_TRY(translate(build, launch));
    return compile_and_link(build, launch, port_macro);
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
