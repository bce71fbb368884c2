#ifndef WORKER_H
#define WORKER_H

#include "scoreboard.h"

/* Runs the cases that are not yet done, on threads with a queue each. Gives 0 when it has been through them, 1 or
 * EXIT_SKIPPED if it cannot start; a device fault ends the process with EXIT_FAULT. */
int run_worker(scoreboard *board, const options *given);

/* The same in a child process, which is started again without any kernel that faults or hangs. */
int supervise_workers(scoreboard *board, const options *given);

#endif
