// All inline PTX lives in this folder, behind named functions.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"
#include "cuda/kernels/ptx/cluster.cuh"
#include "cuda/kernels/ptx/cp_async.cuh"
#include "cuda/kernels/ptx/mma_sync.cuh"
#include "cuda/kernels/ptx/tma.cuh"
#include "cuda/kernels/ptx/warpgroup.cuh"
