#include "device/artifacts.h"

#include "base/byte_buffer.h"
#include "base/hash.h"
#include "base/mapping.h"
#include "base/regular_file.h"
#include "base/sized.h"
#include "store/store.h"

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

static tn_status fetch(tn_backend* backend, const tn_artifact_request* request,
                       tn_byte_buffer* bytes, tn_message* why) {
    tn_shared_resources* shared = backend->shared;
    const char* directory = shared->cache_directory;
    tn_digest key;
    if (directory) {
        TN_TRY(make_key(backend, request, &key, why));
        const tn_status status = tn_store_get(directory, &key, &bytes->writer, why);
        if (status == TN_OK) shared->statistics.artifact_hits++;
        if (status != TN_NOT_FOUND) return status;
    }
    TN_TRY(request->make(request->user, &bytes->writer, why));
    shared->statistics.artifacts_made++;
    if (directory && tn_store_put(directory, &key, bytes->data, bytes->size, why) != TN_OK) {
        tn_log(shared->runtime, TN_LOG_NOTICE, "not cached: %s", why->text);
    }
    return TN_OK;
}

tn_status tn_host_fetch_artifact(const tn_host* host, const tn_artifact_request* request,
                                 void** out_data, size_t* out_size, tn_message* why) {
    tn_backend* backend = (tn_backend*)host;
    TN_TRY(TN_CHECK_REQUEST(tn_artifact_request, request, why));
    tn_artifact_request whole;
    tn_copy_in(&whole, sizeof whole, request);
    if (!whole.make) return tn_fail(why, TN_INVALID, "a tn_artifact_request needs its make");
    tn_byte_buffer bytes = tn_byte_buffer_of(backend->shared->runtime->heap);
    const tn_status status = fetch(backend, &whole, &bytes, why);
    if (status != TN_OK) {
        host->release(host, bytes.data);
        return status;
    }
    *out_data = bytes.data;
    *out_size = bytes.size;
    return TN_OK;
}
