/* The environment's variables, read at a drop-in's first call. */
#ifndef SHIM_SETTINGS_H
#define SHIM_SETTINGS_H

#include <stdbool.h>

#include "tally/tally.h"
#include "tilemm.h"

typedef struct {
    char device[64]; /* TILEMM_DEVICE; empty when the drop-in chooses */
    tilemm_accuracy accuracy;
    bool is_verbose, has_forked;
    shim_tally *tally; /* NULL unless `tilemm run` is counting */
} shim_settings_t;

extern shim_settings_t shim_settings;

/* Only the first call does anything. shim_bind makes one. */
void shim_read_settings(void);

#endif
