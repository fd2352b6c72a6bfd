/// FNV-1a. Its results are in users' tuning files, so it may not change.
#ifndef TENON_GPU_HASH_H
#define TENON_GPU_HASH_H

#include <stdint.h>

#define GPU_HASH_START 0x811C9DC5U

/// Adds the bytes of `word`, from the lowest.
static inline uint32_t gpu_hash(uint32_t hash, uint32_t word) {
    for (int shift = 0; shift < 32; shift += 8) hash = (hash ^ (word >> shift & 0xFF)) * 0x1000193U;
    return hash;
}

#endif
