#include "base/cgroup.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"

typedef int64_t limit_reader(const char *folder);

/* The number at `position` in a file's first line. INT64_MAX if the file is missing, or says "max" or -1. */
static int64_t number_in(const char *folder, const char *name, int position) {
    char *path, text[64] = "", *at = text;
    if (asprintf(&path, "%s/%s", folder, name) < 0) return INT64_MAX;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) return INT64_MAX;
    if (!fgets(text, sizeof text, file)) text[0] = '\0';
    fclose(file);
    long long number = 0;
    for (int i = 0; i <= position; i++) number = strtoll(at, &at, 10);
    return number > 0 ? number : INT64_MAX;
}

static int64_t processors_of(int64_t quota, int64_t period) {
    return quota == INT64_MAX || period == INT64_MAX ? INT64_MAX : (quota - 1) / period + 1;
}

static int64_t read_processors(const char *folder) {
    return tm_min(processors_of(number_in(folder, "cpu.max", 0), number_in(folder, "cpu.max", 1)),
                  processors_of(number_in(folder, "cpu.cfs_quota_us", 0), number_in(folder, "cpu.cfs_period_us", 0)));
}

static int64_t read_memory_bytes(const char *folder) {
    return tm_min(number_in(folder, "memory.max", 0), number_in(folder, "memory.limit_in_bytes", 0));
}

static bool lists(const char *comma_separated, const char *word) {
    const size_t length = strlen(word);
    for (const char *at = comma_separated; *at; at += strcspn(at, ","), at += *at == ',')
        if (strcspn(at, ",") == length && strncmp(at, word, length) == 0) return true;
    return false;
}

/* From the group up to the top of one mount, which shows the hierarchy from `root` down. */
static int64_t least_in_mount(const char *group, const char *root, const char *mount_point, limit_reader *read) {
    const size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(group, root, hidden) != 0 || (group[hidden] && group[hidden] != '/')) return INT64_MAX;
    char *folder;
    if (asprintf(&folder, "%s%s/", mount_point, group + hidden) < 0) return INT64_MAX;
    int64_t least = INT64_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(mount_point), '/'));) {
        *slash = '\0';
        least = tm_min(least, read(folder));
    }
    free(folder);
    return least;
}

/* A line of mountinfo is "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS". `controller` is NULL for
 * version 2, whose one hierarchy has them all. */
static int64_t least_in_hierarchy(const char *controller, const char *group, limit_reader *read) {
    int64_t least = INT64_MAX;
    char *line = NULL;
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    for (size_t capacity = 0; mounts && getline(&line, &capacity, mounts) > 0;) {
        const char *source = strstr(line, controller ? " - cgroup " : " - cgroup2 ");
        if (!source) continue;
        line[strcspn(line, "\n")] = '\0';
        if (controller && !lists(strrchr(source, ' ') + 1, controller)) continue;
        char *rest = line, *fields[5];
        for (int i = 0; i < TM_COUNT(fields); i++) fields[i] = strsep(&rest, " ");
        if (rest) least = tm_min(least, least_in_mount(group, fields[3], fields[4], read));
    }
    free(line);
    if (mounts) fclose(mounts);
    return least;
}

/* A line of /proc/self/cgroup is "NUMBER:CONTROLLERS:GROUP". */
static int64_t least_limit(const char *controller, limit_reader *read) {
    int64_t least = INT64_MAX;
    char *line = NULL;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    for (size_t capacity = 0; groups && getline(&line, &capacity, groups) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (group && (!*controllers || lists(controllers, controller)))
            least = tm_min(least, least_in_hierarchy(*controllers ? controller : NULL, group, read));
    }
    free(line);
    if (groups) fclose(groups);
    return least;
}

int64_t tm_cgroup_processors(void) { return least_limit("cpu", read_processors); }

int64_t tm_cgroup_memory_bytes(void) { return least_limit("memory", read_memory_bytes); }
