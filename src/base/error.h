/* The calling thread's last error message. */
#ifndef TM_ERROR_H
#define TM_ERROR_H

#include "tilemm.h"

enum { TM_MESSAGE_BYTES = 512 };

/* The arguments may include tilemm_last_error() itself, to add context to it. */
__attribute__((cold, format(printf, 1, 2))) void tm_set_error(const char *format, ...);

/* `return tm_fail(TILEMM_ERROR_ARGUMENT, "m is %lld", m);` A macro, so that analysers see which status comes back. */
#define tm_fail(status, ...) (tm_set_error(__VA_ARGS__), (status))

/* Returns from the calling function unless `call` gave TILEMM_OK. */
#define TM_TRY(call)                                                                                                   \
    do {                                                                                                               \
        const tilemm_status tried = (call);                                                                            \
        if (tried != TILEMM_OK) return tried;                                                                          \
    } while (0)

#endif
