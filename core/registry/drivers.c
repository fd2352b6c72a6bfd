#include "registry/drivers.h"

#include <stdatomic.h>

#include "base/fork.h"
#include "base/hash.h"

enum { MOST_DRIVERS = 256 };

/// For each backend that has been started, 32 bits of its id's hash and then the generation of the
/// process that was first. It is the process's, since a driver outlives the runtime that loaded it.
static _Atomic uint64_t started[MOST_DRIVERS];

static uint64_t key_of(const char* id) {
    return tn_hash_bytes(0, id, strlen(id)) >> 32 | 1;
}

void tn_note_driver_start(const char* id) {
    const uint64_t key = key_of(id);
    for (size_t i = 0; i < MOST_DRIVERS; i++) {
        uint64_t seen = 0;
        if (atomic_compare_exchange_strong(&started[i], &seen, key << 32 | tn_process_generation()))
            return;
        if (seen >> 32 == key) return;
    }
}

bool tn_driver_is_inherited(const char* id) {
    const uint64_t key = key_of(id);
    for (size_t i = 0; i < MOST_DRIVERS && started[i]; i++) {
        if (started[i] >> 32 == key) return (uint32_t)started[i] != tn_process_generation();
    }
    return false;
}
