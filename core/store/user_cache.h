/// The store in $XDG_CACHE_HOME/tenon, or else ~/.cache/tenon: what the core learns about this
/// machine's plugins, and artifacts that were given no other folder. It is private and bounded. Any
/// number of threads and processes may use it at once.
#ifndef TENON_CORE_USER_CACHE_H
#define TENON_CORE_USER_CACHE_H

#include "store/sha256.h"

/// Looks at the folder, and does not create it. `TN_NOT_FOUND` if there can be none, and
/// `TN_INVALID` if another user can write to it.
tn_status tn_user_cache_check(tn_message* why);

/// As `tn_store_get`, which a folder that fails the check answers with `TN_NOT_FOUND`.
tn_status tn_user_cache_get(const tn_digest* key, tn_writer* payload, tn_message* why);

/// As `tn_store_put`. To keep within the bounds, it evicts the entries that were used longest ago.
tn_status tn_user_cache_put(const tn_digest* key, const void* data, size_t size, tn_message* why);

#endif
