#include "formats/listing.h"

#include <stdlib.h>

#include "common/element.h"

#define fail(listing, ...) cli_fail_at(&(listing)->matrix->source, (listing)->cursor.line, __VA_ARGS__)

cli_cell cli_peek_word(cli_cursor *cursor) {
    while (cursor->at < cursor->end && cli_is_blank(*cursor->at)) cursor->at++;
    const char *end = cursor->at;
    while (end < cursor->end && (*end > '%' || !cli_is_one_of(*end, " \t\r\n%\x1a"))) end++;
    return (cli_cell){cursor->at, end, .beside_commas = true};
}

bool cli_find_word(cli_cursor *cursor) {
    while (cursor->at < cursor->end && cli_peek_word(cursor).end == cursor->at) cli_next_line(cursor);
    return cursor->at < cursor->end;
}

int cli_take_count(cli_listing *listing, const char *what, long long least, long long most, long long *count) {
    const cli_cell word = cli_peek_word(&listing->cursor);
    if (word.start == word.end) return fail(listing, "the %s is missing", what);
    cli_number number;
    listing->cursor.at = cli_scan_number(word.start, word.end, '.', &number);
    *count = number.whole;
    if (listing->cursor.at == word.end && number.is_whole && *count >= least && *count <= most) return CLI_DONE;
    return fail(listing, "the %s is '%s'; it must be a whole number from %lld to %lld", what,
                cli_excerpt(word.start, word.end).text, least, most);
}

/* Fortran drops the letter of a three-digit exponent ("1.5-100"), and may leave a blank for its sign ("1.5E 01"). */
static bool read_fortran_exponent(cli_cursor *cursor, const char *start, const char *stop, cli_number *number) {
    const bool blank_sign = cursor->end - stop > 2 && cli_is_one_of(*stop, "eEdD") && stop[1] == ' ' && stop[2] != ' ';
    if (!blank_sign && !cli_is_one_of(*stop, "+-")) return false;
    cursor->at = stop + blank_sign;
    const cli_cell exponent = cli_peek_word(cursor);
    cursor->at = exponent.end;
    char text[128];
    if (exponent.end - start > 100 || !memchr(start, '.', (size_t)(stop - start))) return false;
    const int length = snprintf(text, sizeof text, "%.*se%.*s", (int)(stop - start), start,
                                (int)(exponent.end - exponent.start), exponent.start);
    return cli_scan_number(text, text + length, '.', number) == text + length;
}

static int take_number(cli_listing *listing, const char *what, cli_number *number) {
    const cli_cell word = cli_peek_word(&listing->cursor);
    if (word.start == word.end) return fail(listing, "the %s is missing", what);
    listing->cursor.at = word.end;
    const char *stop = cli_scan_number(word.start, word.end, '.', number);
    if (stop == word.end || (stop && read_fortran_exponent(&listing->cursor, word.start, stop, number)) ||
        (*word.start == '(' && cli_read_cell(&word, '.', number) && number->is_complex))
        return CLI_DONE;
    return fail(listing, "'%s' is not a number", cli_excerpt(word.start, word.end).text);
}

static int take_value(cli_listing *listing, cli_number *value) {
    *value = (cli_number){.real = 1, .whole = 1, .is_whole = true};
    if (listing->field == CLI_PATTERN) return CLI_DONE;
    const char *start = cli_peek_word(&listing->cursor).start;
    CLI_TRY(take_number(listing, "value", value));
    if (listing->field == CLI_COMPLEX && !value->is_complex) {
        cli_number imag;
        CLI_TRY(take_number(listing, "imaginary part", &imag));
        value->imag = imag.real;
        value->overflowed |= imag.overflowed;
    }
    const cli_cursor text = {start, listing->cursor.at, listing->cursor.line};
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
        return fail(listing, "the diagonal of a skew-symmetric matrix must be zero");
    if (row == col && symmetry == CLI_HERMITIAN && value->imag != 0)
        return fail(listing, "the diagonal of a hermitian matrix must be real");
    bool fits = add(listing->matrix, row, col, value, 1, 1);
    if (row != col && symmetry != CLI_GENERAL)
        fits &=
            add(listing->matrix, col, row, value, symmetry == CLI_SKEW ? -1 : 1, symmetry == CLI_SYMMETRIC ? 1 : -1);
    return fits ? CLI_DONE : fail(listing, "this entry makes an element out of range for i64");
}

