/* Runs a program so that whoever started `tilemm run` can treat the two as one process. */
#ifndef CLI_RUN_CHILD_H
#define CLI_RUN_CHILD_H

/* Starts argv[0], sends it the signals that arrive, and gives its wait status. If it cannot be started, says why and
 * gives a shell's exit status for that in place of CLI_DONE. Signals stay blocked afterwards. */
int cli_run_child(char **argv, int *wait_status);

/* Ends this process as the program ended: with its exit status, or by its signal. */
_Noreturn void cli_end_like(int wait_status);

#endif
