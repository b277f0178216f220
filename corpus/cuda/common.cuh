// Conversions and reductions that the kernels share.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>
#include <stdint.h>

using bf16 = __nv_bfloat16;

constexpr int WARP_SIZE = 32;
constexpr unsigned FULL_WARP = 0xffffffffu;

// N elements that load and store as one access.
template <typename T, int N>
struct alignas(sizeof(T) * N) Vector {
    T item[N];
};

struct Sum {
    template <typename T>
    __device__ T operator()(T a, T b) const { return a + b; }
};

struct Max {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
    __device__ int operator()(int a, int b) const { return max(a, b); }
};

template <typename T, typename Op>
__device__ __forceinline__ T warp_reduce(T value, Op op) {
#pragma unroll
    for (int distance = WARP_SIZE / 2; distance > 0; distance /= 2) {
        value = op(value, __shfl_xor_sync(FULL_WARP, value, distance));
    }
    return value;
}

// Every thread gets the result. The block is a whole number of warps.
template <typename T, typename Op>
__device__ __forceinline__ T block_reduce(T value, Op op, T identity) {
    __shared__ T partial[WARP_SIZE];
    const int lane = threadIdx.x % WARP_SIZE;
    value = warp_reduce(value, op);
    __syncthreads();  // An earlier reduction may still be reading.
    if (lane == 0) partial[threadIdx.x / WARP_SIZE] = value;
    __syncthreads();
    return warp_reduce(lane < blockDim.x / WARP_SIZE ? partial[lane] : identity, op);
}

__device__ __forceinline__ size_t global_thread() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ __forceinline__ size_t global_threads() { return size_t(gridDim.x) * blockDim.x; }
