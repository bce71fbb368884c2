/* tilemm_sort_choices and tilemm_gather_sum give exactly what they define, write nothing else, and refuse bad calls.
 * usage: experts [DEVICE] */
#include "check.h"
#include "conformance/numbers.h"

enum { GUARD = 0xa5, MARGIN = 64 };

static tilemm_queue *queue;
static uint64_t randomness = 1;

/* An array between margins, on the host and on the device. */
typedef struct {
    char *host, *device;
    size_t bytes;
} array;

static array make_array(int64_t count, tilemm_type type) {
    const size_t bytes = (size_t)(count * types[type].bytes) + 2 * (size_t)MARGIN;
    return (array){(char *)memset(allocate(bytes), GUARD, bytes) + MARGIN, NULL, bytes};
}

static void *upload(array *of) {
    void *memory = NULL;
    REQUIRE(tilemm_alloc(queue, of->bytes, &memory) == TILEMM_OK);
    REQUIRE(tilemm_copy(queue, TILEMM_TO_DEVICE, memory, 0, of->host - MARGIN, 0, of->bytes) == TILEMM_OK);
    return of->device = (char *)memory + MARGIN;
}

/* Frees the array. */
static bool is_alike_on_both(array *of) {
    char *found = allocate(of->bytes);
    REQUIRE(tilemm_copy(queue, TILEMM_TO_HOST, found, 0, of->device - MARGIN, 0, of->bytes) == TILEMM_OK);
    const bool is_alike = memcmp(found, of->host - MARGIN, of->bytes) == 0;
    tilemm_free(queue, of->device - MARGIN);
    free(of->host - MARGIN);
    free(found);
    return is_alike;
}

/* Most are in range, the low groups more often. One of 64 bits may be in range in its low half alone. */
static int64_t random_index(int64_t count, tilemm_type type) {
    const int64_t strays[] = {-1, count, INT32_MIN, INT32_MAX, type == TILEMM_I64 ? INT64_C(1) << 32 : -2};
    if (!count || random_between(&randomness, 0, 9) == 0) return strays[random_between(&randomness, 0, 4)];
    return random_between(&randomness, 0, random_between(&randomness, 0, count - 1));
}

static void try_sort(int64_t tokens, int64_t choices, int64_t groups, tilemm_type type) {
    const int64_t count = tokens * choices;
    array chosen = make_array(count, type), ends = make_array(groups, TILEMM_I32), rows = make_array(count, TILEMM_I32),
          places = make_array(count, TILEMM_I32);
    int64_t *values = allocate(sizeof *values * (size_t)(count + 1));
    for (int64_t i = 0; i < count; i++) {
        values[i] = random_index(groups, type);
        store_number(type, chosen.host + i * types[type].bytes, (number){.integer = values[i]});
    }
    const tilemm_sorting call = {sizeof call,     type,          tokens,        choices,        groups,
                                 upload(&chosen), upload(&ends), upload(&rows), upload(&places)};
    CHECK_OK(tilemm_sort_choices(queue, &call));
    memset(rows.host, 0, 4 * (size_t)count);
    memset(places.host, 0xff, 4 * (size_t)count);
    for (int32_t group = 0, kept = 0; group < groups; ((int32_t *)ends.host)[group++] = kept)
        for (int64_t i = 0; i < count; i++) {
            if (values[i] != group) continue;
            ((int32_t *)rows.host)[kept] = (int32_t)(i / choices);
            ((int32_t *)places.host)[i] = kept++;
        }
    free(values);
    const bool right[] = {is_alike_on_both(&chosen), is_alike_on_both(&ends), is_alike_on_both(&rows),
                          is_alike_on_both(&places)};
    CHECK_THAT(right[0] && right[1] && right[2] && right[3], "%d x %d choices of %d groups: %d %d %d %d", (int)tokens,
               (int)choices, (int)groups, right[0], right[1], right[2], right[3]);
}

