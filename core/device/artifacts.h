/// The host functions for compiled artifacts.
#ifndef TENON_CORE_ARTIFACTS_H
#define TENON_CORE_ARTIFACTS_H

#include "device/backend.h"
#include "store/sha256.h"

/// These two go to the `cache_directory`, or else to the user's cache.
tn_status tn_cache_get(const tn_shared_resources* shared, const tn_digest* key, tn_writer* payload,
                       tn_message* why);
tn_status tn_cache_put(const tn_shared_resources* shared, const tn_digest* key, const void* data,
                       size_t size, tn_message* why);

static inline bool tn_keeps_artifacts(const tn_shared_resources* shared) {
    return shared->cache_directory || shared->uses_user_cache;
}

/// Makes the artifact; if it `is_kept`, only where the cache lacks it. The caller releases the
/// data.
tn_status tn_fetch_artifact(tn_backend* backend, const tn_artifact_request* request, bool is_kept,
                            void** out_data, size_t* out_size, tn_message* why);

/// `tn_host.fetch_artifact`, for the host of a `tn_backend`.
tn_status tn_host_fetch_artifact(const tn_host* host, const tn_artifact_request* request,
                                 void** out_data, size_t* out_size, tn_message* why);

/// `tn_host.serialise`.
tn_status tn_host_serialise(const tn_host* host, const tn_graph* graph, tn_writer* writer,
                            tn_message* why);

/// Differs for each copy of the plugin's file. Timings have it in their keys, as they hold only on
/// the machine that took them.
uint64_t tn_installation_hash(const tn_backend* backend);

/// Adds the backend's id, device, driver and options.
void tn_hash_backend(tn_sha256* hash, const tn_backend* backend);

#endif
