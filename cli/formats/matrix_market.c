/* The header of a Matrix Market file: a banner and a line of sizes. */
#include <ctype.h>

#include "formats/listing.h"

/* Moves past "%%MatrixMarket". Some writers put one percent sign, and some put comments first. A no-break space may
 * follow it in text from a web page, which must not pass for a table with a comment. */
static bool find_banner(cli_text *rest) {
    const size_t length = strlen("MatrixMarket");
    for (cli_text probe = *rest; cli_size(*rest) && !cli_size(cli_take_word(&probe));
         cli_take_line(rest), probe = *rest) {
        while (cli_size(*rest) && cli_is_one_of(*rest->at, "% \t")) rest->at++;
        if (cli_size(*rest) < length || !cli_is_word((cli_text){rest->at, rest->at + length}, "MatrixMarket")) continue;
        rest->at += length;
        if (!cli_size(*rest) || !isgraph((uint8_t)*rest->at)) return true;
    }
    return false;
}

bool cli_is_matrix_market(const cli_source *source) {
    return find_banner(&(cli_text){source->text.at, source->text.end});
}

/* `words` are in the order of the choices' values, and each may have other spellings after a '|'. */
static int take_choice(cli_listing *listing, const char *what, const char *const words[4], int *choice) {
    static cli_pattern foreign = {.expression = "[\x80-\xff]"};
    const cli_text word = cli_take_word(&listing->rest);
    char choices[96] = "";
    for (*choice = 0; *choice < 4 && words[*choice]; ++*choice) {
        if (cli_is_word(word, words[*choice])) return CLI_DONE;
        sprintf(strchr(choices, 0), " %.*s", (int)strcspn(words[*choice], "|"), words[*choice]);
    }
    if (!cli_size(word)) return cli_fail_here(listing, "the banner lacks its %s, one of:%s", what, choices);
    if (cli_matches(word, &foreign))
        return cli_fail_here(listing, "the banner holds a character that is not ASCII, such as a no-break space");
    return cli_fail_here(listing, "the banner's %s is '%s'; it must be one of:%s", what, CLI_QUOTE(word), choices);
}

int cli_read_matrix_market(cli_matrix *matrix, const cli_read_options *options) {
    static const char *const objects[4] = {"matrix", "vector"}, *const formats[4] = {"array", "coordinate"};
    static const char *const fields[4] = {"real|double", "integer|unsigned-integer", "complex", "pattern"};
    static const char *const symmetries[4] = {"general", "symmetric", "skew-symmetric", "hermitian"};
    const cli_source *source = &matrix->source;
    cli_listing listing = {.matrix = matrix, .rest = source->text, .wanted = options->type};
    if (!find_banner(&listing.rest))
        return cli_fail_at(source, source->text.at,
                           "there is no banner, such as '%%%%MatrixMarket matrix coordinate real general'");
    CLI_TRY(take_choice(&listing, "object", objects, &listing.is_vector));
    CLI_TRY(take_choice(&listing, "format", formats, &listing.storage));
    CLI_TRY(take_choice(&listing, "field", fields, &listing.field));
    CLI_TRY(take_choice(&listing, "symmetry", symmetries, &listing.symmetry));
    if (listing.field == CLI_PATTERN && listing.storage == CLI_ARRAY)
        return cli_fail_here(&listing, "a pattern must be in coordinate format");
    cli_take_line(&listing.rest);

    if (!cli_find_word(&listing.rest)) return cli_fail("%s ends before its line of sizes", source->name);
    CLI_TRY(cli_take_sizes(&listing));
    const cli_text more = cli_take_word(&listing.rest);
    if (cli_size(more))
        return cli_fail_here(&listing, "'%s' follows the sizes, which the banner's format forbids", CLI_QUOTE(more));
    if (listing.symmetry == CLI_GENERAL || matrix->rows == matrix->cols) return cli_read_listing(&listing);
    return cli_fail_here(&listing, "a %s matrix must be square, and this is %lld x %lld", symmetries[listing.symmetry],
                         matrix->rows, matrix->cols);
}
