/// Tables and derived weights: device memory that the host shares between shapes and contexts.
#include <tenon/kit/half.h>

#include "dispatch.h"
#include "queue.h"
#include "shared_tables.h"

/// One buffer, as the host or a recipe's owner keeps it.
struct gpu_weights {
    gpu_device* device;
    tn_buffer* buffer;
    size_t bytes;
    gpu_weights* next;  ///< In an owner's list.
};

typedef struct order {
    gpu_recipe* recipe;
    size_t bytes;
    const void* table;                         ///< The contents,
    const tn_tensor* constant;                 ///< the tensor that has them while it is packed, or
    const gpu_derivation* derivation;          ///< how to make them.
    gpu_joined* joined[GPU_JOINED_CONSTANTS];  ///< Those among the sources; the rest are NULL.
} order;

static void release_kept(void* packed) {
    const gpu_weights* kept = packed;
    kept->device->api->release(kept->device, kept->buffer);
}

static bool is_used(const gpu_recipe* recipe, uint32_t input) {
    for (uint32_t i = 0; i < recipe->launch_count; i++) {
        for (int slot = 0; slot < GPU_SLOTS; slot++) {
            const gpu_view* view = &recipe->launches[i].slots[slot];
            if (view->place == GPU_INPUT && view->index == input) return true;
        }
    }
    return false;
}

enum { SOURCES = TN_COUNT(((gpu_derivation*)NULL)->sources) };

/// Gives the sources and the scratch, which is the last binding, memory for one execution, and
/// enqueues the sources' uploads.
static tn_status bind_once(const gpu_recipe* recipe, const gpu_derivation* derivation,
                           tn_queue* queue, tn_binding bindings[SOURCES + 1], tn_message* why) {
    gpu_device* device = recipe->device;
    for (uint32_t i = 0; i < SOURCES; i++) {
        if (!is_used(recipe, i)) continue;
        const tn_tensor* source = derivation->sources[i];
        const size_t bytes = tn_tensor_bytes(source);
        TN_TRY(gpu_allocate(device, bytes, &bindings[i].buffer, why));
        TN_TRY(gpu_queue_transfer(queue, TN_TRANSFER_UPLOAD,
                                  (gpu_range){bindings[i].buffer, 0, bytes}, (void*)source->data,
                                  why));
    }
    if (!recipe->scratch_bytes) return TN_OK;
    return gpu_allocate(device, recipe->scratch_bytes, &bindings[SOURCES].buffer, why);
}

static tn_status run_once(gpu_recipe* recipe, const gpu_derivation* derivation, tn_message* why) {
    gpu_device* device = recipe->device;
    tn_binding bindings[SOURCES + 1] = {{0}};
    const tn_binding* inputs[SOURCES];
    for (int i = 0; i < SOURCES; i++) inputs[i] = &bindings[i];
    tn_execution execution = {.inputs = inputs, .scratch = &bindings[SOURCES]};
    TN_TRY(gpu_recipe_compile(recipe, why));
    TN_TRY(gpu_setup_queue(device, &execution.queue, why));
    tn_status status = bind_once(recipe, derivation, execution.queue, bindings, why);
    if (status == TN_OK) status = gpu_recipe_enqueue(recipe, &execution, why);
    status = gpu_queue_finish(execution.queue, status, why);
    for (int i = 0; i <= SOURCES; i++) {
        if (bindings[i].buffer) device->api->release(device, bindings[i].buffer);
    }
    return status;
}

static tn_status derive_now(const order* wanted, tn_buffer* buffer, tn_message* why) {
    const gpu_recipe* outer = wanted->recipe;
    const gpu_derivation* derivation = wanted->derivation;
    const tn_graph sources = {.input_count = SOURCES, .inputs = derivation->sources};
    const gpu_job job = {outer->job->op, outer->job->node, NULL, &sources};
    gpu_recipe recipe = {outer->device,         &job,
                         outer->choice,         .why = why,
                         .spare = outer->spare, .owner = outer->owner};
    derivation->write(&recipe, (gpu_view){GPU_BUFFER, .buffer = buffer, .bytes = wanted->bytes},
                      derivation->user);
    const tn_status status =
        recipe.status == TN_OK ? run_once(&recipe, derivation, why) : recipe.status;
    gpu_recipe_release(&recipe);
    return status;
}

/// Small constants are not worth a kernel of their own.
static bool fits_f16(const tn_tensor* source) {
    const int64_t count = tn_tensor_count(source);
    if (source->dtype != TN_F32 || count <= TN_SMALL_CONSTANT) return false;
    const float* values = source->data;
    for (int64_t i = 0; i < count; i++) {
        if (tn_f16_to_f32(tn_f32_to_f16(values[i])) != values[i]) return false;
    }
    return true;
}

static tn_status make(order* wanted, gpu_weights* kept, tn_message* why) {
    const gpu_derivation* halves = wanted->derivation ? wanted->derivation->in_halves : NULL;
    if (halves && fits_f16(halves->sources[0])) {
        wanted->derivation = halves;
        wanted->bytes = halves->bytes;
    }
    if (wanted->constant) wanted->table = wanted->constant->data;
    kept->bytes = wanted->bytes;
    kept->device = wanted->recipe->device;
    TN_TRY(gpu_allocate(kept->device, wanted->bytes, &kept->buffer, why));
    const tn_status status = wanted->derivation
                                 ? derive_now(wanted, kept->buffer, why)
                                 : gpu_transfer_now(kept->device, TN_TRANSFER_UPLOAD, kept->buffer,
                                                    (void*)wanted->table, wanted->bytes, why);
    if (status != TN_OK) release_kept(kept);
    return status;
}

