/* Reads ptxas's report, and works out how many blocks fit on one multiprocessor of an H100. */
#include <stdlib.h>

#include "explain/report/findings.h"

enum { MOST_WARPS = 64, MOST_BLOCKS = 32, QUARTERS = 4, QUARTER_REGISTERS = 16384, REGISTER_STEP = 8 };
enum { SHARED_BYTES = 228 << 10, SHARED_STEP = 128, RESERVED_BYTES = 1024 };

/* The number just before `words` in [text, end), or 0. */
static int number_before(const char *text, const char *end, const char *words) {
    const char *at = strstr(text, words);
    if (!at || at >= end) return 0;
    while (at > text && at[-1] != ' ') at--;
    return (int)strtol(at, NULL, 10);
}

static int round_up(int value, int step) { return (value + step - 1) / step * step; }

static void find_occupancy(explain_resources *used, int threads) {
    static const char *const names[] = {"its warps", "its blocks", "registers", "shared memory"};
    const int warps = round_up(threads, EXPLAIN_WARP) / EXPLAIN_WARP;
    const int fitting[] = {MOST_WARPS / warps, MOST_BLOCKS,
                           QUARTER_REGISTERS / (round_up(used->registers, REGISTER_STEP) * EXPLAIN_WARP) * QUARTERS /
                               warps,
                           SHARED_BYTES / round_up(used->shared_bytes + RESERVED_BYTES, SHARED_STEP)};
    for (size_t i = 0; i < CLI_COUNT(fitting); i++)
        if (!i || fitting[i] < used->resident_blocks) used->resident_blocks = fitting[i], used->limit = names[i];
    used->occupancy = (double)used->resident_blocks * warps / MOST_WARPS;
}

/* Too many registers for the block is a launch that the GPU refuses. */
static void report_no_room(explain_findings *findings, int threads) {
    if (findings->fault_count == EXPLAIN_MOST_FAULTS || strcmp(findings->resources.limit, "registers") != 0) return;
    explain_finding *fault = &findings->faults[findings->fault_count++];
    *fault = (explain_finding){"bad-launch", findings->accesses[0].file, findings->accesses[0].line, ""};
    snprintf(fault->message, sizeof fault->message,
             "%d threads of %d registers each do not fit on a multiprocessor, so an H100 would refuse the "
             "launch; give the kernel __launch_bounds__(%d)",
             threads, findings->resources.registers, threads);
}

void explain_read_resources(explain_findings *findings, const char *log) {
    static const char heading[] = "Compiling entry function '";
    const explain_launch *launch = findings->launch;
    const int threads = (int)explain_volume(launch->geometry.block);
    explain_resources *used = &findings->resources;
    int candidates = 0;
    for (const char *at = log; threads && (at = strstr(at, heading));) {
        char entry[sizeof findings->trace->entry];
        at += strlen(heading);
        snprintf(entry, sizeof entry, "%.*s", (int)strcspn(at, "'"), at);
        if (findings->trace->entry[0] ? strcmp(entry, findings->trace->entry) != 0 : !explain_is_entry(launch, entry))
            continue;
        const char *end = strstr(at, heading) ? strstr(at, heading) : at + strlen(at);
        *used = (explain_resources){number_before(at, end, " registers"),
                                    number_before(at, end, " bytes spill stores"),
                                    number_before(at, end, " bytes stack frame"),
                                    number_before(at, end, " bytes smem"),
                                    0,
                                    0,
                                    ""};
        candidates++;
    }
    if (candidates != 1) used->registers = 0;
    if (!used->registers) return;
    if (!findings->trace->has_guessed_shared) used->shared_bytes += (int)launch->geometry.shared_bytes;
    find_occupancy(used, threads);
    if (!used->resident_blocks) report_no_room(findings, threads);
}