/* Dense by rows, by rows that are not aligned, or by columns. Its `data` is not yet set. */
static tilemm_matrix lay_out(tilemm_type type, int64_t rows, int64_t cols, int layout, array *memory) {
    tilemm_matrix matrix =
        layout == 2 ? tilemm_by_columns(NULL, type, rows) : tilemm_by_rows(NULL, type, cols + layout);
    matrix.offset = layout;
    *memory = make_array(rows * (cols + 1) + 2, type ? type : TILEMM_F32);
    return matrix;
}

static void *element(const array *memory, const tilemm_matrix *of, int64_t row, int64_t col) {
    return memory->host + (of->offset + row * of->row_stride + col * of->col_stride) * types[of->type].bytes;
}

/* The sums are exact in F32, and not in 16 bits. A term that is left out has the weight NaN. */
static void try_sum(tilemm_gathering call, tilemm_type type, tilemm_type weight_type, int layouts) {
    array x, weights, d, places = make_array(call.m * call.terms, TILEMM_I32);
    int32_t *place = (int32_t *)places.host;
    call.x = lay_out(type, call.x_rows, call.n, layouts % 3, &x);
    call.weights = lay_out(weight_type, call.m, call.terms, layouts / 2 % 3, &weights);
    call.d = lay_out(type, call.m, call.n, layouts / 3, &d);
    for (int64_t i = 0; i < call.x_rows * call.n; i++)
        store_number(type, element(&x, &call.x, i / call.n, i % call.n),
                     (number){.real = (double)random_between(&randomness, -99, 99)});
    for (int64_t i = 0; i < call.m * call.terms; i++) {
        place[i] = (int32_t)random_index(call.x_rows, TILEMM_I32);
        const double weight =
            place[i] < 0 || place[i] >= call.x_rows ? NAN : (double)random_between(&randomness, -99, 99) / 64;
        if (weight_type)
            store_number(weight_type, element(&weights, &call.weights, i / call.terms, i % call.terms),
                         (number){.real = weight});
    }
    call.x.data = upload(&x), call.weights.data = upload(&weights), call.d.data = upload(&d),
    call.places = upload(&places);
    CHECK_OK(tilemm_gather_sum(queue, &call));
    for (int64_t i = 0; i < call.m * call.n; i++) {
        number sum = {0};
        for (int64_t row = i / call.n, term = 0; term < call.terms; term++) {
            const int32_t from = place[row * call.terms + term];
            if (from < 0 || from >= call.x_rows) continue;
            sum.real += (weight_type ? load_number(weight_type, element(&weights, &call.weights, row, term)).real : 1) *
                        load_number(type, element(&x, &call.x, from, i % call.n)).real;
        }
        store_number(type, element(&d, &call.d, i / call.n, i % call.n), sum);
    }
    const int right =
        is_alike_on_both(&d) + is_alike_on_both(&x) + is_alike_on_both(&weights) + is_alike_on_both(&places);
    CHECK_THAT(right == 4, "%s, %d x %d of %d terms, layouts %d", types[type].name, (int)call.m, (int)call.n,
               (int)call.terms, layouts);
}

#define REFUSED(function, call, change, words)                                                                         \
    do {                                                                                                               \
        __typeof__(call) changed = (call);                                                                             \
        changed.change;                                                                                                \
        CHECK_STATUS(function(NULL, &changed), TILEMM_ERROR_ARGUMENT, words);                                          \
    } while (0)

