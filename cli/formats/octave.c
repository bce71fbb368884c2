/* What Octave's `save` writes. Comments give the variable's type and size, and the type decides how the rest is stored.
 */
#include <stdlib.h>

#include "formats/listing.h"

/* The rest of the line that holds `key`, or "". */
static cli_excerpt_text value_of(cli_cursor text, const char *key) {
    const char *found = memmem(text.at, (size_t)(text.end - text.at), key, strlen(key));
    text.at = found ? found + strlen(key) : text.end;
    return cli_excerpt(text.at, cli_line_end(&text));
}

static long long count_of(cli_cursor text, const char *key) {
    const cli_excerpt_text value = value_of(text, key);
    return cli_is_digit(*value.text) ? strtoll(value.text, NULL, 10) : -1;
}

/* Gives the comments that open the file, and sets `body` to the rest. */
static cli_cursor split(const cli_source *source, cli_cursor *body) {
    cli_cells cells = {.cursor = {source->start, source->end, 1}};
    cli_next_row(&cells);
    *body = cells.cursor;
    return (cli_cursor){source->start, body->at, 1};
}

bool cli_is_octave(const cli_source *source) {
    const cli_cursor comments = split(source, &(cli_cursor){0});
    return *value_of(comments, "# name: ").text && *value_of(comments, "# type: ").text;
}

static int read_as_table(cli_matrix *matrix, cli_read_options options, long long rows) {
    if (!options.delimiter) options.delimiter = ' ';
    options.header = options.row_labels = CLI_ABSENT;
    CLI_TRY(cli_read_table(matrix, &options));
    if (rows < 0 || rows == matrix->rows) return CLI_DONE;
    return cli_fail("%s ends after %lld rows, and its comments say %lld", matrix->name, (long long)matrix->rows, rows);
}

int cli_read_octave(cli_matrix *matrix, const cli_read_options *options) {
    cli_listing listing = {.matrix = matrix, .wanted = options->type};
    const cli_cursor comments = split(&matrix->source, &listing.cursor);
    const cli_excerpt_text type = value_of(comments, "# type: "), other = value_of(listing.cursor, "# name: ");
    const long long dimensions = count_of(comments, "# ndims: ");
    const bool is_matrix = strstr(type.text, "matrix"),
               is_integer = strstr(type.text, "int") || strstr(type.text, "bool");
    if ((!is_matrix && !is_integer && !strstr(type.text, "scalar")) || strstr(type.text, "struct") || dimensions > 2)
        return cli_fail("%s is an Octave %s%s; save a matrix of two dimensions, such as [x] of a range x", matrix->name,
                        type.text, dimensions > 2 ? " of more than two dimensions" : "");
    if (*other.text)
        return cli_fail("%s holds more than one Octave variable, '%s' and '%s'; save one to a file", matrix->name,
                        value_of(comments, "# name: ").text, other.text);
    listing.field = strstr(type.text, "complex") ? CLI_COMPLEX : is_integer ? CLI_INTEGER : CLI_REAL;
    listing.rows = count_of(comments, "# rows: ");
    listing.cols = count_of(comments, "# columns: ");
    if (dimensions == 2) {
        CLI_TRY(cli_take_count(&listing, "number of rows", 0, INT64_MAX, &listing.rows));
        CLI_TRY(cli_take_count(&listing, "number of columns", 0, INT64_MAX, &listing.cols));
    } else if (strstr(type.text, "sparse")) {
        listing.storage = CLI_COORDINATE;
        listing.entries = count_of(comments, "# nnz: ");
    } else if (strstr(type.text, "diagonal")) {
        listing.storage = CLI_DIAGONAL;
    } else if (strstr(type.text, "permutation") && *value_of(comments, "# orient: ").text == 'c') {
        listing.storage = CLI_PERMUTATION;
        listing.field = CLI_PATTERN;
        listing.rows = listing.cols = count_of(comments, "# size: ");
    } else if (!strstr(type.text, "permutation")) {
        return read_as_table(matrix, *options, listing.rows);
    }
    if (listing.rows >= 0 && listing.cols >= 0 && listing.entries >= 0) return cli_read_listing(&listing);
    return cli_fail("%s is an Octave %s whose comments do not give its size; save full(x)", matrix->name, type.text);
}
