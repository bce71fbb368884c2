// OpenCL C's built-in types and functions, in C++. ../source/ removes the address spaces, and rewrites vector literals
// `(float4)(a, b, c, d)` as constructor calls and swizzles `.wzyx` as calls of `pick`.
#include "common.hpp"

#define __OPENCL_VERSION__ 120
#define __OPENCL_C_VERSION__ 120
#define CL_VERSION_1_2 120
#define cl_khr_fp64 1
#define cl_khr_fp16 1
#define restrict __restrict__
#define M_PI_F 3.14159265f
enum { CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE = 2 };
typedef explain::small_float<10> half;

#define EXPLAIN_DIMENSION(name, member, beyond)                                                                        \
    inline size_t name(uint axis) { return axis < 3 ? (&EXPLAIN_PORT->member.x)[axis] : beyond; }
EXPLAIN_DIMENSION(get_local_id, thread, 0)
EXPLAIN_DIMENSION(get_group_id, block, 0)
EXPLAIN_DIMENSION(get_local_size, geometry.block, 1)
EXPLAIN_DIMENSION(get_num_groups, geometry.grid, 1)
inline size_t get_global_id(uint axis) { return get_group_id(axis) * get_local_size(axis) + get_local_id(axis); }
inline size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
inline size_t get_global_offset(uint) { return 0; }

inline void barrier(int) { EXPLAIN_PORT->barrier(false); }
inline void work_group_barrier(int flags) { barrier(flags); }
inline void mem_fence(int) { EXPLAIN_PORT->fence(); }

EXPLAIN_ATOMIC_FUNCTION(atomic_add, old + value)
EXPLAIN_ATOMIC_FUNCTION(atomic_sub, old - value)
EXPLAIN_ATOMIC_FUNCTION(atomic_xchg, value)
EXPLAIN_ATOMIC_FUNCTION(atomic_min, ::min(old, value))
EXPLAIN_ATOMIC_FUNCTION(atomic_max, ::max(old, value))
EXPLAIN_ATOMIC_FUNCTION(atomic_and, (old & value))
EXPLAIN_ATOMIC_FUNCTION(atomic_or, old | value)
template <class T> T atomic_inc(volatile T *pointer) { return atomic_add(pointer, 1); }
template <class T> T atomic_dec(volatile T *pointer) { return atomic_sub(pointer, 1); }
template <class T, class U, class V> T atomic_cmpxchg(volatile T *pointer, U expected, V value) {
    return explain::atomic(pointer, [&](T old) -> T { return old == (T)expected ? value : old; });
}

