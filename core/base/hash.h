/// The 64-bit hash behind constant ids and the keys of packed weights. It lasts for one process.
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

static inline uint64_t tn_hash_bytes(uint64_t hash, const void* data, size_t size) {
    hash = tn_hash_word(hash, size);
    uint64_t word = 0;
    const uint8_t* next = data;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = tn_hash_word(hash, word);
    }
    word = 0;
    if (size) memcpy(&word, next, size);
    return tn_hash_word(hash, word);
}

#endif
