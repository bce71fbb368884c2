#include "formats/listing.h"

#include <stdlib.h>

#include "common/element.h"
#include "formats/cells.h"

cli_text cli_take_word(cli_text *rest) {
    while (cli_size(*rest) && cli_is_blank(*rest->at)) rest->at++;
    const char *start = rest->at;
    while (cli_size(*rest) && (*rest->at > '%' || !cli_is_one_of(*rest->at, " \t\r\n%\x1a"))) rest->at++;
    return (cli_text){start, rest->at};
}

bool cli_find_word(cli_text *rest) {
    for (cli_text probe = *rest; cli_size(*rest) && !cli_size(cli_take_word(&probe)); probe = *rest)
        cli_take_line(rest);
    return cli_size(*rest);
}

static int take_count(cli_listing *listing, const char *what, long long least, long long most, long long *count) {
    const cli_text word = cli_take_word(&listing->rest);
    if (!cli_size(word)) return cli_fail_here(listing, "the %s is missing", what);
    cli_number number;
    const bool is_whole = cli_scan_number(word, '.', &number) == word.end && number.is_whole;
    *count = number.whole;
    if (is_whole && *count >= least && *count <= most) return CLI_DONE;
    return cli_fail_here(listing, "the %s is '%s'; it must be a whole number from %lld to %lld", what, CLI_QUOTE(word),
                         least, most);
}

int cli_take_sizes(cli_listing *listing) {
    listing->matrix->cols = 1;
    CLI_TRY(take_count(listing, "number of rows", 0, INT64_MAX, &listing->matrix->rows));
    if (!listing->is_vector) CLI_TRY(take_count(listing, "number of columns", 0, INT64_MAX, &listing->matrix->cols));
    if (listing->storage != CLI_COORDINATE) return CLI_DONE;
    return take_count(listing, "number of entries", 0, INT64_MAX, &listing->entries);
}

/* Fortran drops the letter of a three-digit exponent ("1.5-100"), and may leave a blank for its sign ("1.5E 01"). */
static bool read_fortran_exponent(cli_text *rest, cli_text mantissa, cli_number *number) {
    cli_text exponent = {mantissa.end, rest->at};
    if (cli_is_word(exponent, "e|d") && cli_opens_with(*rest, " ") && !cli_opens_with(*rest, "  "))
        exponent = cli_take_word(rest);
    else if (!cli_is_one_of(*exponent.at, "+-"))
        return false;
    char text[128];
    if (exponent.end - mantissa.at > 100 || !cli_holds(mantissa, '.')) return false;
    const char *end =
        text + sprintf(text, "%.*se%.*s", (int)cli_size(mantissa), mantissa.at, (int)cli_size(exponent), exponent.at);
    return cli_scan_number((cli_text){text, end}, '.', number) == end;
}

static int take_number(cli_listing *listing, const char *what, cli_number *number) {
    const cli_text word = cli_take_word(&listing->rest);
    if (!cli_size(word)) return cli_fail_here(listing, "the %s is missing", what);
    const char *stop = cli_scan_number(word, '.', number);
    if (stop == word.end || (stop && read_fortran_exponent(&listing->rest, (cli_text){word.at, stop}, number)) ||
        (*word.at == '(' && cli_read_cell(&(cli_cell){word, .beside_commas = true}, '.', number) && number->is_complex))
        return CLI_DONE;
    return cli_fail_here(listing, "'%s' is not a number", CLI_QUOTE(word));
}

static int take_value(cli_listing *listing, cli_number *value) {
    *value = (cli_number){.real = 1, .whole = 1, .is_whole = true};
    if (listing->field == CLI_PATTERN) return CLI_DONE;
    cli_text text = listing->rest;
    CLI_TRY(take_number(listing, "value", value));
    if (listing->field == CLI_COMPLEX && !value->is_complex) {
        cli_number imag;
        CLI_TRY(take_number(listing, "imaginary part", &imag));
        value->imag = imag.real;
        value->overflowed |= imag.overflowed;
    }
    for (text.end = listing->rest.at; cli_is_blank(*text.at);) text.at++;
    CLI_TRY(cli_check_fit(listing->matrix, text, value, listing->matrix->type));
    return listing->wanted ? cli_check_fit(listing->matrix, text, value, listing->wanted) : CLI_DONE;
}

/* Adds the value with the given signs to an element. False if an integer overflows. */
static bool add(cli_matrix *matrix, int64_t row, int64_t col, const cli_number *value, int real_sign, int imag_sign) {
    const int64_t index = matrix->fortran_order ? col * matrix->rows + row : row * matrix->cols + col;
    if (matrix->type == TILEMM_I64) {
        int64_t *sum = (int64_t *)matrix->data + index, term;
        return !__builtin_mul_overflow(value->whole, real_sign, &term) && !__builtin_add_overflow(*sum, term, sum);
    }
    cli_store(matrix->data, matrix->type, index, cli_load(matrix->data, matrix->type, index) + real_sign * value->real,
              cli_load_imag(matrix->data, matrix->type, index) + imag_sign * value->imag);
    return true;
}

