/// The FNV-1a hash. Its results are in tuning files, reproducers and the seeds of conformance
/// cases, so it may not change.
#ifndef TENON_COMMON_FNV_H
#define TENON_COMMON_FNV_H

#include <stddef.h>
#include <stdint.h>

#define FNV64_START UINT64_C(0xCBF29CE484222325)
#define FNV32_START UINT32_C(0x811C9DC5)

/// Continues `hash` over `size` more bytes.
static inline uint64_t fnv64_add(uint64_t hash, const void* data, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t*)data)[i]) * UINT64_C(0x100000001B3);
    return hash;
}

static inline uint64_t fnv64(const void* data, size_t size) {
    return fnv64_add(FNV64_START, data, size);
}

/// Continues `hash` over the bytes of `word`, from the lowest.
static inline uint32_t fnv32_add_word(uint32_t hash, uint32_t word) {
    for (int shift = 0; shift < 32; shift += 8) hash = (hash ^ (word >> shift & 0xFF)) * 0x1000193U;
    return hash;
}

#endif
