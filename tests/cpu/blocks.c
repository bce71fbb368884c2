/* Products that cross every block's edge, which the conformance suite's sizes do not all reach. Whole numbers must
 * match the reference kernel exactly; fractions must give the same bits under every cache size and thread count. */
#include "cpu/blocks.h"
#include "base/half.h"
#include "check.h"
#include "cpu/one_block.h"
#include "cpu/reference.h"
#include "jobs.h"

enum { GUARD_BYTES = 256, GUARD = 0x5a };

static size_t bytes_of(const tm_job *job, const tilemm_matrix *matrix) {
    return (size_t)(job->batch * matrix->batch_stride * tm_element_bytes(matrix));
}

static void fill(const tm_job *job, tilemm_matrix *matrix, bool whole) {
    const size_t bytes = bytes_of(job, matrix), parts = tm_is_complex(matrix->type) ? 2 : 1;
    void *data = matrix->data = realloc(matrix->data, bytes);
    REQUIRE(data);
    for (size_t i = 0; i < bytes / (size_t)tm_element_bytes(matrix) * parts; i++) {
        const double value = whole ? (double)draw(7) - 3 : (double)draw(1 << 30) / 1e9 - 0.5;
        switch (matrix->type) {
        case TILEMM_F64:
        case TILEMM_C128: ((double *)data)[i] = value; break;
        case TILEMM_F32:
        case TILEMM_C64: ((float *)data)[i] = (float)value; break;
        case TILEMM_F16: ((uint16_t *)data)[i] = tm_float_to_f16((float)value); break;
        case TILEMM_BF16: ((uint16_t *)data)[i] = tm_float_to_bf16((float)value); break;
        case TILEMM_I32: ((int32_t *)data)[i] = (int32_t)draw(1LL << 32); break;
        case TILEMM_I64: ((uint64_t *)data)[i] = (uint64_t)draw(1LL << 39) * 0x9e3779b97f4a7c15ULL; break;
        default: ((uint8_t *)data)[i] = (uint8_t)draw(256); break;
        }
    }
}

static void fill_inputs(tm_job *job, bool whole) {
    tilemm_matrix *inputs[] = {&job->a, &job->b, &job->c, &job->bias};
    for (int i = 0; i < 4; i++)
        if (inputs[i]->type != TILEMM_ABSENT) fill(job, inputs[i], whole);
}

static void *new_result(tm_job *job) {
    job->d.data = malloc(bytes_of(job, &job->d));
    REQUIRE(job->d.data);
    return memset(job->d.data, GUARD, bytes_of(job, &job->d));
}

static void *multiply(tm_job job, int64_t cache_bytes, int threads, bool frugal) {
    void *result = new_result(&job);
    job.threads = threads;
    tm_cpu_plan plan;
    REQUIRE(tm_cpu_make_plan(&job, NULL, &(tm_machine){tm_this_machine()->features, cache_bytes}, frugal, &plan) == 0);
    const size_t bytes = (size_t)(plan.threads * tm_scratch_per_thread(&plan));
    char *scratch = aligned_alloc(TM_MAX_VECTOR_BYTES, bytes + GUARD_BYTES);
    REQUIRE(scratch);
    memset(scratch, 0xff, bytes); /* NaN in every floating type */
    memset(scratch + bytes, GUARD, GUARD_BYTES);
    if (plan.transposed) job = tm_transpose_job(&job);
    tm_cpu_run(&job, &plan, scratch);
    CHECK(scratch[bytes] == GUARD && memcmp(scratch + bytes, scratch + bytes + 1, GUARD_BYTES - 1) == 0);
    free(scratch);
    return result;
}

static void expect_same(const tm_job *job, const void *wanted, void *got, const char *what) {
    CHECK_THAT(memcmp(wanted, got, bytes_of(job, &job->d)) == 0, "%s: %s %lldx%lldx%lld, kernel %s", what,
               tm_types[job->a.type].name, (long long)job->m, (long long)job->n, (long long)job->k,
               job->kernel ? job->kernel : "unforced");
    free(got);
}

static void add_epilogue(tm_job *job) {
    const tilemm_type type = (tilemm_type)job->d.type;
    job->alpha = (tm_scalar){2, tm_is_complex(type) ? 1 : 0, 2};
    job->beta = (tm_scalar){3, 0, 3};
    job->c = dense(type, job->m, job->n, draw(2));
    job->d = dense(type, job->m, job->n, draw(4) == 0);
    if (tm_is_complex(type))
        (draw(2) ? &job->a : &job->b)->flags = TILEMM_CONJUGATE;
    else
        job->activation = TILEMM_ACTIVATION_RELU;
}

