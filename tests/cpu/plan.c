/* What the planner promises, on machines that this one need not be. */
#include "check.h"
#include "jobs.h"

static const tm_machine plain = {0, 256 << 10};
#if defined(__x86_64__)
static const tm_machine best = {TM_CPU_AVX2 | TM_CPU_AVX512 | TM_CPU_AVX512_VNNI | TM_CPU_AVX512_BF16, 2 << 20};
#else
static const tm_machine best = {TM_CPU_NEON, 2 << 20};
#endif

static tm_cpu_plan plan_of(tm_job job, const tm_machine *machine, int threads) {
    tm_cpu_plan plan;
    job.threads = threads;
    REQUIRE(tm_cpu_make_plan(&job, NULL, machine, false, &plan) == TILEMM_OK);
    return plan;
}

static void expect_kernel(uint32_t features, tilemm_type type, tilemm_accuracy accuracy, const char *name) {
    tm_job job = job_of(type, 500, 500, 500, "NN");
    job.accuracy = accuracy;
    const char *chosen = plan_of(job, &(tm_machine){features, 1 << 20}, 1).kernel->name;
    CHECK_THAT(strcmp(chosen, name) == 0, "chose %s, not %s", chosen, name);
}

static void chooses_the_widest_instructions(void) {
    expect_kernel(0, TILEMM_F32, TILEMM_ACCURACY_DEFAULT, "cpu_portable_f32");
#if defined(__x86_64__)
    expect_kernel(TM_CPU_AVX2, TILEMM_C128, TILEMM_ACCURACY_DEFAULT, "cpu_avx2_c128");
    expect_kernel(TM_CPU_AVX2 | TM_CPU_AVX512, TILEMM_BF16, TILEMM_ACCURACY_DEFAULT, "cpu_avx512_bf16");
    expect_kernel(TM_CPU_AVX2 | TM_CPU_AVX512, TILEMM_U8, TILEMM_ACCURACY_DEFAULT, "cpu_avx2_i8");
    expect_kernel(best.features, TILEMM_U8, TILEMM_ACCURACY_DEFAULT, "cpu_avx512vnni_i8");
    expect_kernel(best.features, TILEMM_BF16, TILEMM_ACCURACY_DEFAULT, "cpu_avx512bf16_bf16");
    expect_kernel(best.features, TILEMM_BF16, TILEMM_ACCURACY_STRICT, "cpu_avx512_bf16");
    expect_kernel(best.features | TM_CPU_SLOW_BF16, TILEMM_BF16, TILEMM_ACCURACY_DEFAULT, "cpu_avx512_bf16");
#elif defined(__aarch64__)
    expect_kernel(TM_CPU_NEON, TILEMM_F64, TILEMM_ACCURACY_DEFAULT, "cpu_neon_f64");
#endif
}

static void explains_refusals(void) {
    tm_cpu_plan plan;
    tm_job job = job_of(TILEMM_BF16, 8, 8, 8, "NN");
    job.kernel = "cpu_portable_bf16_dots";
    CHECK_STATUS(tm_cpu_make_plan(&job, NULL, &best, false, &plan), TILEMM_ERROR_ARGUMENT, "cpu_portable_bf16_dots");
    job.kernel = "cpu_portable_f64";
    CHECK_STATUS(tm_cpu_make_plan(&job, NULL, &best, false, &plan), TILEMM_ERROR_UNSUPPORTED, "a.type bf16");
#if defined(__x86_64__)
    job.kernel = "cpu_avx512bf16_bf16";
    CHECK_STATUS(tm_cpu_make_plan(&job, NULL, &plain, false, &plan), TILEMM_ERROR_UNSUPPORTED, "this CPU lacks");
    job.accuracy = TILEMM_ACCURACY_STRICT;
    CHECK_STATUS(tm_cpu_make_plan(&job, NULL, &best, false, &plan), TILEMM_ERROR_UNSUPPORTED, "subnormals");
#endif
}

static void leaves_small_and_skinny_products_unpacked(void) {
    const tm_job jobs[] = {job_of(TILEMM_F32, 48, 48, 48, "NN"), job_of(TILEMM_F64, 40, 32, 50, "TN"),
                           job_of(TILEMM_F32, 1, 5001, 3001, "NT"), job_of(TILEMM_F64, 3, 4000, 3000, "NN"),
                           job_of(TILEMM_C64, 100000, 32, 40, "NN")};
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        const tm_cpu_plan plan = plan_of(jobs[i], &best, 1);
        CHECK_THAT(tm_scratch_per_thread(&plan) == 0, "job %zu packs", i);
    }
}

static void follows_few_rows_of_b_for_a_narrow_tile(void) {
#if defined(__x86_64__)
    const tm_machine narrow = {TM_CPU_AVX2, 512 << 10};
    const tm_cpu_plan vector = plan_of(job_of(TILEMM_F32, 1, 4096, 4096, "NN"), &narrow, 1);
    const tm_cpu_plan tiles = plan_of(job_of(TILEMM_F32, 16, 4096, 4096, "NN"), &narrow, 1);
    CHECK(vector.streams_b && tiles.streams_b && vector.depth < tiles.depth);
#endif
}

static void packs_a_stream_whose_rows_share_cache_sets(void) {
#if defined(__x86_64__)
    const tm_machine narrow = {TM_CPU_AVX2, 512 << 10};
    CHECK_EQUAL(plan_of(job_of(TILEMM_F32, 8, 3000, 2000, "NN"), &narrow, 1).b_packing, TM_IN_PLACE);
    CHECK_EQUAL(plan_of(job_of(TILEMM_F32, 8, 4096, 2000, "NN"), &narrow, 1).b_packing, TM_AS_PANELS);
    const tm_cpu_plan few_columns = plan_of(job_of(TILEMM_F32, 3000, 48, 2000, "TN"), &narrow, 1);
    CHECK(few_columns.streams_a && few_columns.a_packing == TM_IN_PLACE);
#endif
}