/* Repeated entries are summed, as other readers do; but a symmetric file that lists both halves would be doubled.
 * `given` has a bit for each element. */
static int check_repeat(const cli_listing *listing, long long row, long long col, uint8_t *given, bool *noted) {
    const int64_t own = (row - 1) * listing->cols + col - 1, mirror = (col - 1) * listing->cols + row - 1;
    if (listing->symmetry != CLI_GENERAL && own != mirror && given[mirror / 8] >> mirror % 8 & 1)
        return fail(listing, "element (%lld, %lld) is given twice, as is its mirror image; list only one of them", row,
                    col);
    if (given[own / 8] >> own % 8 & 1 && cli_first_time(noted))
        cli_note_at(&listing->matrix->source, listing->cursor.line,
                    "an element is given again; repeated entries are summed");
    given[own / 8] |= (uint8_t)(1 << own % 8);
    return CLI_DONE;
}

static int read_entries(cli_listing *listing, uint8_t *given) {
    const int storage = listing->storage, skew = listing->symmetry == CLI_SKEW;
    long long row = skew, col = 1;
    bool noted = false;
    for (long long done = 0; done < listing->entries; done++) {
        const long long last_line = listing->cursor.line;
        if (!cli_find_word(&listing->cursor))
            return cli_fail_at(&listing->matrix->source, last_line, "the file ends after %lld of its %lld entries",
                               done, listing->entries);
        if (storage == CLI_ARRAY && ++row > listing->rows)
            row = listing->symmetry == CLI_GENERAL ? 1 : col + 1 + skew, col++;
        if (storage == CLI_DIAGONAL || storage == CLI_PERMUTATION) row = col = done + 1;
        if (storage == CLI_COORDINATE || storage == CLI_PERMUTATION)
            CLI_TRY(cli_take_count(listing, "row", 1, listing->rows, &row));
        if (storage == CLI_COORDINATE && !listing->is_vector)
            CLI_TRY(cli_take_count(listing, "column", 1, listing->cols, &col));
        cli_number value;
        CLI_TRY(take_value(listing, &value));
        if (storage == CLI_COORDINATE) {
            const cli_cell more = cli_peek_word(&listing->cursor);
            if (more.start < more.end)
                return fail(listing, "'%s' follows a complete %s entry", cli_excerpt(more.start, more.end).text,
                            (const char *[]){"real", "integer", "complex", "pattern"}[listing->field]);
            if (value.real != 0 || value.imag != 0) CLI_TRY(check_repeat(listing, row, col, given, &noted));
        }
        CLI_TRY(place(listing, row - 1, col - 1, &value));
        cli_source_pass(&listing->matrix->source, listing->cursor.at);
    }
    if (!cli_find_word(&listing->cursor)) return CLI_DONE;
    return fail(listing, "there are more than the %lld entries that the sizes call for", listing->entries);
}

int cli_read_listing(cli_listing *listing) {
    cli_matrix *matrix = listing->matrix;
    const int64_t rows = matrix->rows = listing->rows, cols = matrix->cols = listing->cols;
    matrix->type = listing->field == CLI_REAL ? TILEMM_F64 : listing->field == CLI_COMPLEX ? TILEMM_C128 : TILEMM_I64;
    matrix->typed = matrix->type != TILEMM_I64; /* "integer" gives no width */
    matrix->dimensions = listing->is_vector ? 1 : 2;
    matrix->fortran_order = listing->storage == CLI_ARRAY;
    matrix->batch = 1;
    CLI_TRY(cli_matrix_allocate(matrix, listing->cursor.line));
    const int64_t triangle =
        listing->symmetry == CLI_GENERAL ? 0 : rows * (rows + (listing->symmetry == CLI_SKEW ? -1 : 1)) / 2;
    if (listing->storage == CLI_ARRAY) listing->entries = listing->symmetry == CLI_GENERAL ? rows * cols : triangle;
    if (listing->storage > CLI_COORDINATE) listing->entries = rows < cols ? rows : cols;
    uint8_t *given = calloc(listing->storage == CLI_COORDINATE ? (size_t)(rows * cols) / 8 + 1 : 1, 1);
    const int status = given ? read_entries(listing, given) : cli_fail("%s does not fit in memory", matrix->name);
    free(given);
    return status;
}
