/* The header of a Matrix Market file: a banner and a line of sizes. */
#include <ctype.h>
#include <strings.h>

#include "formats/listing.h"

/* Moves past "%%MatrixMarket". Some writers put one percent sign, and some put comments first. A no-break space may
 * follow it in text from a web page, which must not pass for a table with a comment. */
static bool find_banner(cli_cursor *cursor) {
    static const char name[] = "MatrixMarket";
    const ptrdiff_t length = sizeof name - 1;
    for (; cursor->at < cursor->end && cli_peek_word(cursor).end == cursor->at; cli_next_line(cursor)) {
        while (cursor->at < cursor->end && cli_is_one_of(*cursor->at, "% \t")) cursor->at++;
        if (cursor->end - cursor->at < length || strncasecmp(cursor->at, name, length) != 0) continue;
        cursor->at += length;
        if (cursor->at == cursor->end || !isgraph((unsigned char)*cursor->at)) return true;
    }
    return false;
}

bool cli_is_matrix_market(const cli_source *source) {
    return find_banner(&(cli_cursor){source->start, source->end, 1});
}

/* `words` are in the order of the choices' values, and each may have other spellings after a '|'. */
static int take_choice(cli_listing *listing, const char *what, const char *const words[4], int *choice) {
    const cli_source *source = &listing->matrix->source;
    const cli_cell word = cli_peek_word(&listing->cursor);
    const long long line = listing->cursor.line;
    listing->cursor.at = word.end;
    char choices[96] = "";
    for (*choice = 0; *choice < 4 && words[*choice]; ++*choice) {
        if (cli_cell_is(&word, words[*choice])) return CLI_DONE;
        sprintf(strchr(choices, 0), " %.*s", (int)strcspn(words[*choice], "|"), words[*choice]);
    }
    if (word.start == word.end) return cli_fail_at(source, line, "the banner lacks its %s, one of:%s", what, choices);
    for (const char *at = word.start; at < word.end; at++)
        if (!isascii(*at))
            return cli_fail_at(source, line,
                               "the banner holds a character that is not ASCII, such as a no-break space; retype it");
    return cli_fail_at(source, line, "the banner's %s is '%s'; it must be one of:%s", what,
                       cli_excerpt(word.start, word.end).text, choices);
}

int cli_read_matrix_market(cli_matrix *matrix, const cli_read_options *options) {
    static const char *const objects[4] = {"matrix", "vector"}, *const formats[4] = {"array", "coordinate"};
    static const char *const fields[4] = {"real|double", "integer|unsigned-integer", "complex", "pattern"};
    static const char *const symmetries[4] = {"general", "symmetric", "skew-symmetric", "hermitian"};
    const cli_source *source = &matrix->source;
    cli_listing listing = {matrix, {source->start, source->end, 1}, options->type, .cols = 1};
    cli_cursor *cursor = &listing.cursor;
    if (!find_banner(cursor))
        return cli_fail_at(source, 1, "there is no banner, such as '%%%%MatrixMarket matrix coordinate real general'");
    CLI_TRY(take_choice(&listing, "object", objects, &listing.is_vector));
    CLI_TRY(take_choice(&listing, "format", formats, &listing.storage));
    CLI_TRY(take_choice(&listing, "field", fields, &listing.field));
    CLI_TRY(take_choice(&listing, "symmetry", symmetries, &listing.symmetry));
    if (listing.field == CLI_PATTERN && listing.storage == CLI_ARRAY)
        return cli_fail_at(source, cursor->line, "a pattern must be in coordinate format");
    cli_next_line(cursor);

    if (!cli_find_word(cursor)) return cli_fail("%s ends before its line of sizes", matrix->name);
    CLI_TRY(cli_take_count(&listing, "number of rows", 0, INT64_MAX, &listing.rows));
    if (!listing.is_vector) CLI_TRY(cli_take_count(&listing, "number of columns", 0, INT64_MAX, &listing.cols));
    if (listing.storage == CLI_COORDINATE)
        CLI_TRY(cli_take_count(&listing, "number of entries", 0, INT64_MAX, &listing.entries));
    const cli_cell more = cli_peek_word(cursor);
    if (more.start < more.end)
        return cli_fail_at(source, cursor->line, "'%s' follows the sizes, which the banner's format does not allow",
                           cli_excerpt(more.start, more.end).text);
    if (listing.symmetry != CLI_GENERAL && listing.rows != listing.cols)
        return cli_fail_at(source, cursor->line, "a %s matrix must be square, and this is %lld x %lld",
                           symmetries[listing.symmetry], listing.rows, listing.cols);
    return cli_read_listing(&listing);
}
