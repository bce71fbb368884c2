/* What the drop-ins counted, for people and as JSON. */
#ifndef CLI_RUN_SUMMARY_H
#define CLI_RUN_SUMMARY_H

#include <stdio.h>

#include "tally/tally.h"

/* One routine of one library, in one type. */
typedef struct {
    shim_library library;
    shim_routine routine;
    int type;
    shim_count all, taken, outcomes[SHIM_OUTCOME_COUNT];
} cli_summary_row;

typedef struct {
    int row_count;
    cli_summary_row rows[SHIM_LIBRARY_COUNT * SHIM_ROUTINE_COUNT * SHIM_TYPE_COUNT]; /* the most work first */
    shim_count all, taken;
} cli_summary;

void cli_summarise(const shim_tally *tally, cli_summary *summary);
void cli_print_summary(const cli_summary *summary);
void cli_write_summary(FILE *to, const cli_summary *summary, char **command, int wait_status);

#endif
