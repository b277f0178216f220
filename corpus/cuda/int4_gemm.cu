// C = A * B on tensor cores, with A in half and B in int4 with a scale and a zero point for each group of rows.
#include "common.cuh"

constexpr int TILE_M = 16, TILE_K = 64, WARPS = 4, GROUP = 128;
constexpr int PITCH = TILE_K + 8;  // The padding spreads rows over the banks.

// Copies 16 bytes, or writes zeros if `valid` is false.
__device__ __forceinline__ void copy_async(half* shared, const half* global, bool valid) {
    const uint32_t address = __cvta_generic_to_shared(shared);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(global), "r"(valid ? 16 : 0));
}

__device__ __forceinline__ void load_matrix(uint32_t (&a)[4], const half* shared) {
    const uint32_t address = __cvta_generic_to_shared(shared);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                 : "r"(address));
}

__device__ __forceinline__ void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// The two weights in the low byte, as a register of two halves.
__device__ __forceinline__ uint32_t unpack(uint32_t byte, int zero, half2 scale) {
    const half2 pair = __halves2half2(__int2half_rn(int(byte & 15) - zero), __int2half_rn(int(byte >> 4 & 15) - zero));
    const half2 scaled = __hmul2(pair, scale);
    return *reinterpret_cast<const uint32_t*>(&scaled);
}

// B is [k / 8][n] words of eight weights, `zeros` is [k / GROUP][n / 8] words. Each warp makes 8 columns of C.
extern "C" __global__ void __launch_bounds__(WARPS * WARP_SIZE)
    int4_gemm(const half* __restrict__ a, const uint32_t* __restrict__ b, const half* __restrict__ scales,
              const uint32_t* __restrict__ zeros, half* c, int m, int n, int k) {
    __shared__ __align__(16) half tiles[2][TILE_M][PITCH];
    const int lane = threadIdx.x % WARP_SIZE;
    const int first_row = blockIdx.y * TILE_M;
    const int first_column = (blockIdx.x * WARPS + threadIdx.x / WARP_SIZE) * 8;
    const int column = first_column + lane / 4;

    const auto prefetch = [&](int tile) {
        const int row = threadIdx.x / 8, offset = threadIdx.x % 8 * 8;
        const bool valid = first_row + row < m && tile * TILE_K < k;
        const half* source = valid ? a + size_t(first_row + row) * k + tile * TILE_K + offset : a;
        copy_async(&tiles[tile % 2][row][offset], source, valid);
        asm volatile("cp.async.commit_group;");
    };

    float sum[4] = {};
    prefetch(0);
#pragma unroll 1
    for (int tile = 0; tile < k / TILE_K; ++tile) {
        asm volatile("cp.async.wait_group 0;" ::: "memory");
        __syncthreads();
        prefetch(tile + 1);
        const int group = tile * TILE_K / GROUP;
        const half2 scale = __half2half2(scales[group * n + column]);
        const int zero = zeros[group * (n / 8) + column / 8] >> (column % 8 * 4) & 15;
#pragma unroll
        for (int step = 0; step < TILE_K / 16; ++step) {
            uint32_t fragment[4];
            load_matrix(fragment, &tiles[tile % 2][lane % 16][step * 16 + lane / 16 * 8]);
            const uint32_t* words = b + size_t(tile * (TILE_K / 8) + step * 2) * n + column;
            const int shift = lane % 4 * 8;
            mma(sum, fragment, unpack(words[0] >> shift, zero, scale), unpack(words[n] >> shift, zero, scale));
        }
    }

#pragma unroll
    for (int part = 0; part < 2; ++part) {
        const int row = first_row + lane / 4 + part * 8;
        half2* out = reinterpret_cast<half2*>(c + size_t(row) * n + first_column + lane % 4 * 2);
        if (row < m) *out = __floats2half2_rn(sum[2 * part], sum[2 * part + 1]);
    }
}
