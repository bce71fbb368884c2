// What the CUDA and OpenCL run-times share: 16-bit floats, atomics, and shared and private arrays.
// All of it is instrumented like the kernel; an access made here is charged to the kernel's line that led to it.
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "start.hpp"

extern "C" void __tsan_read_range(void *, long);
extern "C" void __tsan_write_range(void *, long);

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

namespace explain {

template <class To, class From> To bits_as(From from) {
    static_assert(sizeof(To) <= sizeof(From), "the two types differ in size");
    To to;
    __builtin_memcpy((void *)&to, &from, sizeof to);
    return to;
}

// A 16-bit float with this many fraction bits: 10 for half, 7 for bfloat16. Arithmetic goes through float.
template <int Fraction> struct small_float {
    static constexpr int bias = (1 << (14 - Fraction)) - 1, infinity = (2 * bias + 1) << Fraction;
    uint16_t bits;

    small_float() = default;
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> small_float(T number) {
        const double value = number, size = fabs(value);
        int magnitude = value != value ? 0x7fff : size > FLT_MAX ? infinity : 0;
        if (!magnitude && size > 0) {
            const int exponent = ilogb(size) > 1 - bias ? ilogb(size) : 1 - bias;
            magnitude = ((exponent + bias - 1) << Fraction) + (int)nearbyint(ldexp(size, Fraction - exponent));
            if (magnitude > infinity) magnitude = infinity;
        }
        bits = magnitude | (__builtin_signbit(value) ? 0x8000 : 0);
    }
    operator float() const {
        const int raw = bits, exponent = (raw & 0x7fff) >> Fraction, fraction = raw & ((1 << Fraction) - 1);
        const float size = exponent > 2 * bias ? (fraction ? NAN : INFINITY)
                           : exponent          ? ldexpf(fraction | 1 << Fraction, exponent - bias - Fraction)
                                               : ldexpf(fraction, 1 - bias - Fraction);
        return raw >> 15 ? -size : size;
    }
    small_float &operator+=(float other) { return *this = *this + other; }
    small_float &operator-=(float other) { return *this = *this - other; }
    small_float &operator*=(float other) { return *this = *this * other; }
    small_float &operator/=(float other) { return *this = *this / other; }
};

template <class T, class Change> T atomic(volatile T *pointer, Change change) {
    EXPLAIN_PORT->access((uintptr_t)pointer, sizeof(T), EXPLAIN_STORE | EXPLAIN_ATOMIC,
                         (uintptr_t)__builtin_return_address(0));
    T before;
    EXPLAIN_PORT->copy_unseen(&before, (const void *)pointer, sizeof(T));
    const T after = change(before);
    EXPLAIN_PORT->copy_unseen((void *)pointer, &after, sizeof(T));
    return before;
}

#define EXPLAIN_ATOMIC_FUNCTION(name, result)                                                                          \
    template <class T, class U> T name(volatile T *pointer, U operand) {                                               \
        const T value = operand;                                                                                       \
        return explain::atomic(pointer, [&](T old) -> T { return result; });                                           \
    }

template <class T> T &declare(const void *tag, const char *name, int space, long flat_columns) {
    using element = std::remove_all_extents_t<T>;
    constexpr int rank = std::rank_v<T>;
    size_t bytes = 0, columns = 0;
    if constexpr (rank == 0 || std::extent_v < T >> 0) bytes = sizeof(T);
    if constexpr (rank > 0) columns = rank > 1 ? std::extent_v<T, rank - 1> : flat_columns;
    return *(T *)EXPLAIN_PORT->declare(tag, name, __PRETTY_FUNCTION__, space, bytes, sizeof(element), columns);
}

template <class T> T &guard(T &array, const char *name) {
    if (!std::is_trivially_copyable_v<T>) return array;
    return *(T *)EXPLAIN_PORT->guard((void *)&array, sizeof(T), sizeof(std::remove_all_extents_t<T>), name);
}

inline void bound_threads(unsigned most, unsigned = 0, unsigned = 0) { EXPLAIN_PORT->bound_block(most, {}); }
inline void require_block(unsigned x, unsigned y, unsigned z) { EXPLAIN_PORT->bound_block(0, {x, y, z}); }
inline void refuse(const char *why) { EXPLAIN_PORT->refuse(why); }

EXPLAIN_KIND(small_float<10>, EXPLAIN_FLOAT)
EXPLAIN_KIND(small_float<7>, EXPLAIN_BFLOAT)

} // namespace explain

// The kernel's memcpy and memset are renamed to these, as the C library's are not instrumented.
inline void *explain_memcpy(void *to, const void *from, size_t bytes) {
    __tsan_read_range((void *)from, bytes);
    __tsan_write_range(to, bytes);
    return EXPLAIN_PORT->copy_unseen(to, from, bytes);
}
inline void *explain_memset(void *to, int value, size_t bytes) {
    __tsan_write_range(to, bytes);
    return memset(to, value, bytes);
}
namespace std {
using ::explain_memcpy;
using ::explain_memset;
} // namespace std

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
template <class A, class B> constexpr std::common_type_t<A, B> min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> constexpr std::common_type_t<A, B> max(A a, B b) { return a < b || a != a ? b : a; }
