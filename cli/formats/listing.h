/* Matrices whose header states their size, and whose elements follow as words: Matrix Market's and Octave's. */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include "formats/formats.h"

typedef enum { CLI_ARRAY, CLI_COORDINATE, CLI_DIAGONAL, CLI_PERMUTATION } cli_storage; /* an array goes by columns */
typedef enum { CLI_REAL, CLI_INTEGER, CLI_COMPLEX, CLI_PATTERN } cli_field;
typedef enum { CLI_GENERAL, CLI_SYMMETRIC, CLI_SKEW, CLI_HERMITIAN } cli_symmetry;

typedef struct {
    cli_matrix *matrix;
    cli_text rest;
    tilemm_type wanted;
    int is_vector, storage, field, symmetry;
    long long entries;
} cli_listing;

#define cli_fail_here(listing, ...) cli_fail_at(&(listing)->matrix->source, (listing)->rest.at, __VA_ARGS__)

/* Gives the next word of the line, or an empty one if only a comment is left. */
cli_text cli_take_word(cli_text *rest);

/* Moves to the next word, past blank lines and comments. False at the end of the text. */
bool cli_find_word(cli_text *rest);

/* Reads the rows, the columns unless it is a vector, and the number of entries if they have coordinates. */
int cli_take_sizes(cli_listing *listing);

/* Allocates the matrix, whose sizes are set, and reads the rest of the file into it. */
int cli_read_listing(cli_listing *listing);

#endif
