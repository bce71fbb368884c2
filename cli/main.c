/* The `tilemm` program: picks a command from the table and runs it. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>

#include "common/commands.h"
#include "common/options.h"
#include "common/report.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"mul", cli_mul, "multiply two matrices from files"},
    {"run", cli_run, "run an unchanged BLAS or cuBLAS program on tilemm"},
    {"bench", cli_bench, "time products beside the device's peer library"},
    {"devices", cli_devices, "list the devices that tilemm can use"},
    {"ladder", cli_ladder, "time the teaching kernels, one idea at a time"},
    {"explain", cli_explain, "say why your own CUDA or OpenCL kernel is slow or wrong, without a GPU"},
};

static void print_help(FILE *to) {
    fputs("Usage: tilemm COMMAND [OPTIONS]\n\nMultiplies dense matrices on a GPU or the CPU.\n\nCommands:\n", to);
    for (size_t i = 0; i < CLI_COUNT(commands); i++) fprintf(to, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`tilemm COMMAND --help` describes a command, and `tilemm --version` gives the version.\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage.\n\nExample:\n  tilemm mul a.csv b.npy -o c.npy\n",
          to);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return CLI_USAGE;
    }
    if (!strcmp(argv[1], "help") && argc > 2) {
        static char help_option[] = "--help";
        argv[1] = argv[2];
        argv[2] = help_option;
    }
    const char *name = argv[1];
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        print_help(stdout);
        return CLI_DONE;
    }
    if (!strcmp(name, "--version")) {
        printf("tilemm %s\n", tilemm_version());
        return CLI_DONE;
    }
    for (size_t i = 0; i < CLI_COUNT(commands); i++) {
        if (strcmp(name, commands[i].name) != 0) continue;
        cli_set_command(commands[i].name);
        return commands[i].run(argc - 1, argv + 1);
    }
    return cli_usage_error("there is no command '%s'", name);
}

int main(int argc, char **argv) {
    uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); /* even if a driver or peer library calls setlocale */
    const int status = dispatch(argc, argv);
    if (status == CLI_HELPED || status == CLI_DONE) {
        if (fflush(stdout) != 0 || ferror(stdout)) return cli_fail("cannot write standard output: %s", strerror(errno));
        return CLI_DONE;
    }
    return status;
}
