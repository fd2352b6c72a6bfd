#include "stream.h"

#include "recording.h"

enum {
    /// Each partition of each shape has a recording with dispatches. Beyond this many, the longest
    /// unused is dropped.
    MOST_RECORDINGS = 256,
    /// A large transfer has one of copies for each slab that it fills. This many count as one.
    COPIES_PER_RECORDING = 16,
    /// Work whose sizes change is recorded in pieces, since most of it may stay as it was: all but
    /// the first piece, for a decoder's next token. Each piece ends with a barrier.
    MOST_PIECES = 16,
    LEAST_PIECE = 32,  ///< Commands.
};

/// Work that the host waits for by itself: that of a slab, or the last before the stream's wait.
typedef struct submission {
    VkFence fence;
    vulkan_recording* last;  ///< NULL unless it is pending.
} submission;

typedef struct slab_state {
    tn_buffer* buffer;
    size_t downloaded;  ///< The end of the last download that the host has not been shown.
    submission flushed;
} slab_state;

struct gpu_stream {
    gpu_device* device;
    vulkan_logical* logical;
    vulkan_queue* queue;
    VkCommandPool pool;
    vulkan_recording* recordings;  ///< Those that are not in use, the latest first.
    slab_state slabs[GPU_SLABS];
    submission rest;
    uint64_t last_ticks;  ///< The device's clock at the latest timestamp.
    uint64_t ticks;       ///< Since the first one.

    // Since the last wait.
    vulkan_recording* submitted;  ///< The latest first.
    vulkan_list times;            ///< Where each timestamp goes.
    // Since the last submission.
    vulkan_list commands;
    bool varies;
};

tn_status vulkan_create_stream(gpu_device* device, gpu_stream** out_stream, tn_message* why) {
    const tn_host* host = device->base.host;
    vulkan_logical* logical = vulkan_logical_of(device);
    gpu_stream* stream = host->allocate(host, sizeof *stream);
    if (!stream) return vulkan_no_host_memory(why);
    stream->device = device;
    stream->logical = logical;
    stream->queue = vulkan_logical_join_queue(logical);
    stream->commands = (vulkan_list){host, sizeof(vulkan_command)};
    stream->times = (vulkan_list){host, sizeof(uint64_t*)};
    const VkCommandPoolCreateInfo info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = logical->physical->queue_family};
    VkCommandPool pool;
    const VkResult result = vkCreateCommandPool(logical->handle, &info, NULL, &pool);
    if (result == VK_SUCCESS) {
        stream->pool = pool;
        *out_stream = stream;
    } else {
        vulkan_destroy_stream(stream);
    }
    return vulkan_check(logical, result, "create a queue", why);
}

static void drop_recording(gpu_stream* stream, vulkan_recording** link) {
    vulkan_recording* recording = *link;
    *link = recording->next;
    vulkan_recording_destroy(stream->device, stream->pool, recording);
}

static void release_slab(gpu_stream* stream, slab_state* slab) {
    if (slab->buffer) vulkan_release(vulkan_memory_of(stream->device), slab->buffer);
    vkDestroyFence(stream->logical->handle, slab->flushed.fence, NULL);
    *slab = (slab_state){0};
}

void vulkan_trim(gpu_stream* stream) {
    while (stream->recordings) drop_recording(stream, &stream->recordings);
    for (uint32_t i = 1; i < GPU_SLABS; i++) release_slab(stream, &stream->slabs[i]);
}

void vulkan_destroy_stream(gpu_stream* stream) {
    const tn_host* host = stream->device->base.host;
    vulkan_trim(stream);
    release_slab(stream, &stream->slabs[0]);
    vkDestroyFence(stream->logical->handle, stream->rest.fence, NULL);
    vkDestroyCommandPool(stream->logical->handle, stream->pool, NULL);
    vulkan_list_release(&stream->commands);
    vulkan_list_release(&stream->times);
    stream->queue->streams--;
    host->release(host, stream);
}

