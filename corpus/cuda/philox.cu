// The counter-based generator Philox4x32-10 (Salmon et al., 2011), and kernels that draw from it.
#include "common.cuh"

__device__ __forceinline__ Vector<uint32_t, 4> philox(uint64_t seed, uint64_t index, uint64_t offset) {
    uint32_t key0 = seed, key1 = seed >> 32;
    uint32_t a = index, b = index >> 32, c = offset, d = offset >> 32;
#pragma unroll
    for (int round = 0; round < 10; ++round) {
        const uint64_t first = uint64_t(a) * 0xd2511f53, second = uint64_t(c) * 0xcd9e8d57;
        a = uint32_t(second >> 32) ^ b ^ key0;
        b = uint32_t(second);
        c = uint32_t(first >> 32) ^ d ^ key1;
        d = uint32_t(first);
        key0 += 0x9e3779b9;
        key1 += 0xbb67ae85;
    }
    return {{a, b, c, d}};
}

// In (0, 1].
__device__ __forceinline__ float uniform(uint32_t bits) { return ((bits >> 8) + 1) * 0x1p-24f; }

extern "C" __global__ void dropout(Vector<half, 4>* x, Vector<uint8_t, 4>* masks, size_t count, float keep,
                                   uint64_t seed, uint64_t offset) {
    const size_t i = global_thread();
    if (i >= count) return;
    const Vector<uint32_t, 4> bits = philox(seed, i, offset);
    Vector<half, 4> values = x[i];
    Vector<uint8_t, 4> mask;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
        mask.item[j] = uniform(bits.item[j]) <= keep;
        values.item[j] = float(values.item[j]) * mask.item[j] * (1.0f / keep);
    }
    x[i] = values;
    masks[i] = mask;
}

// Box-Muller: two normal values from each two uniform ones.
extern "C" __global__ void normal(float2* out, size_t count, float mean, float deviation, uint64_t seed,
                                  uint64_t offset) {
    const size_t i = global_thread();
    if (i >= count) return;
    const Vector<uint32_t, 4> bits = philox(seed, i, offset);
#pragma unroll
    for (int j = 0; j < 2; ++j) {
        const float radius = deviation * sqrtf(-2.0f * __logf(uniform(bits.item[2 * j])));
        const float angle = 6.2831853f * uniform(bits.item[2 * j + 1]);
        out[2 * i + j] = make_float2(mean + radius * __cosf(angle), mean + radius * __sinf(angle));
    }
}

// Rounds finite floats to bf16, away from zero with a probability equal to the dropped fraction.
extern "C" __global__ void round_stochastically(const Vector<uint32_t, 4>* x, Vector<uint16_t, 4>* y, size_t count,
                                                uint64_t seed, uint64_t offset) {
    const size_t i = global_thread();
    if (i >= count) return;
    const Vector<uint32_t, 4> bits = philox(seed, i, offset), input = x[i];
    Vector<uint16_t, 4> output;
#pragma unroll
    for (int j = 0; j < 4; ++j) output.item[j] = (input.item[j] + (bits.item[j] & 0xffff)) >> 16;
    y[i] = output;
}
