/* tilemm_quantize gives exactly the bits of its definition, and writes nothing else. usage: quantize [DEVICE] */
#include <float.h>

#include "check.h"
#include "conformance/numbers.h"

enum { GUARD = 0xa5 };

typedef struct {
    int rows, cols, batch, block_rows, block_cols;
} sizes;

typedef struct {
    tilemm_matrix matrix; /* on the host */
    size_t bytes;
} array;

/* By rows or by columns, with lines that are aligned or not. */
static array make_array(tilemm_type type, int64_t batch, int64_t rows, int64_t cols, int layout) {
    const int64_t length = layout & 1 ? rows : cols, lines = layout & 1 ? cols : rows;
    const int64_t stride = layout & 2 ? length + 3 : round_up(length, 16), start = layout & 2 ? 1 : 0;
    const size_t bytes = (size_t)((start + batch * lines * stride) * types[type].bytes);
    void *data = memset(allocate(bytes), GUARD, bytes);
    array made = {layout & 1 ? tilemm_by_columns(data, type, stride) : tilemm_by_rows(data, type, stride), bytes};
    made.matrix.offset = start;
    made.matrix.batch_stride = lines * stride;
    return made;
}

static void *element(const array *of, int64_t batch, int64_t row, int64_t col) {
    const tilemm_matrix *m = &of->matrix;
    return (char *)m->data +
           (m->offset + batch * m->batch_stride + row * m->row_stride + col * m->col_stride) * types[m->type].bytes;
}

/* Most values span the subnormals of FP8. The later batches have zeros, tiny values, a NaN and an Inf, and huge values.
 */
static void fill(const array *x, sizes s, uint64_t random) {
    const tilemm_type type = (tilemm_type)x->matrix.type;
    for (int batch = 0; batch < s.batch; batch++)
        for (int64_t at = 0; at < (int64_t)s.rows * s.cols; at++) {
            double value = ldexp(2 * random_fraction(&random) - 1, (int)random_between(&random, -16, 4));
            if (batch == 1) value = at < s.rows * s.cols / 2 ? 0 : ldexp(value, -types[type].max_exponent);
            if (batch == 2 && at % 997 == 5) value = at % 2 ? NAN : -INFINITY;
            if (batch == 3) value = ldexp(value, types[type].max_exponent - 4);
            store_number(type, element(x, batch, at / s.cols, at % s.cols), (number){.real = value});
        }
}

static tilemm_type scale_type(tilemm_type values) { return values == TILEMM_E2M1 ? TILEMM_E8M0 : TILEMM_F32; }

static void expect_block(const array *x, const array *values, void *scale_place, int batch, const int first[2],
                         const int end[2]) {
    const tilemm_type from = (tilemm_type)x->matrix.type, to = (tilemm_type)values->matrix.type;
    float largest = 0;
    bool is_finite = true;
    for (int row = first[0]; row < end[0]; row++)
        for (int col = first[1]; col < end[1]; col++) {
            const float value = (float)load_number(from, element(x, batch, row, col)).real;
            is_finite &= isfinite(value) != 0;
            largest = fmaxf(largest, fabsf(value));
        }
    const float limit = values->matrix.flags & TILEMM_FOUR_BITS ? 7
                        : to == TILEMM_I8                       ? 127
                        : to == TILEMM_E4M3                     ? 448
                                                                : 57344;
    const float scale = !is_finite          ? NAN
                        : largest == 0      ? 1
                        : to == TILEMM_E2M1 ? ldexpf(1, (int)most(ilogbf(largest) - 2, -127))
                                            : fmaxf(largest / limit, FLT_MIN);
    store_number(scale_type(to), scale_place, (number){.real = scale});
    for (int row = first[0]; row < end[0]; row++)
        for (int col = first[1]; col < end[1]; col++) {
            const float quotient = is_finite ? (float)load_number(from, element(x, batch, row, col)).real / scale : 0;
            store_number(to, element(values, batch, row, col), (number){.real = quotient, .integer = lrintf(quotient)});
        }
}

static tilemm_matrix upload(tilemm_queue *queue, const array *from) {
    tilemm_matrix copy = from->matrix;
    REQUIRE(tilemm_alloc(queue, from->bytes, &copy.data) == TILEMM_OK);
    REQUIRE(tilemm_copy(queue, TILEMM_TO_DEVICE, copy.data, 0, from->matrix.data, 0, from->bytes) == TILEMM_OK);
    return copy;
}

