/* TM_SHARED marks a function in a header that both C and CUDA's kernels call. */
#ifndef TM_SHARED_H
#define TM_SHARED_H

#ifdef __CUDACC__
#define TM_SHARED __host__ __device__ __forceinline__
#else
#define TM_SHARED static inline
#endif

#endif
