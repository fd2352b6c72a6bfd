#include "stream.h"

#include "recording.h"

enum {
    /// Each partition of each shape has one. Beyond this many, the longest unused is dropped.
    MOST_RECORDINGS = 256,
    /// Work whose sizes change is recorded in pieces, since most of it may stay as it was: all but
    /// the first piece, for a decoder's next token. Each piece ends with a barrier.
    MOST_PIECES = 16,
    LEAST_PIECE = 32,  ///< Commands.
    /// Each is at least twice the size of the one before.
    MOST_STAGINGS = 48,
    /// Staging memory up to this size is not worth giving back.
    SMALL_STAGING = 4 << 20,
};

/// The host's part in a transfer or a timestamp.
typedef struct errand {
    tn_transfer kind;  ///< 0 for a timestamp.
    void* host;
    size_t offset;  ///< In the staging buffer.
    size_t bytes;
} errand;

struct gpu_stream {
    gpu_device* device;
    vulkan_logical* logical;
    VkCommandPool pool;
    VkFence fence;
    vulkan_recording* recordings;  ///< The latest first.
    /// An outgrown one stays, with the recordings that use it.
    tn_buffer* stagings[MOST_STAGINGS];
    size_t recording_count;
    size_t oversized_submits;  ///< The latest in a row that needed little of the staging memory.
    uint64_t last_ticks;       ///< The device's clock at the latest timestamp.
    uint64_t ticks;            ///< Since the first one.

    // Since the last wait.
    vulkan_list commands;
    vulkan_list errands;
    size_t staged_bytes;
    tn_buffer* staging;
    bool varies;
    bool is_timed;
    bool is_submitted;
};

tn_status vulkan_create_stream(gpu_device* device, gpu_stream** out_stream, tn_message* why) {
    const tn_host* host = device->base.host;
    vulkan_logical* logical = vulkan_logical_of(device);
    gpu_stream* stream = host->allocate(host, sizeof *stream);
    if (!stream) return vulkan_no_host_memory(why);
    stream->device = device;
    stream->logical = logical;
    stream->commands = (vulkan_list){host, sizeof(vulkan_command)};
    stream->errands = (vulkan_list){host, sizeof(errand)};
    const VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                               .queueFamilyIndex = logical->physical->queue_family};
    const VkFenceCreateInfo fence_info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkCommandPool pool;
    VkFence fence;
    VkResult result = vkCreateCommandPool(logical->handle, &pool_info, NULL, &pool);
    if (result == VK_SUCCESS) {
        stream->pool = pool;
        result = vkCreateFence(logical->handle, &fence_info, NULL, &fence);
    }
    if (result == VK_SUCCESS) {
        stream->fence = fence;
        *out_stream = stream;
    } else {
        vulkan_destroy_stream(stream);
    }
    return vulkan_check(logical, result, "create a queue", why);
}

static void drop_recording(gpu_stream* stream, vulkan_recording** link) {
    vulkan_recording* recording = *link;
    *link = recording->next;
    stream->recording_count--;
    vulkan_recording_destroy(stream->device, stream->pool, recording);
}

/// Recordings refer to the staging buffers, and so go with them.
static void drop_stagings(gpu_stream* stream) {
    while (stream->recordings) drop_recording(stream, &stream->recordings);
    for (size_t i = 0; i < MOST_STAGINGS && stream->stagings[i]; i++) {
        vulkan_release(vulkan_memory_of(stream->device), stream->stagings[i]);
        stream->stagings[i] = NULL;
    }
}

void vulkan_destroy_stream(gpu_stream* stream) {
    const tn_host* host = stream->device->base.host;
    drop_stagings(stream);
    vkDestroyFence(stream->logical->handle, stream->fence, NULL);
    vkDestroyCommandPool(stream->logical->handle, stream->pool, NULL);
    vulkan_list_release(&stream->commands);
    vulkan_list_release(&stream->errands);
    host->release(host, stream);
}

