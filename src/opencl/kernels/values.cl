/* The arithmetic of one input type, and how its elements are read and written.
 *
 * The build gives INPUT_<type>, PART (the scalar that sums are made of), VECTOR_PARTS and FUSED. A `value` is one sum:
 * a part, or two for complex types. A `vector` is LANES values. Integer parts are unsigned, so that they wrap. */
#pragma OPENCL FP_CONTRACT OFF

#if defined(INPUT_f64) || defined(INPUT_c128)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define LITERAL(number) number
#else
#define LITERAL(number) number##f
#endif

#define INLINE static inline __attribute__((always_inline))
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

typedef PART part;
typedef JOIN(PART, VECTOR_PARTS) vector;

#if defined(INPUT_c64) || defined(INPUT_c128)
#define COMPLEX
#define LANES (VECTOR_PARTS / 2)
typedef JOIN(PART, 2) value;
#else
#define LANES VECTOR_PARTS
typedef PART value;
#endif

#if defined(INPUT_i8) || defined(INPUT_i32) || defined(INPUT_i64)
#define INTEGER
#endif

#if defined(INPUT_f16) || defined(INPUT_bf16)
#define HAS_NARROW
#endif

typedef union {
    vector whole;
    value lanes[LANES];
} lanes;

/* ---- Arithmetic ---- */

INLINE vector add_part_product(part a, vector b, vector sum) {
#if FUSED && !defined(INTEGER)
    return fma((vector)(a), b, sum);
#else
    return a * b + sum;
#endif
}

#ifdef COMPLEX
INLINE vector in_every_lane(value x) {
    vector result;
    result.even = x.x;
    result.odd = x.y;
    return result;
}

INLINE vector add_product(value a, vector b, vector sum) {
    vector b_times_i;
    b_times_i.even = -b.odd;
    b_times_i.odd = b.even;
    return add_part_product(a.y, b_times_i, add_part_product(a.x, b, sum));
}

/* A real factor scales each part alone: 0 times Inf must not come from an alpha of 1. */
INLINE vector add_scaled(value factor, vector x, vector sum) {
    return factor.y == 0 ? add_part_product(factor.x, x, sum) : add_product(factor, x, sum);
}
#define FIRST_LANE(x) ((x).s01)
#define ONE ((value)(1, 0))
#else
#define in_every_lane(x) ((vector)(x))
#define add_product add_part_product
#define add_scaled add_part_product
#define FIRST_LANE(x) ((x).s0)
#define ONE ((value)1)
#endif

/* ---- Elements. A caller's buffer is aligned to a part, and perhaps no further. ---- */

#define load_vector(address) JOIN(vload, VECTOR_PARTS)(0, (global const part *)(address))
#define store_vector(x, address) JOIN(vstore, VECTOR_PARTS)(x, 0, (global part *)(address))

INLINE long element_index(tm_cl_view view, int batch, long row, long column) {
    return view.offset + batch * view.batch_stride + row * view.row_stride + column * view.col_stride;
}

INLINE value load_wide(global const uchar *buffer, long index, int flags) {
#ifdef COMPLEX
    const value x = vload2(index, (global const part *)buffer);
    return (value)(x.x, flags & TM_CL_CONJUGATE ? -x.y : x.y);
#else
    return ((global const value *)buffer)[index];
#endif
}

INLINE value load_input(global const uchar *buffer, long index, int flags) {
#if defined(INPUT_f16)
    return vload_half(index, (global const half *)buffer);
#elif defined(INPUT_bf16)
    return as_float((uint)((global const ushort *)buffer)[index] << 16);
#elif defined(INPUT_i8)
    const uint sign = flags & TM_CL_SIGNED ? 128 : 0;
    return (buffer[index] ^ sign) - sign;
#else
    return load_wide(buffer, index, flags);
#endif
}

/* An element of C or of the bias. */
INLINE value load_addend(global const uchar *buffer, long index, int flags) {
#ifdef HAS_NARROW
    if (flags & TM_CL_NARROW) return load_input(buffer, index, flags);
#endif
    return load_wide(buffer, index, flags);
}

INLINE void store_result(value x, global uchar *buffer, long index, int flags) {
#if defined(INPUT_f16)
    if (flags & TM_CL_NARROW) {
        vstore_half_rte(x, index, (global half *)buffer);
        return;
    }
#elif defined(INPUT_bf16)
    if (flags & TM_CL_NARROW) {
        const uint bits = as_uint(x), to_nearest_even = bits + 0x7fff + (bits >> 16 & 1);
        ((global ushort *)buffer)[index] = (isnan(x) ? bits | 0x400000 : to_nearest_even) >> 16;
        return;
    }
#endif
#ifdef COMPLEX
    vstore2(x, index, (global part *)buffer);
#else
    ((global value *)buffer)[index] = x;
#endif
}
