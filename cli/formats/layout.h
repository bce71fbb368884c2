/* Works out, from the first rows of a text table, its delimiter and where its numbers are. */
#ifndef CLI_LAYOUT_H
#define CLI_LAYOUT_H

#include "formats/cells.h"
#include "formats/formats.h"

typedef struct {
    cli_cells body;       /* at the first row of numbers */
    int64_t labels;       /* cells to skip at the start of each row */
    int64_t remarks;      /* cells of text to skip at the end of each row */
    int64_t width;        /* cells in a row, labels and remarks included and trailing empty ones not */
    bool labels_certain;  /* so a label may look like a number */
    bool may_lack_header; /* an error in the first row may mean that it is a header */
    cli_cells names;      /* at the header's cell above the first column of numbers; not `in_row` if there is none */
} cli_layout;

/* Notes on standard error what it skips. */
int cli_find_layout(const cli_source *source, const cli_read_options *options, cli_layout *layout);

/* Given the matrix that was read, warns of what may have been meant otherwise. Fails if a comment is a damaged row. */
int cli_review_table(const cli_matrix *matrix, const cli_read_options *options, const cli_layout *layout,
                     long long last_comment_line);

#endif