tn_status vulkan_dispatch(gpu_stream* stream, const gpu_launch* launch,
                          const gpu_range slots[GPU_SLOTS], tn_message* why) {
    const size_t most = stream->device->limits.most_range;
    vulkan_command command = {VULKAN_DISPATCH, .pipeline = launch->pipeline,
                              .arguments = launch->arguments};
    memcpy(command.local, launch->local, sizeof command.local);
    for (int i = 0; i < GPU_SLOTS; i++) {
        command.spans[i] = vulkan_span_of(slots[i]);
        command.spans[i].bytes = gpu_whole_blocks(command.spans[i].bytes);
        if (command.spans[i].bytes > most) {
            return tn_decline(why, "the kernel %s needs a range of %zu bytes; the device's is %zu",
                              launch->kernel, slots[i].bytes, most);
        }
    }
    if (!command.spans[OUT0].serial && !command.spans[OUT1].serial) return TN_OK;
    stream->varies = stream->varies || launch->varies;
    return vulkan_list_append(&stream->commands, &command, 1, why);
}

static uint8_t* address_of(gpu_range range) {
    return range.buffer->block->mapped + range.buffer->offset + range.offset;
}

/// Whether the host may write an upload's destination itself, now.
static bool can_skip_staging(const gpu_stream* stream, gpu_range range) {
    if (!stream->device->unified || !range.buffer->block->is_coherent || stream->submitted) {
        return false;
    }
    const vulkan_command upload = {VULKAN_COPY, .spans[OUT0] = vulkan_span_of(range)};
    const vulkan_command* commands = stream->commands.items;
    for (size_t i = 0; i < stream->commands.count; i++) {
        if (vulkan_commands_conflict(&commands[i], &upload)) return false;
    }
    return true;
}

tn_status vulkan_transfer(gpu_stream* stream, tn_transfer kind, gpu_range range, void* host,
                          tn_message* why) {
    (void)why;
    // Imported memory is coherent, so a submission and its last barrier do all that those two ask.
    if (kind == TN_TRANSFER_UNMAP || kind == TN_TRANSFER_MAP) return TN_OK;
    if (kind != TN_TRANSFER_UPLOAD || !can_skip_staging(stream, range)) return TN_UNSUPPORTED;
    memcpy(address_of(range), host, range.bytes);
    return TN_OK;
}

tn_status vulkan_create_slab(gpu_stream* stream, uint32_t slab, size_t bytes, uint8_t** out_mapped,
                             tn_message* why) {
    tn_buffer** buffer = &stream->slabs[slab].buffer;
    TN_TRY(
        vulkan_allocate(vulkan_memory_of(stream->device), VULKAN_FOR_STAGING, bytes, buffer, why));
    *out_mapped = address_of((gpu_range){*buffer});
    return TN_OK;
}

tn_status vulkan_copy(gpu_stream* stream, tn_transfer kind, gpu_range range, uint32_t slab,
                      size_t offset, tn_message* why) {
    const gpu_range staged = {stream->slabs[slab].buffer, offset, range.bytes};
    const bool is_upload = kind == TN_TRANSFER_UPLOAD;
    if (is_upload) {
        TN_TRY(vulkan_flush(stream->logical, staged, why));
    } else {
        stream->slabs[slab].downloaded = offset + range.bytes;
    }
    vulkan_command command = {VULKAN_COPY};
    command.spans[IN0] = vulkan_span_of(is_upload ? staged : range);
    command.spans[OUT0] = vulkan_span_of(is_upload ? range : staged);
    return vulkan_list_append(&stream->commands, &command, 1, why);
}

tn_status vulkan_timestamp(gpu_stream* stream, uint64_t* out_time, tn_message* why) {
    if (stream->logical->physical->timestamp_bits == 0) {
        return tn_decline(why, "%s has no timestamps", stream->device->info.name);
    }
    TN_TRY(vulkan_list_append(&stream->times, &out_time, 1, why));
    const tn_status status =
        vulkan_list_append(&stream->commands, &(vulkan_command){VULKAN_TIMESTAMP}, 1, why);
    if (status != TN_OK) stream->times.count--;
    return status;
}

