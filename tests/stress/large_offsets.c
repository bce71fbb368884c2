/* Every kernel, with one operand's rows, columns or batches so far apart that offsets pass 2^31 elements. */
#include <sys/mman.h>

#include "direct.h"

enum { SIZE = 40, FAR_LINE = 38 };
static const int64_t far_stride = (((int64_t)1 << 31) / FAR_LINE + 64) / 64 * 64;
static const int64_t far_elements = far_stride * SIZE;

static tilemm_matrix *matrix_of(tilemm_problem *problem, int operand) {
    tilemm_matrix *const matrices[OPERANDS] = {&problem->a, &problem->b, &problem->c, &problem->bias, &problem->d};
    return matrices[operand];
}

static int64_t *stride_of(tilemm_matrix *matrix, unsigned dimension) {
    return dimension == BATCHES ? &matrix->batch_stride : dimension == ROWS ? &matrix->row_stride : &matrix->col_stride;
}

/* The dense operand is `lines` runs of elements, which lie `stride` apart in `far`. */
static bool move_lines(fixture *setup, const tilemm_matrix *dense, void *far, int64_t lines, int64_t stride,
                       bool to_far) {
    const size_t bytes = (size_t)types[dense->type].bytes, length = (size_t)(SIZE * SIZE * setup->test->batch / lines);
    for (int64_t line = 0; line < lines; line++) {
        const size_t far_at = (size_t)(line * stride) * bytes,
                     dense_at = ((size_t)dense->offset + (size_t)line * length) * bytes;
        const tilemm_status status =
            tilemm_copy(setup->queue, TILEMM_WITHIN_DEVICE, to_far ? far : dense->data, to_far ? far_at : dense_at,
                        to_far ? dense->data : far, to_far ? dense_at : far_at, length * bytes);
        if (!succeeded(setup, status, "tilemm_copy")) return false;
    }
    return true;
}

static void stretch(fixture *setup, const mode *how, int operand, unsigned dimension, void *far) {
    test_case test = plain_case("large_offsets", how, SIZE, SIZE, SIZE);
    if (operand == C) add_epilogue(&test, ROWS);
    test.batch = dimension == BATCHES ? 2 : 1;
    set_layouts(&test, dimension == COLUMNS ? "eeee" : dimension == ROWS ? "dddd" : "dedd");
    set_up(setup, &test);

    const int64_t lines = dimension == BATCHES ? 2 : SIZE,
                  stride = dimension == BATCHES ? far_stride * FAR_LINE : far_stride;
    tilemm_matrix *stretched = matrix_of(&setup->problem, operand);
    const tilemm_matrix dense = *stretched;
    stretched->data = far;
    stretched->offset = 0;
    *stride_of(stretched, dimension) = stride;
    if (operand != D) CHECK_FIXTURE(setup, move_lines(setup, &dense, far, lines, stride, true));

    tilemm_kernel_info kernel;
    for (int index = 0; force_next_kernel(setup, &index, &kernel);)
        CHECK_FIXTURE(setup, prepare_operands(setup) &&
                                 (operand != D || move_lines(setup, &dense, far, lines, stride, true)) &&
                                 multiply_on(setup->queue, setup) &&
                                 (operand != D || move_lines(setup, &dense, far, lines, stride, false)) &&
                                 result_is_right(setup));
}

/* On the CPU only the few pages that are touched need memory. */
static void *reserve_far(fixture *setup, size_t bytes) {
    void *far = NULL;
    if (!setup->is_cpu) return tilemm_alloc(setup->queue, bytes, &far) == TILEMM_OK ? far : NULL;
    far = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (far == MAP_FAILED) return NULL;
    madvise(far, bytes, MADV_NOHUGEPAGE);
    return far;
}

int main(int argc, char **argv) {
    tilemm_queue *queue = NULL;
    const tilemm_status opened = tilemm_open(argc > 1 ? argv[1] : "cpu", &queue);
    if (opened == TILEMM_ERROR_NO_DEVICE) return check_skip(tilemm_last_error());
    REQUIRE(opened == TILEMM_OK);
    static fixture setup;
    open_fixture(&setup, queue);

    int widest = 16;
    void *far = NULL;
    while (widest >= 2 && !(far = reserve_far(&setup, (size_t)(far_elements * widest)))) widest /= 2;
    if (!far) return check_skip("no room for 2^31 elements");
    if (widest < 16) printf("no room for types of more than %d bytes\n", widest);

    static const int operands[] = {A, B, C, D};
    for (const mode *how = modes; how < modes + mode_count; how++)
        for (int operand = 0; operand < COUNT(operands) && types[how->d].bytes <= widest; operand++)
            for (unsigned dimension = BATCHES; dimension <= COLUMNS; dimension *= 2)
                if (operands[operand] <= B || dimension != COLUMNS)
                    stretch(&setup, how, operands[operand], dimension, far);
    if (!setup.is_cpu) tilemm_free(queue, far);
    close_fixture(&setup);
    tilemm_close(queue);
    return check_summary();
}
