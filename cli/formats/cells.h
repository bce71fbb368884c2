/* Cuts a text table into rows and cells, and says what a cell holds. */
#ifndef CLI_CELLS_H
#define CLI_CELLS_H

#include "formats/text.h"

typedef struct {
    cli_text rest;
    char delimiter;  /* ' ' is any run of spaces and tabs */
    bool in_row;     /* the row has another cell */
    bool accounting; /* "(1,234)" is a negative number, and not a complex one */
    const char *last_comment;
} cli_cells;

typedef struct {
    cli_text text; /* without quotes or surrounding blanks */
    bool quoted, accounting;
    bool beside_commas; /* unquoted in a comma-separated file, so its only mark can be a decimal point */
} cli_cell;

/* Moves from the start of a line past blank lines and comments. False at the end of the text. */
bool cli_next_row(cli_cells *cells);

/* False once the row has ended, and `rest` is at the start of the next line. */
bool cli_next_cell(cli_cells *cells, cli_cell *cell);

typedef enum {
    CLI_CELL_EMPTY,
    CLI_CELL_TEXT,
    CLI_CELL_NUMBER,  /* with one decimal mark or the other */
    CLI_CELL_MISSING, /* NA, #DIV/0! and the like */
    CLI_CELL_DAMAGED  /* meant as a number, but not one: "5%", "1..2" */
} cli_cell_kind;

cli_cell_kind cli_classify(const cli_cell *cell);
bool cli_is_number(const cli_cell *cell);

/* '#' and capitals, as some languages write an error value without the signs that would make it certain. */
bool cli_is_hash_word(cli_text text);

/* Reads a real or complex number with the decimal `mark`. */
bool cli_read_cell(const cli_cell *cell, char mark, cli_number *number);

/* Whether text that is skipped may be data. It may be a number in a spelling that is not known here: "5 kg", "1/2",
 * "CHF 2.50". And names differ, so text that repeats its `neighbour` may stand for a value: "WAHR", "Err:502". */
bool cli_may_be_data(cli_text text, cli_text neighbour);

#endif
