// Products of block-quantized weights and an int8 vector, as in the decoding step of a language model.
#include "common.cuh"

constexpr int BLOCK = 32;  // Values that share one scale.

struct ActivationBlock {
    half2 scale_and_sum;
    int8_t values[BLOCK];
};

// `__dp4a`, which clang 22 leaves as an unresolved call with the headers of CUDA 13.5.
__device__ __forceinline__ int dot_bytes(int a, int b, int sum) {
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

// Weight blocks are only 2-byte aligned, so words are read in halves.
__device__ __forceinline__ int load_word(const void* bytes, int index) {
    const uint16_t* halves = static_cast<const uint16_t*>(bytes);
    return halves[2 * index] | halves[2 * index + 1] << 16;
}

// Byte i holds weights i and i + 16, each biased by 8.
struct Int4Block {
    half scale;
    uint8_t nibbles[BLOCK / 2];

    __device__ float dot(const ActivationBlock& x) const {
        const int* words = reinterpret_cast<const int*>(x.values);
        int sum = 0;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const int packed = load_word(nibbles, i);
            sum = dot_bytes(packed & 0x0f0f0f0f, words[i], sum);
            sum = dot_bytes((packed >> 4) & 0x0f0f0f0f, words[i + 4], sum);
        }
        const float2 activation = __half22float2(x.scale_and_sum);
        return __half2float(scale) * (sum * activation.x - 8.0f * activation.y);
    }

    __device__ float weight(int i) const {
        return __half2float(scale) * (((nibbles[i % 16] >> (i / 16 * 4)) & 15) - 8);
    }
};

// Two planes: 4 low bits and 2 high bits of each weight, biased by 32.
struct Int6Block {
    half scale;
    uint8_t low[BLOCK / 2];
    uint8_t high[BLOCK / 4];

    __device__ float dot(const ActivationBlock& x) const {
        const int* words = reinterpret_cast<const int*>(x.values);
        int sum = 0;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            const int bottom = (load_word(low, i % 4) >> (i / 4 * 4)) & 0x0f0f0f0f;
            const int top = (load_word(high, i % 2) >> (i / 2 * 2)) & 0x03030303;
            sum = dot_bytes(bottom | top << 4, words[i], sum);
        }
        const float2 activation = __half22float2(x.scale_and_sum);
        return __half2float(scale) * (sum * activation.x - 32.0f * activation.y);
    }

    __device__ float weight(int i) const {
        const int bottom = (low[i % 16] >> (i / 16 * 4)) & 15;
        const int top = (high[i % 8] >> (i / 8 * 2)) & 3;
        return __half2float(scale) * ((bottom | top << 4) - 32);
    }
};

__device__ const int8_t CODEBOOK[16] = {-127, -97, -73, -54, -38, -24, -11, 0, 10, 21, 33, 46, 61, 79, 100, 127};

// Each nibble indexes a non-uniform codebook.
struct CodebookBlock {
    half scale;
    uint8_t nibbles[BLOCK / 2];

    static __device__ int look_up(uint32_t indices) {
        const char4 bytes = make_char4(CODEBOOK[indices & 15], CODEBOOK[(indices >> 8) & 15],
                                       CODEBOOK[(indices >> 16) & 15], CODEBOOK[(indices >> 24) & 15]);
        return *reinterpret_cast<const int*>(&bytes);
    }

    __device__ float dot(const ActivationBlock& x) const {
        const int* words = reinterpret_cast<const int*>(x.values);
        int sum = 0;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const uint32_t packed = load_word(nibbles, i);
            sum = dot_bytes(look_up(packed), words[i], sum);
            sum = dot_bytes(look_up(packed >> 4), words[i + 4], sum);
        }
        return __half2float(scale) * __low2float(x.scale_and_sum) * sum;
    }

    __device__ float weight(int i) const {
        return __half2float(scale) * CODEBOOK[(nibbles[i % 16] >> (i / 16 * 4)) & 15];
    }
};

// One warp for each row.
template <typename Weights>
__device__ void matvec(const Weights* __restrict__ weights, const ActivationBlock* __restrict__ x, float* y, int rows,
                       int columns) {
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    const int blocks = columns / BLOCK;
    float sum = 0.0f;
#pragma unroll 1
    for (int block = threadIdx.x; block < blocks; block += WARP_SIZE) {
        sum += weights[int64_t(row) * blocks + block].dot(x[block]);
    }
    sum = warp_reduce(sum, Sum());
    if (threadIdx.x == 0) y[row] = sum;
}

template <typename Weights>
__device__ void dequantize(const Weights* __restrict__ weights, half* out, int64_t count) {
    const int64_t first = 4 * (int64_t(blockIdx.x) * blockDim.x + threadIdx.x);
    if (first >= count) return;
#pragma unroll
    for (int i = 0; i < 4; ++i) out[first + i] = weights[first / BLOCK].weight(first % BLOCK + i);
}

#define FORMAT(name, Weights)                                                                                        \
    extern "C" __global__ void __launch_bounds__(128)                                                                \
        matvec_##name(const Weights* weights, const ActivationBlock* x, float* y, int rows, int columns) {           \
        matvec(weights, x, y, rows, columns);                                                                        \
    }                                                                                                                \
    extern "C" __global__ void dequantize_##name(const Weights* weights, half* out, int64_t count) {                 \
        dequantize(weights, out, count);                                                                             \
    }

FORMAT(int4, Int4Block)
FORMAT(int6, Int6Block)
FORMAT(codebook, CodebookBlock)

// One warp for each block. The row is padded with zeros to a whole number of blocks.
extern "C" __global__ void quantize_activations(const float* x, ActivationBlock* out, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float value = i < count ? x[i] : 0.0f;
    const float scale = warp_reduce(fabsf(value), Max()) / 127.0f;
    const int8_t quantized = scale == 0.0f ? 0 : int(roundf(value / scale));
    const int sum = warp_reduce(int(quantized), Sum());
    out[i / BLOCK].values[i % BLOCK] = quantized;
    if (i % BLOCK == 0) out[i / BLOCK].scale_and_sum = __floats2half2_rn(scale, scale * sum);
}
