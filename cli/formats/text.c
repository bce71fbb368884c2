#include "formats/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

cli_text cli_take_line(cli_text *rest) {
    cli_text line = {rest->at, rest->at};
    while (line.end < rest->end && !cli_is_newline(*line.end)) line.end++;
    rest->at = line.end;
    rest->at += cli_opens_with(*rest, "\r\n") ? 2 : rest->at < rest->end;
    return line;
}

int cli_is_word(cli_text text, const char *words) {
    for (int place = 1; *words; place++, words += *words == '|') {
        const size_t length = strcspn(words, "|");
        if (length == cli_size(text) && !strncasecmp(text.at, words, length)) return place;
        words += length;
    }
    return 0;
}

bool cli_matches(cli_text text, cli_pattern *pattern) {
    if (!pattern->ready) pattern->ready = !regcomp(&pattern->compiled, pattern->expression, REG_EXTENDED | REG_NOSUB);
    char start[256];
    text = cli_first_line((cli_text){text.at, text.at + MIN(cli_size(text), sizeof start - 1)});
    *(char *)mempcpy(start, text.at, cli_size(text)) = '\0';
    return pattern->ready && !regexec(&pattern->compiled, start, 0, NULL, 0);
}

const char *cli_excerpt(cli_text text, char zeroed[static 48]) {
    size_t count = MIN(cli_size(text), 44);
    if (count < cli_size(text)) {
        while (count && (text.at[count] & 0xc0) == 0x80) count--; /* not inside a character */
        memset(zeroed + count, '.', 3);
    }
    for (size_t i = 0; i < count; i++)
        zeroed[i] = isspace((uint8_t)text.at[i]) ? ' ' : iscntrl((uint8_t)text.at[i]) ? '?' : text.at[i];
    return zeroed;
}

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

const char *cli_scan_number(cli_text written, char mark, cli_number *number) {
    char room[64], *stop;
    size_t length = 0;
    *number = (cli_number){0};
    char *text = cli_size(written) < sizeof room ? room : malloc(cli_size(written) + 1);
    if (!text) return NULL;
    bool has_point_or_letter = false;
    for (char c; length < cli_size(written) && (c = respell(written.at + length, written.end, mark));
         text[length++] = c)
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
    return length ? written.at + length : NULL;
}
