#include <ctype.h>
#include <stdlib.h>

#include "explain/model/numbers.h"
#include "explain/ptx/reader.h"

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%' || c == '.';
}

void ptx_advance(ptx_lexer *at) {
    const char *next = at->text + at->length;
    for (;;) {
        const char *end = next + !!isspace((unsigned char)*next);
        if (!strncmp(next, "//", 2)) end = next + strcspn(next, "\n");
        if (!strncmp(next, "/*", 2)) end = strstr(next, "*/") ? strstr(next, "*/") + 2 : next + strlen(next);
        if (end == next) break;
        while (next < end) at->line += *next++ == '\n';
    }
    const char *end = next;
    while (is_word_character(*end) || (end > next && !strncmp(end, "::", 2))) end += *end == ':' ? 2 : 1;
    if (*next == '"') end = next + 1 + strcspn(next + 1, "\"\n"), end += *end == '"';
    at->text = next;
    at->length = end > next ? (int)(end - next) : *next != 0;
}

bool ptx_is(const ptx_lexer *at, const char *word) {
    return *at->text == *word && !strncmp(at->text, word, (size_t)at->length) && !word[at->length];
}

bool ptx_same(const ptx_lexer *a, const ptx_lexer *b) {
    return a->length == b->length && !memcmp(a->text, b->text, (size_t)a->length);
}

bool ptx_take(ptx_lexer *at, const char *word) { return ptx_is(at, word) && (ptx_advance(at), true); }

void ptx_reject(const ptx_lexer *at, const char *why) {
    if (!at->length) explain_refuse("cannot read the PTX: it ends in the middle of a statement");
    explain_refuse("cannot read line %d of the PTX at '%.*s': %s", at->line, at->length, at->text, why);
}

void ptx_expect(ptx_lexer *at, const char *word) {
    char why[32] = "expected ";
    if (ptx_take(at, word)) return;
    explain_append(why, sizeof why, "%s", word);
    ptx_reject(at, why);
}

bool ptx_is_number(const ptx_lexer *at) { return isdigit((unsigned char)*at->text) || *at->text == '-'; }

uint64_t ptx_take_number(ptx_lexer *at, ptx_type type) {
    const bool is_negative = ptx_take(at, "-");
    if (!isdigit((unsigned char)*at->text)) ptx_reject(at, "expected a number");
    const int prefix = *at->text == '0' ? tolower((unsigned char)at->text[1]) : 0;
    const bool is_bits = prefix == 'f' || prefix == 'd', is_fraction = memchr(at->text, '.', (size_t)at->length);
    uint64_t value =
        is_bits || prefix == 'b' ? strtoull(at->text + 2, NULL, is_bits ? 16 : 2) : strtoull(at->text, NULL, 0);
    if (is_bits || is_fraction) {
        char *end = NULL;
        const int bytes = prefix == 'f' ? 4 : 8, wanted = type.bits == 32 ? 4 : type.bits == 64 ? 8 : bytes;
        const double real = is_bits ? explain_decode(EXPLAIN_FLOAT, bytes, value) : strtod(at->text, &end);
        if (end > at->text + at->length) at->length = (int)(end - at->text);
        if (is_fraction || is_negative || wanted != bytes)
            value = explain_encode(EXPLAIN_FLOAT, wanted, is_negative ? -real : real, EXPLAIN_TO_NEAREST);
    } else if (is_negative) {
        value = -value;
    }
    ptx_advance(at);
    return ptx_take(at, "*") ? value * ptx_take_number(at, type) : value;
}
