/* A text table while it is read: layout.c finds its numbers, table.c reads them, and doubts.c looks them over. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include "formats/cells.h"
#include "formats/formats.h"

enum { CLI_TEXT_COLUMNS = 16 };

typedef struct {
    cli_matrix *matrix;
    cli_source *source;
    cli_read_options options;

    cli_cells body;        /* at the first row of numbers */
    cli_cells names;       /* at the header's cell above the first column of numbers; not `in_row` if there is none */
    long long labels;      /* cells to skip at the start of each row; matrix->cols numbers follow, and then remarks */
    long long width;       /* cells in a row, trailing empty ones apart */
    bool labels_certain;   /* so a label may look like a number */
    bool may_lack_header;  /* the first row of numbers may be a header */
    bool fractions_follow; /* no number of the first row has a decimal mark, and each of the second has one */
    bool lacks_a_name;     /* the line of text above the rows has one cell fewer than they have */

    cli_cells cells;       /* how far reading has got */
    char mark;             /* the decimal mark; 0 until a cell needs one */
    const char *mark_cell; /* which showed it */
    long long count;       /* of values */
    bool noted_empty, noted_grouped, noted_unusual, noted_text[CLI_TEXT_COLUMNS];
    cli_text above[CLI_TEXT_COLUMNS]; /* the last cell in each column of text; far columns share a place */
} cli_table;

static inline bool cli_holds_numbers(const cli_table *table, long long col) {
    return col >= table->labels && col < table->labels + table->matrix->cols;
}

/* Works out the delimiter and the layout from the first rows, and notes what it skips. */
int cli_find_layout(cli_table *table);

/* Warns of what may have been meant otherwise. Fails if a comment is a damaged row. */
int cli_review_table(const cli_table *table);

#endif
