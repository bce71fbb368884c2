/* Looks over a table that has been read. A line that may be data is not dropped in silence, and numbers that look like
 * an index are not multiplied in silence. */
#include <math.h>

#include "common/element.h"
#include "formats/table.h"

#define warn(table, ...) cli_note_at((table)->source, (table)->body.rest.at, "warning: " __VA_ARGS__)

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

static bool names_an_index(cli_text name) {
    return cli_is_word(name, "id|index|row|no|no.|date|year|Unnamed: 0") ||
           (cli_size(name) > 3 && cli_is_word((cli_text){name.end - 3, name.end}, "_id| id"));
}

/* Two rows count by chance too often, unless a header or fractions beside them set the column apart. Less will do in
 * the first column: that the header leaves it out, or that it rises for long, or from high up as dates do. */
static bool is_index(const cli_table *table, long long col) {
    const cli_matrix *matrix = table->matrix;
    const progression column = follow(matrix, col, matrix->cols, matrix->rows);
    const bool named = table->names.in_row, left_out = named && table->lacks_a_name && !table->labels;
    const bool telling = matrix->rows > 2 || (!col && (named || matrix->type != TILEMM_I64));
    if (column.counts && telling && (named || column.first <= 1 || column.years)) return true;
    const bool rises = column.rises && (matrix->rows >= 8 || (named && column.first >= 1900));
    return !col && (rises || (left_out && column.first == trunc(column.first)));
}

static void review_columns(const cli_table *table) {
    const long long cols = table->matrix->cols;
    cli_cells names = table->names;
    for (long long col = 0; col < (table->names.in_row ? cols : 1); col++) {
        cli_cell name;
        if (!(cli_next_cell(&names, &name) && names_an_index(name.text)) && !(cols > 1 && is_index(table, col)))
            continue;
        warn(table, "column %lld looks like an index, and is read as numbers; %s, or give --no-row-labels to keep it",
             table->labels + col + 1, table->labels + col ? "delete it" : "give --row-labels to skip it");
        return;
    }
}

/* A program that writes two as "2.0" in the second row would have done so in the first. But names differ, and one
 * cell says little, unless it is the 0 with which pandas heads a column. */
static bool looks_like_header(const cli_table *table) {
    const cli_matrix *matrix = table->matrix;
    const progression row = follow(matrix, 0, 1, matrix->cols);
    const bool from_one = row.first == 1 && matrix->cols > 2 && matrix->type != TILEMM_I64;
    if (table->labels ? row.counts || row.years || (row.sorted && matrix->cols > 2)
                      : (row.counts && (row.first == 0 || from_one)) || (row.years && row.rises))
        return true;
    const double second = cli_load(matrix->data, matrix->type, 1);
    return table->fractions_follow && (matrix->cols > 1 ? fabs(second) != row.first : row.first == 0);
}

/* Whether each of the first rows is a number with a decimal comma, and something is odd about two columns: a row
 * such as "1,05", or a single name above them. */
static bool look_like_fractions(const cli_table *table) {
    bool odd = table->lacks_a_name;
    cli_cells rows = table->body;
    for (int seen = 0; seen < 64 && cli_next_row(&rows); seen++) {
        const cli_text line = cli_take_line(&rows.rest);
        const char *comma = strchr(CLI_QUOTE(line), ',');
        cli_number number;
        if (!comma || !cli_read_cell(&(cli_cell){.text = line}, ',', &number) || number.is_complex) return false;
        odd |= (comma[1] == '0' && cli_is_digit(comma[2])) || cli_opens_with(line, "-0,");
    }
    return odd;
}

/* Whether a comment is cut like the rows: as many cells, and past the first, no text where they have numbers. */
static bool is_like_a_row(const cli_table *table, cli_cells cells, cli_cell *first) {
    long long width = cli_next_cell(&cells, first), col = 1;
    for (cli_cell cell; cli_next_cell(&cells, &cell); col++) {
        if (cli_holds_numbers(table, col) && cli_classify(&cell) == CLI_CELL_TEXT && !cli_is_hash_word(cell.text))
            return false;
        if (cli_size(cell.text) || (width > 1 && col < table->width)) width = col + 1;
    }
    if (width != table->width) return false;
    return width == 1 ? cli_is_hash_word(first->text) : cells.delimiter != ' ' || cli_size(first->text) > 1;
}

static int review_comments(const cli_table *table) {
    bool warned = false;
    for (cli_text rest = table->source->text; table->cells.last_comment && rest.at <= table->cells.last_comment;) {
        const cli_cells line = {cli_take_line(&rest), table->body.delimiter, .in_row = true};
        cli_cells probe = line;
        if (cli_next_row(&probe) || !probe.last_comment) continue;
        cli_cell first;
        const bool like_row = is_like_a_row(table, line, &first), inside = line.rest.at > table->body.rest.at;
        const bool is_error = cli_classify(&first) == CLI_CELL_MISSING && first.text.end[-1] != '#';
        if (like_row && !table->labels &&
            (is_error || (inside && table->width > 1 && line.delimiter != ' ' && cli_is_hash_word(first.text))))
            return cli_fail_at(table->source, line.rest.at, "column 1 is '%s', a missing value", CLI_QUOTE(first.text));
        if ((is_error || (like_row && (inside || first.text.end[-1] != '#'))) && cli_first_time(&warned))
            cli_note_at(table->source, line.rest.at,
                        "warning: skipped '%s' as a comment; if it is a row, quote its first cell",
                        CLI_QUOTE(line.rest));
    }
    return CLI_DONE;
}

int cli_review_table(const cli_table *table) {
    CLI_TRY(review_comments(table));
    if (!table->matrix->rows) return CLI_DONE;
    if (table->labels && cli_is_word(table->above[0], "total|totals|sum|grand total|all"))
        cli_note_at(table->source, NULL, "warning: the last row, '%s', is read as data", CLI_QUOTE(table->above[0]));
    if (table->may_lack_header && table->matrix->rows > 1 && looks_like_header(table))
        warn(table, "the first row looks like a header, and is read as numbers; give --header to skip it, or "
                    "--no-header to keep it");
    if (table->options.row_labels != CLI_ABSENT) review_columns(table);
    if (table->body.delimiter == ',' && !table->options.delimiter && look_like_fractions(table))
        warn(table, "read as two columns; for one column with decimal commas, give --decimal ,");
    return CLI_DONE;
}
