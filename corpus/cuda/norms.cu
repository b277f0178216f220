// RMS norm and layer norm: one block for each row, 16 bytes an access, sums in float.
#include "common.cuh"

template <typename T>
__device__ void add_rms_norm(T* x, T* residual, const T* __restrict__ weight, int columns, float epsilon) {
    constexpr int N = 16 / sizeof(T);
    using Row = Vector<T, N>;
    Row* input = reinterpret_cast<Row*>(x + size_t(blockIdx.x) * columns);
    Row* stream = reinterpret_cast<Row*>(residual + size_t(blockIdx.x) * columns);

    float squares = 0.0f;
    for (int i = threadIdx.x; i < columns / N; i += blockDim.x) {
        const Row update = input[i];
        Row sum = stream[i];
#pragma unroll
        for (int j = 0; j < N; ++j) {
            sum.item[j] = T(float(sum.item[j]) + float(update.item[j]));
            squares += float(sum.item[j]) * float(sum.item[j]);
        }
        stream[i] = sum;
    }
    const float scale = rsqrtf(block_reduce(squares, Sum(), 0.0f) / columns + epsilon);

    for (int i = threadIdx.x; i < columns / N; i += blockDim.x) {
        const Row gain = reinterpret_cast<const Row*>(weight)[i];
        Row value = stream[i];
#pragma unroll
        for (int j = 0; j < N; ++j) value.item[j] = T(float(T(float(value.item[j]) * scale)) * float(gain.item[j]));
        input[i] = value;
    }
}

template <typename T>
__device__ void layer_norm(const T* x, const T* weight, const T* bias, T* y, int columns, int64_t stride,
                           float epsilon) {
    x += blockIdx.x * stride;
    y += int64_t(blockIdx.x) * columns;
    float sum = 0.0f, squares = 0.0f;
    for (int i = threadIdx.x; i < columns; i += blockDim.x) {
        const float value = x[i];
        sum += value;
        squares += value * value;
    }
    const float mean = block_reduce(sum, Sum(), 0.0f) / columns;
    const float variance = block_reduce(squares, Sum(), 0.0f) / columns - mean * mean;
    const float scale = rsqrtf(fmaxf(variance, 0.0f) + epsilon);
    for (int i = threadIdx.x; i < columns; i += blockDim.x) {
        y[i] = (float(x[i]) - mean) * scale * float(weight[i]) + (bias ? float(bias[i]) : 0.0f);
    }
}

#define NORMS(T)                                                                                                     \
    extern "C" __global__ void add_rms_norm_##T(T* x, T* residual, const T* weight, int columns, float epsilon) {    \
        add_rms_norm(x, residual, weight, columns, epsilon);                                                         \
    }                                                                                                                \
    extern "C" __global__ void layer_norm_##T(const T* x, const T* weight, const T* bias, T* y, int columns,         \
                                              int64_t stride, float epsilon) {                                       \
        layer_norm(x, weight, bias, y, columns, stride, epsilon);                                                    \
    }

NORMS(half)
NORMS(bf16)
