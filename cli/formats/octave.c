/* What Octave's `save` writes. Comments give the variable's size, and its type, which says how the rest is stored. */
#include <stdlib.h>

#include "formats/cells.h"
#include "formats/listing.h"

/* The rest of the line that holds `key`, or nothing. */
static cli_text value_of(cli_text text, const char *key) {
    const char *found = memmem(text.at, cli_size(text), key, strlen(key));
    return cli_first_line((cli_text){found ? found + strlen(key) : text.end, text.end});
}

static long long count_of(cli_text text, const char *key) {
    const char *value = CLI_QUOTE(value_of(text, key));
    return cli_is_digit(*value) ? strtoll(value, NULL, 10) : -1;
}

static cli_text opening_comments(const cli_source *source) {
    cli_cells cells = {.rest = source->text};
    cli_next_row(&cells);
    return (cli_text){source->text.at, cells.rest.at};
}

bool cli_is_octave(const cli_source *source) {
    const cli_text comments = opening_comments(source);
    return cli_size(value_of(comments, "# name: ")) && cli_size(value_of(comments, "# type: "));
}

int cli_read_octave(cli_matrix *matrix, const cli_read_options *options) {
    const cli_text comments = opening_comments(&matrix->source), body = {comments.end, matrix->source.text.end};
    const char *name = matrix->source.name, *type = CLI_QUOTE(value_of(comments, "# type: "));
    const char *other = CLI_QUOTE(value_of(body, "# name: "));
    const long long dimensions = count_of(comments, "# ndims: ");
    const bool is_integer = strstr(type, "int") || strstr(type, "bool"), permutes = strstr(type, "permutation");
    if (!(is_integer || strstr(type, "matrix") || strstr(type, "scalar")) || strstr(type, "struct") || dimensions > 2)
        return cli_fail("%s is an Octave %s%s; save a matrix of two dimensions, such as [x] of a range x", name, type,
                        dimensions > 2 ? " of more than two dimensions" : "");
    if (*other)
        return cli_fail("%s holds more than one Octave variable, '%s' and '%s'; save one to a file", name,
                        CLI_QUOTE(value_of(comments, "# name: ")), other);
    cli_listing listing = {matrix, body, options->type, .diagonal = permutes || strstr(type, "diagonal")};
    listing.field = strstr(type, "complex") ? CLI_COMPLEX : is_integer ? CLI_INTEGER : CLI_REAL;
    if (dimensions == 2) return cli_read_sizes_and_entries(&listing);
    const long long rows = count_of(comments, permutes ? "# size: " : "# rows: ");
    if (!listing.diagonal && !strstr(type, "sparse")) {
        CLI_TRY(cli_read_table(matrix, &(cli_read_options){options->type, ' ', '.', CLI_ABSENT, CLI_ABSENT}));
        if (rows < 0 || rows == matrix->rows) return CLI_DONE;
        return cli_fail("%s ends after %lld rows, and its comments say %lld", name, matrix->rows, rows);
    }
    matrix->rows = rows;
    matrix->cols = permutes ? rows : count_of(comments, "# columns: ");
    listing.coordinates = listing.diagonal ? permutes : 2;
    listing.entries = listing.diagonal ? 0 : count_of(comments, "# nnz: ");
    if (permutes) listing.field = CLI_PATTERN;
    const bool by_columns = !permutes || cli_opens_with(value_of(comments, "# orient: "), "c");
    if (rows >= 0 && matrix->cols >= 0 && listing.entries >= 0 && by_columns) return cli_read_entries(&listing);
    return cli_fail("%s is an Octave %s whose comments do not give its size; save full(x)", name, type);
}
