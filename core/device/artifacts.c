#include "device/artifacts.h"

#include "base/byte_buffer.h"
#include "base/hash.h"
#include "base/mapping.h"
#include "base/regular_file.h"
#include "base/sized.h"
#include "store/store.h"
#include "store/user_cache.h"

tn_status tn_host_serialise(const tn_host* host, const tn_graph* graph, tn_writer* writer,
                            tn_message* why) {
    return tn_graph_serialise(((const tn_runtime_host*)host)->runtime, graph, writer, why);
}

static void add_text(tn_sha256* hash, const char* text) {
    tn_sha256_add(hash, text, strlen(text) + 1);
}

uint64_t tn_installation_hash(const tn_backend* backend) {
    const struct stat* file = &backend->module->identity;
    const int64_t stamp[] = {file->st_size, file->st_ctim.tv_sec, file->st_ctim.tv_nsec};
    return tn_hash_bytes(0, stamp, sizeof stamp);
}

/// A build id would be cheaper than the whole file, but is optional, and survives patching. A file
/// that has been replaced no longer holds the code that runs, which then gets keys of its own.
static uint64_t hash_build(const tn_backend* backend) {
    const tn_module* module = backend->module;
    const char* path = module->path ? module->path : module->code_path;
    tn_mapping file = {0};
    tn_message unheard;
    const bool is_there = path && tn_mapping_open(path, &file, &unheard) == TN_OK &&
                          tn_is_same_file(&file.identity, &module->identity);
    const uint64_t hash =
        is_there ? tn_hash_bytes(0, file.data, file.size) : tn_installation_hash(backend);
    tn_mapping_close(&file);
    return hash | 1;
}

void tn_hash_backend(tn_sha256* hash, const tn_backend* backend) {
    add_text(hash, tn_backend_id(backend));
    add_text(hash, backend->info.name);
    add_text(hash, backend->info.driver);
    for (uint32_t i = 0; i < backend->shared->options.count && backend->takes_options; i++) {
        const tn_option* option = backend->shared->options.items[i];
        if (strcmp(option->id, tn_backend_id(backend)) != 0) continue;
        add_text(hash, option->key);
        add_text(hash, option->value);
    }
    add_text(hash, "");
}

static void add_layouts(tn_sha256* hash, const tn_tensor* const* tensors, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (tensors[i]) tn_sha256_add(hash, &tensors[i]->layout, sizeof tensors[i]->layout);
    }
}

static tn_status make_key(tn_backend* backend, const tn_artifact_request* request,
                          tn_digest* out_key, tn_message* why) {
    const tn_host* host = &backend->host.host;
    tn_sha256 hash = tn_sha256_start();
    tn_hash_backend(&hash, backend);
    if (!backend->build_hash) backend->build_hash = hash_build(backend);
    // A node that repeats or lacks an input is bound differently alone and as a group of one, yet
    // both are serialised alike.
    const uint64_t bound_inputs = request->graph ? request->graph->input_count : 0;
    const uint64_t numbers[] = {backend->build_hash, host->allow, request->tag_size, bound_inputs};
    tn_sha256_add(&hash, numbers, sizeof numbers);
    tn_sha256_add(&hash, request->tag, request->tag_size);
    if (request->graph) {
        TN_TRY(tn_host_serialise(host, request->graph, &hash.writer, why));
        add_layouts(&hash, request->graph->inputs, request->graph->input_count);
        add_layouts(&hash, request->graph->outputs, request->graph->output_count);
    }
    *out_key = tn_sha256_finish(&hash);
    return TN_OK;
}

tn_status tn_cache_get(const tn_shared_resources* shared, const tn_digest* key, tn_writer* payload,
                       tn_message* why) {
    const char* directory = shared->cache_directory;
    return directory ? tn_store_get(directory, key, payload, why)
                     : tn_user_cache_get(key, payload, why);
}

tn_status tn_cache_put(const tn_shared_resources* shared, const tn_digest* key, const void* data,
                       size_t size, tn_message* why) {
    const char* directory = shared->cache_directory;
    return directory ? tn_store_put(directory, key, data, size, why)
                     : tn_user_cache_put(key, data, size, why);
}

/// Nobody asked for the user's cache, so only an unsafe one is worth a notice, and only once.
static void report_unstored(tn_shared_resources* shared, tn_status status, const tn_message* why) {
    const bool is_unsafe = !shared->cache_directory && status == TN_INVALID;
    if (is_unsafe) shared->uses_user_cache = false;
    tn_log(shared->runtime, shared->cache_directory || is_unsafe ? TN_LOG_NOTICE : TN_LOG_DETAIL,
           "not cached: %s", why->text);
}

static tn_status fetch(tn_backend* backend, const tn_artifact_request* request, bool is_kept,
                       tn_byte_buffer* bytes, tn_message* why) {
    tn_shared_resources* shared = backend->shared;
    tn_digest key;
    if (is_kept) {
        TN_TRY(make_key(backend, request, &key, why));
        const tn_status status = tn_cache_get(shared, &key, &bytes->writer, why);
        if (status == TN_OK) shared->statistics.artifact_hits++;
        if (status != TN_NOT_FOUND) return status;
    }
    TN_TRY(request->make(request->user, &bytes->writer, why));
    shared->statistics.artifacts_made++;
    const tn_status stored =
        is_kept ? tn_cache_put(shared, &key, bytes->data, bytes->size, why) : TN_OK;
    if (stored != TN_OK) report_unstored(shared, stored, why);
    return TN_OK;
}

tn_status tn_fetch_artifact(tn_backend* backend, const tn_artifact_request* request, bool is_kept,
                            void** out_data, size_t* out_size, tn_message* why) {
    tn_byte_buffer bytes = tn_byte_buffer_of(backend->shared->runtime->heap);
    const tn_status status = fetch(backend, request, is_kept, &bytes, why);
    if (status != TN_OK) {
        tn_heap_release(bytes.heap, bytes.data);
        return status;
    }
    *out_data = bytes.data;
    *out_size = bytes.size;
    return TN_OK;
}

tn_status tn_host_fetch_artifact(const tn_host* host, const tn_artifact_request* request,
                                 void** out_data, size_t* out_size, tn_message* why) {
    tn_backend* backend = (tn_backend*)host;
    TN_TRY(TN_CHECK_REQUEST(tn_artifact_request, request, why));
    tn_artifact_request whole;
    tn_copy_in(&whole, sizeof whole, request);
    if (!whole.make) return tn_fail(why, TN_INVALID, "a tn_artifact_request needs its make");
    return tn_fetch_artifact(backend, &whole, tn_keeps_artifacts(backend->shared), out_data,
                             out_size, why);
}
