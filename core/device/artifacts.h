/// The host functions for compiled artifacts.
#ifndef TENON_CORE_ARTIFACTS_H
#define TENON_CORE_ARTIFACTS_H

#include "device/backend.h"
#include "store/sha256.h"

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
