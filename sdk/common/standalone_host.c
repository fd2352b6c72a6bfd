#include "common/standalone_host.h"

#include <stdlib.h>
#include <tenon/model.h>

#include "common/byte_sink.h"

static tn_allocator* allocator_of(const tn_host* host) {
    return ((const standalone_host*)host)->allocator;
}

static void* host_allocate(const tn_host* host, size_t bytes) {
    tn_allocator* allocator = allocator_of(host);
    void* memory = allocator->allocate(allocator, bytes ? bytes : 1, 64);
    return memory ? memset(memory, 0, bytes) : NULL;
}

static void host_release(const tn_host* host, void* memory) {
    tn_allocator* allocator = allocator_of(host);
    if (memory) allocator->release(allocator, memory);
}

static void host_log(const tn_host* host, tn_log_level level, const char* text) {
    (void)host;
    (void)level;
    (void)text;
}

static const char* host_option(const tn_host* host, const char* key) {
    (void)host;
    (void)key;
    return NULL;
}

struct standalone_pack {
    struct standalone_pack* next;
    void* memory;
    void (*release)(void* packed);
};

static tn_status host_pack(const tn_host* host, const tn_pack_request* request,
                           const void** out_packed, tn_message* why) {
    standalone_host* self = (standalone_host*)host;
    struct standalone_pack* block = malloc(sizeof *block);
    if (!block) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    *block = (struct standalone_pack){self->packs, host_allocate(host, request->bytes)};
    self->packs = block;
    if (!block->memory) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    TN_TRY(request->fill(request->user, block->memory, why));
    block->release = request->release;
    *out_packed = block->memory;
    return TN_OK;
}

static tn_status host_fetch_artifact(const tn_host* host, const tn_artifact_request* request,
                                     void** out_data, size_t* out_size, tn_message* why) {
    byte_sink sink = byte_sink_empty();
    tn_status status = request->make(request->user, &sink.writer, why);
    *out_data = status == TN_OK ? host_allocate(host, sink.size) : NULL;
    if (status == TN_OK && !*out_data) status = tn_fail(why, TN_NO_MEMORY, "out of memory");
    if (*out_data && sink.size) memcpy(*out_data, sink.data, sink.size);
    *out_size = sink.size;
    free(sink.data);
    return status;
}

static tn_status host_serialise(const tn_host* host, const tn_graph* graph, tn_writer* writer,
                                tn_message* why) {
    return tn_graph_serialise(((const standalone_host*)host)->runtime, graph, writer, why);
}

static bool host_has_custom_op(const tn_host* host, const char* name) {
    (void)host;
    (void)name;
    return false;
}

static bool host_may_measure(const tn_host* host, const char* subject, double fraction) {
    (void)host;
    (void)subject;
    (void)fraction;
    return false;
}

standalone_host standalone_host_of(tn_allocator* allocator, tn_runtime* runtime) {
    const tn_host base = {
        .struct_size = sizeof base,
        .abi_major = TN_ABI_MAJOR,
        .abi_minor = TN_ABI_MINOR,
        .thread_count = 1,
        .allocate = host_allocate,
        .release = host_release,
        .log = host_log,
        .option = host_option,
        .pack = host_pack,
        .fetch_artifact = host_fetch_artifact,
        .serialise = host_serialise,
        .has_custom_op = host_has_custom_op,
        .may_measure = host_may_measure,
    };
    return (standalone_host){base, allocator, runtime};
}

void standalone_host_release_packs(standalone_host* self) {
    while (self->packs) {
        struct standalone_pack* block = self->packs;
        self->packs = block->next;
        if (block->release) block->release(block->memory);
        host_release(&self->base, block->memory);
        free(block);
    }
}
