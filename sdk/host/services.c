/// The functions of the plugin's `tn_host` that are calls to the parent.
#include <stdlib.h>

#include "server.h"

/// The channel whose request this thread is serving, and on which the parent is so listening.
static _Thread_local channel* current_line;

static server* server_of(const tn_host* host) {
    return (server*)((const uint8_t*)host - offsetof(server, host));
}

static void* allocate(tn_allocator* allocator, size_t bytes, size_t alignment) {
    (void)allocator;
    void* memory = NULL;
    return bytes <= PTRDIFF_MAX && posix_memalign(&memory, alignment, bytes) == 0 ? memory : NULL;
}

static void release(tn_allocator* allocator, void* memory) {
    (void)allocator;
    free(memory);
}

/// The lock is held.
static void send_logs(server* self) {
    packet* logs = &self->unsent_logs;
    tn_message unheard;
    if (logs->size && current_line) channel_send(current_line, WIRE_LOG, logs, &unheard);
}

static void host_log(const tn_host* host, tn_log_level level, const char* text) {
    server* self = server_of(host);
    pthread_mutex_lock(&self->lock);
    packet_put_number(&self->unsent_logs, (uint64_t)level);
    packet_put_text(&self->unsent_logs, text);
    send_logs(self);
    pthread_mutex_unlock(&self->lock);
}

channel* services_line(void) {
    return current_line;
}

void services_enter(channel* line) {
    current_line = line;
}

void services_leave(server* self, channel* outer) {
    pthread_mutex_lock(&self->lock);
    send_logs(self);
    pthread_mutex_unlock(&self->lock);
    current_line = outer;
}

/// Asks the parent about `text`, if this is the thread that can. The caller releases `message`.
static bool ask(server* self, wire_kind kind, const char* text, double number, packet* message) {
    tn_message unheard;
    packet_init(message, &self->host.base);
    packet_put_text(message, text);
    packet_put(message, &number, sizeof number);
    return current_line == &self->control &&
           channel_call(&self->control, kind, message, &unheard) == TN_OK;
}

static bool ask_whether(const tn_host* host, wire_kind kind, const char* text, double number) {
    packet message;
    const bool yes =
        ask(server_of(host), kind, text, number, &message) && packet_get_number(&message);
    packet_release(&message);
    return yes;
}

static bool host_has_custom_op(const tn_host* host, const char* name) {
    return ask_whether(host, WIRE_HAS_CUSTOM_OP, name, 0);
}

static bool host_may_measure(const tn_host* host, const char* subject, double fraction) {
    return ask_whether(host, WIRE_MAY_MEASURE, subject, fraction);
}

/// Values are kept, since they must last as long as the host.
typedef struct known_option {
    struct known_option* next;
    char* value;
    char key[];
} known_option;

static const char* remember_option(server* self, const char* key, const char* value) {
    const size_t key_size = strlen(key) + 1;
    const size_t value_size = strlen(value) + 1;
    known_option* option = malloc(sizeof *option + key_size + value_size);
    if (!option) return NULL;
    memcpy(option->key, key, key_size);
    option->value = memcpy(option->key + key_size, value, value_size);
    pthread_mutex_lock(&self->lock);
    option->next = self->options;
    self->options = option;
    pthread_mutex_unlock(&self->lock);
    return option->value;
}

static const char* host_option(const tn_host* host, const char* key) {
    server* self = server_of(host);
    pthread_mutex_lock(&self->lock);
    const known_option* known = self->options;
    while (known && strcmp(known->key, key) != 0) known = known->next;
    pthread_mutex_unlock(&self->lock);
    if (known) return known->value;
    packet message;
    const char* value = ask(self, WIRE_OPTION, key, 0, &message) ? packet_get_text(&message) : NULL;
    if (value) value = remember_option(self, key, value);
    packet_release(&message);
    return value;
}

/// One block, whose first cache line is this and whose rest is the packed weights.
typedef union packed_block {
    void (*release)(void* packed);
    uint8_t line[64];
} packed_block;

static tn_status fill_block(server* self, packet* reply, tn_message* why) {
    const tn_pack_request* wanted = self->packing;
    const tn_host* host = &self->host.base;
    packed_block* block =
        wanted->bytes < PTRDIFF_MAX ? host->allocate(host, sizeof *block + wanted->bytes) : NULL;
    if (!block) return wire_no_memory(why);
    block->release = wanted->release;
    const tn_status status = wanted->fill(wanted->user, block + 1, why);
    put_object(reply, block);
    if (status != TN_OK) host->release(host, block);
    return status;
}

