/* A row is skipped only if it cannot be a damaged row of numbers. What is in doubt stays in the body, where the reader
 * refuses it with its line. */
#include "formats/layout.h"

#include <ctype.h>

#include "common/options.h"

enum { SAMPLE_ROWS = 64, SAMPLE_BYTES = 1 << 16, VOTING_BYTES = 512, CLASSIFIED_CELLS = 64 };

/* What one of the first rows looks like. "Figures" are cells that are, or stand for, numbers. */
typedef struct {
    cli_cells start;
    cli_cell first;
    int64_t cells, width; /* with and without trailing empty cells */
    int64_t margin;       /* empty cells at the start */
    int64_t lead;         /* the margin, and the text that follows it */
    int64_t tail;         /* text cells at the end */
    int64_t numerals;     /* cells that are, or may be, numbers */
    bool has_figure, has_text, text_follows_figure;
    bool all_quoted, last_quoted;
    bool counts_from_zero; /* its figures are 0, 1, 2, ... */
} row_shape;

typedef struct {
    row_shape rows[SAMPLE_ROWS];
    int count;
    const row_shape *model; /* a typical row of the body */
} row_sample;

static bool is_count(const cli_cell *cell, int64_t count) {
    cli_number number;
    return cli_scan_number(cell->start, cell->end, 0, &number) == cell->end && number.is_whole && number.whole == count;
}

static cli_excerpt_text row_text(const row_shape *row) {
    return cli_excerpt(row->start.cursor.at, cli_line_end(&row->start.cursor));
}

/* How well a delimiter cuts one line into numbers. */
typedef struct {
    int digits; /* that land in numbers; 0 if the line is not cut at all */
    int others; /* cells that are not numbers */
} line_cut;

static line_cut cut_line(cli_cursor line, char delimiter) {
    cli_cells cells = {.cursor = line, .delimiter = delimiter, .in_row = true};
    line_cut cut = {0, 0};
    int count = 0;
    for (cli_cell cell; cli_next_cell(&cells, &cell); count++) {
        const cli_cell_kind kind = cli_classify(&cell);
        cut.others += kind == CLI_CELL_TEXT || kind == CLI_CELL_DAMAGED;
        cut.others +=
            kind == CLI_CELL_TEXT && !cell.quoted && *cell.start == '"'; /* cut so, its quotes make no sense */
        if (kind != CLI_CELL_NUMBER && kind != CLI_CELL_MISSING) continue;
        for (const char *at = cell.start; at < cell.end; at++) cut.digits += *at != ',' && *at != ' ';
    }
    return count > 1 ? cut : (line_cut){0, 0};
}

/* Spaces would find one more number in any label like "Sample 1", so they must explain more cells to win. */
static bool is_better_cut(line_cut cut, char delimiter, line_cut best) {
    if (!cut.digits || !best.digits) return cut.digits > 0;
    if (delimiter == ' ' || cut.digits == best.digits) return cut.others < best.others;
    return cut.digits > best.digits;
}

/* Each line votes. In a line the earlier candidate wins a tie; between lines the later one, as titles come first. */
static char guess_delimiter(cli_cursor text) {
    static const char candidates[] = {'\t', ';', ',', '|', ' '};
    int votes[CLI_COUNT(candidates)] = {0}, winner = 2;
    cli_cells lines = {.cursor = text};
    for (int seen = 0; seen < SAMPLE_ROWS && cli_next_row(&lines); seen++, cli_next_line(&lines.cursor)) {
        cli_cursor line = lines.cursor;
        if (line.end - line.at > VOTING_BYTES) line.end = line.at + VOTING_BYTES;
        int choice = -1;
        line_cut best = {0, 0};
        for (int i = 0; i < (int)CLI_COUNT(candidates); i++) {
            const line_cut cut = cut_line(line, candidates[i]);
            if (is_better_cut(cut, candidates[i], best)) choice = i, best = cut;
        }
        if (choice >= 0 && ++votes[choice] >= votes[winner]) winner = choice;
        if (seen >= 4 && lines.cursor.at - text.at > SAMPLE_BYTES) break;
    }
    return candidates[winner];
}

static row_shape measure_row(cli_cells *cells) {
    row_shape row = {.start = *cells, .all_quoted = true, .counts_from_zero = true};
    for (cli_cell cell; cli_next_cell(cells, &cell); row.cells++) {
        if (!row.cells) row.first = cell;
        if (cell.start == cell.end) {
            row.margin += !row.width;
            row.lead += !row.width;
            continue;
        }
        row.width = row.cells + 1;
        row.all_quoted &= row.last_quoted = cell.quoted;
        const bool settled = row.has_figure && row.cells >= CLASSIFIED_CELLS && !isalpha((unsigned char)*cell.start);
        const bool text = !settled && cli_classify(&cell) == CLI_CELL_TEXT;
        row.text_follows_figure |= text && row.has_figure;
        row.numerals += !text || cli_may_be_number(&cell);
        row.has_text |= text;
        row.has_figure |= !text;
        row.lead += text && row.lead == row.cells;
        row.tail = text ? row.tail + 1 : 0;
        if (row.has_figure && row.counts_from_zero) row.counts_from_zero = is_count(&cell, row.cells - row.lead);
    }
    row.counts_from_zero &= row.has_figure;
    return row;
}