static void try_refusals(void) {
    int32_t chosen[4] = {1, 0, 1, 7}, ends[2], rows[4], places[4];
    tilemm_sorting sorting = {.size = sizeof sorting, TILEMM_I32, 2, 2, 2, chosen, ends, rows, places};
    CHECK_OK(tilemm_sort_choices(NULL, &sorting));
    CHECK_STATUS(tilemm_sort_choices(NULL, NULL), TILEMM_ERROR_ARGUMENT, "sorting");
    REFUSED(tilemm_sort_choices, sorting, size = 8, "size");
    REFUSED(tilemm_sort_choices, sorting, type = TILEMM_F32, "type is 2");
    REFUSED(tilemm_sort_choices, sorting, groups = 0, "groups is 0");
    REFUSED(tilemm_sort_choices, sorting, choices = -1, "choices is -1");
    REFUSED(tilemm_sort_choices, sorting, tokens = 1 << 30, "tokens times choices");
    REFUSED(tilemm_sort_choices, sorting, rows = NULL, "rows is NULL");
    REFUSED(tilemm_sort_choices, sorting, places = chosen, "overlaps chosen");
    REFUSED(tilemm_sort_choices, sorting, chosen = (char *)chosen + 1, "aligned");

    float x[4] = {1, 2, 3, 4}, d[2];
    tilemm_gathering sum = {.size = sizeof sum,
                            .m = 2,
                            .n = 1,
                            .terms = 2,
                            .x_rows = 4,
                            tilemm_by_rows(x, TILEMM_F32, 1),
                            places,
                            .d = tilemm_by_rows(d, TILEMM_F32, 1)};
    CHECK_OK(tilemm_gather_sum(NULL, &sum));
    REFUSED(tilemm_gather_sum, sum, reserved = 1, "reserved");
    REFUSED(tilemm_gather_sum, sum, x_rows = -1, "x_rows is -1");
    REFUSED(tilemm_gather_sum, sum, x.type = TILEMM_F64, "x.type is 1");
    REFUSED(tilemm_gather_sum, sum, d.type = TILEMM_F16, "d.type is f16");
    REFUSED(tilemm_gather_sum, sum, x.flags = TILEMM_PACKED, "x.flags");
    REFUSED(tilemm_gather_sum, sum, weights.type = TILEMM_F32, "weights.data is NULL");
    REFUSED(tilemm_gather_sum, sum, places = NULL, "places is NULL");
    REFUSED(tilemm_gather_sum, sum, d.data = x, "overlaps x");
    REFUSED(tilemm_gather_sum, sum, d.row_stride = 0, "overlaps itself");
    CHECK(d[0] == 3 && d[1] == 3);
}

int main(int argc, char **argv) {
    static const int64_t sorts[][3] = {{0, 8, 5},     {3, 0, 5},     {1, 1, 1},       {1, 8, 128},     {255, 8, 8},
                                       {256, 8, 256}, {999, 7, 257}, {500, 10, 3000}, {700, 10, 1100}, {20011, 8, 33}};
    static const int64_t sums[][4] = {{1, 1, 1, 1},       {5, 64, 8, 40}, {33, 1032, 3, 99}, {70, 45, 10, 7},
                                      {300, 256, 2, 600}, {4, 16, 0, 3},  {4, 16, 2, 0},     {0, 8, 2, 3}};
    static const tilemm_type floats[] = {TILEMM_BF16, TILEMM_F32, TILEMM_F16, TILEMM_ABSENT};
    if (tilemm_open(argc > 1 ? argv[1] : "cpu", &queue) != TILEMM_OK) return check_skip(tilemm_last_error());
    for (int i = 0; i < 2 * COUNT(sorts); i++)
        try_sort(sorts[i / 2][0], sorts[i / 2][1], sorts[i / 2][2], i % 2 ? TILEMM_I64 : TILEMM_I32);
    for (int i = 0; i < COUNT(sums); i++)
        for (int layouts = 0; layouts < 9; layouts++)
            try_sum(
                (tilemm_gathering){
                    .size = sizeof(tilemm_gathering), .m = sums[i][0], sums[i][1], sums[i][2], sums[i][3]},
                floats[(i + layouts / 3) % 3], floats[(i + layouts) % 4], layouts);
    try_refusals();
    tilemm_close(queue);
    return check_summary();
}
