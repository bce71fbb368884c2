/* A libFuzzer target for the reader named by READER. The first byte of an input picks the options. */
#include <stdlib.h>

#include "common/element.h"
#include "formats/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static cli_read_options pick_options(uint8_t choice) {
    static const tilemm_type types[] = {TILEMM_ABSENT, TILEMM_BF16, TILEMM_I32, TILEMM_C64};
    static const char delimiters[] = {0, ',', ' ', '\t'};
    return (cli_read_options){.type = types[choice & 3],
                              .delimiter = delimiters[choice >> 2 & 3],
                              .header = (cli_presence)((choice >> 4 & 3) % 3),
                              .decimal_mark = choice & 64 ? ',' : 0,
                              .row_labels = choice & 128 ? CLI_PRESENT : CLI_GUESS};
}

/* Touches the corner that the strides put last, so that the sanitizer sees a matrix larger than its memory. */
static void touch_last_element(const cli_matrix *matrix) {
    if (!cli_matrix_count(matrix)) return;
    const tilemm_matrix view = cli_matrix_view(matrix);
    const int64_t last = (matrix->batch - 1) * view.batch_stride + (matrix->rows - 1) * view.row_stride +
                         (matrix->cols - 1) * view.col_stride;
    if (last != cli_matrix_count(matrix) - 1) abort();
    volatile double value =
        cli_load(matrix->data, matrix->type, last) + cli_load_imag(matrix->data, matrix->type, last);
    (void)value;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    cli_limit_memory(1 << 20);
    const cli_read_options options = pick_options(data[0]);
    char *bytes = malloc(size - 1);
    if (!bytes) return 0;
    memcpy(bytes, data + 1, size - 1);
    cli_matrix matrix = CLI_NO_ROWS;
    matrix.source = (cli_source){"input", {bytes, bytes + size - 1}, .buffer = bytes};
    const bool readable = cli_is_npy(&matrix.source) || cli_source_decode(&matrix.source) == CLI_DONE;
    if (readable && READER(&matrix, &options) == CLI_DONE) {
        touch_last_element(&matrix);
        if (options.type && cli_matrix_convert(&matrix, options.type) == CLI_DONE) touch_last_element(&matrix);
    }
    cli_matrix_free(&matrix);
    return 0;
}
