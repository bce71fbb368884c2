/* Reads the body of a text table. Values are kept as I64 while all are whole, then as F64, then as C128. */
#include "common/element.h"
#include "formats/layout.h"

enum { WITNESS_CELLS = 4096 };

typedef struct {
    cli_matrix *matrix;
    cli_source *source;
    cli_layout layout;
    cli_cells cells;
    tilemm_type wanted;
    char mark; /* the decimal mark; 0 until a cell needs one */
    long long mark_line, row_line;
    bool noted_empty, noted_grouped, noted_unusual, noted_label;
    int64_t count, capacity; /* of values */
    cli_cell last_label;
} table_reader;

static int reserve(table_reader *reader, int64_t capacity, tilemm_type type) {
    reader->capacity = capacity;
    return cli_matrix_reserve(reader->matrix, (size_t)capacity * tilemm_type_size(type));
}

/* In place, and from the back, since the new elements may be the larger. */
static int widen(table_reader *reader, tilemm_type type) {
    cli_matrix *matrix = reader->matrix;
    CLI_TRY(reserve(reader, reader->capacity, type));
    for (int64_t index = reader->count; index-- > 0;)
        cli_store(matrix->data, type, index, cli_load(matrix->data, matrix->type, index), 0);
    matrix->type = type;
    return CLI_DONE;
}

static int append(table_reader *reader, const cli_number *number, const cli_cell *cell) {
    cli_matrix *matrix = reader->matrix;
    const tilemm_type type = reader->wanted ? reader->wanted : number->is_complex ? TILEMM_C128 : TILEMM_F64;
    CLI_TRY(cli_check_fit(matrix, (cli_cursor){cell->start, cell->end, reader->row_line}, number, type));
    if (reader->count == reader->capacity) CLI_TRY(reserve(reader, reader->count * 5 / 4 + 1024, matrix->type));
    if (number->is_complex && matrix->type != TILEMM_C128 && !cli_is_integer(reader->wanted))
        CLI_TRY(widen(reader, TILEMM_C128));
    if (!number->is_whole && matrix->type == TILEMM_I64) CLI_TRY(widen(reader, TILEMM_F64));
    if (matrix->type == TILEMM_I64)
        ((int64_t *)matrix->data)[reader->count++] = number->whole;
    else
        cli_store(matrix->data, matrix->type, reader->count++, number->real, number->imag);
    return CLI_DONE;
}

/* The one decimal mark with which the cell is a number; '?' if each gives another number; else 0. */
static char mark_of(const cli_cell *cell) {
    cli_number by_point, by_comma;
    const bool point = cli_read_cell(cell, '.', &by_point), comma = cli_read_cell(cell, ',', &by_comma);
    if (point != comma) return point ? '.' : ',';
    if (point && by_point.is_complex != by_comma.is_complex) return cell->accounting ? ',' : '.'; /* "(2,5)" */
    return point && by_point.grouped != by_comma.grouped ? '?' : 0;
}

static bool shows_mark(const cli_cell *cell) { return cli_is_one_of(mark_of(cell), ".,"); }
static bool needs_no_mark(const cli_cell *cell) { return !mark_of(cell) && cli_classify(cell) == CLI_CELL_NUMBER; }
static bool is_unbracketed(const cli_cell *cell) { return cell->start < cell->end && *cell->start != '('; }

/* The line of the first cell that passes the test, among the first `most` that should hold numbers; or 0. */
static long long find_cell(const table_reader *reader, bool (*test)(const cli_cell *), int64_t most, cli_cell *cell) {
    const cli_layout *layout = &reader->layout;
    for (cli_cells cells = layout->body; most > 0 && cli_next_row(&cells);) {
        const long long line = cells.cursor.line;
        for (int64_t col = 0; most > 0 && cli_next_cell(&cells, cell); col++)
            if (col >= layout->labels && col < layout->width - layout->remarks && most-- && test(cell)) return line;
    }
    return 0;
}

/* A spreadsheet may save two thousand as "2.000" among plain whole numbers. A cell such as "0.5" rules that out, and so
 * does a point in every cell. */
