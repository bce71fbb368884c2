/* Reads the body of a text table. Values are kept as I64 while all are whole, then as F64, then as C128. */
#include "formats/table.h"

#include "common/element.h"

enum { WITNESS_CELLS = 4096 };
static const char one_column_hint[] = "; for one column with decimal commas, give --decimal ,";

static int append(cli_table *table, const cli_number *number, cli_text text) {
    cli_matrix *matrix = table->matrix;
    const tilemm_type wanted = table->options.type;
    tilemm_type type = matrix->type == TILEMM_I64 && !number->is_whole ? TILEMM_F64 : matrix->type;
    if (number->is_complex && !cli_is_integer(wanted)) type = TILEMM_C128;
    if (wanted || number->overflowed) CLI_TRY(cli_check_fit(matrix, text, number, wanted ? wanted : type));
    const size_t bytes = (size_t)(table->count + 1) * (type == TILEMM_C128 ? 16 : 8);
    if (bytes > matrix->allocated_bytes) CLI_TRY(cli_matrix_reserve(matrix, bytes / 4 * 5 + 8192));
    if (type != matrix->type) /* from the back, since the new elements may be the larger */
        for (int64_t index = table->count; index-- > 0;)
            cli_store(matrix->data, type, index, cli_load(matrix->data, matrix->type, index), 0);
    matrix->type = type;
    if (type == TILEMM_I64)
        ((int64_t *)matrix->data)[table->count++] = number->whole;
    else
        cli_store(matrix->data, type, table->count++, number->real, number->imag);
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
static bool needs_no_mark(const cli_cell *cell) { return !mark_of(cell) && cli_is_number(cell); }
static bool is_unbracketed(const cli_cell *cell) { return cli_size(cell->text) && *cell->text.at != '('; }

/* Finds the first cell that passes the test, among the first `most` that should hold numbers. */
static bool find_cell(const cli_table *table, bool (*test)(const cli_cell *), int64_t most, cli_cell *cell) {
    for (cli_cells cells = table->body; most > 0 && cli_next_row(&cells);)
        for (long long col = 0; most > 0 && cli_next_cell(&cells, cell); col++)
            if (cli_holds_numbers(table, col) && most-- && test(cell)) return true;
    return false;
}

/* "1,234" is either of two numbers, until another cell of the file shows which mark is the decimal one. */
static int settle_mark(cli_table *table, const cli_cell *cell) {
    const char *at = cell->text.at, delimiter = table->cells.delimiter;
    const bool has_comma = cli_holds(cell->text, ','), semicolons = delimiter == ';';
    cli_cell witness = *cell;
    const bool settled = mark_of(cell) != '?';
    const bool commas = !settled && (semicolons || cli_holds((cli_text){at, table->source->text.end}, ','));
    if (settled || find_cell(table, shows_mark, commas ? INT64_MAX : WITNESS_CELLS, &witness)) {
        table->mark = mark_of(&witness);
        table->mark_cell = witness.text.at;
        return CLI_DONE;
    }
    if (has_comma != semicolons) /* semicolons go with decimal commas, and other delimiters with points */
        return cli_fail_at(table->source, at,
                           "the %s in '%s' may mark decimals or thousands; give --decimal , or --decimal .",
                           has_comma ? "comma" : "point", CLI_QUOTE(cell->text));
    table->mark = has_comma ? ',' : '.';
    table->mark_cell = at;
    /* Between tabs or in one column, a spreadsheet may save two thousand as "2.000" among plain whole numbers. */
    if (!has_comma && (!cli_is_one_of(delimiter, ", ") || table->matrix->cols == 1) &&
        (table->count || find_cell(table, needs_no_mark, WITNESS_CELLS, &witness)))
        cli_note_at(table->source, at,
                    "warning: the point in '%s' is read as a decimal point; give --decimal , if it marks thousands, or "
                    "--decimal . if not",
                    CLI_QUOTE(cell->text));
    return CLI_DONE;
}

static int refuse_cell(const cli_table *table, const cli_cell *cell, long long column) {
    const cli_source *source = table->source;
    const char *at = cell->text.at, *text = CLI_QUOTE(cell->text);
    const char *hint = table->may_lack_header && !table->matrix->rows ? "; if this row is a header, give --header" : "";
    const cli_cell_kind kind = cli_classify(cell);
    if (kind == CLI_CELL_EMPTY) return cli_fail_at(source, at, "column %lld is empty%s", column, hint);
    if (kind == CLI_CELL_MISSING) return cli_fail_at(source, at, "column %lld is '%s', a missing value", column, text);
    const char *advice = column == 1 && table->width > 1 ? "; if this column labels the rows, give --row-labels" : "";
    const cli_cell line = {.text = cli_first_line((cli_text){at, source->text.end})};
    if (*advice && table->cells.delimiter == ',' && cli_is_number(&line)) advice = one_column_hint;
    if (kind != CLI_CELL_NUMBER)
        return cli_fail_at(source, at, "column %lld, '%s', is not a number%s%s", column, text, hint, advice);
    if (!table->mark_cell)
        return cli_fail_at(source, at, "column %lld, '%s', is not a number with --decimal %c", column, text,
                           table->mark);
    return cli_fail_at(source, at, "column %lld, '%s', does not have the decimal %s that line %lld has", column, text,
                       table->mark == ',' ? "comma" : "point", cli_line_number(source, table->mark_cell));
}

static int read_value(cli_table *table, const cli_cell *cell, long long col) {
    cli_number number;
    if (cli_scan_number(cell->text, table->mark, &number) != cell->text.end) {
        if (!table->mark) CLI_TRY(settle_mark(table, cell));
        if (!cli_read_cell(cell, table->mark ? table->mark : '.', &number)) return refuse_cell(table, cell, col + 1);
    }
    if ((number.grouped && cli_first_time(&table->noted_grouped)) ||
        (number.unusual && cli_first_time(&table->noted_unusual)))
        cli_note_at(table->source, cell->text.at,
                    number.is_complex ? "read '%s' as %.15g%+.15gi, and others likewise"
                                      : "read '%s' as %.15g, and others likewise",
                    CLI_QUOTE(cell->text), number.real, number.imag);
    return append(table, &number, cell->text);
}

/* For a cell in a column of labels or remarks. */
static int skip_text(cli_table *table, const cli_cell *cell, long long col) {
    const bool is_label = col < table->labels, in_doubt = !is_label || !table->labels_certain;
    const int slot = col ? 1 + col % (CLI_TEXT_COLUMNS - 1) : 0;
    if (in_doubt && cli_is_number(cell))
        return cli_fail_at(
            table->source, cell->text.at, "column %lld is the number '%s', but %s", col + 1, CLI_QUOTE(cell->text),
            is_label ? "labels the rows above; if it is a label, give --row-labels" : "is text in the rows above");
    bool *noted = &table->noted_text[slot];
    if (in_doubt && !*noted && cli_may_be_data(cell->text, table->above[slot]) && cli_first_time(noted))
        cli_note_at(table->source, cell->text.at,
                    "warning: column %lld is skipped as text, though '%s' may be meant as a number, or stand for one",
                    col + 1, CLI_QUOTE(cell->text));
    table->above[slot] = cell->text;
    return CLI_DONE;
}

static int read_row(cli_table *table) {
    const char *start = table->cells.rest.at;
    long long col = 0, width = 0;
    for (cli_cell cell; cli_next_cell(&table->cells, &cell); col++) {
        if (col < table->width)
            CLI_TRY(cli_holds_numbers(table, col) ? read_value(table, &cell, col) : skip_text(table, &cell, col));
        if (col < table->width || cli_size(cell.text)) width = col + 1;
    }
    if (width == table->width) return CLI_DONE;
    const bool one_column = table->cells.delimiter == ',' && width + table->width == 3;
    return cli_fail_at(table->source, start, "this row has %lld cell%s, and line %lld has %lld%s", width,
                       width == 1 ? "" : "s", cli_line_number(table->source, table->body.rest.at), table->width,
                       one_column ? one_column_hint : "");
}

/* A row of delimiters alone is how a spreadsheet saves a blank line. A lone "" is how pandas saves a missing value. */
static bool is_blank_row(cli_cells cells) {
    long long count = 0;
    for (cli_cell cell; cli_next_cell(&cells, &cell); count++)
        if (cli_size(cell.text)) return false;
    return count > 1;
}

int cli_read_table(cli_matrix *matrix, const cli_read_options *options) {
    cli_table table = {matrix, &matrix->source, *options, .mark = options->decimal_mark};
    CLI_TRY(cli_find_layout(&table));
    /* Programs that write complex numbers as pairs put every cell in brackets. */
    table.body.accounting = find_cell(&table, is_unbracketed, WITNESS_CELLS, &(cli_cell){0});
    matrix->type = TILEMM_I64;
    const char *blank_row = NULL;
    for (table.cells = table.body; cli_next_row(&table.cells);) {
        if (!cli_is_digit(*table.cells.rest.at) && is_blank_row(table.cells)) {
            blank_row = cli_take_line(&table.cells.rest).at;
            continue;
        }
        if (blank_row && cli_first_time(&table.noted_empty))
            cli_note_at(table.source, blank_row, "warning: skipped a row whose cells are all empty");
        CLI_TRY(read_row(&table));
        matrix->rows++;
        cli_source_pass(table.source, table.cells.rest.at);
    }
    CLI_TRY(cli_review_table(&table));
    return cli_matrix_reserve(matrix, (size_t)MAX(table.count, 1) * tilemm_type_size(matrix->type));
}
