/* A wrong quantised call is refused with its field and value, and writes nothing. */
#include "check.h"

static _Alignas(16) uint8_t values[16], zeros[16];
static _Alignas(16) float scales[8], d[8], x[4];

static void reset(void) {
    memset(values, 2, sizeof values);
    memset(zeros, 1, sizeof zeros);
    for (int at = 0; at < 8; at++) scales[at] = 0.5F, d[at] = 7;
}

static bool nothing_is_written(void) {
    bool same = values[0] == 2 && values[3] == 2;
    for (int at = 0; at < 8; at++) same &= d[at] == 7 && scales[at] == 0.5F;
    return same;
}

static tilemm_problem scaled(tilemm_type type) {
    reset();
    tilemm_problem p = tilemm_product(2, 2, 2, tilemm_by_rows(values, type, 2), tilemm_by_rows(values, type, 2),
                                      tilemm_by_rows(d, TILEMM_F32, 2));
    p.a_scaling = tilemm_scales(tilemm_by_rows(scales, TILEMM_F32, 1), 1, 0);
    return p;
}

/* The last arguments change the good problem `p`. */
#define FAILS(type, status, words, ...)                                                                                \
    do {                                                                                                               \
        tilemm_problem p = scaled(TILEMM_##type);                                                                      \
        __VA_ARGS__;                                                                                                   \
        CHECK_STATUS(tilemm_gemm(NULL, &p), TILEMM_ERROR_##status, words);                                             \
        CHECK(nothing_is_written());                                                                                   \
    } while (0)
#define REFUSED(type, words, ...) FAILS(type, ARGUMENT, words, __VA_ARGS__)

static void products(void) {
    tilemm_problem good = scaled(TILEMM_I8);
    good.a_scaling.zero = tilemm_by_rows(zeros, TILEMM_I8, 1);
    CHECK_OK(tilemm_gemm(NULL, &good));
    CHECK_NEAR(d[3], 2 * (2 - 1) * 0.5 * 2, 0);

    REFUSED(F32, "a_scaling is set, but a.type is f32", (void)p);
    REFUSED(E4M3, "b.type is i8, but a.type is e4m3", p.b.type = TILEMM_I8);
    REFUSED(I8, "a_scaling is set, but a.type is bf16", p.a.type = TILEMM_BF16);
    REFUSED(I8, "it must be b, so transpose the product", p.b.type = TILEMM_BF16);
    REFUSED(I8, "a packed operand can only be b", p.a.flags = TILEMM_PACKED);
    REFUSED(U8, "b.flags has TILEMM_FOUR_BITS, but b.type is u8", p.b.flags = TILEMM_FOUR_BITS);
    REFUSED(I8, "not as tilemm_pack made it for a k of 2", p.b.flags = TILEMM_FOUR_BITS | TILEMM_PACKED);
    REFUSED(E4M3, "d.type is e4m3, but with e4m3 inputs it must be bf16 or f16 or f32", p.d.type = TILEMM_E4M3);
    REFUSED(I8, "d.type is i32, but with scaled i8 inputs", p.d.type = TILEMM_I32);
    REFUSED(I8, "d.type is f32, but with i8 inputs it must be i32", p.a_scaling = (tilemm_scaling){0});
    REFUSED(I8, "modulus is 7", p.modulus = 7);
    REFUSED(I8, "a_scaling.scale.type is bf16; it must be f32", p.a_scaling.scale.type = TILEMM_BF16);
    REFUSED(I8, "a_scaling.scale.type is 99", p.a_scaling.scale.type = 99);
    REFUSED(I8, "a_scaling.scale.type is 0 (absent), but its data", p.a_scaling.scale.type = 0);
    REFUSED(I8, "a_scaling.scale.flags is 0x8", p.a_scaling.scale.flags = TILEMM_POINTERS);
    REFUSED(I8, "a_scaling.scale.data is NULL", p.a_scaling.scale.data = NULL);
    REFUSED(I8, "must be aligned to 4 bytes", p.a_scaling.scale.data = values + 1);
    REFUSED(I8, "a_scaling.scale.row_stride is", p.a_scaling.scale.row_stride = INT64_MAX);
    REFUSED(I8, "blocks of 1 x -128", p.a_scaling.block_cols = -128);
    REFUSED(I8, "but b_scaling.block_cols is set", p.b_scaling.block_cols = 1);
    REFUSED(I8, "but b_scaling.zero is set", p.b_scaling.zero = tilemm_by_rows(zeros, TILEMM_I8, 0));
    REFUSED(U8, "a_scaling.zero.type is i8; it must be u8", p.a_scaling.zero = tilemm_by_rows(zeros, TILEMM_I8, 0));
    REFUSED(E5M2, "e5m2 values take no zero points", p.a_scaling.zero = tilemm_by_rows(zeros, TILEMM_I8, 0));
    REFUSED(E2M1, "e2m1 multiplies only as b", (void)p);
    REFUSED(E8M0, "a.type is e8m0, which is only for the scales", (void)p);
    REFUSED(E2M1, "e2m1 values need e8m0 scales", p.a.type = TILEMM_BF16, p.a_scaling = (tilemm_scaling){0});
    REFUSED(E2M1, "b_scaling.scale.type is f32; it must be e8m0", p.a.type = TILEMM_BF16, p.b_scaling = p.a_scaling,
            p.a_scaling = (tilemm_scaling){0});
    REFUSED(I8, "overlaps a_scaling.scale", p.a_scaling.scale.data = d + 3);
    REFUSED(I8, "overlaps a_scaling.scale", p.workspace = scales + 1, p.workspace_bytes = 4);
    REFUSED(E4M3, "neither side may pass 2^29", p.k = INT64_C(1) << 30);
    REFUSED(I8, "alpha is 1+1i", p.alpha = tilemm_complex(1, 1));
    FAILS(I8, UNSUPPORTED, "takes no TILEMM_POINTERS, alpha_pointer", p.alpha_pointer = scales);

    good = scaled(TILEMM_E4M3);
    CHECK_STATUS(tilemm_level3(NULL, TILEMM_GEMMT, TILEMM_LOWER, &good), TILEMM_ERROR_ARGUMENT, "a.type is e4m3");
}

#define NOT_QUANTISED(words, ...)                                                                                      \
    do {                                                                                                               \
        reset();                                                                                                       \
        tilemm_quantization q = {sizeof q,                                                                             \
                                 0,                                                                                    \
                                 2,                                                                                    \
                                 2,                                                                                    \
                                 1,                                                                                    \
                                 tilemm_by_rows(x, TILEMM_F32, 2),                                                     \
                                 tilemm_by_rows(values, TILEMM_E4M3, 2),                                               \
                                 tilemm_scales(tilemm_by_rows(scales, TILEMM_F32, 1), 1, 0)};                          \
        __VA_ARGS__;                                                                                                   \
        CHECK_STATUS(tilemm_quantize(NULL, &q), TILEMM_ERROR_ARGUMENT, words);                                         \
        CHECK(nothing_is_written());                                                                                   \
    } while (0)

static void quantizations(void) {
    CHECK_STATUS(tilemm_quantize(NULL, NULL), TILEMM_ERROR_ARGUMENT, "quantization is NULL");
    NOT_QUANTISED("quantization.size is 0", q.size = 0);
    NOT_QUANTISED("reserved is 1", q.reserved = 1);
    NOT_QUANTISED("are 2, -2 and 1", q.cols = -2);
    NOT_QUANTISED("x.type is f64; it must be f32, f16 or bf16", q.x.type = TILEMM_F64);
    NOT_QUANTISED("values.type is u8; it must be e4m3, e5m2, e2m1 or i8", q.values.type = TILEMM_U8);
    NOT_QUANTISED("blocks of 1 x 0, but e2m1 takes 1 x 32", q.values.type = TILEMM_E2M1);
    NOT_QUANTISED("values.flags is 0x1", q.values.flags = TILEMM_CONJUGATE);
    NOT_QUANTISED("the scales need a place", q.scaling = (tilemm_scaling){0});
    NOT_QUANTISED("makes no zero points", q.scaling.zero = tilemm_by_rows(zeros, TILEMM_I8, 0));
    NOT_QUANTISED("x.data is NULL", q.x.data = NULL);
    NOT_QUANTISED("overlaps x", q.x.data = scales);
    NOT_QUANTISED("values overlaps itself", q.values.row_stride = 1);
    NOT_QUANTISED("scaling.scale overlaps itself", q.scaling.scale.row_stride = 0);
}

#define NOT_PACKED(status, words, ...)                                                                                 \
    do {                                                                                                               \
        reset();                                                                                                       \
        tilemm_packing q = {sizeof q, 0, 2, 2, tilemm_by_rows(values, TILEMM_I8, 2), memory, .bytes = sizeof memory};  \
        __VA_ARGS__;                                                                                                   \
        CHECK_STATUS(tilemm_pack(NULL, &q), TILEMM_ERROR_##status, words);                                             \
        CHECK(!q.packed.type);                                                                                         \
    } while (0)

static void packings(void) {
    _Alignas(16) char memory[256];
    NOT_PACKED(ARGUMENT, "packing.size is 0", q.size = 0);
    NOT_PACKED(ARGUMENT, "accuracy is 9", q.accuracy = 9);
    NOT_PACKED(ARGUMENT, "k is -1", q.k = -1);
    NOT_PACKED(ARGUMENT, "b.type is 0", q.b.type = 0);
    NOT_PACKED(ARGUMENT, "b.flags is 0x20", q.b.flags = TILEMM_PACKED);
    NOT_PACKED(ARGUMENT, "b.data is NULL", q.b.data = NULL);
    NOT_PACKED(ARGUMENT, "aligned to 16 bytes", q.memory = memory + 8, q.bytes = 200);
    NOT_PACKED(ARGUMENT, "overlaps b", q.b.data = memory + 8);
    NOT_PACKED(ARGUMENT, "b holds -9", q.b.flags = TILEMM_FOUR_BITS, values[3] = (uint8_t)-9);
    NOT_PACKED(ARGUMENT, "b holds the byte 200, but an e2m1", q.b.type = TILEMM_E2M1, values[3] = 200);
    NOT_PACKED(ARGUMENT, "batch is -1", q.batch = -1);
    NOT_PACKED(MEMORY, "bytes is 8, but the packed B needs", q.bytes = 8);
}

static void opencl_refuses(void) {
    tilemm_queue *queue = NULL;
    if (tilemm_open("opencl", &queue) != TILEMM_OK) return; /* tests/opencl reports a missing driver */
    const tilemm_problem p = scaled(TILEMM_I8);
    CHECK_STATUS(tilemm_gemm(queue, &p), TILEMM_ERROR_UNSUPPORTED, "opencl takes no FP8 and no scales");
    CHECK(nothing_is_written());
    tilemm_close(queue);
}

int main(void) {
    products();
    quantizations();
    packings();
    opencl_refuses();
    return check_summary();
}
