#include "formats/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LEAST_POWER = -307, MOST_POWER = 288, EXPONENT_CAP = 100000000 };

/* Digits are gathered while they are below this, which keeps 19 of them. */
static const uint64_t full_digits = 1000000000000000000;

/* The magnitude is digits x 10^exponent, and a little more if `cut`. */
typedef struct {
    uint64_t digits;
    int64_t exponent;
    bool cut;
} decimal;

/* 10^q is about leading_bits x 2^exponent. In this range of q, 19 digits times 10^q is a normal double. */
static struct {
    uint64_t leading_bits;
    int exponent;
} powers[MOST_POWER - LEAST_POWER + 1];

/* Every step rounds down in the 124th bit or so: each entry is low by little more than its last place. */
static void fill_powers(int step) {
    unsigned __int128 bits = (unsigned __int128)1 << 127;
    int exponent = -63;
    for (int q = 0; q >= LEAST_POWER && q <= MOST_POWER; q += step) {
        powers[q - LEAST_POWER].leading_bits = (uint64_t)(bits >> 64);
        powers[q - LEAST_POWER].exponent = exponent;
        bits = step > 0 ? bits / 16 * 10 : bits / 10;
        exponent += step > 0 ? 4 : 0;
        for (; !(bits >> 127); exponent--) bits <<= 1;
    }
}

/* Brackets the value between two 62-bit integers. If both round to one double, that is the answer: 99 times in 100. */
static bool round_quickly(const decimal *value, double *result) {
    if (value->exponent < LEAST_POWER || value->exponent > MOST_POWER) return false;
    if (!powers[0].leading_bits) {
        fill_powers(1);
        fill_powers(-1);
    }
    const int shift = __builtin_clzll(value->digits), index = (int)value->exponent - LEAST_POWER;
    const int64_t low = (int64_t)((unsigned __int128)(value->digits << shift) * powers[index].leading_bits >> 66);
    const double rounded = (double)low;
    if (rounded != (double)(low + (value->cut ? 8 : 2))) return false;
    uint64_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    bits += (uint64_t)(powers[index].exponent + 66 - shift) << 52;
    memcpy(result, &bits, sizeof bits);
    return true;
}

/* Hands strtod the digits without their mark. Past 768 digits, all that matters is whether any is not zero. */
static double round_slowly(const char *at, const char *end, const decimal *value) {
    char text[832];
    int count = 0;
    for (; at < end; at++) {
        if (!cli_is_digit(*at) || (*at == '0' && (count == 0 || count >= 800)) || count > 800) continue;
        text[count++] = *at;
    }
    const int gathered = count < 19 ? count : 19;
    snprintf(text + count, sizeof text - count, "e%lld", (long long)value->exponent - (count - gathered));
    return strtod(text, NULL);
}

static bool is_whole(decimal value, bool negative, int64_t *whole) {
    if (value.cut) return false;
    for (; value.exponent < 0; value.exponent++, value.digits /= 10)
        if (value.digits % 10) return false;
    for (; value.exponent > 0; value.exponent--)
        if (__builtin_mul_overflow(value.digits, 10, &value.digits)) return false;
    if (value.digits > (uint64_t)INT64_MAX + negative) return false;
    *whole = (int64_t)(negative ? 0 - value.digits : value.digits);
    return true;
}

static inline const char *scan_digits(const char *at, const char *end, bool after_mark, decimal *value) {
    const char *start = at;
    uint64_t digits = value->digits;
    for (; at < end && cli_is_digit(*at) && digits < full_digits; at++) digits = digits * 10 + (uint64_t)(*at - '0');
    value->digits = digits;
    if (after_mark) value->exponent -= at - start;
    for (; at < end && cli_is_digit(*at); at++) {
        value->cut |= *at != '0';
        value->exponent += !after_mark;
    }
    return at;
}

static const char *scan_exponent(const char *start, const char *end, decimal *value) {
    if (end - start < 2) return start;
    const int letter = *start | 0x20;
    if (letter != 'e' && letter != 'd' && letter != 'q') return start;
    const char *at = start + 1 + (start[1] == '-' || start[1] == '+');
    if (at == end || !cli_is_digit(*at)) return start;
    int64_t exponent = 0;
    for (; at < end && cli_is_digit(*at); at++)
        if (exponent < EXPONENT_CAP) exponent = exponent * 10 + (*at - '0');
    value->exponent += start[1] == '-' ? -exponent : exponent;
    return at;
}

static const char *scan_special(const char *at, const char *end, double sign, cli_number *number) {
    if (end - at < 3 || ((*at | 0x20) != 'n' && (*at | 0x20) != 'i')) return NULL;
    if (!strncasecmp(at, "nan", 3)) {
        number->real = NAN;
        return at + 3;
    }
    if (strncasecmp(at, "inf", 3) != 0) return NULL;
    number->real = sign * INFINITY;
    return end - at >= 8 && !strncasecmp(at, "infinity", 8) ? at + 8 : at + 3;
}

const char *cli_scan_number(const char *at, const char *end, char mark, cli_number *number) {
    *number = (cli_number){0};
    if (at == end) return NULL;
    const bool negative = *at == '-';
    const double sign = 1 - 2 * negative;
    const char *start = at + (negative | (*at == '+'));
    decimal value = {0};
    at = scan_digits(start, end, false, &value);
    if (mark && at < end && *at == mark) {
        /* "5." is a number, but "5," is a number and a comma. */
        const char *stop = scan_digits(at + 1, end, true, &value);
        if (stop > at + 1 || (mark == '.' && at > start)) at = stop;
    }
    if (at == start) return scan_special(start, end, sign, number);
    const char *digits_end = at;
    at = scan_exponent(at, end, &value);

    double magnitude = 0;
    number->is_whole = !value.digits || is_whole(value, negative, &number->whole);
    if (number->is_whole) {
        magnitude = fabs((double)number->whole);
    } else if (!round_quickly(&value, &magnitude)) {
        magnitude = round_slowly(start, digits_end, &value);
        number->overflowed = isinf(magnitude);
    }
    number->real = sign * magnitude;
    return at;
}