static void try_job(tm_job job) {
    if (draw(2)) add_epilogue(&job);
    if (job.modulus) job.activation = TILEMM_ACTIVATION_NONE;
    job.bias = dense((tilemm_type)job.d.type, job.m, job.n, draw(2)); /* adding it also makes every zero positive */
    if (tm_is_byte(job.b.type) && draw(2)) job.b.type = TILEMM_I8 + TILEMM_U8 - job.b.type;

    fill_inputs(&job, true);
    void *wanted = new_result(&job);
    tm_cpu_reference(&job);
    expect_same(&job, wanted, multiply(job, 16 << 10, 3, false), "differs from the reference");
    free(wanted);

    fill_inputs(&job, false);
    wanted = multiply(job, 2 << 20, 1, false);
    expect_same(&job, wanted, multiply(job, 16 << 10, 1, false), "a small cache changes the bits");
    expect_same(&job, wanted, multiply(job, 256 << 10, 2 + (int)draw(15), false), "threads change the bits");
    expect_same(&job, wanted, multiply(job, 1 << 20, 1, true), "a frugal plan changes the bits");
    void *buffers[] = {wanted, job.a.data, job.b.data, job.c.data, job.bias.data};
    for (int i = 0; i < 5; i++) free(buffers[i]);
}

/* Each is long enough to be cut along one or two of its sides. */
static const int64_t shapes[][3] = {{790, 3, 530}, {2, 2100, 530}, {13, 1050, 270}, {53, 70, 530}, {7, 9, 34000},
                                    {800, 70, 9},  {100, 2100, 3}, {8, 140, 2100},  {8, 1024, 300}};
enum { SHAPES = sizeof shapes / sizeof *shapes };

/* Without a bias, a small product may run as one block. A frugal plan for one wider than a tile never does. */
static void try_one_blocks(void) {
    static const tilemm_type types[] = {TILEMM_F32, TILEMM_F64, TILEMM_C64, TILEMM_C128, TILEMM_I32, TILEMM_I64};
    int taken = 0;
    for (int round = 0; round < 1500; round++) {
        tm_job job = job_of(types[draw(6)], 1 + draw(draw(2) ? 3 : 20), 1 + draw(150), 1 + draw(40), any_layout());
        job.batch = job.whole_batch = 1 + draw(3);
        job.threads = 1;
        if (draw(2)) job.alpha = (tm_scalar){2, 0, 2};
        if (draw(2)) {
            const int64_t beta = 1 + draw(2);
            job.beta = (tm_scalar){(double)beta, 0, beta};
            job.c = dense((tilemm_type)job.d.type, job.m, job.n, false);
        }
        fill_inputs(&job, false);
        tm_cpu_plan plan;
        REQUIRE(tm_cpu_make_plan(&job, NULL, tm_this_machine(), false, &plan) == TILEMM_OK);
        taken += tm_runs_as_one_block(&job, &plan);
        void *wanted = multiply(job, 1 << 20, 1, true);
        expect_same(&job, wanted, multiply(job, 1 << 20, 1, false), "one block changes the bits");
        void *buffers[] = {wanted, job.a.data, job.b.data, job.c.data};
        for (int i = 0; i < 4; i++) free(buffers[i]);
    }
    CHECK(taken > 500);
}

static tm_job job_near(const int64_t *shape, tilemm_type type, const char *layout) {
    tm_job job = job_of(type, shape[0] + draw(4), shape[1] + draw(4), shape[2] + draw(4), layout);
    job.batch = job.whole_batch = draw(8) ? 1 : 2;
    return job;
}

int main(void) {
    try_one_blocks();
    for (tilemm_type type = TILEMM_F64; TM_PLAIN_TYPES >> type & 1; type++)
        for (int shape = 0; shape < SHAPES; shape++) try_job(job_near(shapes[shape], type, any_layout()));

    for (int shape = 0; shape < 2 * SHAPES; shape++) {
        tm_job job = job_near(shapes[shape / 2], shape % 2 ? TILEMM_I64 : TILEMM_I32, any_layout());
        job.modulus = shape % 2 ? (UINT64_C(1) << 63) - 25 : draw(2) ? 251 : 1000000007;
        try_job(job);
    }

    tilemm_kernel_info info = {.size = sizeof info};
    for (int index = 0; tilemm_get_kernel(NULL, index, &info) == TILEMM_OK; index++) {
        if (strcmp(info.name, TM_REFERENCE_KERNEL) == 0) continue;
        for (int trial = 0; trial < 2; trial++) {
            tm_job job = job_near(shapes[draw(SHAPES)], (tilemm_type)__builtin_ctz(info.types), any_layout());
            job.kernel = info.name;
            try_job(job);
        }
    }
    return check_summary();
}
