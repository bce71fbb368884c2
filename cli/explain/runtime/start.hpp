// Describes the types of a function's parameters, and calls it with the items of --args. For g++ and for nvcc.
#include <type_traits>

#include "port.h"

#ifdef __NVCC__
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
namespace cutlass {
struct half_t;
struct bfloat16_t;
struct tfloat32_t;
struct float_e4m3_t;
struct float_e5m2_t;
} // namespace cutlass
#endif

namespace explain {

template <class T>
constexpr int kind_of = std::is_floating_point_v<T>                  ? EXPLAIN_FLOAT
                        : std::is_unsigned_v<T>                      ? EXPLAIN_UNSIGNED
                        : std::is_integral_v<T> || std::is_enum_v<T> ? EXPLAIN_SIGNED
                                                                     : EXPLAIN_OPAQUE;
#define EXPLAIN_KIND(T, kind) template <> inline constexpr int kind_of<T> = kind;

// The type of a vector's members.
template <class T, class = void> struct scalar_of { using type = T; };
#ifdef __NVCC__
template <class T> struct scalar_of<T, std::void_t<decltype(T::x)>> { using type = decltype(T::x); };
EXPLAIN_KIND(__half, EXPLAIN_FLOAT)
EXPLAIN_KIND(__nv_bfloat16, EXPLAIN_BFLOAT)
EXPLAIN_KIND(__nv_fp8_e4m3, EXPLAIN_E4M3)
EXPLAIN_KIND(__nv_fp8_e5m2, EXPLAIN_E5M2)
EXPLAIN_KIND(cutlass::half_t, EXPLAIN_FLOAT)
EXPLAIN_KIND(cutlass::bfloat16_t, EXPLAIN_BFLOAT)
EXPLAIN_KIND(cutlass::tfloat32_t, EXPLAIN_FLOAT)
EXPLAIN_KIND(cutlass::float_e4m3_t, EXPLAIN_E4M3)
EXPLAIN_KIND(cutlass::float_e5m2_t, EXPLAIN_E5M2)
#else
template <class T> struct scalar_of<T, std::void_t<typename T::explain_scalar>> {
    using type = typename T::explain_scalar;
};
#endif

template <class T, class = void> constexpr bool is_complete = false;
template <class T> constexpr bool is_complete<T, std::void_t<decltype(sizeof(T))>> = !std::is_void_v<T>;

template <class Parameter> constexpr explain_type describe() {
    using target = std::remove_cv_t<std::remove_all_extents_t<std::remove_pointer_t<Parameter>>>;
    using value = std::conditional_t<is_complete<target>, target, char>;
    using scalar = typename scalar_of<value>::type;
    return {std::is_pointer_v<Parameter>, is_complete<target> ? kind_of<scalar> : EXPLAIN_OPAQUE, sizeof(scalar),
            sizeof(value), alignof(value)};
}

// One item of --args, and a list of them in braces, which fills a struct.
template <int Index> struct argument {
    template <class T> static T as() {
        using plain = std::decay_t<T>;
        alignas(plain) static char value[sizeof(plain)];
        EXPLAIN_PORT->bind(Index, describe<plain>(), value);
        return *(plain *)value;
    }
    template <class T> operator T() const { return as<T>(); }
};
template <int... Index> struct fields {
    template <class T> static T as() { return T{argument<Index>()...}; }
};

// In place of the cudaDeviceProp that a file's launch depends on.
struct device_properties {
    int multiProcessorCount = EXPLAIN_MULTIPROCESSORS, maxThreadsPerBlock = 1024, warpSize = EXPLAIN_WARP;
    size_t sharedMemPerBlock = EXPLAIN_MOST_STATIC_BYTES, sharedMemPerBlockOptin = EXPLAIN_MOST_SHARED_BYTES;
};

template <class Dim> void configure(Dim grid, Dim block, size_t shared_bytes = 0) {
    const explain_geometry asked = {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, {}, (int64_t)shared_bytes};
    EXPLAIN_PORT->configure(asked);
}

#ifdef __NVCC__
extern "C" int explain_last_error() { return cudaGetLastError(); }

inline void launch(const void *kernel, void **values) {
    const explain_geometry geometry = EXPLAIN_PORT->geometry;
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {geometry.cluster.x, geometry.cluster.y, geometry.cluster.z};
    const cudaLaunchConfig_t config = {{geometry.grid.x, geometry.grid.y, geometry.grid.z},
                                       {geometry.block.x, geometry.block.y, geometry.block.z},
                                       (size_t)geometry.shared_bytes, nullptr, &cluster,
                                       geometry.cluster.x * geometry.cluster.y * geometry.cluster.z > 1};
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)geometry.shared_bytes);
    cudaLaunchKernelExC(&config, kernel, values);
}
#endif

template <bool IS_KERNEL, class... Arguments, class Result, class... Parameters>
void start(Result (*function)(Parameters...)) {
    struct caller {
        caller(Result (*called)(Parameters...), Parameters... values) {
            auto call = [&] {
#ifdef __NVCC__
                void *pointers[] = {(void *)&values..., nullptr};
                if constexpr (IS_KERNEL) return launch((const void *)called, pointers);
#endif
                called(values...);
            };
            EXPLAIN_PORT->start([](void *bound) { (*(decltype(call) *)bound)(); }, &call);
        }
    };
    static_assert(sizeof...(Arguments) == sizeof...(Parameters), "--args must have an item for each parameter");
    if (IS_KERNEL) EXPLAIN_PORT->configure(explain_geometry());
    caller{function, Arguments::template as<Parameters>()...}; // braces bind them in order
}

} // namespace explain