/// Adds both or neither.
static tn_status append_with_errand(gpu_stream* stream, const vulkan_command* command,
                                    const errand* job, tn_message* why) {
    TN_TRY(vulkan_list_append(&stream->errands, job, 1, why));
    const tn_status status = vulkan_list_append(&stream->commands, command, 1, why);
    if (status != TN_OK) stream->errands.count--;
    return status;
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
static bool can_skip_staging(const gpu_stream* stream, const vulkan_command* upload,
                             const vulkan_block* block) {
    const vulkan_command* commands = stream->commands.items;
    if (!stream->device->unified || !block->is_coherent) return false;
    for (size_t i = 0; i < stream->commands.count; i++) {
        if (vulkan_commands_conflict(&commands[i], upload)) return false;
    }
    return true;
}

tn_status vulkan_transfer(gpu_stream* stream, tn_transfer kind, gpu_range range, void* host,
                          tn_message* why) {
    // Imported memory is coherent, so a submission and its last barrier do all that those two ask.
    if (range.bytes == 0 || kind == TN_TRANSFER_UNMAP || kind == TN_TRANSFER_MAP) return TN_OK;
    const bool is_upload = kind == TN_TRANSFER_UPLOAD;
    vulkan_command command = {is_upload ? VULKAN_UPLOAD : VULKAN_DOWNLOAD,
                              .staging_offset = stream->staged_bytes};
    command.spans[is_upload ? OUT0 : IN0] = vulkan_span_of(range);
    if (is_upload && can_skip_staging(stream, &command, range.buffer->block)) {
        memcpy(address_of(range), host, range.bytes);
        return TN_OK;
    }
    const errand job = {kind, host, stream->staged_bytes, range.bytes};
    TN_TRY(append_with_errand(stream, &command, &job, why));
    stream->staged_bytes += gpu_whole_blocks(range.bytes);
    return TN_OK;
}

tn_status vulkan_timestamp(gpu_stream* stream, uint64_t* out_time, tn_message* why) {
    if (stream->logical->physical->timestamp_bits == 0) {
        return tn_decline(why, "%s has no timestamps", stream->device->info.name);
    }
    stream->is_timed = true;
    return append_with_errand(stream, &(vulkan_command){VULKAN_TIMESTAMP},
                              &(errand){.host = out_time}, why);
}

/// Gives back what one large request took. It waits for more submits than there are recordings, so
/// that a run's small partitions do not take its large one's memory.
static void shrink_staging(gpu_stream* stream) {
    size_t largest = 0;
    for (tn_buffer** staging = stream->stagings; *staging; staging++) largest = (*staging)->bytes;
    const bool is_oversized = largest > SMALL_STAGING && largest / 4 > stream->staged_bytes;
    stream->oversized_submits = is_oversized ? stream->oversized_submits + 1 : 0;
    if (stream->oversized_submits > 2 * stream->recording_count) drop_stagings(stream);
}

/// The smallest staging buffer that is large enough, so the same work always gets the same one.
static tn_status choose_staging(gpu_stream* stream, tn_message* why) {
    size_t bytes = stream->staged_bytes;
    if (bytes == 0) return TN_OK;
    tn_buffer** staging = stream->stagings;
    while (*staging && (*staging)->bytes < bytes) staging++;
    if (!*staging) {
        const size_t doubled = staging > stream->stagings ? 2 * staging[-1]->bytes : 0;
        if (bytes < doubled) bytes = doubled;
        TN_TRY(vulkan_allocate(vulkan_memory_of(stream->device), VULKAN_FOR_STAGING, bytes, staging,
                               why));
    }
    stream->staging = *staging;
    return TN_OK;
}

/// Drops the recordings of sizes that have changed since, and then the longest unused.
static void make_room(gpu_stream* stream, uint64_t resizes, size_t wanted) {
    size_t kept = 0;
    for (vulkan_recording** link = &stream->recordings; *link;) {
        if (((*link)->varies && (*link)->used_at != resizes) || kept == MOST_RECORDINGS - wanted) {
            drop_recording(stream, link);
        } else {
            link = &(*link)->next;
            kept++;
        }
    }
}

/// Consecutive commands, which one command buffer holds.
typedef struct piece {
    const vulkan_command* commands;
    size_t count;
    vulkan_recording* recording;
} piece;

/// Returns how many there are. Timed work is one piece, whose pool has all the timestamps.
static uint32_t cut_into_pieces(const gpu_stream* stream, piece out_pieces[MOST_PIECES]) {
    const vulkan_command* commands = stream->commands.items;
    const size_t count = stream->commands.count;
    size_t length = stream->varies && !stream->is_timed ? LEAST_PIECE : count;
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
        if (known->count != wanted->count ||
            (known->staging && known->staging != stream->staging) ||
            memcmp(known->commands, wanted->commands, known->count * sizeof *known->commands) !=
                0) {
            continue;
        }
        *link = known->next;
        return known;
    }
    return NULL;
}

