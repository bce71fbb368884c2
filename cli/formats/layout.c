/* A row is skipped only if it cannot be a damaged row of numbers. What is in doubt stays in the body, where the reader
 * refuses it with its line. */
#include <ctype.h>
#include <math.h>

#include "formats/table.h"

enum { SAMPLE_ROWS = 64, SAMPLE_BYTES = 1 << 16, VOTING_BYTES = 512 };

/* What one of the first rows looks like. "Figures" are cells that are, or stand for, numbers. */
typedef struct {
    cli_cells start;
    cli_cell first;
    double number;          /* in the first cell, if it has no decimal mark; else NaN */
    long long cells, width; /* with and without trailing empty cells */
    long long margin;       /* empty cells at the start */
    long long lead;         /* the margin, and the text that follows it */
    long long tail;         /* text cells at the end */
    long long data;         /* cells that are, or may be, data */
    long long digits;       /* characters in its numbers, without commas and spaces */
    long long fractions;    /* numbers with a decimal mark or an exponent */
    long long others;       /* cells that are not numbers */
    bool has_figure, text_follows_figure, all_quoted, last_quoted;
    bool quoted_name;      /* R quotes its row names, even where they are numbers */
    bool counts_from_zero; /* its figures are 0, 1, 2, ... */
} row_shape;

static double plain_number(cli_text text) {
    cli_number number;
    return cli_scan_number(text, 0, &number) == text.end ? number.real : NAN;
}

static row_shape measure_row(cli_cells *cells) {
    row_shape row = {.start = *cells, .all_quoted = true, .counts_from_zero = true};
    for (cli_cell cell, last = {0}; cli_next_cell(cells, &cell); row.cells++, last = cell) {
        if (!row.cells) row.first = cell;
        if (!row.width) row.margin = row.lead = row.cells + !cli_size(cell.text);
        if (!cli_size(cell.text)) continue;
        row.width = row.cells + 1;
        row.all_quoted &= row.last_quoted = cell.quoted;
        /* Far into a row of numbers, only a word could change its shape. */
        const bool settled = row.has_figure && row.cells > VOTING_BYTES && !isalpha((uint8_t)*cell.text.at);
        const cli_cell_kind kind = settled ? CLI_CELL_DAMAGED : cli_classify(&cell);
        const bool text = kind == CLI_CELL_TEXT, other = text || kind == CLI_CELL_DAMAGED;
        row.others += other + (text && !cell.quoted && *cell.text.at == '"'); /* cut so, its quotes make no sense */
        bool fraction = false;
        for (const char *at = cell.text.at; !other && at < cell.text.end; at++) {
            row.digits += *at != ',' && *at != ' ';
            fraction |= *at == '.' || *at == ',' || *at == 'e';
        }
        row.fractions += fraction;
        row.data += !text || cli_may_be_data(cell.text, last.text);
        row.text_follows_figure |= text && row.has_figure;
        row.has_figure |= !text;
        row.lead += text && row.lead == row.cells;
        row.tail = text ? row.tail + 1 : 0;
        if (row.has_figure && row.counts_from_zero)
            row.counts_from_zero = plain_number(cell.text) == (double)(row.cells - row.lead);
    }
    row.counts_from_zero &= row.has_figure;
    row.number = plain_number(row.first.text);
    row.quoted_name = row.first.quoted && !row.last_quoted && row.width > 1 && !isnan(row.number);
    return row;
}

/* The delimiter that puts most of a line into numbers, or 0. Spaces would find one more number in any label like
 * "Sample 1", so they must explain more cells to win. */
static char best_delimiter(cli_text line) {
    row_shape best = {0};
    for (const char *delimiter = "\t;,| "; *delimiter; delimiter++) {
        const row_shape cut = measure_row(&(cli_cells){line, *delimiter, .in_row = true});
        const bool by_cells = best.digits && (*delimiter == ' ' || cut.digits == best.digits);
        if (cut.cells > 1 && cut.digits && (by_cells ? cut.others < best.others : cut.digits > best.digits)) best = cut;
    }
    return best.start.delimiter;
}

/* Each line votes. The later one wins a tie, as titles come first. */
static char guess_delimiter(cli_text text) {
    int votes[128] = {0}, winner = ',';
    cli_cells lines = {.rest = text};
    for (int seen = 0; seen < SAMPLE_ROWS && cli_next_row(&lines); seen++, cli_take_line(&lines.rest)) {
        const char *at = lines.rest.at;
        const int choice = (uint8_t)best_delimiter((cli_text){at, at + MIN(cli_size(lines.rest), VOTING_BYTES)});
        if (choice && ++votes[choice] >= votes[winner]) winner = choice;
        if (seen >= 4 && at - text.at > SAMPLE_BYTES) break;
    }
    return (char)winner;
}

