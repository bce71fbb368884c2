#include "formats/number.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The character at `at` as strtod spells it, or 0 if a decimal number cannot hold it. */
static char respell(const char *at, const char *end, char mark) {
    if (cli_is_digit(*at) || *at == '-' || *at == '+' || !*at) return *at;
    /* "5." is a number, but "5," is a number and a comma. */
    if (*at == mark) return mark == '.' || (at + 1 < end && cli_is_digit(at[1])) ? '.' : 0;
    return strchr("eEdDqQ", *at) ? 'e' : strchr("infatyINFATY", *at) ? *at : 0;
}

/* Whether the exponent moves the point past the last digit that is not zero. Rounding can hide that it does not. */
static bool lacks_fraction(const char *text) {
    const char *point = text + strcspn(text, ".e"), *letter = strchrnul(point, 'e'), *end = letter;
    while (end > text && (end[-1] == '0' || end[-1] == '.')) end--;
    if (end == text || !cli_is_digit(end[-1])) return true;
    return (*letter ? strtol(letter + 1, NULL, 10) : 0) >= end - point - (end > point);
}

const char *cli_scan_number(const char *at, const char *end, char mark, cli_number *number) {
    char room[64], *stop;
    size_t length = 0;
    *number = (cli_number){0};
    char *text = end - at < (long)sizeof room ? room : malloc((size_t)(end - at) + 1);
    if (!text) return NULL;
    bool has_point_or_letter = false;
    for (char c; at + length < end && (c = respell(at + length, end, mark)); text[length++] = c)
        has_point_or_letter |= c == '.' || c > '9';
    text[length] = '\0';
    errno = 0;
    number->real = strtod(text, &stop);
    number->overflowed = errno == ERANGE && isinf(number->real);
    *stop = '\0';
    length = (size_t)(stop - text);
    if (fabs(number->real) <= 0x1p63 && number->real == trunc(number->real) &&
        (!has_point_or_letter || lacks_fraction(text))) {
        const long double exact = fabs(number->real) < 0x1p53 ? number->real : strtold(text, NULL);
        number->is_whole = exact >= -0x1p63L && exact < 0x1p63L;
        if (number->is_whole) number->whole = (int64_t)exact;
    }
    if (text != room) free(text);
    return length ? at + length : NULL;
}
