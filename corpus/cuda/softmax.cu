// Softmax over rows: in registers for short rows, and in two passes for long ones.
#include "common.cuh"

// One warp for each row of attention scores, with a causal mask.
template <typename T, int COLUMNS>
__device__ void causal_softmax(const T* scores, T* out, int queries, float scale) {
    constexpr int PER_LANE = COLUMNS / WARP_SIZE;
    const size_t row = blockIdx.x * blockDim.y + threadIdx.y;
    const int visible = row % queries + COLUMNS - queries;
    float values[PER_LANE];
    float largest = -INFINITY;
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) {
        const int column = i * WARP_SIZE + threadIdx.x;
        values[i] = column <= visible ? float(scores[row * COLUMNS + column]) * scale : -INFINITY;
        largest = fmaxf(largest, values[i]);
    }
    largest = warp_reduce(largest, Max());
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) sum += values[i] = __expf(values[i] - largest);
    const float inverse = 1.0f / warp_reduce(sum, Sum());
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) out[row * COLUMNS + i * WARP_SIZE + threadIdx.x] = values[i] * inverse;
}

extern "C" __global__ void causal_softmax_half(const half* scores, half* out, int queries, float scale) {
    causal_softmax<half, 256>(scores, out, queries, scale);
}

extern "C" __global__ void causal_softmax_bf16(const bf16* scores, bf16* out, int queries, float scale) {
    causal_softmax<bf16, 128>(scores, out, queries, scale);
}

// One block for each row of logits. The first pass rescales its sum whenever the maximum grows.
extern "C" __global__ void log_softmax(const bf16* logits, float* out, int64_t vocabulary) {
    logits += blockIdx.x * vocabulary;
    out += blockIdx.x * vocabulary;
    float largest = -3.0e38f, sum = 0.0f;
    for (int64_t i = threadIdx.x; i < vocabulary; i += blockDim.x) {
        const float value = logits[i];
        const float next = fmaxf(largest, value);
        sum = sum * expf(largest - next) + expf(value - next);
        largest = next;
    }
    const float overall = block_reduce(largest, Max(), -INFINITY);
    const float offset = overall + logf(block_reduce(sum * expf(largest - overall), Sum(), 0.0f));
    for (int64_t i = threadIdx.x; i < vocabulary; i += blockDim.x) out[i] = float(logits[i]) - offset;
}
