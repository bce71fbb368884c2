/* Reading and writing matrices: .npy, Matrix Market, Octave's text format and text tables. */
#ifndef CLI_FORMATS_H
#define CLI_FORMATS_H

#include <stdio.h>

#include "formats/matrix.h"

typedef enum { CLI_GUESS, CLI_PRESENT, CLI_ABSENT } cli_presence;

/* Zero leaves a choice to the reader. */
typedef struct {
    tilemm_type type; /* what the values will become, so that one that cannot is refused with its line */
    char delimiter;   /* ' ' is any run of spaces and tabs */
    char decimal_mark;
    cli_presence header, row_labels;
} cli_read_options;

/* Tells the format from the contents. Free the matrix whatever the status. */
int cli_read_matrix(const char *path, const cli_read_options *options, cli_matrix *matrix);

/* Each fills a matrix that has a source, and is otherwise CLI_NO_ROWS. */
#define CLI_NO_ROWS ((cli_matrix){.dimensions = 2, .batch = 1, .cols = 1})
int cli_read_npy(cli_matrix *matrix, const cli_read_options *options);
int cli_read_matrix_market(cli_matrix *matrix, const cli_read_options *options);
int cli_read_octave(cli_matrix *matrix, const cli_read_options *options);
int cli_read_table(cli_matrix *matrix, const cli_read_options *options);

bool cli_is_npy(const cli_source *source);
bool cli_is_matrix_market(const cli_source *source);
bool cli_is_octave(const cli_source *source);

typedef enum { CLI_FORMAT_CSV, CLI_FORMAT_TSV, CLI_FORMAT_NPY, CLI_FORMAT_MTX } cli_format;

/* The format called `name`, or if that is NULL, the one that the ending of `path` implies. */
int cli_choose_format(const char *name, const char *path, cli_format *format);

/* The matrix is in C order. Errors are left in the stream. */
void cli_write_npy(FILE *to, const cli_matrix *matrix);
void cli_write_text(FILE *to, const cli_matrix *matrix, cli_format format);

#endif
