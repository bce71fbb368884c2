/* Writes tables and Matrix Market arrays, with enough digits that every number reads back exactly. */
#include <math.h>
#include <stdlib.h>

#include "common/element.h"
#include "formats/formats.h"

/* The 16-bit types are written as the F32 that they equal, since that is what most readers will make of them. */
static void write_real(FILE *to, double value, tilemm_type type) {
    if (!isfinite(value)) {
        fputs(isnan(value) ? "nan" : value < 0 ? "-inf" : "inf", to);
        return;
    }
    if (value != 0 && fabs(value) < 1e15 && value == (double)(int64_t)value) {
        fprintf(to, "%lld", (long long)value);
        return;
    }
    const bool wide = type == TILEMM_F64 || type == TILEMM_C128;
    char text[32];
    for (int digits = wide ? 15 : 6;; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (digits == 17 || (wide ? strtod(text, NULL) == value : (float)strtod(text, NULL) == (float)value)) break;
    }
    fputs_unlocked(text, to);
}

static void write_element(FILE *to, const cli_matrix *matrix, int64_t index, bool as_pair) {
    if (cli_is_integer(matrix->type))
        fprintf(to, "%lld", (long long)cli_load_integer(matrix->data, matrix->type, index));
    else
        write_real(to, cli_load(matrix->data, matrix->type, index), matrix->type);
    if (!cli_is_complex(matrix->type)) return;
    const double imag = cli_load_imag(matrix->data, matrix->type, index);
    if (as_pair || isnan(imag) || !signbit(imag)) fputc(as_pair ? ' ' : '+', to);
    write_real(to, imag, matrix->type);
    if (!as_pair) fputc('j', to);
}

/* Shows progress now and then, and says whether writing is worth going on with. */
static bool keep_writing(FILE *to, int64_t done, int64_t count) {
    if (done % 4096 == 0) cli_progress("writing", (double)done / (double)count);
    return !ferror_unlocked(to);
}

void cli_write_table(FILE *to, const cli_matrix *matrix, char delimiter) {
    const int64_t count = cli_matrix_count(matrix);
    for (int64_t index = 0; index < count && keep_writing(to, index, count); index++) {
        if (index && index % (matrix->rows * matrix->cols) == 0) fputc('\n', to);
        write_element(to, matrix, index, false);
        fputc_unlocked((index + 1) % matrix->cols ? delimiter : '\n', to);
    }
}

void cli_write_matrix_market(FILE *to, const cli_matrix *matrix) {
    const char *field = cli_is_integer(matrix->type) ? "integer" : cli_is_complex(matrix->type) ? "complex" : "real";
    const long long rows = matrix->rows, cols = matrix->cols, count = rows * cols;
    fprintf(to, "%%%%MatrixMarket matrix array %s general\n%lld %lld\n", field, rows, cols);
    for (int64_t done = 0; done < count && keep_writing(to, done, count); done++) {
        write_element(to, matrix, done % rows * cols + done / rows, true);
        fputc_unlocked('\n', to);
    }
}
