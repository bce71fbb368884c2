#include "formats/matrix.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/element.h"

static size_t limit_bytes = SIZE_MAX / 2, taken_bytes;

size_t cli_memory_left(void) { return limit_bytes > taken_bytes ? limit_bytes - taken_bytes : 0; }

void cli_limit_memory(size_t bytes) { limit_bytes = bytes; }

int cli_matrix_allocate(cli_matrix *matrix, const char *at) {
    const double count = (double)matrix->batch * (double)matrix->rows * (double)matrix->cols;
    const double bytes = fmax(count, 1) * (double)tilemm_type_size(matrix->type);
    const bool allowed = bytes <= (double)cli_memory_left();
    matrix->data = allowed ? calloc((size_t)bytes, 1) : NULL;
    matrix->allocated_bytes = matrix->data ? (size_t)bytes : 0;
    taken_bytes += matrix->allocated_bytes;
    if (matrix->data) return CLI_DONE;
    char batch[32] = "", limit[96] = "";
    if (matrix->dimensions == 3) sprintf(batch, "%lld x ", matrix->batch);
    if (!allowed) sprintf(limit, "; the machine, container or job allows %.2f GB in all", (double)limit_bytes / 1e9);
    return cli_fail_at(&matrix->source, at,
                       "%s%lld x %lld elements of %s need %.1f GB, which is more memory than there is%s", batch,
                       matrix->rows, matrix->cols, tilemm_type_name(matrix->type), bytes / 1e9, limit);
}

int cli_matrix_reserve(cli_matrix *matrix, size_t bytes) {
    void *data = bytes <= cli_memory_left() + matrix->allocated_bytes ? realloc(matrix->data, bytes) : NULL;
    if (!data) return cli_no_memory(&matrix->source);
    taken_bytes += bytes - matrix->allocated_bytes;
    matrix->data = data;
    matrix->allocated_bytes = bytes;
    return CLI_DONE;
}

int cli_matrix_free(cli_matrix *matrix) {
    if (matrix->allocated_bytes) free(matrix->data);
    taken_bytes -= matrix->allocated_bytes;
    matrix->data = NULL;
    matrix->allocated_bytes = 0;
    return cli_source_close(&matrix->source);
}

tilemm_matrix cli_matrix_view(const cli_matrix *matrix) {
    tilemm_matrix view = tilemm_by_rows(matrix->data, matrix->type, matrix->cols);
    view.batch_stride = matrix->rows * matrix->cols;
    if (matrix->fortran_order) {
        view.batch_stride = 1;
        view.row_stride = matrix->batch;
        view.col_stride = matrix->batch * matrix->rows;
    }
    return view;
}

/* Stores a number, and says why it does not read back as it was, if so. Floating types may round it. */
static inline const char *store_number(void *data, tilemm_type type, int64_t index, const cli_number *number) {
    if (number->imag != 0 && !cli_is_complex(type)) return "is complex, so it cannot be";
    if (cli_is_integer(type)) {
        cli_store_integer(data, type, index, number->whole);
        if (number->is_whole && cli_load_integer(data, type, index) == number->whole) return NULL;
        const bool has_fraction = !number->is_whole && !(fabs(number->real) >= 0x1p63);
        return has_fraction ? "is not a whole number, so it cannot be" : "is out of range for";
    }
    cli_store(data, type, index, number->real, number->imag);
    if (fabs(number->real) + fabs(number->imag) < 0x1p15) return NULL; /* within the range of every floating type */
    const bool overflows = (isfinite(number->real) && !isfinite(cli_load(data, type, index))) ||
                           (isfinite(number->imag) && !isfinite(cli_load_imag(data, type, index)));
    return overflows || number->overflowed ? "is too large for" : NULL;
}

int cli_check_fit(const cli_matrix *matrix, cli_text text, const cli_number *number, tilemm_type type) {
    const char *why = store_number((double[2]){0}, type, 0, number);
    if (!why) return CLI_DONE;
    return cli_fail_at(&matrix->source, text.at, "'%s' %s %s", CLI_QUOTE(text), why, tilemm_type_name(type));
}

static cli_number load_number(const cli_matrix *matrix, int64_t index) {
    if (cli_is_integer(matrix->type)) {
        const int64_t whole = cli_load_integer(matrix->data, matrix->type, index);
        return (cli_number){.real = (double)whole, .whole = whole, .is_whole = true};
    }
    cli_number number = {.real = cli_load(matrix->data, matrix->type, index),
                         .imag = cli_load_imag(matrix->data, matrix->type, index)};
    if (number.real >= -0x1p63 && number.real < 0x1p63) number.whole = (int64_t)number.real;
    number.is_whole = (double)number.whole == number.real;
    return number;
}

static int refuse_element(const cli_matrix *matrix, int64_t index, const char *why, tilemm_type type) {
    const tilemm_matrix view = cli_matrix_view(matrix);
    char batch[40] = "";
    if (matrix->dimensions == 3) sprintf(batch, "matrix %lld, ", index / view.batch_stride % matrix->batch + 1);
    return cli_fail_at(&matrix->source, NULL, "%srow %lld, column %lld: %.17g %s %s", batch,
                       index / view.row_stride % matrix->rows + 1, index / view.col_stride % matrix->cols + 1,
                       load_number(matrix, index).real, why, tilemm_type_name(type));
}

static int convert_elements(cli_matrix *from, cli_matrix *to) {
    const int64_t count = cli_matrix_count(from);
    for (int64_t index = 0; index < count; index++) {
        const cli_number number = load_number(from, index);
        const char *why = store_number(to->data, to->type, index, &number);
        if (why) return refuse_element(from, index, why, to->type);
        if (index % 65536) continue;
        if (from->allocated_bytes)
            cli_progress("converting", (double)index / (double)count);
        else
            cli_source_pass(&from->source, (char *)from->data + index * tilemm_type_size(from->type));
    }
    return CLI_DONE;
}

int cli_matrix_convert(cli_matrix *matrix, tilemm_type type) {
    if (matrix->type == type) return CLI_DONE;
    if (matrix->type == TILEMM_I64 && type == TILEMM_F64 && matrix->allocated_bytes) { /* common, and done in place */
        for (int64_t index = cli_matrix_count(matrix); index-- > 0;)
            ((double *)matrix->data)[index] = (double)((int64_t *)matrix->data)[index];
        matrix->type = type;
        return CLI_DONE;
    }
    cli_matrix converted = *matrix;
    converted.type = type;
    converted.source = (cli_source){.name = matrix->source.name};
    CLI_TRY(cli_matrix_allocate(&converted, NULL));
    const int status = convert_elements(matrix, &converted), freed = cli_matrix_free(matrix);
    *matrix = converted;
    return status == CLI_DONE ? freed : status;
}
