/* Writes tables and Matrix Market arrays, with enough digits that every number reads back exactly. */
#include <math.h>
#include <stdlib.h>

#include "common/element.h"
#include "formats/formats.h"

/* The 16-bit types are written as the F32 that they equal, since that is what most readers will make of them. */
static int write_real(FILE *to, double value, tilemm_type type) {
    if (isnan(value)) return fputs("nan", to);
    if (value != 0 && fabs(value) < 1e15 && value == (double)(int64_t)value)
        return fprintf(to, "%lld", (long long)value);
    const bool wide = type == TILEMM_F64 || type == TILEMM_C128;
    char text[32];
    for (int digits = wide ? 15 : 6;; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (digits == 17 || (wide ? strtod(text, NULL) == value : (float)strtod(text, NULL) == (float)value)) break;
    }
    return fputs_unlocked(text, to);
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

/* A table goes by rows, with a blank line between the matrices of a batch. Matrix Market goes by columns. */
void cli_write_text(FILE *to, const cli_matrix *matrix, cli_format format) {
    const char *field = cli_is_integer(matrix->type) ? "integer" : cli_is_complex(matrix->type) ? "complex" : "real";
    const long long rows = matrix->rows, cols = matrix->cols, count = cli_matrix_count(matrix);
    const bool market = format == CLI_FORMAT_MTX;
    if (market) fprintf(to, "%%%%MatrixMarket matrix array %s general\n%lld %lld\n", field, rows, cols);
    for (int64_t done = 0; done < count && !ferror_unlocked(to); done++) {
        if (done % 4096 == 0) cli_progress("writing", (double)done / (double)count);
        if (done && done % (rows * cols) == 0) fputc('\n', to);
        write_element(to, matrix, market ? done % rows * cols + done / rows : done, market);
        fputc_unlocked(market || (done + 1) % cols == 0 ? '\n' : format == CLI_FORMAT_TSV ? '\t' : ',', to);
    }
}
