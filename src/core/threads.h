/* One pool of host threads, for the CPU back end and for filling staging buffers. */
#ifndef TM_THREADS_H
#define TM_THREADS_H

/* TILEMM_NUM_THREADS if it is set, else the number of processors in the affinity mask. Read once, and again after
 * a fork. */
int tm_default_threads(void);

typedef void tm_work(void *context, int worker, int workers);

/* Runs work(context, worker, workers) once for each worker in 0..workers-1, all at the same time, and waits for them.
 * `workers` is between 1 and `wanted`: fewer when the pool is busy or a thread cannot be created. */
void tm_parallel(int wanted, tm_work *work, void *context);

/* The same, for work that any one worker would finish alone. Only worker 0, the caller, is sure to run: those that have
 * not started when it returns are not waited for. */
void tm_share(int wanted, tm_work *work, void *context);

#endif
