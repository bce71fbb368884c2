/* Matrices whose header states their size, and whose elements follow as words: Matrix Market's, and some of Octave's.
 */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include "formats/cells.h"
#include "formats/formats.h"

typedef enum { CLI_ARRAY, CLI_COORDINATE, CLI_DIAGONAL, CLI_PERMUTATION } cli_storage; /* an array goes by columns */
typedef enum { CLI_REAL, CLI_INTEGER, CLI_COMPLEX, CLI_PATTERN } cli_field;
typedef enum { CLI_GENERAL, CLI_SYMMETRIC, CLI_SKEW, CLI_HERMITIAN } cli_symmetry;

typedef struct {
    cli_matrix *matrix;
    cli_cursor cursor;
    tilemm_type wanted;
    int is_vector, storage, field, symmetry;
    long long rows, cols, entries; /* `entries` only for coordinates */
} cli_listing;

/* Skips blanks, and gives the word that is then at the cursor, or an empty one if the line has ended. */
cli_cell cli_peek_word(cli_cursor *cursor);

/* Moves to the next word, past blank lines and comments. False at the end of the text. */
bool cli_find_word(cli_cursor *cursor);

/* Reads a whole number from the cursor's line. */
int cli_take_count(cli_listing *listing, const char *what, long long least, long long most, long long *count);

/* Allocates the matrix, and reads the rest of the file into it. */
int cli_read_listing(cli_listing *listing);

#endif
