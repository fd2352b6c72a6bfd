/// SHA-256 (FIPS 180-4), for the store's keys and checks.
#ifndef TENON_CORE_SHA256_H
#define TENON_CORE_SHA256_H

#include <tenon/status.h>

typedef struct tn_digest {
    uint8_t bytes[32];
} tn_digest;

/// A writer that hashes what it is given, and never fails.
typedef struct tn_sha256 {
    tn_writer writer;
    uint32_t state[8];
    uint8_t block[64];
    uint64_t length;
} tn_sha256;

tn_sha256 tn_sha256_start(void);
void tn_sha256_add(tn_sha256* hash, const void* data, size_t size);
tn_digest tn_sha256_finish(tn_sha256* hash);

#endif