static int place(cli_listing *listing, int64_t row, int64_t col, const cli_number *value) {
    const int symmetry = listing->symmetry;
    if (row == col && symmetry == CLI_SKEW && (value->real != 0 || value->imag != 0))
        return cli_fail_here(listing, "the diagonal of a skew-symmetric matrix must be zero");
    if (row == col && symmetry == CLI_HERMITIAN && value->imag != 0)
        return cli_fail_here(listing, "the diagonal of a hermitian matrix must be real");
    bool fits = add(listing->matrix, row, col, value, 1, 1);
    if (row != col && symmetry != CLI_GENERAL)
        fits &=
            add(listing->matrix, col, row, value, symmetry == CLI_SKEW ? -1 : 1, symmetry == CLI_SYMMETRIC ? 1 : -1);
    return fits ? CLI_DONE : cli_fail_here(listing, "this entry makes an element out of range for i64");
}

/* Repeated entries are summed, as other readers do; but a symmetric file that lists both halves would be doubled.
 * `given` has a bit for each element. */
static int check_repeat(const cli_listing *listing, long long row, long long col, uint8_t *given, bool *noted) {
    const int64_t cols = listing->matrix->cols, own = (row - 1) * cols + col - 1, mirror = (col - 1) * cols + row - 1;
    if (listing->symmetry != CLI_GENERAL && own != mirror && isset(given, mirror))
        return cli_fail_here(
            listing, "element (%lld, %lld) is given twice, as is its mirror image; list only one of them", row, col);
    if (isset(given, own) && cli_first_time(noted))
        cli_note_at(&listing->matrix->source, listing->rest.at,
                    "an element is given again; repeated entries are summed");
    setbit(given, own);
    return CLI_DONE;
}

static int read_entries(cli_listing *listing, uint8_t *given) {
    cli_matrix *matrix = listing->matrix;
    const int storage = listing->storage, skew = listing->symmetry == CLI_SKEW;
    long long row = skew, col = 1;
    bool noted = false;
    for (long long done = 0; done < listing->entries; done++) {
        const char *last = listing->rest.at;
        if (!cli_find_word(&listing->rest))
            return cli_fail_at(&matrix->source, last, "the file ends after %lld of its %lld entries", done,
                               listing->entries);
        if (storage == CLI_ARRAY && ++row > matrix->rows)
            row = listing->symmetry == CLI_GENERAL ? 1 : col + 1 + skew, col++;
        if (storage == CLI_DIAGONAL || storage == CLI_PERMUTATION) row = col = done + 1;
        if (storage == CLI_COORDINATE || storage == CLI_PERMUTATION)
            CLI_TRY(take_count(listing, "row", 1, matrix->rows, &row));
        if (storage == CLI_COORDINATE && !listing->is_vector)
            CLI_TRY(take_count(listing, "column", 1, matrix->cols, &col));
        cli_number value;
        CLI_TRY(take_value(listing, &value));
        if (storage == CLI_COORDINATE) {
            const cli_text more = cli_take_word(&listing->rest);
            if (cli_size(more))
                return cli_fail_here(listing, "'%s' follows a complete %s entry", CLI_QUOTE(more),
                                     (const char *[]){"real", "integer", "complex", "pattern"}[listing->field]);
            if (value.real != 0 || value.imag != 0) CLI_TRY(check_repeat(listing, row, col, given, &noted));
        }
        CLI_TRY(place(listing, row - 1, col - 1, &value));
        cli_source_pass(&matrix->source, listing->rest.at);
    }
    if (!cli_find_word(&listing->rest)) return CLI_DONE;
    return cli_fail_here(listing, "there are more than the %lld entries that the sizes call for", listing->entries);
}

int cli_read_listing(cli_listing *listing) {
    cli_matrix *matrix = listing->matrix;
    matrix->type = listing->field == CLI_REAL ? TILEMM_F64 : listing->field == CLI_COMPLEX ? TILEMM_C128 : TILEMM_I64;
    matrix->typed = matrix->type != TILEMM_I64; /* "integer" gives no width */
    matrix->dimensions = listing->is_vector ? 1 : 2;
    matrix->fortran_order = listing->storage == CLI_ARRAY;
    matrix->batch = 1;
    CLI_TRY(cli_matrix_allocate(matrix, listing->rest.at));
    const int64_t count = cli_matrix_count(matrix), diagonal = MIN(matrix->rows, matrix->cols);
    const int64_t triangle = (count + (listing->symmetry == CLI_SKEW ? -diagonal : diagonal)) / 2;
    if (listing->storage != CLI_COORDINATE)
        listing->entries = listing->storage != CLI_ARRAY      ? diagonal
                           : listing->symmetry == CLI_GENERAL ? count
                                                              : triangle;
    uint8_t *given = calloc(listing->storage == CLI_COORDINATE ? (size_t)count / 8 + 1 : 1, 1);
    const int status =
        given ? read_entries(listing, given) : cli_fail("%s does not fit in memory", matrix->source.name);
    free(given);
    return status;
}
