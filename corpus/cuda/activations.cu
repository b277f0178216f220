// Elementwise and gated activations, and a cast to fp8.
#include <cuda_fp8.h>

#include "common.cuh"

__device__ __forceinline__ float clamp(float x, float low, float high) { return fminf(fmaxf(x, low), high); }

__device__ __forceinline__ float silu(float x) { return x / (1.0f + __expf(-x)); }
__device__ __forceinline__ float hard_swish(float x) { return x * clamp(x / 6.0f + 0.5f, 0.0f, 1.0f); }
__device__ __forceinline__ float relu6(float x) { return clamp(x, 0.0f, 6.0f); }
__device__ __forceinline__ float gelu(float x) {
    return 0.5f * x * (1.0f + tanhf(0.7978845608f * x * (1.0f + 0.044715f * x * x)));
}

// Each row holds the gates and then the values.
template <typename T, float (*ACTIVATION)(float)>
__device__ void gated(const T* __restrict__ x, T* __restrict__ y, int64_t count, int64_t width) {
    using Pair = Vector<T, 2>;
    const int64_t i = 2 * global_thread();
    if (i >= count) return;
    const T* source = x + i / width * 2 * width + i % width;
    const Pair gate = *reinterpret_cast<const Pair*>(source);
    Pair value = *reinterpret_cast<const Pair*>(source + width);
#pragma unroll
    for (int j = 0; j < 2; ++j) value.item[j] = float(T(ACTIVATION(gate.item[j]))) * float(value.item[j]);
    *reinterpret_cast<Pair*>(y + i) = value;
}

#define GATED(activation, T)                                                                                         \
    extern "C" __global__ void gated_##activation##_##T(const T* x, T* y, int64_t count, int64_t width) {            \
        gated<T, activation>(x, y, count, width);                                                                    \
    }

#define ELEMENTWISE(activation, T)                                                                                   \
    extern "C" __global__ void activation##_##T(const T* x, T* y, size_t count) {                                    \
        for (size_t i = global_thread(); i < count; i += global_threads()) y[i] = activation(x[i]);                  \
    }

GATED(silu, bf16)
GATED(gelu, half)
ELEMENTWISE(hard_swish, half)
ELEMENTWISE(relu6, half)
ELEMENTWISE(relu6, bf16)
ELEMENTWISE(silu, float)

extern "C" __global__ void scale_to_fp8(const Vector<bf16, 8>* x, Vector<__nv_fp8_e4m3, 8>* y, const float* scale,
                                        int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const Vector<bf16, 8> input = x[i];
    Vector<__nv_fp8_e4m3, 8> output;
#pragma unroll
    for (int j = 0; j < 8; ++j) output.item[j] = __nv_fp8_e4m3(clamp(float(input.item[j]) * *scale, -448.0f, 448.0f));
    y[i] = output;
}