namespace explain {

template <class T, int N> struct components;
#define EXPLAIN_COMPONENTS(N, room, letters, ...)                                                                      \
    template <class T> struct alignas(room * sizeof(T) < 16 ? room * sizeof(T) : 16) components<T, N> {                \
        union {                                                                                                        \
            T at[room];                                                                                                \
            struct {                                                                                                   \
                T letters;                                                                                             \
            };                                                                                                         \
            struct {                                                                                                   \
                T __VA_ARGS__;                                                                                         \
            };                                                                                                         \
        };                                                                                                             \
    };
#define EXPLAIN_XY x, y
#define EXPLAIN_XYZW x, y, z, w
EXPLAIN_COMPONENTS(2, 2, EXPLAIN_XY, s0, s1)
EXPLAIN_COMPONENTS(3, 4, EXPLAIN_XYZW, s0, s1, s2)
EXPLAIN_COMPONENTS(4, 4, EXPLAIN_XYZW, s0, s1, s2, s3)
EXPLAIN_COMPONENTS(8, 8, EXPLAIN_XYZW, s0, s1, s2, s3, s4, s5, s6, s7)
EXPLAIN_COMPONENTS(16, 16, EXPLAIN_XYZW, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, sa, sb, sc, sd, se, sf)

template <class T, int N> struct vector;

// Some components of a vector, in any order: a copy that writes itself back when it is assigned to.
template <class T, int N> struct picked : vector<T, N> {
    T *whole;
    int index[N];
    void operator=(vector<T, N> value) {
        for (int i = 0; i < N; i++) whole[index[i]] = value.at[i];
    }
    void operator=(const picked &other) { *this = vector<T, N>(other); }
    void operator+=(vector<T, N> other) { *this = *this + other; }
    void operator-=(vector<T, N> other) { *this = *this - other; }
    void operator*=(vector<T, N> other) { *this = *this * other; }
    void operator/=(vector<T, N> other) { *this = *this / other; }
};

#define EXPLAIN_OPERATOR(op)                                                                                           \
    friend vector operator op(vector a, vector b) {                                                                    \
        for (int i = 0; i < N; i++) a.at[i] = a.at[i] op b.at[i];                                                      \
        return a;                                                                                                      \
    }                                                                                                                  \
    vector &operator op##=(vector other) { return *this = *this op other; }

#define EXPLAIN_COMPARISON(op)                                                                                         \
    friend vector<int, N> operator op(vector a, vector b) {                                                            \
        vector<int, N> result;                                                                                         \
        for (int i = 0; i < N; i++) result.at[i] = -(a.at[i] op b.at[i]);                                              \
        return result;                                                                                                 \
    }

template <class T, int N> struct vector : components<T, N> {
    using explain_scalar = T;
    using components<T, N>::at;

    vector() = default;
    template <class U, class = std::enable_if_t<std::is_convertible_v<U, T>>> vector(U value) {
        for (int i = 0; i < N; i++) at[i] = value;
    }
    template <class First, class Second, class... Rest> vector(First first, Second second, Rest... rest) {
        T *next = append(append(at, first), second);
        ((next = append(next, rest)), ...);
    }
    template <class U, class = std::enable_if_t<std::is_convertible_v<U, T>>> static T *append(T *to, U value) {
        *to = value;
        return to + 1;
    }
    template <int M> static T *append(T *to, vector<T, M> part) {
        for (int i = 0; i < M; i++) to[i] = part.at[i];
        return to + M;
    }

    template <int... Index> decltype(auto) pick() const {
        if constexpr (sizeof...(Index) == 1)
            return (((T *)at)[(Index + ...)]);
        else
            return picked<T, sizeof...(Index)>{{at[Index]...}, (T *)at, {Index...}};
    }
    template <int First> auto &half_from() const {
        return *(std::conditional_t<N == 2, T, vector<T, (N + 1) / 2>> *)(at + First);
    }
    template <int First> auto every_other() const {
        if constexpr (N == 2) return at[First];
        if constexpr (N == 4) return pick<First, First + 2>();
        if constexpr (N == 8) return pick<First, First + 2, First + 4, First + 6>();
    }
    auto &pick_lo() const { return half_from<0>(); }
    auto &pick_hi() const { return half_from<(N + 1) / 2>(); }
    auto pick_even() const { return every_other<0>(); }
    auto pick_odd() const { return every_other<1>(); }
    T &operator[](int i) const { return (T &)at[i]; }

    vector operator-() const { return vector(0) - *this; }
    EXPLAIN_OPERATOR(+)
    EXPLAIN_OPERATOR(-)
    EXPLAIN_OPERATOR(*)
    EXPLAIN_OPERATOR(/)
    EXPLAIN_OPERATOR(%)
    EXPLAIN_OPERATOR(&)
    EXPLAIN_OPERATOR(|)
    EXPLAIN_OPERATOR(^)
    EXPLAIN_OPERATOR(<<)
    EXPLAIN_OPERATOR(>>)
    EXPLAIN_COMPARISON(==)
    EXPLAIN_COMPARISON(!=)
    EXPLAIN_COMPARISON(<)
    EXPLAIN_COMPARISON(<=)
    EXPLAIN_COMPARISON(>)
    EXPLAIN_COMPARISON(>=)
};

// vloadN and vstoreN need only their scalar's alignment: they count as one access where the address allows it.
template <int N, class T> vector<T, N> load(const T *from) {
    if (N != 3 && (uintptr_t)from % alignof(vector<T, N>) == 0) return *(const vector<T, N> *)from;
    vector<T, N> value;
    for (int i = 0; i < N; i++) value.at[i] = from[i];
    return value;
}
template <int N, class T> void store(vector<T, N> value, T *to) {
    if (N != 3 && (uintptr_t)to % alignof(vector<T, N>) == 0)
        *(vector<T, N> *)to = value;
    else
        for (int i = 0; i < N; i++) to[i] = value.at[i];
}

template <class To, class From, int N> vector<To, N> convert(vector<From, N> from) {
    vector<To, N> to;
    for (int i = 0; i < N; i++) to.at[i] = from.at[i];
    return to;
}

} // namespace explain

#define EXPLAIN_VECTOR(T, N)                                                                                           \
    typedef explain::vector<T, N> T##N;                                                                                \
    template <class From> T##N convert_##T##N(From from) { return explain::convert<T>(from); }                         \
    template <class From> T##N as_##T##N(From from) { return explain::bits_as<T##N>(from); }
#define EXPLAIN_VECTORS(T)                                                                                             \
    template <class From> T convert_##T(From from) { return from; }                                                    \
    template <class From> T as_##T(From from) { return explain::bits_as<T>(from); }                                    \
    EXPLAIN_VECTOR(T, 2) EXPLAIN_VECTOR(T, 3) EXPLAIN_VECTOR(T, 4) EXPLAIN_VECTOR(T, 8) EXPLAIN_VECTOR(T, 16)