static void keeps_short_rows_of_d_to_one_thread(void) {
    for (int64_t n = 100; n <= 400; n += 75) {
        const tm_cpu_plan plan = plan_of(job_of(TILEMM_F64, 300, n, 16, "NN"), &best, 2);
        CHECK_EQUAL(plan.threads, 2);
        CHECK_EQUAL(plan.transposed ? plan.row_parts : plan.col_parts, 1);
    }
}

static void uses_threads_where_they_help(void) {
    CHECK_EQUAL(plan_of(job_of(TILEMM_F32, 32, 32, 32, "NN"), &best, 64).threads, 1);
    CHECK_EQUAL(plan_of(job_of(TILEMM_F64, 1, 100, 100, "NT"), &best, 64).threads, 1);
    CHECK_EQUAL(plan_of(job_of(TILEMM_F32, 1, 20000, 5000, "NT"), &best, 16).threads, 16);
    for (int threads = 1; threads <= 64; threads++)
        CHECK_EQUAL(plan_of(job_of(TILEMM_F64, 3000, 3000, 3000, "NN"), &best, threads).threads, threads);
    tm_job batched = job_of(TILEMM_F32, 16, 16, 16, "NN");
    batched.batch = batched.whole_batch = 100000;
    CHECK_EQUAL(plan_of(batched, &best, 16).threads, 16);
}

static int64_t any_size(void) { return 1 + draw((int64_t)1 << draw(29)); }

static bool has_same_arithmetic(tm_cpu_plan x, tm_cpu_plan y) {
    return x.kernel == y.kernel && x.dot == y.dot && x.depth == y.depth;
}

static void holds_for_any_size(void) {
    for (int trial = 0; trial < 100000; trial++) {
        tm_job job = job_of(any_type(), any_size(), any_size(), any_size(), any_layout());
        if (tm_is_integer(job.a.type) && draw(2)) job.modulus = 2 + ((uint64_t)draw(1 << 30) << draw(33));
        const tm_machine *machine = draw(2) ? &best : &plain;
        const tm_cpu_plan plan = plan_of(job, machine, 1 + (int)draw(100));
        tm_cpu_plan frugal;
        REQUIRE(tm_cpu_make_plan(&job, NULL, machine, true, &frugal) == TILEMM_OK);
        REQUIRE(tm_scratch_per_thread(&plan) <= 8 << 20);
        REQUIRE(tm_scratch_per_thread(&frugal) <= 400 << 10);
        REQUIRE(has_same_arithmetic(plan, frugal));
        if (job.modulus) continue; /* every route is exact */

        tm_job panel = job;
        panel.m = 1 + draw(job.m);
        panel.n = 1 + draw(job.n);
        REQUIRE(has_same_arithmetic(plan, plan_of(panel, machine, 1)));

        job.batch_invariant = true;
        tm_job other = job_of((tilemm_type)job.a.type, any_size(), job.n, job.k, any_layout());
        other.batch_invariant = true;
        REQUIRE(has_same_arithmetic(plan_of(job, machine, 1), plan_of(other, machine, 1)));
    }
}

/* Each job differs from the one before in a single thing, if at all. */
static void the_kept_plan_is_never_stale(void) {
    static _Alignas(TM_MAX_VECTOR_BYTES) char memory[TM_MAX_VECTOR_BYTES];
    tm_job job = job_of(TILEMM_F32, 1, 1, 1, "NN");
    for (int trial = 0; trial < 20000; trial++) {
        tilemm_matrix *matrix = (tilemm_matrix *[]){&job.a, &job.b, &job.d}[draw(3)];
        const int64_t size = 1 + draw((int64_t)1 << draw(12));
        switch (draw(12)) {
        case 0: job = job_of(any_type(), size, 1 + draw(2000), 1 + draw(2000), any_layout()); break;
        case 1: job.m = job.whole_m = size; break;
        case 2: job.n = job.whole_n = size; break;
        case 3: job.k = size; break;
        case 4: job.batch = size; break;
        case 5: *matrix = tilemm_transposed(*matrix); break;
        case 6: job.b.data = memory + draw(4) * 16; break;
        case 7: job.threads = 1 + (int)draw(8); break;
        case 8: job.batch_invariant = !job.batch_invariant; break;
        case 9: job.modulus = tm_is_integer(job.a.type) ? 2 + (uint64_t)(size * size) : 0; break;
        case 10: job.accuracy = (tilemm_accuracy)draw(2); break;
        default: break;
        }
        const tm_cpu_plan *usual;
        REQUIRE(tm_cpu_usual_plan(&job, &usual) == TILEMM_OK);
        const tm_cpu_plan kept = *usual, fresh = plan_of(job, tm_this_machine(), job.threads);
        REQUIRE(has_same_arithmetic(kept, fresh) && kept.transposed == fresh.transposed &&
                kept.threads == fresh.threads);
        REQUIRE(kept.a_packing == fresh.a_packing && kept.b_packing == fresh.b_packing);
        REQUIRE(tm_scratch_per_thread(&kept) == tm_scratch_per_thread(&fresh));
    }
}

int main(void) {
    chooses_the_widest_instructions();
    explains_refusals();
    leaves_small_and_skinny_products_unpacked();
    follows_few_rows_of_b_for_a_narrow_tile();
    packs_a_stream_whose_rows_share_cache_sets();
    uses_threads_where_they_help();
    keeps_short_rows_of_d_to_one_thread();
    holds_for_any_size();
    the_kept_plan_is_never_stale();
    return check_summary();
}