/* Frees both. Gives the bytes that differ; any NaN stands for any other. */
static size_t count_wrong(tilemm_queue *queue, void *result, const array *expected) {
    const char *wanted = expected->matrix.data;
    char *found = allocate(expected->bytes);
    size_t wrong = 0;
    REQUIRE(tilemm_copy(queue, TILEMM_TO_HOST, found, 0, result, 0, expected->bytes) == TILEMM_OK);
    for (size_t at = 0; at < expected->bytes; at++)
        wrong += found[at] != wanted[at] &&
                 !(expected->matrix.type == TILEMM_F32 && isnan(((const float *)wanted)[at / 4]) &&
                   isnan(((const float *)found)[at / 4]));
    tilemm_free(queue, result);
    free(found);
    free(expected->matrix.data);
    return wrong;
}

static void try_call(tilemm_queue *queue, sizes s, tilemm_type from, tilemm_type to, int layouts) {
    const int height = s.block_rows ? s.block_rows : s.rows, width = s.block_cols ? s.block_cols : s.cols;
    const int down = (s.rows + height - 1) / height, across = (s.cols + width - 1) / width;
    const array x = make_array(from, s.batch, s.rows, s.cols, layouts % 4);
    array values = make_array(to, s.batch, s.rows, s.cols, layouts < 4 ? layouts : layouts + 1);
    const array scales = make_array(scale_type(to), s.batch, down, across, layouts / 2);
    values.matrix.flags = to == TILEMM_I8 && layouts % 2 ? TILEMM_FOUR_BITS : 0;
    fill(&x, s, (uint64_t)layouts);
    const tilemm_quantization call = {sizeof call,
                                      0,
                                      s.rows,
                                      s.cols,
                                      s.batch,
                                      upload(queue, &x),
                                      upload(queue, &values),
                                      tilemm_scales(upload(queue, &scales), s.block_rows, s.block_cols)};
    CHECK_OK(tilemm_quantize(queue, &call));
    for (int index = 0; index < s.batch * down * across; index++) {
        const int batch = index / across / down, p = index / across % down, q = index % across;
        expect_block(
            &x, &values, element(&scales, batch, p, q), batch, (int[]){p * height, q * width},
            (int[]){(int)least((p + 1) * (int64_t)height, s.rows), (int)least((q + 1) * (int64_t)width, s.cols)});
    }
    const size_t wrong[] = {count_wrong(queue, call.x.data, &x), count_wrong(queue, call.values.data, &values),
                            count_wrong(queue, call.scaling.scale.data, &scales)};
    CHECK_THAT(
        wrong[0] + wrong[1] + wrong[2] == 0,
        "%s to %s, %dx%dx%d in blocks of %dx%d, layouts %d: %zu bytes of x, %zu of values and %zu of scales are wrong",
        types[from].name, types[to].name, s.batch, s.rows, s.cols, s.block_rows, s.block_cols, layouts, wrong[0],
        wrong[1], wrong[2]);
}

int main(int argc, char **argv) {
    static const tilemm_type froms[] = {TILEMM_BF16, TILEMM_F32, TILEMM_F16},
                             tos[] = {TILEMM_E4M3, TILEMM_I8, TILEMM_E5M2};
    static const sizes all[] = {{1, 1, 1, 0, 0},         {37, 300, 3, 1, 128}, {150, 270, 3, 128, 128},
                                {140, 75, 3, 128, 1},    {5, 9001, 3, 1, 0},   {70, 1500, 1, 1, 0},
                                {300, 41, 3, 0, 1},      {33, 50, 3, 0, 0},    {200, 1030, 1, 0, 0},
                                {45, 67, 3, 7, 5},       {20, 96, 3, 1, 32},   {9, 4096, 1, 1, 0},
                                {64, 2100, 1, 40, 1100}, {140, 72, 4, 128, 1}, {200, 1032, 1, 0, 0},
                                {150, 264, 4, 128, 128}, {5, 9000, 4, 1, 0},   {90, 104, 4, 24, 40}};
    tilemm_queue *queue = NULL;
    if (tilemm_open(argc > 1 ? argv[1] : "cpu", &queue) != TILEMM_OK) return check_skip(tilemm_last_error());
    for (int index = 0; index < COUNT(all); index++)
        for (int layouts = 0; layouts < 6; layouts++)
            try_call(queue, all[index], froms[(index + layouts) % 3], tos[(index / 3 + layouts / 2) % 3], layouts);
    for (int layouts = 0; layouts < 6; layouts++) {
        try_call(queue, (sizes){37, layouts ? 300 : 296, 4, 1, 32}, froms[layouts % 3], TILEMM_E2M1, layouts);
        try_call(queue, (sizes){layouts % 2 ? 70 : 13, 45, 3, 32, 1}, froms[layouts % 3], TILEMM_E2M1, layouts);
    }
    tilemm_close(queue);
    return check_summary();
}
