/* One pool of host threads, for the CPU back end and for filling staging buffers. */
#ifndef TM_THREADS_H
#define TM_THREADS_H

#include "tilemm.h"

/* tm_thread_limit, read once, and again after a fork. */
int tm_default_threads(void);

/* Puts a number in place of that default; 0 restores it. */
void tm_set_default_threads(int threads);

/* Makes the calling thread's tm_share use the program's pool, where every worker runs; NULL restores this one. */
void tm_set_parallel_for(tilemm_parallel_for *parallel_for);

typedef void tm_work(void *context, int worker, int workers);

/* Offers work(context, worker, workers) to each worker in 0..workers-1, and waits for those that start. Any one must be
 * able to finish it alone: only worker 0, the caller, is sure to run, and none starts once it has returned.
 * `workers` is between 1 and `wanted`: fewer when the pool is busy or a thread cannot be created. */
void tm_share(int wanted, tm_work *work, void *context);

#endif
