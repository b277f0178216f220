// Epilogues that compute on pairs of floats and store or load pairs of halves. Needs sm_100 or later.
#include "common.cuh"

struct HalfPair {
    half2 bits;
    __device__ float2 widen() const { return __half22float2(bits); }
    static __device__ HalfPair truncate(float2 x) {
        HalfPair pair;
        asm("cvt.rz.f16x2.f32 %0, %1, %2;" : "=r"(reinterpret_cast<uint32_t&>(pair.bits)) : "f"(x.y), "f"(x.x));
        return pair;
    }
};

struct Bf16Pair {
    __nv_bfloat162 bits;
    __device__ float2 widen() const { return __bfloat1622float2(bits); }
    static __device__ Bf16Pair truncate(float2 x) {
        Bf16Pair pair;
        asm("cvt.rz.bf16x2.f32 %0, %1, %2;" : "=r"(reinterpret_cast<uint32_t&>(pair.bits)) : "f"(x.y), "f"(x.x));
        return pair;
    }
};

constexpr int PAIRS = 4;  // For each thread.
using Floats = Vector<float2, PAIRS>;

// Applies `op` to each pair of two arrays.
template <typename A, typename B, typename Out, typename Op>
__device__ void zip(const Vector<A, PAIRS>* a, const Vector<B, PAIRS>* b, Vector<Out, PAIRS>* out, int count, Op op) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const Vector<A, PAIRS> left = a[i];
    const Vector<B, PAIRS> right = b[i];
    Vector<Out, PAIRS> result;
#pragma unroll
    for (int j = 0; j < PAIRS; ++j) result.item[j] = op(left.item[j], right.item[j]);
    out[i] = result;
}

#define EPILOGUES(name, Pair)                                                                                        \
    using name##_pairs = Vector<Pair, PAIRS>;                                                                        \
    extern "C" __global__ void add_bias_##name(const Floats* x, const Floats* bias, name##_pairs* y, int count) {    \
        zip(x, bias, y, count, [](float2 a, float2 b) { return Pair::truncate(__fadd2_rz(a, b)); });                 \
    }                                                                                                                \
    extern "C" __global__ void center_##name(const Floats* x, const Floats* mean, name##_pairs* y, int count) {      \
        zip(x, mean, y, count, [](float2 a, float2 b) { return Pair::truncate(__fadd2_rz(a, {-b.x, -b.y})); });      \
    }                                                                                                                \
    extern "C" __global__ void accumulate_##name(const name##_pairs* gradient, Floats* sum, int count) {             \
        zip(gradient, sum, sum, count, [](Pair a, float2 b) { return __fadd2_rn(a.widen(), b); });                   \
    }                                                                                                                \
    extern "C" __global__ void descend_##name(const name##_pairs* gradient, Floats* weights, float rate, int count) { \
        zip(gradient, weights, weights, count,                                                                       \
            [=](Pair a, float2 b) { return __ffma2_rn(a.widen(), {-rate, -rate}, b); });                             \
    }

EPILOGUES(half, HalfPair)
EPILOGUES(bf16, Bf16Pair)