static bool may_be_thousands(const table_reader *reader) {
    cli_cell cell;
    if (cli_is_one_of(reader->cells.delimiter, ", ") && reader->matrix->cols > 1) return false;
    return !find_cell(reader, shows_mark, WITNESS_CELLS, &cell) &&
           (reader->count || find_cell(reader, needs_no_mark, WITNESS_CELLS, &cell));
}

/* "1,234" is either of two numbers, until another cell of the file shows which mark is the decimal one. */
static int settle_mark(table_reader *reader, const cli_cell *cell) {
    const char mark = mark_of(cell);
    reader->mark_line = reader->row_line;
    if (mark != '?') {
        reader->mark = mark;
        return CLI_DONE;
    }
    const bool has_comma = memchr(cell->start, ',', (size_t)(cell->end - cell->start));
    const bool semicolons = reader->cells.delimiter == ';';
    const bool commas = semicolons || memchr(cell->start, ',', (size_t)(reader->source->end - cell->start));
    cli_cell witness;
    const long long witness_line = commas ? find_cell(reader, shows_mark, INT64_MAX, &witness) : 0;
    if (witness_line) {
        reader->mark = mark_of(&witness);
        reader->mark_line = witness_line;
        return CLI_DONE;
    }
    if (has_comma != semicolons) /* semicolons go with decimal commas, and other delimiters with points */
        return cli_fail_at(reader->source, reader->row_line,
                           "the %s in '%s' may mark decimals or thousands; give --decimal , or --decimal .",
                           has_comma ? "comma" : "point", cli_excerpt(cell->start, cell->end).text);
    reader->mark = has_comma ? ',' : '.';
    if (!has_comma && may_be_thousands(reader))
        cli_note_at(reader->source, reader->row_line,
                    "warning: the point in '%s' is read as a decimal point; give --decimal , if it marks thousands, or "
                    "--decimal . if not",
                    cli_excerpt(cell->start, cell->end).text);
    return CLI_DONE;
}

static int refuse_cell(const table_reader *reader, const cli_cell *cell, int64_t col) {
    const cli_source *source = reader->source;
    const cli_excerpt_text text = cli_excerpt(cell->start, cell->end);
    const long long line = reader->row_line, column = col + 1;
    const bool maybe_header = reader->layout.may_lack_header && reader->matrix->rows == 0;
    const char *hint = maybe_header ? "; if this row is a header, give --header" : "";
    switch (cli_classify(cell)) {
    case CLI_CELL_EMPTY: return cli_fail_at(source, line, "column %lld is empty%s", column, hint);
    case CLI_CELL_MISSING: return cli_fail_at(source, line, "column %lld is '%s', a missing value", column, text.text);
    case CLI_CELL_NUMBER:
        if (!reader->mark_line)
            return cli_fail_at(source, line, "column %lld, '%s', is not a number with --decimal %c", column, text.text,
                               reader->mark);
        return cli_fail_at(source, line, "column %lld, '%s', does not have the decimal %s that line %lld has", column,
                           text.text, reader->mark == ',' ? "comma" : "point", reader->mark_line);
    default:
        return cli_fail_at(source, line, "column %lld, '%s', is not a number%s%s", column, text.text, hint,
                           col == 0 && reader->layout.width > 1 ? "; if this column labels the rows, give --row-labels"
                                                                : "");
    }
}

static int read_value(table_reader *reader, const cli_cell *cell, int64_t col) {
    cli_number number;
    if (cli_scan_number(cell->start, cell->end, reader->mark, &number) != cell->end) {
        if (!reader->mark) CLI_TRY(settle_mark(reader, cell));
        if (!cli_read_cell(cell, reader->mark ? reader->mark : '.', &number)) return refuse_cell(reader, cell, col);
    }
    if ((number.grouped && cli_first_time(&reader->noted_grouped)) ||
        (number.unusual && cli_first_time(&reader->noted_unusual)))
        cli_note_at(reader->source, reader->row_line,
                    number.is_complex ? "read '%s' as %.15g%+.15gi, and others likewise"
                                      : "read '%s' as %.15g, and others likewise",
                    cli_excerpt(cell->start, cell->end).text, number.real, number.imag);
    return append(reader, &number, cell);
}

