#include "blas/xerbla.h"

#include <stdio.h>

/* All weak: each is NULL unless the program or a library that it was linked with defines it. */
__attribute__((weak)) void xerbla_(const char *name, const int32_t *position, size_t name_length);
__attribute__((weak)) void xerbla_64_(const char *name, const int64_t *position, size_t name_length);
__attribute__((weak)) void cblas_xerbla(int32_t position, const char *name, const char *format, ...);
__attribute__((weak)) void cblas_xerbla_64(int64_t position, const char *name, const char *format, ...);
__attribute__((weak)) void cblas_xerbla64_(int64_t position, const char *name, const char *format, ...);
__attribute__((weak)) extern int RowMajorStrg;

static bool call_fortran_handler(const blas_entry *entry, int32_t position) {
    char name[16];
    const size_t length = (size_t)snprintf(name, sizeof name, "%-6s", entry->standard);
    for (char *letter = name; *letter; letter++)
        if (*letter >= 'a') *letter -= 'a' - 'A'; /* in any locale */
    if (entry->has_wide_integers && xerbla_64_)
        xerbla_64_(name, &(int64_t){position}, length);
    else if (xerbla_)
        xerbla_(name, &position, length);
    else
        return false;
    return true;
}

static bool call_cblas_handler(const blas_entry *entry, int32_t position) {
    char name[24];
    snprintf(name, sizeof name, "cblas_%s", entry->standard);
    if (&RowMajorStrg) RowMajorStrg = 0; /* or the reference handler would swap a position that is right already */
    if (entry->has_wide_integers && cblas_xerbla_64)
        cblas_xerbla_64(position, name, "");
    else if (entry->has_wide_integers && cblas_xerbla64_)
        cblas_xerbla64_(position, name, "");
    else if (cblas_xerbla)
        cblas_xerbla(position, name, "");
    else
        return false;
    return true;
}

static int32_t position_of(const blas_entry *entry, const char *argument) {
    char word[16];
    int32_t position = 0;
    snprintf(word, sizeof word, " %s ", argument);
    for (const char *at = entry->arguments, *end = strstr(at, word); end && at <= end; at++) position += *at == ' ';
    return position;
}

void blas_report(const blas_entry *entry, const char *argument) {
    const int32_t position = position_of(entry, argument);
    if (entry->is_cblas ? call_cblas_handler(entry, position) : call_fortran_handler(entry, position)) return;
    fprintf(stderr, "tilemm: %s: parameter number %d (%s) had an illegal value\n", entry->symbol.name, position,
            argument);
}
