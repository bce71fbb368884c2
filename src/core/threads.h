/* One pool of host threads, for the CPU back end and for filling staging buffers. */
#ifndef TM_THREADS_H
#define TM_THREADS_H

/* TILEMM_NUM_THREADS if it is set, else the number of processors in the affinity mask. Read once, and again after
 * a fork. */
int tm_default_threads(void);

/* Runs work(context, worker, workers) once for each worker in 0..workers-1, all at the same time, and waits for them.
 * `workers` is between 1 and `wanted`: fewer when the pool is busy or a thread cannot be created. */
void tm_parallel(int wanted, void (*work)(void *context, int worker, int workers), void *context);

/* One turn of a loop that polls for another worker's progress; `polls` counts the turns. */
void tm_relax(unsigned polls);

#endif
