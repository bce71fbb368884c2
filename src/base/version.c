#include "tilemm.h"

#define QUOTED(text) #text
#define DOTTED(major, minor, patch) QUOTED(major) "." QUOTED(minor) "." QUOTED(patch)

const char *tilemm_version(void) { return DOTTED(TILEMM_VERSION_MAJOR, TILEMM_VERSION_MINOR, TILEMM_VERSION_PATCH); }
