/* Memory for packing. One block is kept between calls, because fresh pages cost more than a medium product does. */
#ifndef TM_CPU_SCRATCH_H
#define TM_CPU_SCRATCH_H

#include <stddef.h>

/* Aligned to a cache line. NULL if there is no memory. */
char *tm_take_scratch(size_t bytes);
void tm_return_scratch(char *scratch);

/* Frees the kept block. */
void tm_trim_scratch(void);

#endif
