#include "store/sha256.h"

#include <string.h>

/// The fractions of the cube roots of the first 64 primes.
static const uint32_t round_constants[64] = {
    0x428A2F98, 0x71374491, 0xB5C0FBCF, 0xE9B5DBA5, 0x3956C25B, 0x59F111F1, 0x923F82A4, 0xAB1C5ED5,
    0xD807AA98, 0x12835B01, 0x243185BE, 0x550C7DC3, 0x72BE5D74, 0x80DEB1FE, 0x9BDC06A7, 0xC19BF174,
    0xE49B69C1, 0xEFBE4786, 0x0FC19DC6, 0x240CA1CC, 0x2DE92C6F, 0x4A7484AA, 0x5CB0A9DC, 0x76F988DA,
    0x983E5152, 0xA831C66D, 0xB00327C8, 0xBF597FC7, 0xC6E00BF3, 0xD5A79147, 0x06CA6351, 0x14292967,
    0x27B70A85, 0x2E1B2138, 0x4D2C6DFC, 0x53380D13, 0x650A7354, 0x766A0ABB, 0x81C2C92E, 0x92722C85,
    0xA2BFE8A1, 0xA81A664B, 0xC24B8B70, 0xC76C51A3, 0xD192E819, 0xD6990624, 0xF40E3585, 0x106AA070,
    0x19A4C116, 0x1E376C08, 0x2748774C, 0x34B0BCB5, 0x391C0CB3, 0x4ED8AA4A, 0x5B9CCA4F, 0x682E6FF3,
    0x748F82EE, 0x78A5636F, 0x84C87814, 0x8CC70208, 0x90BEFFFA, 0xA4506CEB, 0xBEF9A3F7, 0xC67178F2,
};

static uint32_t rotate(uint32_t word, int bits) {
    return word >> bits | word << (32 - bits);
}

static void compress(uint32_t* state, const uint8_t* block) {
    uint32_t w[64];
    for (int i = 0; i < 16; i++, block += 4) {
        w[i] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 |
               block[3];
    }
    for (int i = 16; i < 64; i++) {
        const uint32_t early = rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3;
        const uint32_t late = rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10;
        w[i] = w[i - 16] + early + w[i - 7] + late;
    }
    // The working variables a to h of round i are v[64 - i] onwards, so that none has to move.
    uint32_t window[72];
    uint32_t* v = memcpy(window + 64, state, 8 * sizeof *state);
    for (int i = 0; i < 64; i++, v--) {
        const uint32_t choice = (v[4] & v[5]) ^ (~v[4] & v[6]);
        const uint32_t majority = (v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]);
        const uint32_t sum = v[7] + (rotate(v[4], 6) ^ rotate(v[4], 11) ^ rotate(v[4], 25)) +
                             choice + round_constants[i] + w[i];
        v[3] += sum;
        v[-1] = sum + (rotate(v[0], 2) ^ rotate(v[0], 13) ^ rotate(v[0], 22)) + majority;
    }
    for (int i = 0; i < 8; i++) state[i] += v[i];
}

void tn_sha256_add(tn_sha256* hash, const void* data, size_t size) {
    const uint8_t* next = data;
    while (size) {
        const size_t used = hash->length % sizeof hash->block;
        const size_t room = sizeof hash->block - used;
        const size_t taken = size < room ? size : room;
        memcpy(hash->block + used, next, taken);
        if (taken == room) compress(hash->state, hash->block);
        hash->length += taken;
        next += taken;
        size -= taken;
    }
}

static tn_status write_to_hash(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    (void)why;
    tn_sha256_add((tn_sha256*)writer, data, size);
    return TN_OK;
}

tn_sha256 tn_sha256_start(void) {
    // The fractions of the square roots of the first 8 primes.
    return (tn_sha256){.writer = {sizeof(tn_writer), write_to_hash},
                       .state = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A, 0x510E527F,
                                 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19}};
}

tn_digest tn_sha256_finish(tn_sha256* hash) {
    const uint64_t bits = hash->length * 8;
    tn_sha256_add(hash, "\x80", 1);
    while (hash->length % sizeof hash->block != 56) tn_sha256_add(hash, "", 1);
    for (int shift = 56; shift >= 0; shift -= 8) {
        const uint8_t byte = (uint8_t)(bits >> shift);
        tn_sha256_add(hash, &byte, 1);
    }
    tn_digest digest;
    for (int i = 0; i < 32; i++)
        digest.bytes[i] = (uint8_t)(hash->state[i / 4] >> (24 - i % 4 * 8));
    return digest;
}