tn_status serve_fill(server* self, packet* request, packet* reply, tn_message* why) {
    wire_constants constants;
    TN_TRY(wire_get_constants(request, self->subject, &constants, why));
    const tn_status status = fill_block(self, reply, why);
    wire_graph_drop_constants(self->subject, &constants);
    return status;
}

tn_status serve_release_pack(server* self, packet* request, packet* reply, tn_message* why) {
    (void)reply;
    (void)why;
    packed_block* block = get_object(request);
    if (block->release) block->release(block + 1);
    self->host.base.release(&self->host.base, block);
    return TN_OK;
}

static void put_source_ids(packet* message, const tn_pack_request* request) {
    for (uint32_t i = 0; i < request->source_count; i++) {
        packet_put_number(message, request->sources[i] ? request->sources[i]->constant_id : 0);
    }
}

static tn_status host_pack(const tn_host* host, const tn_pack_request* request,
                           const void** out_packed, tn_message* why) {
    server* self = server_of(host);
    bool lack_data = false;
    for (uint32_t i = 0; i < request->source_count; i++) {
        if (request->sources[i] && !tn_is_constant(request->sources[i])) {
            return tn_fail(why, TN_INVALID, "pack: source %u is no constant", i);
        }
        lack_data |= request->sources[i] && !request->sources[i]->data;
    }
    packet message;
    packet_init(&message, host);
    packet_put_number(&message, request->source_count);
    packet_put_number(&message, lack_data);
    put_source_ids(&message, request);
    packet_put_number(&message, request->bytes);
    packet_put_blob(&message, request->tag, request->tag_size);
    // The tag has them too, as the parent finds only those of the workload's own graph.
    put_source_ids(&message, request);
    const tn_pack_request* outer = self->packing;
    self->packing = request;
    const tn_status status = channel_call(&self->control, WIRE_PACK, &message, why);
    self->packing = outer;
    if (status == TN_OK) *out_packed = (packed_block*)get_object(&message) + 1;
    packet_release(&message);
    return status;
}

tn_status serve_make(server* self, packet* request, packet* reply, tn_message* why) {
    (void)request;
    return self->fetching->make(self->fetching->user, &reply->writer, why);
}

/// The parent has the factory's graph, so that the key is the one without isolation. A graph of the
/// plugin's own making goes into the tag.
static tn_status fetch(server* self, const tn_artifact_request* request, packet* message,
                       tn_message* why) {
    const bool is_group = request->graph && request->graph == self->group;
    packet_put_number(message, is_group);
    packet_put(message, request->tag, request->tag_size);
    if (request->graph && !is_group && self->host.base.keeps_artifacts) {
        TN_TRY(tn_graph_serialise(self->host.runtime, request->graph, &message->writer, why));
    }
    const tn_artifact_request* outer = self->fetching;
    self->fetching = request;
    const tn_status status = channel_call(&self->control, WIRE_FETCH, message, why);
    self->fetching = outer;
    return status;
}

static tn_status host_fetch_artifact(const tn_host* host, const tn_artifact_request* request,
                                     void** out_data, size_t* out_size, tn_message* why) {
    packet message;
    packet_init(&message, host);
    tn_status status = fetch(server_of(host), request, &message, why);
    if (status == TN_OK) {
        *out_size = message.size;
        *out_data = host->allocate(host, message.size);
        if (*out_data) memcpy(*out_data, message.data, message.size);
        if (!*out_data) status = wire_no_memory(why);
    }
    packet_release(&message);
    return status;
}

void services_start(server* self) {
    static tn_allocator heap = {sizeof heap, allocate, release};
    self->host = standalone_host_of(&heap, NULL);
    tn_host* host = &self->host.base;
    host->log = host_log;
    host->option = host_option;
    host->pack = host_pack;
    host->fetch_artifact = host_fetch_artifact;
    host->has_custom_op = host_has_custom_op;
    host->may_measure = host_may_measure;
    pthread_mutex_init(&self->lock, NULL);
    packet_init(&self->unsent_logs, &self->host.base);
}
