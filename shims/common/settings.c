#include "common/settings.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/record.h"

shim_settings_t shim_settings;

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static bool is_on(const char *value) {
    static const char *const off[] = {"", "0", "false", "no", "off", "n", "f", "none"};
    for (size_t at = 0; at < sizeof off / sizeof *off; at++)
        if (strcasecmp(value, off[at]) == 0) return false;
    return true;
}

static tilemm_accuracy accuracy_named(const char *name) {
    static const char *const names[] = {"default", "strict", "fast", "tf32"};
    for (size_t at = 0; at < sizeof names / sizeof *names; at++)
        if (strcmp(name, names[at]) == 0) return (tilemm_accuracy)at;
    if (*name)
        fprintf(stderr, "tilemm: TILEMM_ACCURACY=%s is ignored; the choices are default strict fast tf32\n", name);
    return TILEMM_ACCURACY_DEFAULT;
}

static shim_tally *map_tally(const char *name) {
    char path[SHIM_TALLY_NAME_BYTES];
    struct stat file;
    snprintf(path, sizeof path, "%.*s", (int)strcspn(name, ":"), name);
    if (stat(path, &file) != 0 || file.st_size != sizeof(shim_tally)) return NULL;
    const int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0) return NULL;
    shim_tally *tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (tally == MAP_FAILED) return NULL;
    if (strncmp(tally->name, name, sizeof tally->name) == 0) return tally;
    munmap(tally, sizeof *tally);
    return NULL;
}

static void note_fork(void) {
    shim_settings.has_forked = true;
    shim_own_sheet = NULL;
}

static void read_settings(void) {
    if (strcmp(variable("TILEMM_DEVICE"), "auto") != 0)
        snprintf(shim_settings.device, sizeof shim_settings.device, "%s", variable("TILEMM_DEVICE"));
    shim_settings.is_verbose = is_on(variable("TILEMM_VERBOSE"));
    shim_settings.accuracy = accuracy_named(variable("TILEMM_ACCURACY"));
    shim_settings.tally = map_tally(variable("TILEMM_TALLY"));
    pthread_atfork(NULL, NULL, note_fork);
}

void shim_read_settings(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
}
