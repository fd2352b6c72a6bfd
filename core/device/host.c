#include "device/host.h"

#include "base/hash.h"
#include "base/sized.h"
#include "device/artifacts.h"
#include "device/listener.h"
#include "registry/host.h"

static const char* host_option(const tn_host* host, const char* key) {
    const tn_backend* backend = (const tn_backend*)host;
    const tn_list* options = &backend->shared->options;
    const char* value = NULL;
    for (uint32_t i = 0; i < options->count && backend->takes_options; i++) {
        tn_option* option = options->items[i];
        if (strcmp(option->id, tn_backend_id(backend)) != 0 || strcmp(option->key, key) != 0) {
            continue;
        }
        if (!backend->device) option->asked = true;
        value = option->value;
    }
    return value;
}

static tn_status pack_key(const tn_host* host, const tn_pack_request* request, uint64_t* out_key,
                          tn_message* why) {
    uint64_t key = tn_hash_bytes((uintptr_t)host, request->tag, request->tag_size);
    key = tn_hash_word(key, request->bytes);
    for (uint32_t i = 0; i < request->source_count; i++) {
        const tn_tensor* source = request->sources[i];
        if (source && !tn_is_constant(source)) {
            return tn_fail(why, TN_INVALID, "pack: source %u is no constant", i);
        }
        key = tn_hash_word(key, source ? source->constant_id : 0);
    }
    *out_key = key;
    return TN_OK;
}

static tn_status host_pack(const tn_host* host, const tn_pack_request* given,
                           const void** out_packed, tn_message* why) {
    tn_shared_resources* shared = ((const tn_backend*)host)->shared;
    if (!shared->leases) return tn_fail(why, TN_INVALID, "pack was called outside a factory");
    TN_TRY(TN_CHECK_REQUEST(tn_pack_request, given, why));
    tn_pack_request request;
    tn_copy_in(&request, sizeof request, given);
    if (!request.fill) return tn_fail(why, TN_INVALID, "a tn_pack_request needs its fill");
    tn_weight weight = {.bytes = request.bytes, .release = request.release};
    TN_TRY(pack_key(host, &request, &weight.key, why));
    const tn_weight* known = NULL;
    TN_TRY(tn_weights_find(&shared->weights, weight.key, shared->leases, &known, why));
    if (known) {
        shared->statistics.pack_hits++;
        *out_packed = known->data;
        return TN_OK;
    }
    if (shared->materialise) TN_TRY(shared->materialise(shared->materialise_user, &request, why));
    if (!tn_weights_allocate(&shared->weights, &weight)) return tn_no_memory(why);
    const tn_status status = request.fill(request.user, weight.data, why);
    if (status != TN_OK) {
        tn_weights_free(&shared->weights, &weight);
        return status;
    }
    shared->statistics.packs++;
    *out_packed = weight.data;
    return tn_weights_add(&shared->weights, weight, shared->leases, why);
}

void tn_fill_host(tn_backend* backend, const tn_compile_options* options) {
    const tn_shared_resources* shared = backend->shared;
    backend->host = tn_runtime_host_of(shared->runtime);
    tn_host* host = &backend->host.host;
    host->allow = options ? options->allow : 0;
    host->tuning_level = options ? options->tuning_level : TN_TUNING_OFF;
    host->thread_count = shared->threads->count;
    host->option = host_option;
    host->pack = host_pack;
    host->may_measure = tn_host_may_measure;
    host->fetch_artifact = tn_host_fetch_artifact;
    host->serialise = tn_host_serialise;
    host->keeps_artifacts = tn_keeps_artifacts(shared);
}
