/* tilemm_conformance: every kernel of a device, forced by name, and the unforced choice, against the contract. */
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "worker.h"

static const char usage[] =
    "usage: tilemm_conformance [options]\n"
    "  --device D       cpu (the default), cuda, cuda:N, opencl or opencl:N\n"
    "  --kernel GLOBS   only these kernels, separated by commas; the library's own choice is called 'unforced'\n"
    "  --type T         only this type of A\n"
    "  --case GLOB      only these cases\n"
    "  --quick          fewer cases\n"
    "  --small          a few tiny cases a kernel, in this process, for memory and race checkers\n"
    "  --random N       N random problems in place of the fixed cases\n"
    "  --seed N         for --random (default 1)\n"
    "  --jobs N         threads, each with its own queue (default: the cores, up to 16)\n"
    "  --watchdog S     seconds that one product may take (default 3 on CUDA, else 120)\n"
    "  --time-limit S   start no case after S seconds, and fail if any is left\n"
    "  --in-process     no worker process, and so no watchdog: for debuggers\n"
    "  --verbose        a line for each kernel\n"
    "Exit status: 0 all right, 1 not, 2 wrong usage, 77 no such device.\n";

static double number_argument(const char *name, double low, double high) {
    char *end = NULL;
    const double value = strtod(optarg, &end);
    if (end != optarg && !*end && value >= low && value <= high) return value;
    fprintf(stderr, "--%s takes a number from %.15g to %.15g, not '%s'\n", name, low, high, optarg);
    exit(2);
}

static options read_options(int argc, char **argv) {
    static const struct option known[] = {{"device", 1, 0, 'd'},     {"kernel", 1, 0, 'k'},     {"type", 1, 0, 't'},
                                          {"case", 1, 0, 'c'},       {"quick", 0, 0, 'q'},      {"small", 0, 0, 's'},
                                          {"random", 1, 0, 'r'},     {"seed", 1, 0, 'S'},       {"jobs", 1, 0, 'j'},
                                          {"watchdog", 1, 0, 'w'},   {"verbose", 0, 0, 'v'},    {"help", 0, 0, 'h'},
                                          {"time-limit", 1, 0, 'l'}, {"in-process", 0, 0, 'p'}, {0, 0, 0, 0}};
    options given = {.device = "cpu", .kernel_glob = "*", .level = EFFORT_FULL, .seed = 1};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) switch (option) {
        case 'd': given.device = optarg; break;
        case 'k': given.kernel_glob = optarg; break;
        case 't': given.type_name = optarg; break;
        case 'c': given.case_glob = optarg; break;
        case 'q': given.level = EFFORT_QUICK; break;
        case 's': given.level = EFFORT_SMALL; break;
        case 'r': given.random_count = (int)number_argument("random", 1, MAX_CASES); break;
        case 'S': given.seed = (uint64_t)number_argument("seed", 0, 1e14); break;
        case 'j': given.jobs = (int)number_argument("jobs", 1, MAX_JOBS); break;
        case 'w': given.watchdog_seconds = number_argument("watchdog", 0.01, 1e6); break;
        case 'l': given.time_limit_seconds = number_argument("time-limit", 0.01, 1e6); break;
        case 'p': given.in_process = true; break;
        case 'v': given.verbose = true; break;
        case 'h': fputs(usage, stdout); exit(0);
        default: fputs(usage, stderr); exit(2);
        }
    if (optind < argc) {
        fprintf(stderr, "unexpected argument '%s'\n%s", argv[optind], usage);
        exit(2);
    }
    return given;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    options given = read_options(argc, argv);
    cpu_set_t cores;
    const int core_count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    if (given.jobs == 0) given.jobs = given.level == EFFORT_SMALL ? 1 : (int)least(core_count, 16);
    if (given.watchdog_seconds == 0) given.watchdog_seconds = strncmp(given.device, "cuda", 4) == 0 ? 3 : 120;
    given.in_process |= given.level == EFFORT_SMALL;

    scoreboard *board = new_scoreboard();
    const int status = given.in_process ? run_worker(board, &given) : supervise_workers(board, &given);
    if (board->kernel_count == 0) return status;
    return print_summary(board, &given) || status != 0;
}
