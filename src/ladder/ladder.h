// What every rung shares. A rung computes C = A B for row-major A (m x k), B (k x n) and C (m x n) of any size, with
// blocks of 16 x 16 threads. The rungs are written in CUDA's words; OpenCL C gets those words from here.
//
// A warp is 32 threads with consecutive numbers, threadIdx.x counting fastest: here two rows of the block. Its lanes
// run each load together, so what matters is always which 32 addresses they ask for.
#ifndef LADDER_H
#define LADDER_H

// Integers are unsigned, so that they wrap; the bits are the same as for signed ones.
#if defined(LADDER_F64)
#define T double
#define T_VECTOR double2
#define KERNEL(name) KERNEL_HEAD name##_f64
#elif defined(LADDER_I32)
#define T unsigned
#define T_VECTOR uint4
#define KERNEL(name) KERNEL_HEAD name##_i32
#else
#define T float
#define T_VECTOR float4
#define KERNEL(name) KERNEL_HEAD name##_f32
#endif

#define TILE 16

// From rung 8 on, a thread computes SIDE x SIDE elements, and so a block computes SPAN x SPAN.
#ifndef SIDE
#define SIDE 8
#endif
#define SPAN (TILE * SIDE)

// OpenCL drivers for CPUs take many seconds to compile barriers under a branch, and gain nothing from it.
#ifndef ON_GPU
#define ON_GPU true
#endif

#ifdef __OPENCL_VERSION__
#ifdef LADDER_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL_HEAD __kernel __attribute__((reqd_work_group_size(TILE, TILE, 1))) void
#define GLOBAL __global
#define SHARED __local
#define __device__ static inline
#define __forceinline__ __attribute__((always_inline))
#define __shared__ __local
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define threadIdx ((uint2)(get_local_id(0), get_local_id(1)))
#define blockIdx ((uint2)(get_group_id(0), get_group_id(1)))
#else
#define KERNEL_HEAD extern "C" __global__ __launch_bounds__(256) void
#define GLOBAL
#define SHARED
#endif

#endif
