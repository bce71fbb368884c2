#include "explain/report/findings.h"

const char *explain_caveat(const explain_findings *findings) {
    if (findings->launch->engine == EXPLAIN_PTX_ENGINE)
        return findings->launch->counts_as_written
                   ? "These counts are of the PTX's accesses, as they are written."
                   : "These counts are of the PTX's accesses, with neighbours merged into vectors as ptxas does.";
    return findings->launch->counts_as_written
               ? "These counts are of the source's accesses; a compiler may merge, widen or remove some."
               : "These counts are of the source's accesses, with neighbours merged into vectors; a compiler may merge "
                 "or remove others.";
}

const char *explain_instruction_name(const explain_access *access) {
    static const char *const names[] = {NULL, "ldmatrix", "stmatrix", "cp.async", "wmma", "TMA", "wgmma"};
    return names[access->request.instruction];
}

void explain_describe_launch(const explain_findings *findings, char *text, size_t size) {
    const explain_launch *launch = findings->launch;
    const explain_dim grid = launch->geometry.grid, block = launch->geometry.block;
    snprintf(text, size, "%s in %s (%s): grid %u x %u x %u, block %u x %u x %u", launch->kernel, launch->path,
             launch->is_opencl                      ? "OpenCL C"
             : launch->engine == EXPLAIN_PTX_ENGINE ? "PTX"
                                                    : "CUDA",
             grid.x, grid.y, grid.z, block.x, block.y, block.z);
    if (explain_volume(launch->geometry.cluster) > 1)
        explain_append(text, size, ", cluster %s", explain_size_label(launch->geometry.cluster).text);
    explain_append(text, size, ", %d banks", launch->banks);
    if (launch->inferred[0]) explain_append(text, size, "; inferred:%s", launch->inferred);
}

void explain_describe_blocks(const explain_findings *findings, char *text, size_t size) {
    const explain_trace *trace = findings->trace;
    const unsigned long long traced = trace->block_count, total = explain_volume(findings->launch->geometry.grid);
    if (trace->state == EXPLAIN_FINISHED && !trace->sample_count) {
        snprintf(text, size, total == 1 ? "Traced the one block." : "Traced all %llu blocks.", total);
        return;
    }
    if (!traced) {
        snprintf(text, size, "Stopped before the first block.");
        return;
    }
    const char *how = trace->state == EXPLAIN_STOPPED     ? "Stopped at a fault, having traced"
                      : trace->state == EXPLAIN_CUT_SHORT ? "Stopped in a block that is too long to trace, having begun"
                                                          : "Traced a sample of";
    size_t length = (size_t)snprintf(text, size, "%s %llu of %llu blocks:", how, traced, total);
    for (int i = 0; i < trace->sample_count && length < size; i++)
        length += (size_t)snprintf(text + length, size - length, " %s",
                                   explain_place_label(explain_block_place(findings->launch, trace->samples[i], 0),
                                                       findings->launch->geometry.grid)
                                       .text);
    if (length < size)
        snprintf(text + length, size - length,
                 traced > (unsigned)trace->sample_count * explain_volume(findings->launch->geometry.cluster) ? " ..."
                                                                                                             : ".");
}

void explain_describe_access(const explain_findings *findings, const explain_access *access, char *text, size_t size) {
    const double requests = (double)access->requests;
    const char *instruction = explain_instruction_name(access);
    snprintf(text, size, "%s %s of %s%s%s", access->request.space == EXPLAIN_SHARED ? "shared" : "global",
             access->request.is_store ? "store" : "load", findings->trace->regions[access->region].name,
             instruction ? " by " : "", instruction ? instruction : "");
    if (access->request.instruction < EXPLAIN_TMA) explain_append(text, size, ", %d bytes", access->request.bytes);
    if (access->worst->bytes > findings->trace->sites[access->worst->written].bytes)
        explain_append(text, size, " (merged)");
    explain_append(text, size, ": %.4g %s%s a request, ideal %.4g (%llu request%s)",
                   (double)access->transactions / requests,
                   access->request.space == EXPLAIN_SHARED ? "wavefront" : "sector",
                   access->transactions == access->requests ? "" : "s", (double)access->ideal / requests,
                   (unsigned long long)access->requests, access->requests == 1 ? "" : "s");
}

void explain_describe_rank(const explain_findings *findings, const explain_access *access, char *text, size_t size) {
    explain_describe_access(findings, access, text, size);
    explain_append(text, size, "; the excess is %.0f%% of all sectors and wavefronts",
                   (double)(access->transactions - access->ideal) * 100 / (double)findings->transactions);
}

void explain_describe_resources(const explain_findings *findings, char *text, size_t size) {
    const explain_resources *used = &findings->resources;
    text[0] = 0;
    if (!used->registers) return;
    snprintf(text, size,
             "On an H100: %d registers a thread, %d bytes spilled, %d bytes of stack, and %d bytes of shared memory a "
             "block. "
             "Occupancy: %d block%s a multiprocessor, %.0f%% of its warps, limited by %s.",
             used->registers, used->spilled_bytes, used->stack_bytes, used->shared_bytes, used->resident_blocks,
             used->resident_blocks == 1 ? "" : "s", 100 * used->occupancy, used->limit);
}

void explain_describe_timing(const explain_findings *findings, char *text, size_t size) {
    const explain_timing *timing = &findings->timing;
    text[0] = 0;
    if (timing->count)
        snprintf(text, size, "Timed on %s%s:", timing->device,
                 timing->clears_c ? ", with the clearing of C that the kernel needs" : "");
    for (const explain_time *row = timing->rows; row < timing->rows + timing->count; row++) {
        explain_append(text, size, "\n    %-8s ", row->name);
        if (row->seconds > 0)
            explain_append(text, size, "%10.4f ms %9.2f TOP/s  %s", 1e3 * row->seconds, row->tops, row->status);
        if (row->seconds > 0 && row > timing->rows && row->ratio > 0)
            explain_append(text, size, "; the kernel has %.3g of this speed", row->ratio);
        if (!(row->seconds > 0)) explain_append(text, size, "%s: %s", row->status, row->note);
    }
}
