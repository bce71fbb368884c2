#include "cpu/finish.h"

#include "base/arithmetic.h"
#include "cpu/limbs.h"
#include "cpu/pack.h"

enum { PIECE = 256, PIECE_BYTES = PIECE * 16 };

static tm_conversion conversion_to_sums(const tilemm_matrix *matrix) {
    if (matrix->flags & TILEMM_CONJUGATE) return matrix->type == TILEMM_C64 ? TM_CONJUGATE_C64 : TM_CONJUGATE_C128;
    return matrix->type == TILEMM_F16 ? TM_F16_TO_F32 : matrix->type == TILEMM_BF16 ? TM_BF16_TO_F32 : TM_KEEP;
}

static tm_conversion rounding_to(const tilemm_matrix *half) {
    return half->type == TILEMM_F16 ? TM_F32_TO_F16 : TM_F32_TO_BF16;
}

/* A piece of a row or of a column. */
typedef struct {
    int64_t batch, row, col, count;
    bool is_column;
} piece;

static tm_run run_of(const tilemm_matrix *matrix, const piece *at) {
    const int64_t bytes = tm_element_bytes(matrix), stride = at->is_column ? matrix->row_stride : matrix->col_stride;
    return (tm_run){tm_address(matrix, at->batch, at->row, at->col), stride * bytes, bytes};
}

void tm_load_c(const tm_routines *routines, const tm_job *job, const tm_area *area, const tm_sums *sums) {
    for (int64_t row = 0; row < area->rows; row++) {
        const piece at = {area->batch, area->row + row, area->col, area->cols, false};
        tm_read_run(&(tm_converter){routines, conversion_to_sums(&job->c), NULL}, sums->data + row * sums->row_bytes,
                    tm_types[sums->type].bytes, run_of(&job->c, &at), at.count);
    }
}

static void add_bias(const tm_routines *routines, const tm_job *job, const piece *at, tilemm_type type, char *line) {
    const tm_run bias = run_of(&job->bias, at);
    const tm_conversion conversion = conversion_to_sums(&job->bias);
    _Alignas(TM_MAX_VECTOR_BYTES) char converted[PIECE_BYTES];
    const bool is_ready = conversion == TM_KEEP && bias.stride_bytes == bias.element_bytes;
    if (!is_ready)
        tm_read_run(&(tm_converter){routines, conversion, NULL}, converted, tm_types[type].bytes, bias, at->count);
    const char *addends = is_ready ? bias.data : converted;
    if (job->modulus)
        tm_fold(&(tm_folding){tm_make_multiplier(1, job->modulus), type, type, false}, line, 0,
                &(tm_lines){addends, 1, at->count * bias.element_bytes, 0});
    else
        routines->add(type, line, addends, at->count);
}

static void write_d(const tm_routines *routines, const tm_job *job, const piece *at, char *line) {
    const tm_run d = run_of(&job->d, at);
    _Alignas(TM_MAX_VECTOR_BYTES) char rounded[PIECE * 2];
    if (tm_is_half(job->d.type)) {
        char *to = d.stride_bytes == d.element_bytes ? d.data : rounded;
        routines->convert(rounding_to(&job->d), to, 0, &(tm_lines){line, 1, at->count * (int64_t)sizeof(float), 0});
        line = to;
    }
    if (line != d.data) tm_copy_run(d, (tm_run){line, d.element_bytes, d.element_bytes}, at->count);
}

static void finish_piece(const tm_routines *routines, const tm_job *job, const piece *at, tilemm_type type,
                         char *line) {
    if (job->bias.type != TILEMM_ABSENT) add_bias(routines, job, at, type, line);
    if (job->activation != TILEMM_ACTIVATION_NONE) routines->activate(type, job->activation, line, at->count);
    /* Which of two NaNs survives an operation depends on their order, and so on the tile's shape. */
    if (job->batch_invariant) routines->unify_nans(type, line, at->count);
    write_d(routines, job, at, line);
}

/* For a D that is stored by columns: a vector's worth of them at a time is turned into lines. */
static void finish_by_columns(const tm_routines *routines, const tm_job *job, const tm_area *area,
                              const tm_sums *sums) {
    enum { LINE_BYTES = 4 * TM_MAX_VECTOR_BYTES, MOST_LANES = TM_MAX_VECTOR_BYTES / 4 };
    _Alignas(TM_MAX_VECTOR_BYTES) char lines[MOST_LANES][LINE_BYTES];
    const int bytes = tm_types[sums->type].bytes;
    const int64_t lanes = routines->vector_bytes / bytes, line_rows = LINE_BYTES / bytes;
    for (int64_t col = 0; col < area->cols; col += lanes) {
        const int64_t cols = tm_min(lanes, area->cols - col);
        for (int64_t row = 0; row < area->rows; row += line_rows) {
            const int64_t rows = tm_min(line_rows, area->rows - row);
            for (int64_t i = 0; i < rows; i += lanes) {
                const tm_lines square = {sums->data + (row + i) * sums->row_bytes + col * bytes,
                                         tm_min(lanes, rows - i), cols * bytes, sums->row_bytes};
                routines->transpose(lines[0] + i * bytes, LINE_BYTES, &square, bytes);
            }
            for (int64_t j = 0; j < cols; j++) {
                const piece at = {area->batch, area->row + row, area->col + col + j, rows, true};
                finish_piece(routines, job, &at, sums->type, lines[j]);
            }
        }
    }
}

/* The same for sums that are D's elements already. The last rows overlap the ones before, to fill their vectors. */
static bool turn_into_d(const tm_routines *routines, const tm_job *job, const tm_area *area, const tm_sums *sums) {
    const int bytes = tm_types[sums->type].bytes;
    const int64_t lanes = routines->vector_bytes / bytes;
    if (tm_changes_sums(job) || job->d.type != (int32_t)sums->type || area->rows < lanes) return false;
    for (int64_t next = 0; next < area->rows; next += lanes) {
        const int64_t row = tm_min(next, area->rows - lanes);
        routines->transpose(tm_address(&job->d, area->batch, area->row + row, area->col), job->d.col_stride * bytes,
                            &(tm_lines){sums->data + row * sums->row_bytes, lanes, area->cols * bytes, sums->row_bytes},
                            bytes);
    }
    return true;
}

void tm_finish(const tm_routines *routines, const tm_job *job, const tm_area *area, const tm_sums *sums) {
    if (job->d.row_stride == 1 && job->d.col_stride != 1) {
        if (!turn_into_d(routines, job, area, sums)) finish_by_columns(routines, job, area, sums);
        return;
    }
    const int64_t bytes = tm_types[sums->type].bytes;
    if (job->d.col_stride == 1 && tm_is_half(job->d.type) && !tm_changes_sums(job)) {
        routines->convert(rounding_to(&job->d), tm_address(&job->d, area->batch, area->row, area->col),
                          job->d.row_stride * tm_element_bytes(&job->d),
                          &(tm_lines){sums->data, area->rows, area->cols * bytes, sums->row_bytes});
        return;
    }
    for (int64_t row = 0; row < area->rows; row++) {
        for (int64_t col = 0; col < area->cols; col += PIECE) {
            const piece at = {area->batch, area->row + row, area->col + col, tm_min(PIECE, area->cols - col), false};
            finish_piece(routines, job, &at, sums->type, sums->data + row * sums->row_bytes + col * bytes);
        }
    }
}
