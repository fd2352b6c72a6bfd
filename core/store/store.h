/// Opaque bytes in a directory, by key. An entry is a file named after its key in hexadecimal. It
/// holds "TNSTORE" and the version byte 1, the SHA-256 of the key and the payload, then the
/// payload.
#ifndef TENON_CORE_STORE_H
#define TENON_CORE_STORE_H

#include "base/heap.h"
#include "store/sha256.h"

/// Appends the entry's payload to `payload`. A missing or damaged entry is `TN_NOT_FOUND`.
tn_status tn_store_get(const char* directory, const tn_digest* key, tn_writer* payload,
                       tn_message* why);

/// Creates the directory if need be. Readers see the old entry or the whole new one, whatever
/// happens to the process or the disk. The draft that a killed writer leaves goes at the next call.
tn_status tn_store_put(const char* directory, const tn_digest* key, const void* data, size_t size,
                       tn_message* why);

#endif
