/* A wrong call with groups, rows by index or a gate is refused with its field and value, and writes nothing. */
#include "check.h"
#include "core/mock.h"

static const float a[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, b[12] = {1, 0, 0, 1, 2, 0, 0, 2, 3, 0, 0, 3};
static const float ones[12] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
static float d[24];
static int32_t ends[3], rows[4];

/* 4 x 2 x 2, in groups of one row, none and two. */
static tilemm_problem grouped(void) {
    for (int at = 0; at < 24; at++) d[at] = 7;
    memcpy(ends, (int32_t[]){1, 1, 3}, sizeof ends);
    memcpy(rows, (int32_t[]){5, 0, 5, 2}, sizeof rows);
    tilemm_problem p = tilemm_product(4, 2, 2, tilemm_by_rows(a, TILEMM_F32, 2), tilemm_by_rows(b, TILEMM_F32, 2),
                                      tilemm_by_rows(d, TILEMM_F32, 2));
    p.batch = 3;
    p.b.batch_stride = 4;
    p.ends = ends;
    return p;
}

static void pick_rows(tilemm_problem *p) { p->rows = rows, p->a_rows = 6; }

static void cut_k(tilemm_problem *p) {
    p->flags = TILEMM_GROUPS_ALONG_K;
    p->b.batch_stride = 0;
    p->d.batch_stride = 8;
    ends[2] = 2;
}

static void quantise(tilemm_problem *p) {
    p->a.type = p->b.type = TILEMM_I8;
    p->a_scaling = tilemm_scales(tilemm_by_rows(ones, TILEMM_F32, 2), 1, 1);
}

static void drop_groups(tilemm_problem *p) { p->ends = NULL, p->batch = 1; }

/* The first eight elements are these, and the rest untouched. */
static bool d_is(const float *wanted) {
    bool same = true;
    for (int at = 0; at < 24; at++) same &= d[at] == (wanted && at < 8 ? wanted[at] : 7);
    return same;
}

/* The last arguments change the good problem `p`. */
#define GIVES(call, status, words, wanted, ...)                                                                        \
    do {                                                                                                               \
        tilemm_problem p = grouped();                                                                                  \
        __VA_ARGS__;                                                                                                   \
        CHECK_STATUS(call, status, words);                                                                             \
        CHECK(d_is(wanted));                                                                                           \
    } while (0)
#define REFUSED(words, ...) GIVES(tilemm_gemm(NULL, &p), TILEMM_ERROR_ARGUMENT, words, NULL, __VA_ARGS__)
#define UNSUPPORTED(call, words, ...) GIVES(call, TILEMM_ERROR_UNSUPPORTED, words, NULL, __VA_ARGS__)
#define ACCEPTED(wanted, ...) GIVES(tilemm_gemm(NULL, &p), TILEMM_OK, "", wanted, __VA_ARGS__)

static void good_calls(void) {
    const float by_groups[] = {1, 2, 9, 12, 15, 18, 0, 0}, picked[] = {11, 12, 3, 6, 33, 36, 0, 0};
    const float zeros[8] = {0};
    ACCEPTED(by_groups, (void)p);
    ACCEPTED(picked, pick_rows(&p));
    ACCEPTED(zeros, p.batch = 0);
    ACCEPTED(zeros, pick_rows(&p), rows[0] = -1, p.alpha = tilemm_real(0));
    ACCEPTED(NULL, p.m = 0, p.a_rows = 6);
    /* A program that was built before these fields has other bytes there. */
    ACCEPTED(a, p.batch = 1, p.gate = 99, p.size = offsetof(tilemm_problem, ends));
}

static void groups(void) {
    REFUSED("ends[0] is -1; it cannot be negative", ends[0] = -1);
    REFUSED("ends[2] is 0, below ends[1], which is 1", ends[2] = 0);
    REFUSED("ends[2] is 5, but m is 4", ends[2] = 5);
    REFUSED("ends[2] is 3, but k is 2", cut_k(&p), ends[2] = 3);
    REFUSED("TILEMM_GROUPS_ALONG_K, but ends is NULL", cut_k(&p), p.ends = NULL);
    REFUSED("m is 2147483648, but ends has 32 bits", p.m = INT64_C(1) << 31);
    REFUSED("a.batch_stride is 1, but groups of rows share one a", p.a.batch_stride = 1);
    REFUSED("d.batch_stride is 8, but groups of rows", p.d.batch_stride = 8);
    REFUSED("b.batch_stride is 4, but groups along k", cut_k(&p), p.b.batch_stride = 4);
    REFUSED("d overlaps itself", cut_k(&p), p.d.batch_stride = 0);
    REFUSED("a_scaling.scale.batch_stride is 1", quantise(&p), p.a_scaling.scale.batch_stride = 1);
    REFUSED("a_scaling.scale.batch_stride is 1", quantise(&p), cut_k(&p), p.a_scaling.scale.batch_stride = 1);
    REFUSED("b_scaling.scale.batch_stride is 1", cut_k(&p), p.b.type = TILEMM_E2M1,
            p.b_scaling = tilemm_scales(tilemm_by_rows(ones, TILEMM_E8M0, 0), 0, 0),
            p.b_scaling.scale.batch_stride = 1);
    REFUSED("must be aligned to 4 bytes", p.ends = (const int32_t *)((const char *)ends + 1));
    REFUSED("overlaps ends", p.ends = (const int32_t *)d + 7);
    REFUSED("overlaps ends", p.workspace = ends + 2, p.workspace_bytes = 4);
    REFUSED("modulus is 7, but a product with ends", p.a.type = p.b.type = p.d.type = TILEMM_I32, p.modulus = 7);
}

static void picked_rows(void) {
    REFUSED("rows[3] is 6, but a has rows 0 to 5", pick_rows(&p), rows[3] = 6);
    REFUSED("rows[0] is -1", pick_rows(&p), rows[0] = -1);
    REFUSED("a_rows is 0", p.rows = rows);
    REFUSED("a_rows is 2147483648", pick_rows(&p), p.a_rows = INT64_C(1) << 31);
    REFUSED("a_rows is 6, but rows is NULL", p.a_rows = 6);
    REFUSED("groups along k take none", pick_rows(&p), cut_k(&p));
    REFUSED("overlaps rows", pick_rows(&p), p.rows = (const int32_t *)d);
    REFUSED("d overlaps a", pick_rows(&p), p.a.data = d, p.d.offset = 10); /* in a row past the m-th */
}

static void gates(void) {
    REFUSED("gate is 3, which is not a tilemm_gate", p.gate = 3);
    REFUSED("reserved is 1", p.reserved = 1);
    REFUSED("i32 products take none", p.gate = TILEMM_GATE_HALVES, p.a.type = p.b.type = p.d.type = TILEMM_I32);
    REFUSED("c64 products take none", p.gate = TILEMM_GATE_HALVES, p.a.type = p.b.type = p.d.type = TILEMM_C64);
    REFUSED("d overlaps c", p.gate = TILEMM_GATE_HALVES, p.n = 1, p.c = p.d, p.beta = tilemm_real(1));
}

static void other_ways(void) {
    tilemm_estimate_info estimate = {.size = sizeof estimate};
    tilemm_queue *without_passes = mock_open(false);
    UNSUPPORTED(tilemm_gemm(NULL, &p), "ends is set, so the product takes no TILEMM_POINTERS", p.alpha_pointer = ones);
    UNSUPPORTED(tilemm_gemm(NULL, &p), "", p.kernel = "cpu_portable_f64");
    UNSUPPORTED(tilemm_estimate(&p, &estimate), "takes no ends, rows or gate", (void)p);
    UNSUPPORTED(tilemm_gemm(without_passes, &p), "use CUDA or the CPU", (void)p);
    UNSUPPORTED(tilemm_gemm(without_passes, &p), "rows is set", drop_groups(&p), pick_rows(&p));
    UNSUPPORTED(tilemm_gemm(without_passes, &p), "gate is set", drop_groups(&p), p.n = 1, p.gate = TILEMM_GATE_HALVES);
    GIVES(tilemm_level3(NULL, TILEMM_GEMMT, TILEMM_LOWER, &p), TILEMM_ERROR_ARGUMENT, "takes no ends, rows or gate",
          NULL, p.m = 2);
    tilemm_close(without_passes);
}

int main(void) {
    good_calls();
    groups();
    picked_rows();
    gates();
    other_ways();
    return check_summary();
}