static tn_status fill(void* user, void* packed, tn_message* why) {
    order* wanted = user;
    const tn_host* host = wanted->recipe->device->base.host;
    tn_status status = TN_OK;
    for (int i = 0; i < GPU_JOINED_CONSTANTS && status == TN_OK; i++) {
        if (wanted->joined[i]) status = gpu_joined_fill(host, wanted->joined[i], why);
    }
    if (status == TN_OK) status = make(wanted, packed, why);
    for (int i = 0; i < GPU_JOINED_CONSTANTS; i++) {
        if (wanted->joined[i]) gpu_joined_empty(host, wanted->joined[i]);
    }
    return status;
}

/// Makes the weights for the recipe's owner alone.
static tn_status own(order* wanted, const void** out_kept, tn_message* why) {
    gpu_recipe* recipe = wanted->recipe;
    const tn_host* host = recipe->device->base.host;
    gpu_weights* kept = host->allocate(host, sizeof *kept);
    if (!kept) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    const tn_status status = fill(wanted, kept, why);
    if (status != TN_OK) {
        host->release(host, kept);
        return status;
    }
    kept->next = *recipe->owner;
    *recipe->owner = kept;
    *out_kept = kept;
    return TN_OK;
}

void gpu_weights_release(gpu_weights** list) {
    while (*list) {
        gpu_weights* kept = *list;
        const tn_host* host = kept->device->base.host;
        *list = kept->next;
        release_kept(kept);
        host->release(host, kept);
    }
}

static gpu_view keep(order* wanted, tn_pack_request* request) {
    gpu_recipe* recipe = wanted->recipe;
    if (!gpu_recipe_can_reach(recipe, wanted->bytes)) return (gpu_view){GPU_NOWHERE};
    request->struct_size = sizeof *request;
    request->bytes = sizeof(gpu_weights);
    request->fill = fill;
    request->release = release_kept;
    request->user = wanted;
    const void* packed = NULL;
    const tn_host* host = recipe->device->base.host;
    recipe->status = recipe->owner ? own(wanted, &packed, recipe->why)
                                   : host->pack(host, request, &packed, recipe->why);
    if (recipe->status != TN_OK || !packed) return (gpu_view){GPU_NOWHERE};
    const gpu_weights* kept = packed;
    return (gpu_view){GPU_BUFFER, .buffer = kept->buffer, .bytes = kept->bytes};
}

/// Keeps what is made from `count` constants. The host knows a joined one by its parts.
static gpu_view keep_from(order* wanted, const tn_tensor* const* constants, uint32_t count) {
    gpu_recipe* recipe = wanted->recipe;
    const gpu_derivation* derivation = wanted->derivation;
    // Two kinds of derivation may have equal tags, so the function and the size join the tag.
    struct {
        void (*write)(gpu_recipe*, gpu_view, const void*);
        size_t bytes;
        struct gpu_joining layouts[SOURCES];
    } kind = {derivation ? derivation->write : NULL, wanted->bytes};
    const tn_tensor* sources[SOURCES][GPU_MOST_PARTS] = {{NULL}};
    for (uint32_t i = 0; i < count; i++) {
        gpu_joined* joined = gpu_joined_of(recipe->job, constants[i]);
        sources[i][0] = constants[i];
        if (!joined) continue;
        memcpy(sources[i], joined->parts, sizeof joined->parts);
        kind.layouts[i] = joined->layout;
        wanted->joined[joined - recipe->job->joined] = joined;
    }
    const size_t size = sizeof kind + (derivation ? derivation->tag_size : 0);
    uint8_t* tag = gpu_recipe_allocate(recipe, size);
    if (!tag) return (gpu_view){GPU_NOWHERE};
    memcpy(tag, &kind, sizeof kind);
    if (size > sizeof kind) memcpy(tag + sizeof kind, derivation->tag, derivation->tag_size);
    const gpu_view result = keep(wanted, &(tn_pack_request){.source_count = count * GPU_MOST_PARTS,
                                                            .sources = (const tn_tensor**)sources,
                                                            .tag = tag,
                                                            .tag_size = size});
    recipe->device->base.host->release(recipe->device->base.host, tag);
    return result;
}

gpu_view gpu_table(gpu_recipe* recipe, const void* data, size_t bytes) {
    if (recipe->job->fit != GPU_FIXED) return gpu_hold_table(recipe, data, bytes);
    order wanted = {recipe, bytes, .table = data};
    return keep(&wanted, &(tn_pack_request){.tag = data, .tag_size = bytes});
}

gpu_view gpu_constant_copy(gpu_recipe* recipe, const tn_tensor* constant) {
    order wanted = {recipe, tn_tensor_bytes(constant), .constant = constant};
    return keep_from(&wanted, &constant, 1);
}

gpu_view gpu_derive(gpu_recipe* recipe, const gpu_derivation* derivation) {
    for (int i = 0; i < SOURCES; i++) {
        if (!derivation->sources[i] || tn_is_constant(derivation->sources[i])) continue;
        const gpu_view result = gpu_scratch(recipe, derivation->bytes);
        if (recipe->status == TN_OK) derivation->write(recipe, result, derivation->user);
        return result;
    }
    order wanted = {recipe, derivation->bytes, .derivation = derivation};
    return keep_from(&wanted, derivation->sources, SOURCES);
}