/// Drops the recordings of sizes that have changed since, and then the longest unused.
static void make_room(gpu_stream* stream, uint64_t resizes, size_t wanted) {
    size_t room = (MOST_RECORDINGS - wanted) * COPIES_PER_RECORDING;
    for (vulkan_recording** link = &stream->recordings; *link;) {
        const size_t size = (*link)->descriptors ? COPIES_PER_RECORDING : 1;
        if (((*link)->varies && (*link)->used_at != resizes) || size > room) {
            drop_recording(stream, link);
        } else {
            link = &(*link)->next;
            room -= size;
        }
    }
}

/// Consecutive commands, which one command buffer holds.
typedef struct piece {
    const vulkan_command* commands;
    size_t count;
    vulkan_recording* recording;
} piece;

/// Returns how many there are.
static uint32_t cut_into_pieces(const gpu_stream* stream, piece out_pieces[MOST_PIECES]) {
    const vulkan_command* commands = stream->commands.items;
    const size_t count = stream->commands.count;
    size_t length = stream->varies ? LEAST_PIECE : count;
    while (length * MOST_PIECES < count) length *= 2;
    uint32_t pieces = 0;
    for (size_t first = 0; first < count; first += length) {
        out_pieces[pieces++] =
            (piece){commands + first, count - first < length ? count - first : length};
    }
    return pieces;
}

/// Takes the recording of `wanted` out of the stream's list, so that no equal piece gets it too.
static vulkan_recording* take_recording(gpu_stream* stream, const piece* wanted) {
    for (vulkan_recording** link = &stream->recordings; *link; link = &(*link)->next) {
        vulkan_recording* known = *link;
        if (known->count != wanted->count || memcmp(known->commands, wanted->commands,
                                                    known->count * sizeof *known->commands) != 0) {
            continue;
        }
        *link = known->next;
        return known;
    }
    return NULL;
}

/// Gives each piece a recording, which counts as submitted.
static tn_status find_recordings(gpu_stream* stream, piece* pieces, uint32_t count,
                                 tn_message* why) {
    const uint64_t resizes = __atomic_load_n(&stream->device->resizes, __ATOMIC_RELAXED);
    bool lacks_any = false;
    for (piece* each = pieces; each < pieces + count; each++) {
        each->recording = take_recording(stream, each);
        lacks_any = lacks_any || !each->recording;
    }
    if (lacks_any) make_room(stream, resizes, count);
    tn_status status = TN_OK;
    for (piece* each = pieces; each < pieces + count; each++) {
        if (!each->recording && status == TN_OK) {
            status = vulkan_record(stream->device, stream->pool, each->commands, each->count,
                                   &each->recording, why);
            if (status != TN_OK) continue;
            // Transfers do not tell whether their sizes change, and are quick to record again.
            each->recording->varies = stream->varies || !each->recording->descriptors;
        }
        if (!each->recording) continue;
        each->recording->used_at = resizes;
        each->recording->next = stream->submitted;
        stream->submitted = each->recording;
    }
    return status;
}

static tn_status submit_commands(gpu_stream* stream, submission* target, tn_message* why) {
    if (!target->fence) {
        const VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
        VkFence fence;
        const VkResult result = vkCreateFence(stream->logical->handle, &info, NULL, &fence);
        TN_TRY(vulkan_check(stream->logical, result, "create a fence", why));
        target->fence = fence;
    }
    piece pieces[MOST_PIECES];
    const uint32_t count = cut_into_pieces(stream, pieces);
    TN_TRY(find_recordings(stream, pieces, count, why));
    VkCommandBuffer buffers[MOST_PIECES];
    for (uint32_t i = 0; i < count; i++) buffers[i] = pieces[i].recording->buffer;
    TN_TRY(
        vulkan_logical_submit(stream->logical, stream->queue, buffers, count, target->fence, why));
    target->last = stream->submitted;
    return TN_OK;
}

