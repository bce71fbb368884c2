/* The bytes of an input file: mapped where possible, and read where not, as from a pipe. */
#ifndef CLI_SOURCE_H
#define CLI_SOURCE_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#include "common/report.h"

typedef struct {
    const char *name;        /* for messages */
    const char *start, *end; /* not terminated */
    void *buffer;            /* to free, or */
    void *mapping;           /* to unmap; it ends at `end` */
    int descriptor;          /* of the mapped file, and */
    struct stat opened;      /* its state at the start */
    size_t passed_bytes;     /* how far cli_source_pass has got */
} cli_source;

/* "-" is standard input. Close the source whatever the status. */
int cli_source_open(cli_source *source, const char *path);

/* Fails if a mapped file was written to meanwhile, since what was read may then be a mixture. */
int cli_source_close(cli_source *source);

/* Makes the source UTF-8 without a byte-order mark. Fails if it is not text. */
int cli_source_decode(cli_source *source);

/* Says that reading has reached `at`: shows progress, and lets the system drop the pages behind it. */
void cli_source_pass(cli_source *source, const char *at);

/* The start of [start, end), made fit to quote in a message: `cli_excerpt(start, end).text`. */
typedef struct {
    char text[48];
} cli_excerpt_text;
cli_excerpt_text cli_excerpt(const char *start, const char *end);

/* Messages that open with "FILE: line N: ". */
__attribute__((format(printf, 3, 4))) void cli_note_at(const cli_source *source, long long line, const char *format,
                                                       ...);
#define cli_fail_at(...) (cli_note_at(__VA_ARGS__), CLI_FAILED)

/* True once for each flag, so that a note is not repeated. */
static inline bool cli_first_time(bool *noted) { return !*noted && (*noted = true); }

static inline bool cli_is_blank(char c) { return c == ' ' || c == '\t'; }
static inline bool cli_is_newline(char c) { return c == '\n' || c == '\r'; }
static inline bool cli_is_one_of(char c, const char *set) { return c && strchr(set, c); }

static inline bool cli_opens_with(const char *at, const char *end, const char *text) {
    return (size_t)(end - at) >= strlen(text) && !memcmp(at, text, strlen(text));
}

/* A place in a text whose lines end with LF, CRLF or CR. */
typedef struct {
    const char *at, *end;
    long long line;
} cli_cursor;

const char *cli_line_end(const cli_cursor *cursor);
void cli_next_line(cli_cursor *cursor);

#endif