static bool is_regular(const row_shape *row) { return row->has_figure && !row->text_follows_figure; }

/* The model has the commonest shape; of equals, the last, since what is odd comes first. */
static void choose_model(row_sample *sample) {
    int best = -1;
    for (const row_shape *row = sample->rows; row < sample->rows + sample->count; row++) {
        int alike = 0;
        for (const row_shape *other = sample->rows; other < sample->rows + sample->count; other++)
            alike += is_regular(row) && is_regular(other) && other->width == row->width && other->lead == row->lead;
        if (row->has_figure && alike >= best) sample->model = row, best = alike;
    }
}

static void take_sample(cli_cells cells, row_sample *sample) {
    const char *start = cells.cursor.at;
    int with_figures = 0;
    while (sample->count < SAMPLE_ROWS && (with_figures < 3 || cells.cursor.at - start < SAMPLE_BYTES) &&
           cli_next_row(&cells)) {
        const row_shape row = measure_row(&cells);
        if (row.width || (row.first.quoted && row.cells == 1)) sample->rows[sample->count++] = row;
        with_figures += row.has_figure;
    }
    choose_model(sample);
}

static bool is_title(const row_shape *row, const row_shape *model) {
    if (!row->has_figure) return row->has_text;
    const bool opens_with_text = row->lead > row->margin;
    const bool like_body = row->lead == model->lead && !row->text_follows_figure;
    return opens_with_text && row->width != model->width && !like_body;
}

/* Whether the first cells of the rows from `row` on are `from`, `from` + 1, ... */
static bool are_numbered(const row_sample *sample, const row_shape *row, int64_t from) {
    for (; row < sample->rows + sample->count; row++)
        if (!is_count(&row->first, from++)) return false;
    return true;
}

/* R quotes its row names, even where they are numbers. */
static bool has_quoted_name(const row_shape *row) {
    cli_number number;
    return row->first.quoted && !row->last_quoted && row->width > 1 &&
           cli_scan_number(row->first.start, row->first.end, 0, &number) == row->first.end;
}

/* Whether a row of numbers must be a header, going by its corner, its quotes or pandas' numbering. */
static bool is_numeric_header(const row_sample *sample, const row_shape *row) {
    const row_shape *next = row + 1;
    if (next == sample->rows + sample->count || !next->has_figure) return false;
    const bool labelled = next->lead > next->margin || has_quoted_name(next);
    if (row->width == next->width && row->margin > next->margin && row->lead == row->margin)
        return labelled || row->counts_from_zero;
    if (row->width + 1 == next->width && row->counts_from_zero)
        return labelled || (row->width > 1 && are_numbered(sample, next, 0));
    return row->all_quoted && !next->last_quoted && row->width > 1 && row->width + labelled >= next->width &&
           !memchr(row->first.start, ',', (size_t)(row->first.end - row->first.start));
}

/* Whether the last row of text above the body names its columns, rather than being a title. */
static bool names_columns(const row_shape *row, const row_shape *body) {
    if (row->has_figure) return false;
    if (row->width >= body->width) return true;
    return row->width + 1 == body->width && (row->width > 1 || row->all_quoted || body->lead > 0);
}

static int find_labels(const cli_source *source, const cli_read_options *options, const row_sample *sample,
                       const row_shape *header, const row_shape *body, cli_layout *layout) {
    bool all_quoted = true;
    layout->labels = body->lead;
    for (const row_shape *row = body; row < sample->rows + sample->count; row++) {
        if (row->has_figure && row->lead < layout->labels) layout->labels = row->lead;
        all_quoted &= has_quoted_name(row);
    }
    int64_t certain = options->row_labels == CLI_PRESENT || all_quoted;
    if (header && header->margin > body->margin && header->width == body->width) certain = header->margin;
    if (header && cli_cell_is(&header->first, "#") && body->width > 1) certain = 1;
    if (header && header->width + 1 == body->width && !layout->labels && !certain) {
        /* R and pandas leave out the corner. So does a title with one word too few. */
        certain = options->header == CLI_PRESENT || header->counts_from_zero ||
                  (header->all_quoted && are_numbered(sample, body, 0)) || cli_cell_is(&header->first, "V1|X1|[,1]");
        if (!certain && (are_numbered(sample, body, 0) || are_numbered(sample, body, 1)))
            return cli_fail_at(source, header->start.cursor.line,
                               "'%s' has one cell fewer than the rows below it; give --header if it is a header and "
                               "they start with row numbers, or --no-header if it is a title",
                               row_text(header).text);
    }
    layout->labels_certain = certain > 0;
    if (certain > layout->labels) layout->labels = certain;
    return CLI_DONE;
}

