// A byte histogram in shared memory. Small and free of headers, for the debug build.

constexpr int BINS = 256;

__device__ unsigned byte_of(unsigned word, int index) { return word >> (8 * index) & 0xff; }

extern "C" __global__ void histogram(const unsigned* words, int count, unsigned* totals) {
    __shared__ unsigned bins[BINS];
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) bins[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        for (int byte = 0; byte < 4; ++byte) atomicAdd(&bins[byte_of(words[i], byte)], 1);
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) atomicAdd(&totals[bin], bins[bin]);
}
