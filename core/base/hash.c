#include "base/hash.h"

enum { STRIPE = 64 };

/// Takes in 16 bytes with one multiplication, whose two halves are folded together. The words are
/// added as well, so that neither is lost where the other's factor is 0.
static inline uint64_t mix_lane(uint64_t lane, const uint8_t* data) {
    uint64_t words[2];
    memcpy(words, data, sizeof words);
    const __uint128_t product = (__uint128_t)(words[0] ^ 0xBF58476D1CE4E5B9U) * (words[1] ^ lane);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + lane + words[0] + words[1];
}

/// Four lanes keep the multiplier busy, which makes this about as fast as a copy.
static uint64_t mix_stripes(uint64_t hash, const uint8_t* data, size_t count) {
    uint64_t a = tn_hash_word(hash, 1);
    uint64_t b = tn_hash_word(hash, 2);
    uint64_t c = tn_hash_word(hash, 3);
    uint64_t d = tn_hash_word(hash, 4);
    for (; count > 0; count--, data += STRIPE) {
        a = mix_lane(a, data);
        b = mix_lane(b, data + 16);
        c = mix_lane(c, data + 32);
        d = mix_lane(d, data + 48);
    }
    return tn_hash_word(tn_hash_word(tn_hash_word(tn_hash_word(hash, a), b), c), d);
}

uint64_t tn_hash_bytes(uint64_t hash, const void* data, size_t size) {
    hash = tn_hash_word(hash, size);
    uint64_t word = 0;
    const uint8_t* next = data;
    if (size >= STRIPE) {
        hash = mix_stripes(hash, next, size / STRIPE);
        next += size - size % STRIPE;
        size %= STRIPE;
    }
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = tn_hash_word(hash, word);
    }
    word = 0;
    if (size) memcpy(&word, next, size);
    return tn_hash_word(hash, word);
}
