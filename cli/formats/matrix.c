#include "formats/matrix.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/element.h"

static size_t limit_bytes = SIZE_MAX / 2, taken_bytes;

size_t cli_memory_left(void) { return limit_bytes > taken_bytes ? limit_bytes - taken_bytes : 0; }

void cli_limit_memory(size_t bytes) { limit_bytes = bytes; }

int cli_matrix_allocate(cli_matrix *matrix, long long line) {
    const size_t element_bytes = tilemm_type_size(matrix->type);
    const double count = (double)matrix->batch * (double)matrix->rows * (double)matrix->cols;
    const double bytes = fmax(count, 1) * (double)element_bytes;
    matrix->data = bytes <= (double)cli_memory_left() ? calloc((size_t)bytes, 1) : NULL;
    if (!matrix->data) {
        char place[32] = "", batch[32] = "", limit[96] = "";
        if (bytes > (double)cli_memory_left())
            snprintf(limit, sizeof limit, "; the machine, container or job allows %.2f GB in all",
                     (double)limit_bytes / 1e9);
        if (line) snprintf(place, sizeof place, "line %lld: ", line);
        if (matrix->dimensions == 3) snprintf(batch, sizeof batch, "%lld x ", (long long)matrix->batch);
        return cli_fail("%s: %s%s%lld x %lld elements of %s need %.1f GB, which is more memory than there is%s",
                        matrix->name, place, batch, (long long)matrix->rows, (long long)matrix->cols,
                        tilemm_type_name(matrix->type), bytes / 1e9, limit);
    }
    matrix->allocated_bytes = (size_t)bytes;
    taken_bytes += matrix->allocated_bytes;
    return CLI_DONE;
}

int cli_matrix_reserve(cli_matrix *matrix, size_t bytes) {
    void *data = bytes <= cli_memory_left() + matrix->allocated_bytes ? realloc(matrix->data, bytes) : NULL;
    if (!data) return cli_fail("%s does not fit in memory", matrix->name);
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

static const char *integer_misfit(const cli_number *number, int64_t least, int64_t most) {
    if (number->is_whole) return number->whole < least || number->whole > most ? "is out of range for" : NULL;
    return fabs(number->real) >= 0x1p63 ? "is out of range for" : "is not a whole number, so it cannot be";
}

/* `limit` is the least magnitude that rounds to infinity. */
static const char *floating_misfit(const cli_number *number, double limit) {
    const double real = fabs(number->real), imag = fabs(number->imag);
    const bool overflows = (real >= limit && isfinite(real)) || (imag >= limit && isfinite(imag));
    return overflows || number->overflowed ? "is too large for" : NULL;
}

static const char *misfit(const cli_number *number, tilemm_type type) {
    if (number->imag != 0 && !cli_is_complex(type)) return "is complex, so it cannot be";
    switch (type) {
    case TILEMM_I8: return integer_misfit(number, INT8_MIN, INT8_MAX);
    case TILEMM_U8: return integer_misfit(number, 0, UINT8_MAX);
    case TILEMM_I32: return integer_misfit(number, INT32_MIN, INT32_MAX);
    case TILEMM_I64: return integer_misfit(number, INT64_MIN, INT64_MAX);
    case TILEMM_F16: return floating_misfit(number, 0x1.ffep15);
    case TILEMM_BF16: return floating_misfit(number, 0x1.ffp127);
    case TILEMM_F32:
    case TILEMM_C64: return floating_misfit(number, 0x1.ffffffp127);
    default: return floating_misfit(number, INFINITY);
    }
}

int cli_check_fit(const cli_matrix *matrix, cli_cursor text, const cli_number *number, tilemm_type type) {
    const char *why = misfit(number, type);
    if (!why) return CLI_DONE;
    return cli_fail_at(&matrix->source, text.line, "'%s' %s %s", cli_excerpt(text.at, text.end).text, why,
                       tilemm_type_name(type));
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
    if (matrix->dimensions == 3)
        snprintf(batch, sizeof batch, "matrix %lld, ", (long long)(index / view.batch_stride % matrix->batch) + 1);
    return cli_fail("%s: %srow %lld, column %lld: %.17g %s %s", matrix->name, batch,
                    (long long)(index / view.row_stride % matrix->rows) + 1,
                    (long long)(index / view.col_stride % matrix->cols) + 1, load_number(matrix, index).real, why,
                    tilemm_type_name(type));
}

static int convert_elements(cli_matrix *from, cli_matrix *to) {
    const int64_t count = cli_matrix_count(from);
    for (int64_t index = 0; index < count; index++) {
        const cli_number number = load_number(from, index);
        const char *why = misfit(&number, to->type);
        if (why) return refuse_element(from, index, why, to->type);
        if (cli_is_integer(to->type))
            cli_store_integer(to->data, to->type, index, number.whole);
        else
            cli_store(to->data, to->type, index, number.real, number.imag);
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
        const int64_t count = cli_matrix_count(matrix);
        for (int64_t index = 0; index < count; index++)
            ((double *)matrix->data)[index] = (double)((int64_t *)matrix->data)[index];
        matrix->type = type;
        return CLI_DONE;
    }
    cli_matrix converted = *matrix;
    converted.type = type;
    converted.source = (cli_source){0};
    CLI_TRY(cli_matrix_allocate(&converted, 0));
    const int status = convert_elements(matrix, &converted), freed = cli_matrix_free(matrix);
    *matrix = converted;
    return status == CLI_DONE ? freed : status;
}
