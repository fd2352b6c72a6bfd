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

enum { TN_HASH_STRIPE = 64 };

/// Takes in 16 bytes with one multiplication, whose two halves are folded together. The words are
/// added as well, so that neither is lost where the other's factor is 0.
static inline uint64_t tn_hash_lane(uint64_t lane, const uint8_t* data) {
    uint64_t words[2];
    memcpy(words, data, sizeof words);
    const __uint128_t product = (__uint128_t)(words[0] ^ 0xBF58476D1CE4E5B9U) * (words[1] ^ lane);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + lane + words[0] + words[1];
}

/// Four lanes keep the multiplier busy, which makes this about as fast as a copy.
static inline uint64_t tn_hash_stripes(uint64_t hash, const uint8_t* data, size_t count) {
    uint64_t a = tn_hash_word(hash, 1);
    uint64_t b = tn_hash_word(hash, 2);
    uint64_t c = tn_hash_word(hash, 3);
    uint64_t d = tn_hash_word(hash, 4);
    for (; count > 0; count--, data += TN_HASH_STRIPE) {
        a = tn_hash_lane(a, data);
        b = tn_hash_lane(b, data + 16);
        c = tn_hash_lane(c, data + 32);
        d = tn_hash_lane(d, data + 48);
    }
    return tn_hash_word(tn_hash_word(tn_hash_word(tn_hash_word(hash, a), b), c), d);
}

static inline uint64_t tn_hash_bytes(uint64_t hash, const void* data, size_t size) {
    hash = tn_hash_word(hash, size);
    uint64_t word = 0;
    const uint8_t* next = data;
    if (size >= TN_HASH_STRIPE) {
        hash = tn_hash_stripes(hash, next, size / TN_HASH_STRIPE);
        next += size - size % TN_HASH_STRIPE;
        size %= TN_HASH_STRIPE;
    }
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = tn_hash_word(hash, word);
    }
    word = 0;
    if (size) memcpy(&word, next, size);
    return tn_hash_word(hash, word);
}

#endif
