/* Stretches of a file's text, and the lines, words and decimal numbers in them. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <regex.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

typedef struct {
    const char *at, *end; /* not terminated */
} cli_text;

static inline bool cli_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool cli_is_blank(char c) { return c == ' ' || c == '\t'; }
static inline bool cli_is_newline(char c) { return c == '\n' || c == '\r'; }
static inline bool cli_is_one_of(char c, const char *set) { return c && strchr(set, c); }
static inline size_t cli_size(cli_text text) { return (size_t)(text.end - text.at); }
static inline bool cli_holds(cli_text text, char c) { return memchr(text.at, c, cli_size(text)); }

static inline bool cli_opens_with(cli_text text, const char *start) {
    return cli_size(text) >= strlen(start) && !memcmp(text.at, start, strlen(start));
}

static inline cli_text cli_skip_blanks(cli_text text) {
    while (cli_size(text) && cli_is_blank(*text.at)) text.at++;
    return text;
}

/* Gives the first line, which ends with LF, CRLF or CR, and moves `rest` past it. */
cli_text cli_take_line(cli_text *rest);
static inline cli_text cli_first_line(cli_text text) { return cli_take_line(&text); }

/* Which of `words` the text is, in either case, counting from 1; or 0. They are separated by '|'. */
int cli_is_word(cli_text text, const char *words);

/* An extended regular expression, which is compiled when it is first used. */
typedef struct {
    const char *expression;
    regex_t compiled;
    bool ready;
} cli_pattern;
#define CLI_REGEX(name, text) static cli_pattern name = {.expression = (text)}

/* Looks at the first line only, and at most 255 bytes of it. */
bool cli_matches(cli_text text, cli_pattern *pattern);

/* The start of a text, made fit for a message. It lasts until the end of the caller's block. */
#define CLI_QUOTE(text) cli_excerpt(text, (char[48]){0})
const char *cli_excerpt(cli_text text, char zeroed[static 48]);

typedef struct {
    double real, imag;
    int64_t whole; /* the exact value, if is_whole */
    bool is_whole; /* a whole number within the range of I64 */
    bool is_complex;
    bool overflowed; /* written as a finite number, but beyond the range of F64 */
    bool grouped;    /* written with thousands separators */
    bool unusual;    /* written in a way that could mean something else: "(2.00)", "(1,2)", "i" */
} cli_number;

/* Reads a real number, Inf or NaN from the start of the text, and returns where it stops, or NULL if there is none.
 * `mark` is the decimal mark, or 0 to allow none. The exponent's letter is E, or Fortran's D or Q. */
const char *cli_scan_number(cli_text written, char mark, cli_number *number);

#endif
