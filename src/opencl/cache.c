/* One file for each key: the checksum of the rest, the key with its closing zero, and the data. Files appear by rename,
 * so a reader sees one writer's whole file or none. */
#include "opencl/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 256 << 20, MAX_NAME_BYTES = 40 };

uint64_t tm_cl_hash(uint64_t hash, const void *data, size_t bytes) {
    const uint64_t fnv_basis = 0xcbf29ce484222325, fnv_prime = 0x100000001b3;
    hash ^= fnv_basis;
    for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const unsigned char *)data)[i]) * fnv_prime;
    return hash;
}

/* False if the cache is off. Leaves room for a file's name. */
static bool find_folder(char folder[PATH_MAX]) {
    const char *own = secure_getenv("TILEMM_CACHE_DIR"), *xdg = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    int length = 0;
    if (own)
        length = snprintf(folder, PATH_MAX, "%s", own);
    else if (xdg && xdg[0] == '/')
        length = snprintf(folder, PATH_MAX, "%s/tilemm", xdg);
    else if (home && home[0])
        length = snprintf(folder, PATH_MAX, "%s/.cache/tilemm", home);
    return length > 0 && length < PATH_MAX - MAX_NAME_BYTES;
}

static bool find_file(char path[PATH_MAX], const char *key) {
    if (!find_folder(path)) return false;
    snprintf(path + strlen(path), MAX_NAME_BYTES, "/opencl-%016" PRIx64 ".bin", tm_cl_hash(0, key, strlen(key)));
    return true;
}

bool tm_cl_cache_is_writable(void) {
    char folder[PATH_MAX];
    if (!find_folder(folder)) return false;
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(folder, 0700);
        *slash = '/';
    }
    mkdir(folder, 0700);
    return access(folder, W_OK | X_OK) == 0;
}

/* A program is code, so a file that another user could have written is not trusted. */
static char *read_file(const char *path, size_t *bytes) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return NULL;
    struct stat properties;
    char *content = NULL;
    if (fstat(file, &properties) == 0 && S_ISREG(properties.st_mode) &&
        (properties.st_uid == geteuid() || properties.st_uid == 0) && !(properties.st_mode & (S_IWGRP | S_IWOTH)) &&
        properties.st_size > 0 && properties.st_size <= MAX_FILE_BYTES) {
        *bytes = (size_t)properties.st_size;
        content = malloc(*bytes);
    }
    if (content && read(file, content, *bytes) != (ssize_t)*bytes) {
        free(content);
        content = NULL;
    }
    close(file);
    return content;
}

static uint64_t checksum_of(const char *key, const void *data, size_t bytes) {
    return tm_cl_hash(tm_cl_hash(0, key, strlen(key)), data, bytes);
}

void *tm_cl_cache_load(const char *key, size_t *bytes) {
    char path[PATH_MAX];
    size_t file_bytes = 0;
    char *content = find_file(path, key) ? read_file(path, &file_bytes) : NULL;
    uint64_t checksum;
    const size_t key_bytes = strlen(key) + 1, header_bytes = sizeof checksum + key_bytes;
    if (content && file_bytes > header_bytes && memcmp(content + sizeof checksum, key, key_bytes) == 0) {
        memcpy(&checksum, content, sizeof checksum);
        *bytes = file_bytes - header_bytes;
        if (checksum == checksum_of(key, content + header_bytes, *bytes))
            return memmove(content, content + header_bytes, *bytes);
    }
    free(content);
    return NULL;
}

static bool write_all(int file, const void *data, size_t bytes) { return write(file, data, bytes) == (ssize_t)bytes; }

void tm_cl_cache_store(const char *key, const void *data, size_t bytes) {
    char path[PATH_MAX], temporary[PATH_MAX + 8];
    if (!tm_cl_cache_is_writable() || !find_file(path, key)) return;
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    const int file = mkostemp(temporary, O_CLOEXEC);
    if (file < 0) return;
    const uint64_t checksum = checksum_of(key, data, bytes);
    const bool written = write_all(file, &checksum, sizeof checksum) && write_all(file, key, strlen(key) + 1) &&
                         write_all(file, data, bytes);
    if (close(file) != 0 || !written || rename(temporary, path) != 0) unlink(temporary);
}