static cli_cells find_delimiter(cli_text text, const cli_read_options *options) {
    cli_cells cells = {.rest = text, .delimiter = options->delimiter};
    if (cli_opens_with(text, "sep=") && cli_size(cli_first_line(text)) == 5) { /* for Excel */
        if (!cells.delimiter) cells.delimiter = text.at[4];
        cli_take_line(&cells.rest);
    }
    if (!cells.delimiter) cells.delimiter = guess_delimiter(cells.rest);
    if (!options->delimiter && cells.delimiter == ',' && options->decimal_mark == ',' && !cli_holds(text, '"'))
        cells.delimiter = ';'; /* one column, then */
    return cells;
}

/* Measures the first rows that are not empty, and returns their end. */
static const row_shape *take_sample(cli_cells cells, row_shape *rows) {
    const char *start = cells.rest.at;
    for (int room = SAMPLE_ROWS, with_figures = 0;
         room && (with_figures < 3 || cells.rest.at - start < SAMPLE_BYTES);) {
        if (!cli_next_row(&cells)) break;
        *rows = measure_row(&cells);
        with_figures += rows->has_figure;
        if (rows->width || (rows->first.quoted && rows->cells == 1)) rows++, room--;
    }
    return rows;
}

static bool is_regular(const row_shape *row) { return row->has_figure && !row->text_follows_figure; }

/* A typical row of numbers, or NULL. It has the commonest shape; of equals, the last, since what is odd comes first. */
static const row_shape *choose_model(const row_shape *rows, const row_shape *end) {
    const row_shape *model = NULL;
    int best = 0;
    for (const row_shape *row = rows; row < end; row++) {
        int alike = 0;
        for (const row_shape *other = rows; other < end; other++)
            alike += is_regular(row) && is_regular(other) && other->width == row->width && other->lead == row->lead;
        if (row->has_figure && alike >= best) model = row, best = alike;
    }
    return model;
}

/* The shape of `first`, with only as much text at either end as all the rows have. It keeps its number if they count on
 * from there. */
static row_shape shared_shape(const row_shape *first, const row_shape *end) {
    row_shape shared = *first;
    for (const row_shape *row = first; row < end; row++) {
        if (row->has_figure) shared.lead = MIN(shared.lead, row->lead);
        shared.tail = MIN(shared.tail, row->tail);
        shared.quoted_name &= row->quoted_name;
        if (row->number != first->number + (double)(row - first)) shared.number = NAN;
    }
    return shared;
}

static bool is_title(const row_shape *row, const row_shape *model) {
    const bool like_body = row->width == model->width || (row->lead == model->lead && !row->text_follows_figure);
    return row->lead > row->margin && (!row->has_figure || !like_body);
}

/* Whether the last row of text above the body names its columns, rather than being a title. */
static bool names_columns(const row_shape *row, const row_shape *body) {
    const bool may_lack_corner = row->width > 1 || row->all_quoted || body->lead > 0;
    return !row->has_figure && row->width + may_lack_corner >= body->width;
}

/* Whether a row of numbers must be a header, going by its corner, its quotes or pandas' numbering. */
static bool is_numeric_header(const row_shape *row, const row_shape *end) {
    const row_shape *next = row + 1;
    if (next >= end || !next->has_figure) return false;
    const bool labelled = next->lead > next->margin || next->quoted_name;
    if (row->width == next->width && row->margin > next->margin && row->lead == row->margin)
        return labelled || row->counts_from_zero;
    if (row->width + 1 == next->width && row->counts_from_zero)
        return labelled || (row->width > 1 && shared_shape(next, end).number == 0);
    return row->all_quoted && !next->last_quoted && row->width > 1 && row->width + labelled >= next->width &&
           !cli_holds(row->first.text, ',');
}

