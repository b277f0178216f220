// Hash functions, and a hash table and a Bloom filter built on them.
#include "common.cuh"

__device__ __forceinline__ uint32_t rotate_left(uint32_t x, int by) { return x << by | x >> (32 - by); }

__device__ __forceinline__ uint32_t swap_bytes(uint32_t x) {
    return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
}

// The output function of SplitMix64.
__device__ __forceinline__ uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

__device__ __forceinline__ uint32_t scramble(uint32_t word) { return rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593; }

// 32-bit MurmurHash3 of each string of a column. Strings start at any byte.
extern "C" __global__ void murmur3(const uint8_t* text, const int* offsets, uint32_t* hashes, int count,
                                   uint32_t seed) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const uint8_t* bytes = text + offsets[i];
    const int length = offsets[i + 1] - offsets[i];
    uint32_t hash = seed;
    for (int block = 0; block < length / 4; ++block, bytes += 4) {
        hash ^= scramble(bytes[0] | bytes[1] << 8 | bytes[2] << 16 | uint32_t(bytes[3]) << 24);
        hash = rotate_left(hash, 13) * 5 + 0xe6546b64;
    }
    uint32_t tail = 0;
    for (int rest = length % 4; rest > 0; --rest) tail = tail << 8 | bytes[rest - 1];
    hash ^= scramble(tail) ^ length;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    hashes[i] = hash ^ hash >> 16;
}

// Adds one 64-byte block to each SHA-1 state.
extern "C" __global__ void sha1_block(const Vector<uint32_t, 4>* blocks, uint32_t* states) {
    uint32_t* state = states + 5 * global_thread();
    uint32_t w[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) w[i] = swap_bytes(blocks[4 * global_thread() + i / 4].item[i % 4]);
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
#pragma unroll
    for (int t = 0; t < 80; ++t) {
        if (t >= 16) w[t % 16] = rotate_left(w[(t - 3) % 16] ^ w[(t - 8) % 16] ^ w[(t - 14) % 16] ^ w[t % 16], 1);
        const uint32_t mixed = t < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                               : t < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                               : t < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                        : (b ^ c ^ d) + 0xca62c1d6;
        const uint32_t next = rotate_left(a, 5) + mixed + e + w[t % 16];
        e = d, d = c, c = rotate_left(b, 30), b = a, a = next;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

// Counts keys in an open-addressed table, in which 0 marks a free slot.
extern "C" __global__ void count_keys(const uint64_t* keys, int count, unsigned long long* table, int* counts,
                                      uint32_t capacity) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const uint64_t key = keys[i];
    for (size_t slot = (mix(key) >> 32) % capacity;; slot = (slot + 1) % capacity) {
        const uint64_t found = atomicCAS(&table[slot], 0, key);
        if (found == 0 || found == key) {
            atomicAdd(&counts[slot], 1);
            return;
        }
    }
}

// Counts the keys that may be in a filter of 256-bit blocks, in which a key sets one bit of each word.
extern "C" __global__ void bloom_count(const uint64_t* keys, size_t count, const Vector<uint32_t, 8>* filter,
                                       uint32_t blocks, int* total) {
    int hits = 0;
    for (size_t i = global_thread(); i < count; i += global_threads()) {
        const uint64_t hash = mix(keys[i]);
        const Vector<uint32_t, 8> block = filter[(hash >> 40) * blocks >> 24];
        uint32_t present = 1;
#pragma unroll
        for (int word = 0; word < 8; ++word) present &= block.item[word] >> (hash >> (5 * word) & 31);
        hits += present;
    }
    hits = warp_reduce(hits, Sum());
    if (threadIdx.x % WARP_SIZE == 0) atomicAdd(total, hits);
}
