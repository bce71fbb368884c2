/* Preloaded, shows a program 16 processors, and the files under the current folder in place of /proc and /sys. */
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#pragma GCC visibility push(default)

FILE *fopen(const char *path, const char *mode) { /* NOLINT(readability-inconsistent-declaration-parameter-name) */
    FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
    return real(path + (strncmp(path, "/proc/self/", 11) == 0 || strncmp(path, "/sys/fs/", 8) == 0), mode);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int sched_getaffinity(pid_t process, size_t bytes, cpu_set_t *allowed) {
    (void)process;
    CPU_ZERO_S(bytes, allowed);
    for (int i = 0; i < 16; i++) CPU_SET_S(i, bytes, allowed);
    return 0;
}