/// Gives each piece a recording, and makes those the stream's first.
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
                                   stream->staging, &each->recording, why);
            if (status != TN_OK) continue;
            stream->recording_count++;
            each->recording->varies = stream->varies;
        }
        if (!each->recording) continue;
        each->recording->used_at = resizes;
        each->recording->next = stream->recordings;
        stream->recordings = each->recording;
    }
    return status;
}

static tn_status fill_staging(gpu_stream* stream, tn_message* why) {
    const errand* errands = stream->errands.items;
    shrink_staging(stream);
    TN_TRY(choose_staging(stream, why));
    for (size_t i = 0; i < stream->errands.count; i++) {
        if (errands[i].kind != TN_TRANSFER_UPLOAD) continue;
        const gpu_range staged = {stream->staging, errands[i].offset, errands[i].bytes};
        memcpy(address_of(staged), errands[i].host, staged.bytes);
        TN_TRY(vulkan_flush(stream->logical, staged, why));
    }
    return TN_OK;
}

tn_status vulkan_submit(gpu_stream* stream, tn_message* why) {
    if (stream->commands.count == 0) return TN_OK;
    TN_TRY(fill_staging(stream, why));
    piece pieces[MOST_PIECES];
    const uint32_t count = cut_into_pieces(stream, pieces);
    TN_TRY(find_recordings(stream, pieces, count, why));
    VkCommandBuffer buffers[MOST_PIECES];
    for (uint32_t i = 0; i < count; i++) buffers[i] = pieces[i].recording->buffer;
    TN_TRY(vulkan_logical_submit(stream->logical, buffers, count, stream->fence, why));
    stream->is_submitted = true;
    return TN_OK;
}

/// The clock may have as few as 36 bits, and wraps, so differences are added up.
static tn_status read_timestamp(gpu_stream* stream, uint32_t query, uint64_t* out_time,
                                tn_message* why) {
    const vulkan_physical* physical = stream->logical->physical;
    uint64_t ticks;
    const VkResult result = vkGetQueryPoolResults(
        stream->logical->handle, stream->recordings->timestamps, query, 1, sizeof ticks, &ticks,
        sizeof ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    TN_TRY(vulkan_check(stream->logical, result, "read a timestamp", why));
    const uint64_t mask = UINT64_MAX >> (64 - physical->timestamp_bits);
    stream->ticks += stream->ticks == 0 ? 1 : (ticks - stream->last_ticks) & mask;
    stream->last_ticks = ticks;
    *out_time = (uint64_t)((double)stream->ticks * physical->properties.limits.timestampPeriod);
    return TN_OK;
}

static tn_status collect(gpu_stream* stream, tn_message* why) {
    const errand* errands = stream->errands.items;
    uint32_t query = 0;
    for (size_t i = 0; i < stream->errands.count; i++) {
        if (errands[i].kind == 0) TN_TRY(read_timestamp(stream, query++, errands[i].host, why));
        if (errands[i].kind != TN_TRANSFER_DOWNLOAD) continue;
        const gpu_range staged = {stream->staging, errands[i].offset, errands[i].bytes};
        TN_TRY(vulkan_invalidate(stream->logical, staged, why));
        memcpy(errands[i].host, address_of(staged), staged.bytes);
    }
    return TN_OK;
}

tn_status vulkan_wait(gpu_stream* stream, tn_message* why) {
    tn_status status = TN_OK;
    if (stream->is_submitted) status = vulkan_logical_wait(stream->logical, stream->fence, why);
    if (status == TN_OK && stream->is_submitted) status = collect(stream, why);
    stream->commands.count = 0;
    stream->errands.count = 0;
    stream->staged_bytes = 0;
    stream->staging = NULL;
    stream->varies = false;
    stream->is_timed = false;
    stream->is_submitted = false;
    return status;
}
