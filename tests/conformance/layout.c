#include "layout.h"

#include <stdlib.h>

enum { GUARD_BYTES = 1024 };

static int64_t padded(int64_t length, char letter, int64_t element_bytes) {
    if (strchr("de", letter)) return length;
    if (strchr("rcu", letter)) return round_up(length + 1, 16 / element_bytes);
    return (length + 1) | 1;
}

layout make_layout(const test_case *test, int operand, char letter) {
    const operand_case *spec = &test->operands[operand];
    layout place = {.size = operand_extent(test, operand), .guard = operand == D ? 0xa5 : 0xff};
    if (spec->type == TILEMM_ABSENT) return place;
    const int64_t bytes = types[spec->type].bytes, step = letter == 's' ? 2 : 1;
    const unsigned broadcast = broadcast_of(test, operand);
    const int64_t batches = broadcast & BATCHES ? 1 : most(place.size.batches, 1);
    const int64_t rows = broadcast & ROWS ? 1 : most(place.size.rows, 1);
    const int64_t columns = broadcast & COLUMNS ? 1 : most(place.size.columns, 1);
    const bool by_columns = strchr("cCen", letter) != NULL;
    const int64_t lead = padded((by_columns ? rows : columns) * step, letter, bytes);
    const int64_t counts[3] = {batches, rows, columns};
    const bool reversed[3] = {letter == 'n' || letter == 'u', letter == 'n' || letter == 'u', letter == 'n'};
    int64_t strides[3] = {padded(lead * (by_columns ? columns : rows), letter, bytes), by_columns ? step : lead,
                          by_columns ? lead : step};

    const int64_t guard = test->tight ? 0 : GUARD_BYTES / bytes;
    const int64_t start = guard + (strchr("RCns", letter) ? 1 + (int64_t)((test->seed + (uint64_t)operand) % 3) : 0);
    int64_t offset = start, end = start + 1 + guard;
    for (int dimension = 0; dimension < 3; dimension++) {
        const int64_t span = (counts[dimension] - 1) * strides[dimension];
        end += span;
        if (reversed[dimension]) offset += span;
        strides[dimension] *= broadcast & 1u << dimension ? 0 : reversed[dimension] ? -1 : 1;
    }
    place.matrix = (tilemm_matrix){NULL, offset, strides[1], strides[2], strides[0], spec->type, spec->flags};
    place.image_bytes = (size_t)(test->tight ? end * bytes : round_up(end * bytes, 256));
    return place;
}

/* Steps count elements. */
static inline __attribute__((always_inline)) void copy_sized(char *to, int64_t to_step, const char *from,
                                                             int64_t from_step, int64_t count, int64_t bytes) {
    for (int64_t index = 0; index < count; index++)
        memcpy(to + index * to_step * bytes, from + index * from_step * bytes, (size_t)bytes);
}

static void copy_line(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count, int64_t bytes) {
    if (to_step == 1 && from_step == 1) {
        memcpy(to, from, (size_t)(count * bytes));
        return;
    }
    switch (bytes) {
    case 1: copy_sized(to, to_step, from, from_step, count, 1); break;
    case 2: copy_sized(to, to_step, from, from_step, count, 2); break;
    case 4: copy_sized(to, to_step, from, from_step, count, 4); break;
    case 8: copy_sized(to, to_step, from, from_step, count, 8); break;
    default: copy_sized(to, to_step, from, from_step, count, 16); break;
    }
}

static char *image_element(const layout *place, char *image, int64_t batch, int64_t row, int64_t column) {
    const tilemm_matrix *matrix = &place->matrix;
    return image + types[matrix->type].bytes * (matrix->offset + batch * matrix->batch_stride +
                                                row * matrix->row_stride + column * matrix->col_stride);
}

void write_image(const layout *place, const table *values, char *image) {
    const tilemm_matrix *matrix = &place->matrix;
    const bool by_columns = llabs(matrix->row_stride) < llabs(matrix->col_stride);
    const int64_t bytes = types[matrix->type].bytes, step = by_columns ? matrix->row_stride : matrix->col_stride;
    const int64_t lines = by_columns ? place->size.columns : place->size.rows;
    const int64_t length = by_columns ? place->size.rows : place->size.columns;
    const int64_t period = by_columns ? values->size.rows : values->size.columns;
    memset(image, place->guard, place->image_bytes);
    for (int64_t batch = 0; batch < place->size.batches; batch++)
        for (int64_t line = 0; line < lines; line++) {
            const int64_t row = by_columns ? 0 : line, column = by_columns ? line : 0;
            const char *from = table_element(values, batch, row, column);
            char *to = image_element(place, image, batch, row, column);
            for (int64_t done = 0; done < length; done += period)
                copy_line(to + done * step * bytes, step, from, by_columns ? values->size.columns : 1,
                          least(period, length - done), bytes);
        }
}

void take_elements(const layout *place, char *image, char *dense) {
    const tilemm_matrix *matrix = &place->matrix;
    const extent size = place->size;
    const bool by_columns = llabs(matrix->row_stride) < llabs(matrix->col_stride);
    const int64_t bytes = types[matrix->type].bytes, step = by_columns ? matrix->row_stride : matrix->col_stride;
    const int64_t lines = by_columns ? size.columns : size.rows, length = by_columns ? size.rows : size.columns;
    char guard[16];
    memset(guard, place->guard, sizeof guard);
    for (int64_t batch = 0; batch < size.batches; batch++)
        for (int64_t line = 0; line < lines; line++) {
            const int64_t row = by_columns ? 0 : line, column = by_columns ? line : 0;
            char *from = image_element(place, image, batch, row, column);
            copy_line(dense + ((batch * size.rows + row) * size.columns + column) * bytes,
                      by_columns ? size.columns : 1, from, step, length, bytes);
            if (step == 1)
                memset(from, place->guard, (size_t)(length * bytes));
            else
                copy_line(from, step, guard, 0, length, bytes);
        }
}

int64_t first_damage(const char *image, size_t bytes, unsigned char guard) {
    if (bytes == 0 || ((unsigned char)image[0] == guard && memcmp(image, image + 1, bytes - 1) == 0)) return -1;
    int64_t offset = 0;
    while ((unsigned char)image[offset] == guard) offset++;
    return offset;
}
