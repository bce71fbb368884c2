/* The source engine: runs a kernel that g++ compiled, with a fibre for each thread. */
#ifndef EXPLAIN_FIBRES_H
#define EXPLAIN_FIBRES_H

/* For explain_run. `object` is the path of the compiled kernel. */
void explain_run_fibres(const void *object);

#endif
