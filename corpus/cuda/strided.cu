// Index arithmetic over tensors whose shapes and strides are known only at run time.
#include "common.cuh"

struct Layout {
    int64_t shape[4];
    int64_t stride[4];
};

// The offset of the element with a row-major index, for any rank.
__device__ __forceinline__ size_t strided_offset(unsigned index, int rank, const size_t* shape, const size_t* stride) {
    size_t offset = 0;
#pragma unroll 1
    for (int axis = rank - 1; axis >= 0; --axis) {
        offset += index % shape[axis] * stride[axis];
        index /= shape[axis];
    }
    return offset;
}

extern "C" __global__ void where_bf16(const uint8_t* condition, const bf16* a, const bf16* b, bf16* out, unsigned count,
                                      int rank, const size_t* shape, const size_t* a_stride, const size_t* b_stride) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        out[i] = condition[i] ? a[strided_offset(i, rank, shape, a_stride)]
                              : b[strided_offset(i, rank, shape, b_stride)];
    }
}

extern "C" __global__ void make_contiguous(const float* x, half* y, Layout layout, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    int64_t rest = i, offset = 0;
#pragma unroll
    for (int axis = 3; axis >= 0; --axis) {
        offset += rest % layout.shape[axis] * layout.stride[axis];
        rest /= layout.shape[axis];
    }
    y[i] = x[offset];
}

extern "C" __global__ void index_select(const half* x, const uint32_t* indices, half* y, size_t count, size_t inner,
                                        size_t source_size, size_t selected) {
    for (size_t i = global_thread(); i < count; i += global_threads()) {
        const size_t outer = i / (inner * selected);
        y[i] = x[(outer * source_size + indices[i / inner % selected]) * inner + i % inner];
    }
}

// Unfolds the 3x3 patches of one image for each blockIdx.y, with one pixel of zero padding.
extern "C" __global__ void unfold_3x3(const half* image, half* patches, int channels, int height, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const int count = height * width * channels * 9;
    if (i >= count) return;
    const int tap = i % 9, channel = i / 9 % channels, pixel = i / 9 / channels;
    const int64_t y = pixel / width + tap / 3 - 1, x = pixel % width + tap % 3 - 1;
    const bool inside = y >= 0 && y < height && x >= 0 && x < width;
    const int64_t plane = int64_t(blockIdx.y) * channels + channel;
    patches[int64_t(blockIdx.y) * count + i] = inside ? image[(plane * height + y) * width + x] : half(0.0f);
}

// Four interleaved RGB pixels, three words, become one word of each plane.
extern "C" __global__ void split_rgb(const uint3* pixels, uint32_t* planes, int words) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= words) return;
    const uint3 loaded = pixels[i];
    const uint32_t source[3] = {loaded.x, loaded.y, loaded.z};
#pragma unroll
    for (int plane = 0; plane < 3; ++plane) {
        uint32_t word = 0;
#pragma unroll
        for (int pixel = 0; pixel < 4; ++pixel) {
            const int byte = 3 * pixel + plane;
            word |= (source[byte / 4] >> (byte % 4 * 8) & 0xff) << (pixel * 8);
        }
        planes[size_t(plane) * words + i] = word;
    }
}
