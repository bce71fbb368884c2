/* Matrices whose header states their size, and whose elements follow as words: Matrix Market's and Octave's. */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include "formats/formats.h"

typedef enum { CLI_REAL, CLI_INTEGER, CLI_COMPLEX, CLI_PATTERN } cli_field;
typedef enum { CLI_GENERAL, CLI_SYMMETRIC, CLI_SKEW, CLI_HERMITIAN } cli_symmetry;

typedef struct {
    cli_matrix *matrix;
    cli_text rest;
    tilemm_type wanted;
    int field, symmetry;
    int coordinates;   /* before each value: none, the row, or the row and the column */
    bool diagonal;     /* entry n is in column n, and without a coordinate, in row n. Else values go down the columns */
    long long entries; /* as stated, if they have coordinates */
    bool noted_repeat;
} cli_listing;

#define cli_fail_here(listing, ...) cli_fail_at(&(listing)->matrix->source, (listing)->rest.at, __VA_ARGS__)

/* Gives the next word of the line, or an empty one if only a comment is left. */
cli_text cli_take_word(cli_text *rest);

/* Moves to the next word, past blank lines and comments. False at the end of the text. */
bool cli_find_word(cli_text *rest);

/* Each reads the rest of the file into the matrix: from a line of sizes on, or with the sizes already set. */
int cli_read_sizes_and_entries(cli_listing *listing);
int cli_read_entries(cli_listing *listing);

#endif
