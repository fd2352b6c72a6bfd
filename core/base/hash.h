/// The 64-bit hash behind constant ids, the keys of packed weights and the checksums of a model's
/// files. It may change with each release, so only the keys of caches may depend on it.
#ifndef TENON_CORE_HASH_H
#define TENON_CORE_HASH_H

#include <stdint.h>
#include <string.h>

/// The constants are those of the SplitMix64 generator.
static inline uint64_t tn_hash_word(uint64_t hash, uint64_t word) {
    uint64_t mixed = (hash ^ word) + 0x9E3779B97F4A7C15U + (hash << 7);
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBU;
    return mixed ^ (mixed >> 31);
}

uint64_t tn_hash_bytes(uint64_t hash, const void* data, size_t size);

#endif