/// After a failure the commands are gone, and no timestamp is read.
static tn_status start(gpu_stream* stream, submission* target, tn_message* why) {
    const tn_status status = stream->commands.count ? submit_commands(stream, target, why) : TN_OK;
    stream->commands.count = 0;
    stream->varies = false;
    if (status != TN_OK) stream->times.count = 0;
    return status;
}

tn_status vulkan_flush_slab(gpu_stream* stream, uint32_t slab, tn_message* why) {
    return start(stream, &stream->slabs[slab].flushed, why);
}

tn_status vulkan_submit(gpu_stream* stream, tn_message* why) {
    return start(stream, &stream->rest, why);
}

static tn_status await(gpu_stream* stream, submission* pending, tn_message* why) {
    vulkan_recording* last = pending->last;
    if (!last) return TN_OK;
    pending->last = NULL;
    return vulkan_logical_wait(stream->logical, stream->queue, pending->fence, &last->was_slow,
                               why);
}

/// What the host has written to the slab has been flushed, and so outlives the invalidation.
tn_status vulkan_await_slab(gpu_stream* stream, uint32_t slab, tn_message* why) {
    slab_state* state = &stream->slabs[slab];
    const gpu_range downloaded = {state->buffer, 0, state->downloaded};
    state->downloaded = 0;
    TN_TRY(await(stream, &state->flushed, why));
    return downloaded.bytes ? vulkan_invalidate(stream->logical, downloaded, why) : TN_OK;
}

/// Reads the recording's timestamps into the last of the `*left` places that have no time yet.
static tn_status read_ticks(gpu_stream* stream, const vulkan_recording* recording, size_t* left,
                            tn_message* why) {
    uint64_t** times = stream->times.items;
    for (uint32_t query = recording->timestamp_count; query > 0 && *left > 0; query--) {
        const VkResult result = vkGetQueryPoolResults(
            stream->logical->handle, recording->timestamps, query - 1, 1, sizeof(uint64_t),
            times[--*left], sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
        TN_TRY(vulkan_check(stream->logical, result, "read a timestamp", why));
    }
    return TN_OK;
}

/// The clock may have as few as 36 bits, and wraps, so differences are added up.
static tn_status read_times(gpu_stream* stream, tn_message* why) {
    const vulkan_physical* physical = stream->logical->physical;
    size_t left = stream->times.count;
    for (const vulkan_recording* each = stream->submitted; each && left; each = each->next) {
        TN_TRY(read_ticks(stream, each, &left, why));
    }
    uint64_t** times = stream->times.items;
    for (size_t i = left; i < stream->times.count; i++) {
        const uint64_t mask = UINT64_MAX >> (64 - physical->timestamp_bits);
        stream->ticks += stream->ticks == 0 ? 1 : (*times[i] - stream->last_ticks) & mask;
        stream->last_ticks = *times[i];
        *times[i] = (uint64_t)((double)stream->ticks * physical->properties.limits.timestampPeriod);
    }
    return TN_OK;
}

tn_status vulkan_wait(gpu_stream* stream, tn_message* why) {
    tn_message later;
    tn_status status = await(stream, &stream->rest, why);
    for (uint32_t i = 0; i < GPU_SLABS; i++) {
        const tn_status shown = vulkan_await_slab(stream, i, status == TN_OK ? why : &later);
        if (status == TN_OK) status = shown;
    }
    if (status == TN_OK) status = read_times(stream, why);
    stream->times.count = 0;
    vulkan_recording** end = &stream->submitted;
    while (*end) end = &(*end)->next;
    *end = stream->recordings;
    stream->recordings = stream->submitted;
    stream->submitted = NULL;
    return status;
}
