/* The bytes of an input file: mapped where possible, and read where not, as from a pipe. */
#ifndef CLI_SOURCE_H
#define CLI_SOURCE_H

#include <sys/stat.h>

#include "common/report.h"
#include "formats/text.h"

typedef struct {
    const char *name; /* for messages */
    cli_text text;
    void *buffer;        /* to free, or */
    void *mapping;       /* to unmap */
    int descriptor;      /* of the mapped file, and */
    struct stat opened;  /* its state at the start */
    size_t passed_bytes; /* how far cli_source_pass has got */
} cli_source;

/* "-" is standard input. Close the source whatever the status. */
int cli_source_open(cli_source *source, const char *path);

/* Fails if a mapped file was written to meanwhile, since what was read may then be a mixture. */
int cli_source_close(cli_source *source);

/* Makes the source UTF-8 without a byte-order mark. Fails if it is not text. */
int cli_source_decode(cli_source *source);

/* Says that reading has reached `at`: shows progress, and lets the system drop the pages behind it. */
void cli_source_pass(cli_source *source, const char *at);

/* Messages that open with "FILE: line N: ", for the line that holds `at`; or with "FILE: " if that is NULL. Lines are
 * counted only here, so say each thing once. */
__attribute__((format(printf, 3, 4))) void cli_note_at(const cli_source *source, const char *at, const char *format,
                                                       ...);
#define cli_fail_at(...) (cli_note_at(__VA_ARGS__), CLI_FAILED)
#define cli_no_memory(source) cli_fail("%s does not fit in memory", (source)->name)
long long cli_line_number(const cli_source *source, const char *at);

/* True once for each flag, so that a note is not repeated. */
static inline bool cli_first_time(bool *noted) { return !*noted && (*noted = true); }

#endif
