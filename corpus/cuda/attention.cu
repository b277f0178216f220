// The decoding step of grouped-query attention over a paged cache, and rotary position embedding.
#include "common.cuh"

constexpr int HEAD = 128;
constexpr int PAGE = 16;  // Tokens in one page of the cache.
constexpr int PER_LANE = HEAD / WARP_SIZE;

// One warp for each head of each sequence. Caches are [page][token][kv head][HEAD].
template <typename T, typename Cached>
__device__ void decode(const T* query, const Cached* __restrict__ keys, const Cached* __restrict__ values,
                       const int* __restrict__ page_table, const int* lengths, T* out, int kv_heads, int max_pages,
                       float key_scale, float value_scale) {
    const int sequence = blockIdx.y, head = blockIdx.x, heads = gridDim.x;
    const int kv_head = head / (heads / kv_heads);
    const size_t own = (size_t(sequence) * heads + head) * WARP_SIZE + threadIdx.x;
    const auto q = reinterpret_cast<const Vector<T, PER_LANE>*>(query)[own];

    float largest = -INFINITY, total = 0.0f, sum[PER_LANE] = {};
#pragma unroll 2
    for (int token = 0; token < lengths[sequence]; ++token) {
        const int64_t slot = int64_t(page_table[sequence * max_pages + token / PAGE]) * PAGE + token % PAGE;
        const int64_t at = (slot * kv_heads + kv_head) * WARP_SIZE + threadIdx.x;
        const auto k = reinterpret_cast<const Vector<Cached, PER_LANE>*>(keys)[at];
        const auto v = reinterpret_cast<const Vector<Cached, PER_LANE>*>(values)[at];
        float score = 0.0f;
#pragma unroll
        for (int i = 0; i < PER_LANE; ++i) score += float(q.item[i]) * float(k.item[i]);
        score = warp_reduce(score, Sum()) * key_scale;

        const float next = fmaxf(largest, score);
        const float decay = exp2f(largest - next), weight = exp2f(score - next);
        total = total * decay + weight;
        largest = next;
#pragma unroll
        for (int i = 0; i < PER_LANE; ++i) sum[i] = sum[i] * decay + weight * float(v.item[i]);
    }

    Vector<T, PER_LANE> result;
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) result.item[i] = sum[i] * (value_scale / total);
    reinterpret_cast<Vector<T, PER_LANE>*>(out)[own] = result;
}

#define DECODE(T, Cached)                                                                                            \
    extern "C" __global__ void __launch_bounds__(WARP_SIZE)                                                          \
        decode_##T##_##Cached(const T* query, const Cached* keys, const Cached* values, const int* page_table,       \
                              const int* lengths, T* out, int kv_heads, int max_pages, float key_scale,              \
                              float value_scale) {                                                                   \
        decode(query, keys, values, page_table, lengths, out, kv_heads, max_pages, key_scale, value_scale);          \
    }

DECODE(bf16, bf16)
DECODE(half, int8_t)

// Rotates each pair (i, i + HEAD / 2) of one token's heads by the angle of its position.
extern "C" __global__ void rotary(bf16* x, const float2* __restrict__ cos_sin, const int64_t* positions, int heads) {
    const float2* angles = cos_sin + positions[blockIdx.x] * (HEAD / 2);
    for (int i = threadIdx.x; i < heads * HEAD / 2; i += blockDim.x) {
        bf16* pair = x + (int64_t(blockIdx.x) * heads + i / (HEAD / 2)) * HEAD + i % (HEAD / 2);
        const float2 angle = angles[i % (HEAD / 2)];
        const float a = pair[0], b = pair[HEAD / 2];
        pair[0] = a * angle.x - b * angle.y;
        pair[HEAD / 2] = a * angle.y + b * angle.x;
    }
}