/* pandas calls an index that it saved before, and then read as data, "Unnamed: 0". It is one more column of labels. */
static void find_names(const row_shape *header, const row_shape *body, cli_layout *layout) {
    cli_cells cells = header->start;
    cli_cell name;
    for (int64_t col = header->width + 1 == body->width; layout->names = cells, cli_next_cell(&cells, &name); col++) {
        if (col < layout->labels) continue;
        if (!col || col + 1 >= body->width || !cli_opens_with(name.start, name.end, "Unnamed: 0")) return;
        layout->labels++;
        layout->labels_certain = true;
    }
}

/* The last columns, if the header names them and they hold text in every row: a class, or remarks. */
static int64_t count_remarks(const row_sample *sample, const row_shape *header, const row_shape *body) {
    if (!header || header->width != body->width || !body->has_figure) return 0;
    int64_t count = body->tail;
    for (const row_shape *row = body; row < sample->rows + sample->count; row++)
        if (row->tail < count) count = row->tail;
    return count;
}

/* A column that has a name and no values is missing data, not a margin. */
static int check_header(const cli_source *source, const row_shape *header, const row_shape *body) {
    const bool empty_last = header->width > body->width && header->width <= body->cells;
    if (empty_last || (header->margin < body->margin && header->width == body->width && body->margin == body->lead))
        return cli_fail_at(source, body->start.cursor.line, "column %lld is empty",
                           (long long)(empty_last ? body->width : header->margin) + 1);
    return CLI_DONE;
}

static void note_skipped(const cli_source *source, const row_sample *sample, const row_shape *header,
                         const row_shape *body, const cli_layout *layout) {
    for (const row_shape *row = sample->rows; row < body; row++)
        cli_note_at(source, row->start.cursor.line, "%sskipped the %s '%s'",
                    2 * row->numerals > row->width && !(row == header && row->has_figure) ? "warning: " : "",
                    row == header ? "header" : "title", row_text(row).text);
    const long long line = body->start.cursor.line;
    if (layout->labels > body->margin)
        cli_note_at(source, line, "skipped %lld column%s of row labels, from '%s' on", (long long)layout->labels,
                    layout->labels > 1 ? "s" : "", cli_excerpt(body->first.start, body->first.end).text);
    else if (layout->labels)
        cli_note_at(source, line, "skipped the empty cells that start each row");
    if (layout->remarks)
        cli_note_at(source, line, "skipped %lld column%s of text after the numbers", (long long)layout->remarks,
                    layout->remarks > 1 ? "s" : "");
    if (!header && body->cells > layout->width) cli_note_at(source, line, "skipped the empty cells that end the rows");
}

static void find_delimiter(const cli_source *source, const cli_read_options *options, cli_layout *layout) {
    cli_cells *body = &layout->body;
    if (cli_line_end(&body->cursor) - source->start == 5 && !memcmp(source->start, "sep=", 4)) { /* for Excel */
        body->delimiter = source->start[4];
        cli_next_line(&body->cursor);
    }
    if (options->delimiter) body->delimiter = options->delimiter;
    if (!body->delimiter) body->delimiter = guess_delimiter(body->cursor);
    if (!options->delimiter && body->delimiter == ',' && options->decimal_mark == ',') {
        const size_t size = (size_t)(source->end - source->start);
        if (!memchr(source->start, '"', size)) body->delimiter = ';'; /* one column, then */
    }
}

int cli_find_layout(const cli_source *source, const cli_read_options *options, cli_layout *layout) {
    *layout = (cli_layout){.body.cursor = {source->start, source->end, 1}};
    find_delimiter(source, options, layout);
    row_sample sample = {0};
    take_sample(layout->body, &sample);
    if (!sample.count) return cli_fail("%s holds no numbers", source->name);
    if (!sample.model)
        return cli_fail_at(source, sample.rows[sample.count - 1].start.cursor.line,
                           "found no numbers in '%s' or above it; if there are some, give their --delimiter",
                           row_text(&sample.rows[sample.count - 1]).text);

    const row_shape *body = sample.rows, *header = NULL;
    for (; is_title(body, sample.model); body++)
        if (options->header == CLI_ABSENT && body->width == sample.model->width) break;
    if (options->header != CLI_ABSENT) {
        if (body > sample.rows && names_columns(body - 1, body)) header = body - 1;
        if ((options->header == CLI_PRESENT && !header) || is_numeric_header(&sample, body)) header = body++;
    }
    if (body == sample.rows + sample.count) return cli_fail("%s holds a header and no numbers", source->name);
    if (header) CLI_TRY(check_header(source, header, body));
    CLI_TRY(find_labels(source, options, &sample, header, body, layout));
    if (header) find_names(header, body, layout);
    layout->body = body->start;
    layout->width = body->cells > body->width && sample.model->width == body->cells ? body->cells : body->width;
    if (layout->width <= layout->labels) layout->width = layout->labels + 1;
    layout->remarks = count_remarks(&sample, header, body);
    if (layout->labels + layout->remarks >= layout->width) layout->remarks = 0;
    layout->may_lack_header = !header && options->header == CLI_GUESS;
    note_skipped(source, &sample, header, body, layout);
    return CLI_DONE;
}
