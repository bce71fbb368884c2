#include "base/sized.h"

#include "base/error.h"

/* No release will come near this, so a larger size was never set. */
enum { LARGEST_STRUCT_BYTES = 4096 };

static uint32_t size_of(const void *given) { return *(const uint32_t *)given; }

tilemm_status tm_check_sized_output(const char *name, const void *given, tm_struct_sizes sizes) {
    if (!given) return tm_fail(TILEMM_ERROR_ARGUMENT, "%s is NULL", name);
    if (size_of(given) < sizes.first_bytes || size_of(given) > LARGEST_STRUCT_BYTES)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "%s.size is %u; set it to the struct's sizeof, %zu", name, size_of(given),
                       sizes.known_bytes);
    return TILEMM_OK;
}

tilemm_status tm_check_sized_input(const char *name, const void *given, tm_struct_sizes sizes) {
    TM_TRY(tm_check_sized_output(name, given, sizes));
    for (size_t at = sizes.known_bytes; at < size_of(given); at++)
        if (((const unsigned char *)given)[at])
            return tm_fail(TILEMM_ERROR_ARGUMENT,
                           "%s.size is %u and byte %zu is set, but tilemm %s knows only the first %zu bytes", name,
                           size_of(given), at, tilemm_version(), sizes.known_bytes);
    return TILEMM_OK;
}

const void *tm_padded_input(const void *given, void *room, size_t known_bytes) {
    return size_of(given) >= known_bytes ? given : memcpy(memset(room, 0, known_bytes), given, size_of(given));
}

void tm_fill_sized_output(void *given, const void *from, size_t known_bytes) {
    const size_t skipped = sizeof(uint32_t), end = size_of(given) < known_bytes ? size_of(given) : known_bytes;
    memcpy((char *)given + skipped, (const char *)from + skipped, end - skipped);
}
