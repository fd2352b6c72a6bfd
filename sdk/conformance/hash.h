/// The 64-bit FNV-1a hash.
#ifndef TENON_CONFORMANCE_HASH_H
#define TENON_CONFORMANCE_HASH_H

#include <stddef.h>
#include <stdint.h>

#define HASH_START UINT64_C(0xCBF29CE484222325)

/// Continues `hash` over `size` more bytes.
static inline uint64_t hash_more(uint64_t hash, const void* data, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t*)data)[i]) * UINT64_C(0x100000001B3);
    return hash;
}

static inline uint64_t hash_bytes(const void* data, size_t size) {
    return hash_more(HASH_START, data, size);
}

#endif
