#include "run/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "common/json.h"
#include "common/report.h"
#include "tilemm.h"

enum { MOST_PRINTED_ROWS = 8 };

#define NAME(name) #name,
#define KEY(name, key, words) key,
static const char *const routine_names[] = {SHIM_ROUTINES(NAME)}, *const outcome_keys[] = {SHIM_OUTCOMES(KEY)};
static const char *const library_names[] = {"BLAS", "cuBLAS"}, *const library_keys[] = {"blas", "cublas"};

static void add(shim_count *to, shim_count more) {
    to->calls += more.calls;
    to->multiply_adds += more.multiply_adds;
}

static void fill_row(const shim_tally *tally, cli_summary_row *row) {
    const unsigned sheets = tally->sheets_taken[row->library];
    for (unsigned sheet = 0; sheet < sheets && sheet < SHIM_SHEET_COUNT; sheet++)
        for (int outcome = 0; outcome < SHIM_OUTCOME_COUNT; outcome++) {
            const shim_count count = tally->sheets[row->library][sheet].counts[row->routine][row->type][outcome];
            add(&row->outcomes[outcome], count);
            add(&row->all, count);
            if (outcome <= SHIM_ON_CPU) add(&row->taken, count);
        }
}

static int by_work(const void *one, const void *other) {
    const double first = ((const cli_summary_row *)one)->all.multiply_adds;
    const double second = ((const cli_summary_row *)other)->all.multiply_adds;
    return (first < second) - (first > second);
}

void cli_summarise(const shim_tally *tally, cli_summary *summary) {
    memset(summary, 0, sizeof *summary);
    for (shim_library library = 0; library < SHIM_LIBRARY_COUNT; library++)
        for (shim_routine routine = 0; routine < SHIM_ROUTINE_COUNT; routine++)
            for (int type = 0; type < SHIM_TYPE_COUNT; type++) {
                cli_summary_row row = {library, routine, .type = type};
                fill_row(tally, &row);
                add(&summary->all, row.all);
                add(&summary->taken, row.taken);
                if (row.all.calls) summary->rows[summary->row_count++] = row;
            }
    qsort(summary->rows, (size_t)summary->row_count, sizeof *summary->rows, by_work);
}

/* ---- For people ---- */

/* Never 0 for some of the work, nor 100 for less than all. */
static double percent(shim_count part, shim_count whole) {
    if (part.multiply_adds == 0) return 0;
    return part.calls == whole.calls ? 100 : fmax(1, fmin(99, 100 * part.multiply_adds / whole.multiply_adds));
}

static const char *type_name(int type) { return type ? tilemm_type_name(type) : "other"; }

static void print_row(const cli_summary_row *row) {
    const char *separator = "";
    fprintf(stderr, "  %-6s %-5s %-5s %3.0f%%  ", library_names[row->library], routine_names[row->routine],
            type_name(row->type), percent(row->taken, row->all));
    for (shim_outcome outcome = 0; outcome < SHIM_OUTCOME_COUNT; outcome++) {
        if (!row->outcomes[outcome].calls) continue;
        fprintf(stderr, "%s%" PRIu64 " %s%s", separator, row->outcomes[outcome].calls,
                outcome <= SHIM_ON_CPU ? "taken " : "passed on: ", shim_outcome_words(outcome));
        separator = "; ";
    }
    fputc('\n', stderr);
}

void cli_print_summary(const cli_summary *summary) {
    if (summary->row_count == 0) {
        cli_note("no level-3 call arrived; a BLAS or cuBLAS that is linked statically, or reached by dlsym, is out of "
                 "sight");
        return;
    }
    cli_note("tilemm took %" PRIu64 " of %" PRIu64 " call%s, with %.0f%% of the %.3g multiply-adds",
             summary->taken.calls, summary->all.calls, summary->all.calls == 1 ? "" : "s",
             percent(summary->taken, summary->all), summary->all.multiply_adds);
    for (int at = 0; at < summary->row_count && at < MOST_PRINTED_ROWS; at++) print_row(&summary->rows[at]);
    if (summary->row_count > MOST_PRINTED_ROWS)
        fprintf(stderr, "  and %d more with less work; --report lists them all\n",
                summary->row_count - MOST_PRINTED_ROWS);
}

/* ---- As JSON ---- */

static void write_count(FILE *to, shim_count count) {
    fprintf(to, "\"calls\": %" PRIu64 ", \"multiply_adds\": %.0f", count.calls, count.multiply_adds);
}

static void write_outcomes(FILE *to, const char *key, const cli_summary_row *row, shim_outcome first,
                           shim_outcome end) {
    const char *separator = "";
    fprintf(to, ",\n     \"%s\": {", key);
    for (shim_outcome outcome = first; outcome < end; outcome++) {
        if (!row->outcomes[outcome].calls) continue;
        fprintf(to, "%s\"%s\": {", separator, outcome_keys[outcome]);
        write_count(to, row->outcomes[outcome]);
        fputc('}', to);
        separator = ", ";
    }
    fputc('}', to);
}

void cli_write_summary(FILE *to, const cli_summary *summary, char **command, int wait_status) {
    fprintf(to, "{\n  \"version\": \"%s\",\n  \"command\": [", tilemm_version());
    for (char **word = command; *word; word++) {
        if (word > command) fputs(", ", to);
        cli_json_string(to, *word);
    }
    if (WIFSIGNALED(wait_status))
        fprintf(to, "],\n  \"exit_status\": null, \"signal\": %d,\n  ", WTERMSIG(wait_status));
    else
        fprintf(to, "],\n  \"exit_status\": %d, \"signal\": null,\n  ", WEXITSTATUS(wait_status));
    write_count(to, summary->all);
    fputs(",\n  \"taken\": {", to);
    write_count(to, summary->taken);
    fputs("},\n  \"routines\": [", to);
    for (int at = 0; at < summary->row_count; at++) {
        const cli_summary_row *row = &summary->rows[at];
        fprintf(to, "%s\n    {\"library\": \"%s\", \"routine\": \"%s\", \"type\": \"%s\", ", at ? "," : "",
                library_keys[row->library], routine_names[row->routine], type_name(row->type));
        write_count(to, row->all);
        write_outcomes(to, "taken", row, SHIM_ON_GPU, SHIM_ON_CPU + 1);
        write_outcomes(to, "passed_on", row, SHIM_ON_CPU + 1, SHIM_OUTCOME_COUNT);
        fputc('}', to);
    }
    fputs("\n  ]\n}\n", to);
}
