/* Looks over a table that has been read. A line that may be data is not dropped in silence, and numbers that look like
 * an index are not multiplied in silence. */
#include <math.h>

#include "common/element.h"
#include "formats/layout.h"

/* What the numbers of one row or column have in common with an index. */
typedef struct {
    double first;
    bool rises, counts; /* whole, and each is more than the last; by exactly one */
    bool years, sorted; /* from 1900 to 2100; any numbers, each more than the last */
} progression;

static progression follow(const cli_matrix *matrix, int64_t start, int64_t stride, int64_t count) {
    progression found = {fabs(cli_load(matrix->data, matrix->type, start)), count > 1, count > 1, true, true};
    double last = found.first - 1;
    for (int64_t index = start; count-- > 0 && (found.sorted || found.years); index += stride) {
        const double value = cli_load(matrix->data, matrix->type, index);
        const bool whole = value == trunc(value) && cli_load_imag(matrix->data, matrix->type, index) == 0;
        found.sorted &= fabs(value) > last;
        found.rises &= whole && found.sorted;
        found.counts &= found.rises && fabs(value) == last + 1;
        found.years &= whole && value >= 1900 && value <= 2100;
        last = fabs(value);
    }
    return found;
}

static bool names_an_index(const cli_cell *name) {
    const cli_cell ending = {.start = name->end - (name->end - name->start > 3 ? 3 : 0), .end = name->end};
    return cli_cell_is(name, "id|index|row|no|no.|date|year|Unnamed: 0") || cli_cell_is(&ending, "_id| id");
}

/* Two rows count by chance too often, unless a header or fractions beside them set the column apart. */
static void review_columns(const cli_matrix *matrix, const cli_layout *layout) {
    cli_cells names = layout->names;
    const bool named = names.in_row;
    for (int64_t col = 0; col < (named ? matrix->cols : 1); col++) {
        const progression column = follow(matrix, col, matrix->cols, matrix->rows);
        const bool telling = matrix->rows > 2 || (!col && (named || matrix->type != TILEMM_I64));
        const bool counts = column.counts && telling && (named || column.first <= 1 || column.years);
        const bool is_index = matrix->cols > 1 && (counts || (!col && column.rises && matrix->rows >= 8));
        cli_cell name;
        if (!(cli_next_cell(&names, &name) && names_an_index(&name)) && !is_index) continue;
        cli_note_at(&matrix->source, layout->body.cursor.line,
                    "warning: column %lld looks like an index, and is read as numbers; %s, or give --no-row-labels to "
                    "keep it",
                    (long long)(layout->labels + col) + 1,
                    layout->labels + col ? "delete it" : "give --row-labels to skip it");
        return;
    }
}

static void review_first_row(const cli_matrix *matrix, const cli_layout *layout) {
    const progression row = follow(matrix, 0, 1, matrix->cols);
    const char *end = cli_line_end(&layout->body.cursor);
    /* pandas heads one column with 0, and would have written a zero among fractions as 0.0. */
    const bool lone_zero = matrix->cols == 1 && !layout->labels && end == layout->body.cursor.at + 1 &&
                           end[-1] == '0' && memchr(end, '.', (size_t)(matrix->source.end - end));
    const bool numbers_columns = row.counts && (row.first == 0 || layout->labels ||
                                                (row.first == 1 && matrix->cols > 2 && matrix->type != TILEMM_I64));
    if (lone_zero || numbers_columns || (row.years && (layout->labels || row.rises)) ||
        (row.sorted && layout->labels && matrix->cols > 2))
        cli_note_at(&matrix->source, layout->body.cursor.line,
                    "warning: the first row looks like a header, and is read as numbers; give --header to skip it, or "
                    "--no-header to keep it");
}

/* Whether each of the first rows is digits, a comma and digits, and one such as "1,05" is odd as two numbers. */
static bool look_like_fractions(cli_cells rows) {
    bool odd = false;
    for (int seen = 0; seen < 64 && cli_next_row(&rows); seen++, cli_next_line(&rows.cursor)) {
        const cli_excerpt_text line = cli_excerpt(rows.cursor.at, cli_line_end(&rows.cursor));
        const char *end = line.text + strlen(line.text), *comma = strchr(line.text, ',');
        cli_number number;
        if (!comma || cli_scan_number(line.text, end, ',', &number) != end) return false;
        odd |= (comma[1] == '0' && cli_is_digit(comma[2])) || !strncmp(line.text, "-0,", 3);
    }
    return odd;
}

/* Whether a comment is cut like the rows: as many cells, and past the first, no text where they have numbers. */
static bool is_like_a_row(cli_cells cells, const cli_layout *layout, cli_cell *first) {
    int64_t width = cli_next_cell(&cells, first), col = 1;
    for (cli_cell cell; cli_next_cell(&cells, &cell); col++) {
        const bool holds_number = col >= layout->labels && col < layout->width - layout->remarks;
        if (holds_number && cli_classify(&cell) == CLI_CELL_TEXT && !cli_error_word_end(cell.start, cell.end))
            return false;
        if (cell.start < cell.end || (width > 1 && col < layout->width)) width = col + 1;
    }
    if (width > 1) return width == layout->width && (cells.delimiter != ' ' || first->end - first->start > 1);
    return layout->width == 1 && cli_error_word_end(first->start, first->end) == first->end;
}

static int review_comments(const cli_source *source, const cli_layout *layout, long long last_comment_line) {
    bool warned = false;
    cli_cells cells = layout->body;
    cells.cursor = (cli_cursor){source->start, source->end, 1};
    for (; cells.cursor.line <= last_comment_line; cli_next_line(&cells.cursor)) {
        cli_cells alone = cells;
        alone.cursor.end = cli_line_end(&cells.cursor);
        alone.last_comment_line = 0;
        if (cli_next_row(&alone) || !alone.last_comment_line) continue;
        cli_cell first;
        const long long line = cells.cursor.line;
        const bool like_row = is_like_a_row(cells, layout, &first), inside = line > layout->body.cursor.line;
        const bool is_error = cli_classify(&first) == CLI_CELL_MISSING && first.end[-1] != '#';
        const bool may_be_error = inside && layout->width > 1 && cells.delimiter != ' ' &&
                                  cli_error_word_end(first.start, first.end) == first.end;
        if (like_row && !layout->labels && (is_error || may_be_error))
            return cli_fail_at(source, line, "column 1 is '%s', a missing value",
                               cli_excerpt(first.start, first.end).text);
        if (warned || !(is_error || (like_row && (inside || first.end[-1] != '#')))) continue;
        cli_note_at(source, line, "warning: skipped '%s' as a comment; if it is a row, quote its first cell",
                    cli_excerpt(cells.cursor.at, alone.cursor.end).text);
        warned = true;
    }
    return CLI_DONE;
}

int cli_review_table(const cli_matrix *matrix, const cli_read_options *options, const cli_layout *layout,
                     long long last_comment_line) {
    CLI_TRY(review_comments(&matrix->source, layout, last_comment_line));
    if (!matrix->rows) return CLI_DONE;
    if (layout->may_lack_header && matrix->rows > 1) review_first_row(matrix, layout);
    if (options->row_labels != CLI_ABSENT) review_columns(matrix, layout);
    if (layout->body.delimiter == ',' && !options->delimiter && look_like_fractions(layout->body))
        cli_note_at(&matrix->source, layout->body.cursor.line,
                    "warning: read as two columns; for one column with decimal commas, give --decimal ,");
    return CLI_DONE;
}