/* Sets the columns that a header shows to be labels, and where the names of the others start. */
static int apply_header(cli_table *table, const row_shape *header, const row_shape *body, const row_shape *shared) {
    const bool full = header->width == body->width, lacks_corner = header->width + 1 == body->width;
    /* A column that has a name and no values is missing data, not a margin. */
    const bool empty_last = header->width > body->width && header->width <= body->cells;
    if (empty_last || (full && header->margin < body->margin && body->margin == body->lead))
        return cli_fail_at(table->source, body->start.rest.at, "column %lld is empty",
                           (empty_last ? body->width : header->margin) + 1);
    if (full && header->margin > body->margin) table->labels = header->margin;
    if (cli_is_word(header->first.text, "#") && body->width > 1) table->labels = 1;
    if (lacks_corner && !shared->lead && !table->labels) {
        /* R and pandas leave out the corner. So does a title with one word too few. */
        table->labels = table->options.header == CLI_PRESENT || header->counts_from_zero ||
                        (header->all_quoted && shared->number == 0) || cli_is_word(header->first.text, "V1|X1|[,1]");
        if (!table->labels && (shared->number == 0 || shared->number == 1))
            return cli_fail_at(table->source, header->start.rest.at,
                               "'%s' has one cell fewer than the rows below it; give --header if it is a header and "
                               "they start with row numbers, or --no-header if it is a title",
                               CLI_QUOTE(cli_first_line(header->start.rest)));
    }
    /* pandas calls an index that it saved before, and then read as data, "Unnamed: 0". It is one more label. */
    cli_cells names = header->start;
    cli_cell name;
    for (long long col = lacks_corner; table->names = names, cli_next_cell(&names, &name); col++) {
        if (col < MAX(table->labels, shared->lead)) continue;
        if (!col || col + 1 >= body->width || !cli_opens_with(name.text, "Unnamed: 0")) break;
        table->labels = col + 1;
    }
    return CLI_DONE;
}

static void note_skipped(const cli_table *table, const row_shape *row, const row_shape *header, const row_shape *body) {
    const cli_source *source = table->source;
    for (; row < body; row++)
        cli_note_at(source, row->start.rest.at, "%sskipped the %s '%s'",
                    2 * row->data > row->width && !(row == header && row->has_figure) ? "warning: " : "",
                    row == header ? "header" : "title", CLI_QUOTE(cli_first_line(row->start.rest)));
    const char *at = body->start.rest.at;
    const long long labels = table->labels, remarks = table->width - labels - table->matrix->cols;
    if (labels > body->margin)
        cli_note_at(source, at, "skipped %lld column%s of row labels, from '%s' on", labels, labels > 1 ? "s" : "",
                    CLI_QUOTE(body->first.text));
    if (labels && labels <= body->margin) cli_note_at(source, at, "skipped the empty cells that start each row");
    if (remarks)
        cli_note_at(source, at, "skipped %lld column%s of text after the numbers", remarks, remarks > 1 ? "s" : "");
    if (!header && body->cells > table->width) cli_note_at(source, at, "skipped the empty cells that end the rows");
}

int cli_find_layout(cli_table *table) {
    const cli_source *source = table->source;
    const cli_presence has_header = table->options.header;
    row_shape rows[SAMPLE_ROWS];
    const row_shape *end = take_sample(find_delimiter(source->text, &table->options), rows);
    const row_shape *model = choose_model(rows, end), *body = rows, *header = NULL;
    if (end == rows) return cli_fail("%s holds no numbers", source->name);
    if (!model)
        return cli_fail_at(source, end[-1].start.rest.at,
                           "found no numbers in '%s' or above it; if there are some, give their --delimiter",
                           CLI_QUOTE(cli_first_line(end[-1].start.rest)));

    while (is_title(body, model) && !(has_header == CLI_ABSENT && body->width == model->width)) body++;
    if (has_header != CLI_ABSENT) {
        if (body > rows && names_columns(body - 1, body)) header = body - 1;
        if ((has_header == CLI_PRESENT && !header) || is_numeric_header(body, end)) header = body++;
    }
    if (body == end) return cli_fail("%s holds a header and no numbers", source->name);
    table->body = body->start;
    table->may_lack_header = !header && has_header == CLI_GUESS;
    table->lacks_a_name = has_header != CLI_ABSENT && body > rows && body[-1].width + 1 == body->width;

    const row_shape shared = shared_shape(body, end);
    table->labels = table->options.row_labels == CLI_PRESENT || shared.quoted_name;
    if (header) CLI_TRY(apply_header(table, header, body, &shared));
    table->labels_certain = table->labels > 0;
    table->labels = MAX(table->labels, shared.lead);
    table->width = MAX(model->width == body->cells ? body->cells : body->width, table->labels + 1);
    /* The last columns are remarks, or a class, if the header names them and they hold text in every row. */
    const bool named = header && header->width == body->width && body->has_figure;
    const long long remarks = named && table->labels + shared.tail < table->width ? shared.tail : 0;
    table->matrix->cols = table->width - table->labels - remarks;

    const long long compared = MIN(table->matrix->cols, VOTING_BYTES / 2);
    table->fractions_follow = body + 1 < end && !body->fractions && body[1].fractions >= compared;
    note_skipped(table, rows, header, body);
    return CLI_DONE;
}
