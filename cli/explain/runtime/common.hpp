// What the CUDA and OpenCL run-times share: 16-bit floats, atomics, shared arrays, and binding the kernel's arguments.
// All of it is instrumented like the kernel; an access made here is charged to the kernel's line that led to it.
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <type_traits>

#include "port.h"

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

template <class T> T &declare(const void *tag, const char *name, int space) {
    using element = std::remove_all_extents_t<T>;
    constexpr int rank = std::rank_v<T>;
    size_t bytes = 0, columns = 0;
    if constexpr (rank == 0 || std::extent_v < T >> 0) bytes = sizeof(T);
    if constexpr (rank > 1) columns = std::extent_v<T, rank - 1>;
    return *(T *)EXPLAIN_PORT->declare(tag, name, __PRETTY_FUNCTION__, space, bytes, sizeof(element), columns);
}

// Vector types name their scalar as `explain_scalar`.
template <class T, class = void> struct scalar_of { using type = T; };
template <class T> struct scalar_of<T, std::void_t<typename T::explain_scalar>> {
    using type = typename T::explain_scalar;
};

template <class Parameter> explain_type describe() {
    using target = std::remove_cv_t<std::remove_all_extents_t<std::remove_pointer_t<Parameter>>>;
    using value = std::conditional_t<std::is_void_v<target>, char, target>;
    using scalar = typename scalar_of<value>::type;
    const bool is_whole = std::is_integral_v<scalar> || std::is_enum_v<scalar>;
    const int kind = std::is_void_v<target>                    ? EXPLAIN_OPAQUE
                     : std::is_same_v<scalar, small_float<7>>  ? EXPLAIN_BFLOAT
                     : std::is_same_v<scalar, small_float<10>> ? EXPLAIN_FLOAT
                     : std::is_floating_point_v<scalar>        ? EXPLAIN_FLOAT
                     : std::is_unsigned_v<scalar>              ? EXPLAIN_UNSIGNED
                     : is_whole                                ? EXPLAIN_SIGNED
                                                               : EXPLAIN_OPAQUE;
    return {std::is_pointer_v<Parameter>, kind, sizeof(scalar), sizeof(value)};
}

// One item of --args, and a list of them in braces, which fills a struct.
template <int Index> struct argument {
    template <class T> static T as() {
        alignas(T) char value[sizeof(T)] = {};
        EXPLAIN_PORT->bind(Index, describe<T>(), value);
        return *(T *)value;
    }
    template <class T> operator T() const { return as<T>(); }
};
template <int... Index> struct fields {
    template <class T> static T as() { return T{argument<Index>()...}; }
};

template <class... Arguments, class... Parameters> void start(void (*kernel)(Parameters...)) {
    EXPLAIN_PORT->expect_arguments(sizeof...(Parameters));
    if constexpr (sizeof...(Arguments) == sizeof...(Parameters)) {
        struct launcher {
            launcher(void (*function)(Parameters...), Parameters... values) {
                auto call = [=] { function(values...); };
                EXPLAIN_PORT->launch([](void *bound) { (*(decltype(call) *)bound)(); }, &call);
            }
        };
        launcher{kernel, Arguments::template as<Parameters>()...}; // braces bind them in order
    }
}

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
