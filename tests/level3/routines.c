/* Every routine in every type, with random options, layouts and sizes. usage: level3_routines [DEVICE]
 * Without a device it runs on the CPU and on three kinds of mock. */
#include <math.h>

#include "check.h"
#include "core/mock.h"
#include "job/queue.h"
#include "level3/trial.h"

static int64_t most_substituted_rows(int32_t type) { return type == TILEMM_F32 ? 32 : 16; }

/* Like CUDA's kernel, but done by the CPU. This mock's device memory is host memory. */
static tilemm_status substitute(void *state, const tm_substitution *leaf) {
    (void)state;
    CHECK(leaf->rows <= most_substituted_rows(leaf->x.type) && !((leaf->x.flags | leaf->triangle.flags) & TILEMM_HOST));
    const tilemm_problem problem = tilemm_product(leaf->rows, leaf->cols, leaf->rows, leaf->triangle, leaf->x, leaf->x);
    return tilemm_level3(NULL, leaf->solves ? TILEMM_TRSM : TILEMM_TRMM,
                         TILEMM_LOWER | (leaf->has_unit_diagonal ? TILEMM_UNIT_DIAGONAL : 0), &problem);
}

/* Likewise, a row at a time. */
static tilemm_status combine(void *state, const tm_job *job) {
    (void)state;
    CHECK(job->triangle != TM_ALL_OF_D && job->m == job->n && !job->a.data);
    for (int64_t row = 0; row < job->m; row++) {
        const bool is_lower = job->triangle == TM_LOWER_TRIANGLE;
        const int64_t first = is_lower ? 0 : row + 1;
        tilemm_problem line = tilemm_product(1, is_lower ? row : job->n - first, 0, job->a, job->a, job->d);
        line.batch = job->batch, line.c = job->c, line.bias = job->bias;
        line.beta = tilemm_complex(job->beta.real, job->beta.imag);
        tilemm_matrix *const parts[] = {&line.d, &line.c, &line.bias};
        for (int i = 0; i < 3; i++) parts[i]->offset += row * parts[i]->row_stride + first * parts[i]->col_stride;
        CHECK_OK(tilemm_gemm(NULL, &line));
    }
    return TILEMM_OK;
}

static tilemm_status (*mock_gemm)(void *state, const tm_job *job);

/* It spoils what it may. */
static tilemm_status gemm(void *state, const tm_job *job) {
    const tilemm_status status = mock_gemm(state, job);
    if (!job->triangle || job->is_staged) return status;
    tm_job spoiling = {job->m,
                       job->n,
                       0,
                       job->batch,
                       .a.type = job->d.type,
                       .c = job->d,
                       .d = job->d,
                       .beta.real = NAN,
                       .triangle = tm_transposed_triangle(job->triangle)};
    return status != TILEMM_OK ? status : combine(state, &spoiling);
}

static bool walks_triangles(void *state, int32_t type, tilemm_accuracy accuracy) {
    (void)state, (void)accuracy;
    return type == TILEMM_F32;
}

static tilemm_queue *like_cuda(tilemm_queue *queue) {
    static tm_backend backend;
    backend = *queue->backend;
    backend.most_substituted_rows = most_substituted_rows;
    backend.substitute = substitute;
    mock_gemm = backend.gemm;
    backend.gemm = gemm;
    backend.combine = combine;
    backend.walks_triangles = walks_triangles;
    queue->backend = &backend;
    return queue;
}

static uint32_t random_options(tilemm_routine routine) {
    const long bits = lrand48();
    return (bits & 1 ? TILEMM_UPPER : TILEMM_LOWER) | (bits & 2 && routine >= TILEMM_SYMM ? TILEMM_RIGHT : 0) |
           (bits & 4 && routine >= TILEMM_TRMM ? TILEMM_UNIT_DIAGONAL : 0);
}

/* Most rounds are small. The last has several blocks and a ragged end on any device. */
static void try_type(tilemm_queue *queue, tilemm_type type, int rounds, int64_t largest) {
    for (tilemm_routine routine = TILEMM_GEMMT; routine <= TILEMM_TRSM; routine++)
        for (int round = 1; round <= rounds; round++) {
            const trial each = {queue,
                                queue && lrand48() % 2,
                                routine,
                                random_options(routine),
                                .type = type,
                                .order = round == rounds ? largest : 1 + lrand48() % (round % 8 ? 20 : 140),
                                .other = 1 + lrand48() % (round == rounds ? 3
                                                          : round % 8     ? 40
                                                                          : 80),
                                .variety = (unsigned)lrand48() % 128};
            CHECK_OK(run_trial(&each));
        }
}

static void try_every_type(tilemm_queue *queue, int rounds, int64_t largest) {
    const tilemm_type types[] = {TILEMM_F32, TILEMM_F64, TILEMM_C64, TILEMM_C128};
    for (int i = 0; i < 4; i++) try_type(queue, types[i], rounds, largest);
    tilemm_close(queue);
}

/* Deep enough for the tensor cores, whose kernels then walk only the triangle. */
static void try_deep_updates(tilemm_queue *queue) {
    for (int round = 0; round < 10; round++) {
        const trial each = {queue,
                            true,
                            (tilemm_routine)(TILEMM_GEMMT + round / 2),
                            round % 2 ? TILEMM_UPPER : TILEMM_LOWER,
                            .type = round % 3 ? TILEMM_F32 : TILEMM_C64,
                            .order = 900 + lrand48() % 400,
                            .other = 260 + lrand48() % 70,
                            .is_sampled = true,
                            .variety = (unsigned)lrand48() % 128};
        CHECK_OK(run_trial(&each));
    }
}

int main(int argc, char **argv) {
    tilemm_queue *queue;
    if (argc > 1) {
        if (tilemm_open(argv[1], &queue) != TILEMM_OK) return check_skip(tilemm_last_error());
        if (strncmp(argv[1], "opencl", 6) != 0) {
            try_deep_updates(queue);
            try_every_type(queue, 24, 1100);
        } else { /* each type's programs take seconds to build */
            try_type(queue, TILEMM_C64, 6, 300);
            tilemm_close(queue);
        }
        return check_summary();
    }
    try_every_type(NULL, 40, 200);
    for (int takes_pointers = 0; takes_pointers < 2; takes_pointers++) {
        mock = (mock_device){.copies_are_late = takes_pointers};
        try_every_type(mock_open(takes_pointers), 10, takes_pointers ? 530 : 290);
        CHECK(mock.device_bytes == 0 && mock.products > 0);
    }
    mock = (mock_device){0};
    try_every_type(like_cuda(mock_open(true)), 8, 290);
    return check_summary();
}
