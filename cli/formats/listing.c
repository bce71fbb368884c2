#include "formats/listing.h"

#include <stdlib.h>

#include "common/element.h"
#include "formats/cells.h"

static bool at_word(cli_text rest) {
    return cli_size(rest) && (*rest.at > '%' || !cli_is_one_of(*rest.at, " \t\r\n%\x1a"));
}

cli_text cli_take_word(cli_text *rest) {
    const char *start = (*rest = cli_skip_blanks(*rest)).at;
    while (at_word(*rest)) rest->at++;
    return (cli_text){start, rest->at};
}

bool cli_find_word(cli_text *rest) {
    while (cli_size(*rest) && !at_word(*rest = cli_skip_blanks(*rest))) cli_take_line(rest);
    return cli_size(*rest);
}

static int end_line(cli_listing *listing, const char *what) {
    const cli_text more = cli_take_word(&listing->rest);
    return cli_size(more) ? cli_fail_here(listing, "'%s' follows %s", CLI_QUOTE(more), what) : CLI_DONE;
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

/* Fortran drops the letter of a three-digit exponent ("1.5-100"), and may leave a blank for its sign ("1.5E 01"). */
static bool read_fortran_exponent(cli_text *rest, cli_text mantissa, cli_number *number) {
    cli_text exponent = {mantissa.end, rest->at};
    if (cli_is_word(exponent, "e|d") && cli_opens_with(*rest, " ") && !cli_opens_with(*rest, "  "))
        exponent = cli_take_word(rest);
    else if (!cli_is_one_of(*exponent.at, "+-"))
        return false;
    char text[128];
    if (exponent.end - mantissa.at > 100 || !cli_holds(mantissa, '.')) return false;
    char *end = mempcpy(stpcpy(mempcpy(text, mantissa.at, cli_size(mantissa)), "e"), exponent.at, cli_size(exponent));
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
    cli_text text = cli_skip_blanks(listing->rest);
    CLI_TRY(take_number(listing, "value", value));
    if (listing->field == CLI_COMPLEX && !value->is_complex) {
        cli_number imag;
        CLI_TRY(take_number(listing, "imaginary part", &imag));
        value->imag = imag.real;
        value->overflowed |= imag.overflowed;
    }
    text.end = listing->rest.at;
    CLI_TRY(cli_check_fit(listing->matrix, text, value, listing->matrix->type));
    return listing->wanted ? cli_check_fit(listing->matrix, text, value, listing->wanted) : CLI_DONE;
}

static int64_t index_of(const cli_matrix *matrix, long long row, long long col) {
    return matrix->fortran_order ? (col - 1) * matrix->rows + row - 1 : (row - 1) * matrix->cols + col - 1;
}

/* Adds the value with the given signs to an element. False if an integer overflows. */
static bool add(cli_matrix *matrix, int64_t index, const cli_number *value, int real_sign, int imag_sign) {
    int64_t *sum = (int64_t *)matrix->data + index, term;
    if (matrix->type == TILEMM_I64)
        return !__builtin_mul_overflow(value->whole, real_sign, &term) && !__builtin_add_overflow(*sum, term, sum);
    cli_store(matrix->data, matrix->type, index, cli_load(matrix->data, matrix->type, index) + real_sign * value->real,
              cli_load_imag(matrix->data, matrix->type, index) + imag_sign * value->imag);
    return true;
}

/* Repeated entries are summed, as other readers do; but a symmetric file that lists both halves would be doubled.
 * `given` has a bit for each element, if entries can repeat. */
static int place(cli_listing *listing, long long row, long long col, const cli_number *value, uint8_t *given) {
    cli_matrix *matrix = listing->matrix;
    const bool mirrored = listing->symmetry != CLI_GENERAL && row != col;
    const int64_t own = index_of(matrix, row, col), mirror = mirrored ? index_of(matrix, col, row) : own;
    const int real_sign = listing->symmetry == CLI_SKEW ? -1 : 1, imag_sign = listing->symmetry >= CLI_SKEW ? -1 : 1;
    if (row == col && ((real_sign < 0 && value->real != 0) || (imag_sign < 0 && value->imag != 0)))
        return cli_fail_here(listing, "the diagonal of a %s",
                             real_sign < 0 ? "skew-symmetric matrix must be zero" : "hermitian matrix must be real");
    if (given && (value->real != 0 || value->imag != 0)) {
        if (mirrored && isset(given, mirror))
            return cli_fail_here(listing, "element (%lld, %lld) is given twice, as is its mirror image; list only one",
                                 row, col);
        if (isset(given, own) && cli_first_time(&listing->noted_repeat))
            cli_note_at(&matrix->source, listing->rest.at, "an element is given again; repeated entries are summed");
        setbit(given, own);
    }
    if (add(matrix, own, value, 1, 1) && (!mirrored || add(matrix, mirror, value, real_sign, imag_sign)))
        return CLI_DONE;
    return cli_fail_here(listing, "this entry makes an element out of range for i64");
}

static int take_entries(cli_listing *listing, long long count, uint8_t *given) {
    cli_matrix *matrix = listing->matrix;
    const int skew = listing->symmetry == CLI_SKEW;
    for (long long done = 0, row = skew, col = 1; done < count; done++) {
        const char *last = listing->rest.at;
        if (!cli_find_word(&listing->rest))
            return cli_fail_at(&matrix->source, last, "the file ends after %lld of its %lld entries", done, count);
        if (listing->diagonal) row = col = done + 1;
        if (matrix->fortran_order && ++row > matrix->rows) row = listing->symmetry ? col + 1 + skew : 1, col++;
        if (listing->coordinates > 0) CLI_TRY(take_count(listing, "row", 1, matrix->rows, &row));
        if (listing->coordinates > 1) CLI_TRY(take_count(listing, "column", 1, matrix->cols, &col));
        cli_number value;
        CLI_TRY(take_value(listing, &value));
        if (given)
            CLI_TRY(end_line(listing, listing->field == CLI_REAL ? "a complete real entry" : "a complete entry"));
        CLI_TRY(place(listing, row, col, &value, given));
        cli_source_pass(&matrix->source, listing->rest.at);
    }
    if (!cli_find_word(&listing->rest)) return CLI_DONE;
    return cli_fail_here(listing, "there are more than the %lld entries that the sizes call for", count);
}

int cli_read_entries(cli_listing *listing) {
    cli_matrix *matrix = listing->matrix;
    matrix->type = listing->field == CLI_REAL ? TILEMM_F64 : listing->field == CLI_COMPLEX ? TILEMM_C128 : TILEMM_I64;
    matrix->typed = matrix->type != TILEMM_I64; /* "integer" gives no width */
    matrix->fortran_order = !listing->coordinates && !listing->diagonal;
    CLI_TRY(cli_matrix_allocate(matrix, listing->rest.at));
    const int64_t count = cli_matrix_count(matrix), diagonal = MIN(matrix->rows, matrix->cols);
    const int64_t triangle = (count + (listing->symmetry == CLI_SKEW ? -diagonal : diagonal)) / 2;
    if (listing->diagonal) return take_entries(listing, diagonal, NULL);
    if (!listing->coordinates) return take_entries(listing, listing->symmetry ? triangle : count, NULL);
    uint8_t *given = calloc((size_t)count / 8 + 1, 1);
    const int status = given ? take_entries(listing, listing->entries, given) : cli_no_memory(&matrix->source);
    free(given);
    return status;
}

int cli_read_sizes_and_entries(cli_listing *listing) {
    cli_matrix *matrix = listing->matrix;
    CLI_TRY(take_count(listing, "number of rows", 0, INT64_MAX, &matrix->rows));
    if (matrix->dimensions > 1) CLI_TRY(take_count(listing, "number of columns", 0, INT64_MAX, &matrix->cols));
    if (listing->coordinates) CLI_TRY(take_count(listing, "number of entries", 0, INT64_MAX, &listing->entries));
    CLI_TRY(end_line(listing, "the sizes that this format has"));
    if (listing->symmetry == CLI_GENERAL || matrix->rows == matrix->cols) return cli_read_entries(listing);
    return cli_fail_here(listing, "a symmetric matrix must be square, not %lld x %lld", matrix->rows, matrix->cols);
}