/* For a cell in a column of labels or remarks. */
static int skip_text(table_reader *reader, const cli_cell *cell, int64_t col) {
    const bool is_label = col < reader->layout.labels;
    const cli_excerpt_text text = cli_excerpt(cell->start, cell->end);
    if (is_label && col == 0) reader->last_label = *cell;
    if (is_label && reader->layout.labels_certain) return CLI_DONE;
    if (cli_classify(cell) == CLI_CELL_NUMBER)
        return cli_fail_at(
            reader->source, reader->row_line, "column %lld is the number '%s', but %s", (long long)col + 1, text.text,
            is_label ? "labels the rows above; if it is a label, give --row-labels" : "is text in the rows above");
    if (cli_may_be_number(cell) && cli_first_time(&reader->noted_label))
        cli_note_at(reader->source, reader->row_line,
                    "warning: column %lld is skipped as text, though '%s' may be meant as a number", (long long)col + 1,
                    text.text);
    return CLI_DONE;
}

static int refuse_width(const table_reader *reader, int64_t width) {
    const bool one_column = reader->cells.delimiter == ',' && width + reader->layout.width == 3;
    return cli_fail_at(reader->source, reader->row_line, "this row has %lld cell%s, and line %lld has %lld%s",
                       (long long)width, width == 1 ? "" : "s", reader->layout.body.cursor.line,
                       (long long)reader->layout.width,
                       one_column ? "; for one column with decimal commas, give --decimal ," : "");
}

static int read_row(table_reader *reader) {
    const cli_layout *layout = &reader->layout;
    int64_t col = 0, filled = 0;
    for (cli_cell cell; cli_next_cell(&reader->cells, &cell); col++) {
        if (col >= layout->labels && col < layout->width - layout->remarks)
            CLI_TRY(read_value(reader, &cell, col));
        else if (col < layout->width)
            CLI_TRY(skip_text(reader, &cell, col));
        if (col < layout->width || cell.start < cell.end) filled = col + 1;
    }
    return filled == layout->width ? CLI_DONE : refuse_width(reader, filled);
}

/* Skips a row of delimiters alone, which is how a spreadsheet saves a blank line. */
static bool skip_empty_row(table_reader *reader) {
    if (cli_is_digit(*reader->cells.cursor.at)) return false;
    cli_cells cells = reader->cells;
    cli_cell cell = {0};
    int64_t count = 0;
    for (; cli_next_cell(&cells, &cell); count++)
        if (cell.start != cell.end) return false;
    if (count == 1) return false; /* "" is how pandas saves a missing value in a single column */
    reader->cells = cells;
    return true;
}

static int read_rows(table_reader *reader) {
    long long empty_line = 0;
    while (cli_next_row(&reader->cells)) {
        reader->row_line = reader->cells.cursor.line;
        if (skip_empty_row(reader)) {
            empty_line = reader->row_line;
            continue;
        }
        if (empty_line && cli_first_time(&reader->noted_empty))
            cli_note_at(reader->source, empty_line, "warning: skipped a row whose cells are all empty");
        CLI_TRY(read_row(reader));
        reader->matrix->rows++;
        cli_source_pass(reader->source, reader->cells.cursor.at);
    }
    const cli_cell *label = &reader->last_label;
    if (reader->layout.labels && cli_cell_is(label, "total|totals|sum|grand total|all"))
        cli_note("%s: warning: the last row, '%s', is read as part of the matrix", reader->source->name,
                 cli_excerpt(label->start, label->end).text);
    return CLI_DONE;
}

int cli_read_table(cli_matrix *matrix, const cli_read_options *options) {
    table_reader reader = {
        .matrix = matrix, .source = &matrix->source, .wanted = options->type, .mark = options->decimal_mark};
    CLI_TRY(cli_find_layout(reader.source, options, &reader.layout));
    /* Programs that write complex numbers as pairs put every cell in brackets. */
    reader.layout.body.accounting = find_cell(&reader, is_unbracketed, WITNESS_CELLS, &(cli_cell){0});
    reader.cells = reader.layout.body;
    matrix->type = TILEMM_I64;
    matrix->dimensions = 2;
    matrix->batch = 1;
    matrix->cols = reader.layout.width - reader.layout.labels - reader.layout.remarks;
    CLI_TRY(read_rows(&reader));
    CLI_TRY(cli_review_table(matrix, options, &reader.layout, reader.cells.last_comment_line));
    return reserve(&reader, reader.count ? reader.count : 1, matrix->type);
}
