/* The banner of a Matrix Market file. */
#include <ctype.h>

#include "formats/listing.h"

/* Gives what follows "%%MatrixMarket", or NULL. Some writers put one percent sign, and some put comments first. A
 * no-break space may follow it in text from a web page, which must not pass for a table with a comment. */
static const char *find_banner(cli_text text) {
    cli_text body = text;
    for (cli_find_word(&body); cli_skip_blanks(text).at < body.at; cli_take_line(&text)) {
        while (cli_size(text) && cli_is_one_of(*text.at, "% \t")) text.at++;
        const cli_text name = {text.at, text.at + MIN(cli_size(text), strlen("MatrixMarket"))};
        if (cli_is_word(name, "MatrixMarket") && (name.end == text.end || !isgraph((uint8_t)*name.end)))
            return name.end;
    }
    return NULL;
}

bool cli_is_matrix_market(const cli_source *source) { return find_banner(source->text); }

/* `words` are in the order of the choices' values. After the fourth they start again, in other spellings. */
static int take_choice(cli_listing *listing, const char *what, const char *words, int *choice) {
    const cli_text word = cli_take_word(&listing->rest);
    *choice = (cli_is_word(word, words) - 1) % 4;
    if (*choice >= 0) return CLI_DONE;
    if (!cli_size(word)) return cli_fail_here(listing, "the banner lacks its %s, one of %s", what, words);
    if (cli_holds(word, '\xa0') || !isascii(*word.at))
        return cli_fail_here(listing, "the banner holds a character that is not ASCII, such as a no-break space");
    return cli_fail_here(listing, "the banner's %s is '%s'; it must be one of %s", what, CLI_QUOTE(word), words);
}

int cli_read_matrix_market(cli_matrix *matrix, const cli_read_options *options) {
    const cli_source *source = &matrix->source;
    cli_listing listing = {
        .matrix = matrix, .rest = {find_banner(source->text), source->text.end}, .wanted = options->type};
    if (!listing.rest.at)
        return cli_fail_at(source, source->text.at,
                           "there is no banner, such as '%%%%MatrixMarket matrix array real general'");
    int is_vector, has_coordinates;
    CLI_TRY(take_choice(&listing, "object", "matrix|vector", &is_vector));
    CLI_TRY(take_choice(&listing, "format", "array|coordinate", &has_coordinates));
    CLI_TRY(take_choice(&listing, "field", "real|integer|complex|pattern|double|unsigned-integer", &listing.field));
    CLI_TRY(take_choice(&listing, "symmetry", "general|symmetric|skew-symmetric|hermitian", &listing.symmetry));
    if (listing.field == CLI_PATTERN && !has_coordinates)
        return cli_fail_here(&listing, "a pattern must be in coordinate format");
    matrix->dimensions = is_vector ? 1 : 2;
    listing.coordinates = has_coordinates ? matrix->dimensions : 0;
    cli_take_line(&listing.rest);
    if (!cli_find_word(&listing.rest)) return cli_fail("%s ends before its line of sizes", source->name);
    return cli_read_sizes_and_entries(&listing);
}