EXPLAIN_VECTORS(char)
EXPLAIN_VECTORS(uchar)
EXPLAIN_VECTORS(short)
EXPLAIN_VECTORS(ushort)
EXPLAIN_VECTORS(int)
EXPLAIN_VECTORS(uint)
EXPLAIN_VECTORS(long)
EXPLAIN_VECTORS(ulong)
EXPLAIN_VECTORS(half)
EXPLAIN_VECTORS(float)
EXPLAIN_VECTORS(double)

#define EXPLAIN_MOVES(N)                                                                                               \
    template <class T> auto vload##N(size_t i, const T *from) { return explain::load<N>(from + i * N); }               \
    template <class T> void vstore##N(explain::vector<T, N> value, size_t i, T *to) {                                  \
        explain::store(value, to + i * N);                                                                             \
    }                                                                                                                  \
    template <class T> auto vload_half##N(size_t i, const T *from) { return convert_float##N(vload##N(i, from)); }     \
    template <class V> void vstore_half##N(V value, size_t i, half *to) { vstore##N(convert_half##N(value), i, to); }
EXPLAIN_MOVES(2)
EXPLAIN_MOVES(3)
EXPLAIN_MOVES(4)
EXPLAIN_MOVES(8)
EXPLAIN_MOVES(16)
inline float vload_half(size_t i, const half *from) { return from[i]; }
inline void vstore_half(float value, size_t i, half *to) { to[i] = value; }

#define EXPLAIN_EACH(name)                                                                                             \
    template <class T, int N, class U> explain::vector<T, N> name(explain::vector<T, N> a, U other) {                  \
        const explain::vector<T, N> b = other;                                                                         \
        for (int i = 0; i < N; i++) a.at[i] = name(a.at[i], b.at[i]);                                                  \
        return a;                                                                                                      \
    }
EXPLAIN_EACH(min)
EXPLAIN_EACH(max)
EXPLAIN_EACH(fmin)
EXPLAIN_EACH(fmax)

#define EXPLAIN_EACH_ALONE(name)                                                                                       \
    template <class T, int N> explain::vector<T, N> name(explain::vector<T, N> a) {                                    \
        for (int i = 0; i < N; i++) a.at[i] = name(a.at[i]);                                                           \
        return a;                                                                                                      \
    }
EXPLAIN_EACH_ALONE(abs)
EXPLAIN_EACH_ALONE(fabs)
EXPLAIN_EACH_ALONE(sqrt)
EXPLAIN_EACH_ALONE(rsqrt)
EXPLAIN_EACH_ALONE(exp)
EXPLAIN_EACH_ALONE(log)
EXPLAIN_EACH_ALONE(tanh)
EXPLAIN_EACH_ALONE(erf)
EXPLAIN_EACH_ALONE(floor)
EXPLAIN_EACH_ALONE(rint)

template <class A, class B, class C> auto mad(A a, B b, C c) { return a * b + c; }
template <class A, class B, class C> auto mad24(A a, B b, C c) { return a * b + c; }
template <class A, class B> auto mul24(A a, B b) { return a * b; }
template <class A, class B, class T, int N> auto fma(A a, B b, explain::vector<T, N> c) { return a * b + c; }
template <class T, class U, class V> T clamp(T x, U least, V most) { return min(max(x, least), most); }
template <class T, class U> T select(T no, T yes, U condition) { return condition ? yes : no; }
template <class T, class U, int N>
explain::vector<T, N> select(explain::vector<T, N> no, explain::vector<T, N> yes, explain::vector<U, N> condition) {
    for (int i = 0; i < N; i++) no.at[i] = (std::make_signed_t<U>)condition.at[i] < 0 ? yes.at[i] : no.at[i];
    return no;
}
template <class T, int N> int any(explain::vector<T, N> a) {
    for (int i = 0; i < N; i++)
        if (a.at[i] < 0) return 1;
    return 0;
}
template <class T, int N> int all(explain::vector<T, N> a) { return !any(a >= 0); }
template <class T, int N> T dot(explain::vector<T, N> a, explain::vector<T, N> b) {
    T sum = 0;
    for (int i = 0; i < N; i++) sum += a.at[i] * b.at[i];
    return sum;
}
#define popcount __builtin_popcountl
#define pown pow
#define native_recip(x) (1 / (x))
#define native_rsqrt rsqrt
#define native_log log
#define native_exp exp
#define native_sqrt sqrt
#define native_divide(a, b) ((a) / (b))
#define prefetch(...) ((void)0)
