#include "recording.h"

enum {
    TEXEL_BINDINGS = BINDING_COUNT - GPU_SLOTS,
    WORK_STAGES = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
    WORK_WRITES = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
    WORK_ACCESSES = WORK_WRITES | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT,
};

typedef struct recorder {
    vulkan_logical* logical;
    vulkan_recording* recording;
    bool fetches_texels;
} recorder;

vulkan_span vulkan_span_of(gpu_range range) {
    if (!range.buffer || range.bytes == 0) return (vulkan_span){0};
    const vulkan_block* block = range.buffer->block;
    return (vulkan_span){block->serial, block->buffer, range.buffer->offset + range.offset,
                         range.bytes};
}

static bool overlap(const vulkan_span* a, const vulkan_span* b) {
    return a->serial && a->serial == b->serial && a->offset < b->offset + b->bytes &&
           b->offset < a->offset + a->bytes;
}

bool vulkan_commands_conflict(const vulkan_command* first, const vulkan_command* second) {
    for (int written = OUT0; written < GPU_SLOTS; written++) {
        for (int touched = 0; touched < GPU_SLOTS; touched++) {
            if (overlap(&first->spans[written], &second->spans[touched])) return true;
            if (overlap(&second->spans[written], &first->spans[touched])) return true;
        }
    }
    return false;
}

static uint32_t count_kind(const vulkan_recording* recording, vulkan_command_kind kind) {
    uint32_t count = 0;
    for (size_t i = 0; i < recording->count; i++) count += recording->commands[i].kind == kind;
    return count;
}

static VkResult create_descriptor_pool(VkDevice device, vulkan_recording* recording) {
    const uint32_t sets = count_kind(recording, VULKAN_DISPATCH);
    if (sets == 0) return VK_SUCCESS;
    const VkDescriptorPoolSize sizes[] = {{vulkan_binding_type(0), sets * GPU_SLOTS},
                                          {vulkan_binding_type(GPU_SLOTS), sets * TEXEL_BINDINGS}};
    const VkDescriptorPoolCreateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = sets, .poolSizeCount = TN_COUNT(sizes),
                                             .pPoolSizes = sizes};
    VkDescriptorPool pool;
    const VkResult result = vkCreateDescriptorPool(device, &info, NULL, &pool);
    if (result == VK_SUCCESS) recording->descriptors = pool;
    return result;
}

static VkResult start_timestamps(VkDevice device, vulkan_recording* recording) {
    const VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = count_kind(recording, VULKAN_TIMESTAMP)};
    if (info.queryCount == 0) return VK_SUCCESS;
    VkQueryPool pool;
    const VkResult result = vkCreateQueryPool(device, &info, NULL, &pool);
    if (result != VK_SUCCESS) return result;
    recording->timestamps = pool;
    vkCmdResetQueryPool(recording->buffer, pool, 0, info.queryCount);
    return VK_SUCCESS;
}

static VkResult begin(VkDevice device, VkCommandPool pool, vulkan_recording* recording) {
    const VkCommandBufferAllocateInfo wanted = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                NULL, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    const VkCommandBufferBeginInfo start = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkResult result = vkAllocateCommandBuffers(device, &wanted, &recording->buffer);
    if (result == VK_SUCCESS) result = vkBeginCommandBuffer(recording->buffer, &start);
    if (result == VK_SUCCESS) result = create_descriptor_pool(device, recording);
    return result == VK_SUCCESS ? start_timestamps(device, recording) : result;
}

static VkResult create_view(const recorder* state, const vulkan_span* span, VkFormat format,
                            VkBufferView* out_view) {
    const VkBufferViewCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                         .buffer = span->buffer, .format = format,
                                         .offset = span->offset, .range = span->bytes};
    const VkResult result = vkCreateBufferView(state->logical->handle, &info, NULL, out_view);
    if (result == VK_SUCCESS) state->recording->views[state->recording->view_count++] = *out_view;
    return result;
}

/// Views of the inputs in one format. Those that are not fetched from share one of `filler`'s
/// start.
static VkResult create_views(const recorder* state, const vulkan_command* command,
                             vulkan_span filler, VkFormat format, VkBufferView out_views[OUT0]) {
    VkBufferView idle = VK_NULL_HANDLE;
    VkResult result = VK_SUCCESS;
    filler.bytes = gpu_whole_blocks(1);
    for (int slot = 0; slot < OUT0 && result == VK_SUCCESS; slot++) {
        if (state->fetches_texels && command->spans[slot].serial) {
            result = create_view(state, &command->spans[slot], format, &out_views[slot]);
        } else {
            if (!idle) result = create_view(state, &filler, format, &idle);
            out_views[slot] = idle;
        }
    }
    return result;
}

/// A shader may name slots that its launch leaves unused, and each needs a valid descriptor. They
/// get an output, which adds nothing to what the command is known to read and write.
static VkResult bind_slots(const recorder* state, const vulkan_command* command) {
    const vulkan_logical* logical = state->logical;
    const VkDescriptorSetAllocateInfo wanted = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                                NULL, state->recording->descriptors, 1,
                                                &logical->set_layout};
    VkDescriptorSet set;
    VkBufferView views[BINDING_COUNT] = {0};
    const vulkan_span* filler = &command->spans[command->spans[OUT0].serial ? OUT0 : OUT1];
    VkResult result =
        create_views(state, command, *filler, VK_FORMAT_R32_SINT, &views[BINDING_WORD_TEXELS]);
    if (result != VK_SUCCESS) return result;
    result = create_views(state, command, *filler, VK_FORMAT_R32G32B32A32_SINT,
                          &views[BINDING_QUAD_TEXELS]);
    if (result == VK_SUCCESS) result = vkAllocateDescriptorSets(logical->handle, &wanted, &set);
    if (result != VK_SUCCESS) return result;

    VkDescriptorBufferInfo buffers[GPU_SLOTS];
    for (int slot = 0; slot < GPU_SLOTS; slot++) {
        const vulkan_span* span = command->spans[slot].serial ? &command->spans[slot] : filler;
        buffers[slot] = (VkDescriptorBufferInfo){span->buffer, span->offset, span->bytes};
    }
    VkWriteDescriptorSet writes[BINDING_COUNT];
    for (uint32_t i = 0; i < BINDING_COUNT; i++) {
        writes[i] = (VkWriteDescriptorSet){VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                           .dstSet = set,
                                           .dstBinding = i,
                                           .descriptorCount = 1,
                                           .descriptorType = vulkan_binding_type(i),
                                           .pBufferInfo = i < GPU_SLOTS ? &buffers[i] : NULL,
                                           .pTexelBufferView = i < GPU_SLOTS ? NULL : &views[i]};
    }
    vkUpdateDescriptorSets(logical->handle, BINDING_COUNT, writes, 0, NULL);
    vkCmdBindDescriptorSets(state->recording->buffer, VK_PIPELINE_BIND_POINT_COMPUTE,
                            logical->layout, 0, 1, &set, 0, NULL);
    return VK_SUCCESS;
}

/// Drivers flush whole caches whatever range a barrier names, so these name none.
static void add_barrier(VkCommandBuffer buffer, VkPipelineStageFlags stages,
                        VkAccessFlags accesses) {
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, WORK_WRITES, accesses};
    vkCmdPipelineBarrier(buffer, WORK_STAGES, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

/// It leaves out the stage of transfers, for which a driver may wait on another engine, and
/// flush more caches.
static void add_dispatch_barrier(VkCommandBuffer buffer) {
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                                     VK_ACCESS_SHADER_WRITE_BIT,
                                     VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    vkCmdPipelineBarrier(buffer, stage, stage, 0, 1, &barrier, 0, NULL, 0, NULL);
}

static int32_t origin_of(const vulkan_command* command, int axis, int64_t first_group) {
    const uint32_t local = command->local[axis];
    if (!command->pipeline->specialisation[ID_PUSHES_LOCAL]) return (int32_t)(first_group * local);
    return (int32_t)(first_group << LOCAL_BITS) | __builtin_ctz(local);
}

/// A launch with more groups along an axis than the device takes is dispatched in parts.
static void dispatch_parts(const recorder* state, const vulkan_command* command) {
    const uint32_t* most = state->logical->physical->properties.limits.maxComputeWorkGroupCount;
    gpu_arguments arguments = command->arguments;
    int64_t groups[3];
    int64_t parts[3];
    for (int axis = 0; axis < 3; axis++) {
        groups[axis] = gpu_steps(arguments.extent[axis], command->local[axis]);
        parts[axis] = gpu_steps(groups[axis], most[axis]);
    }
    for (int64_t part = 0; part < parts[0] * parts[1] * parts[2]; part++) {
        uint32_t counts[3];
        int64_t rest = part;
        for (int axis = 0; axis < 3; axis++) {
            const int64_t first = rest % parts[axis] * most[axis];
            const int64_t left = groups[axis] - first;
            arguments.origin[axis] = origin_of(command, axis, first);
            counts[axis] = left < most[axis] ? (uint32_t)left : most[axis];
            rest /= parts[axis];
        }
        // Parts touch different elements of the same ranges, which validation cannot see. Each is
        // so large that the wait costs nothing.
        if (part > 0) add_dispatch_barrier(state->recording->buffer);
        vkCmdPushConstants(state->recording->buffer, state->logical->layout,
                           VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof arguments, &arguments);
        vkCmdDispatch(state->recording->buffer, counts[0], counts[1], counts[2]);
    }
}

static void copy(const recorder* state, const vulkan_command* command) {
    const vulkan_span* from = &command->spans[IN0];
    const vulkan_span* to = &command->spans[OUT0];
    const VkBufferCopy region = {from->offset, to->offset, to->bytes};
    vkCmdCopyBuffer(state->recording->buffer, from->buffer, to->buffer, 1, &region);
}

static VkResult record_command(recorder* state, const vulkan_command* command) {
    vulkan_recording* recording = state->recording;
    if (command->kind == VULKAN_DISPATCH) {
        const VkResult result = bind_slots(state, command);
        if (result != VK_SUCCESS) return result;
        vkCmdBindPipeline(recording->buffer, VK_PIPELINE_BIND_POINT_COMPUTE,
                          command->pipeline->handle);
        dispatch_parts(state, command);
    } else if (command->kind == VULKAN_TIMESTAMP) {
        vkCmdWriteTimestamp(recording->buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                            recording->timestamps, recording->timestamp_count++);
    } else {
        copy(state, command);
    }
    return VK_SUCCESS;
}

/// Whether `command` has to wait for one of those from `running` up to it. Work that is timed
/// waits for all, so that no time is counted twice.
static bool must_wait(const vulkan_command* running, const vulkan_command* command) {
    for (; running < command; running++) {
        if (command->kind == VULKAN_TIMESTAMP && running->kind != VULKAN_TIMESTAMP) return true;
        if (vulkan_commands_conflict(running, command)) return true;
    }
    return false;
}

static bool are_dispatches(const vulkan_command* first, const vulkan_command* last) {
    while (first <= last && first->kind == VULKAN_DISPATCH) first++;
    return first > last;
}

static VkResult record_all(recorder* state) {
    const vulkan_recording* recording = state->recording;
    // The first commands since any barrier, and since one that holds for all kinds of command.
    const vulkan_command* running = recording->commands;
    const vulkan_command* unsettled = recording->commands;
    for (size_t i = 0; i < recording->count; i++) {
        const vulkan_command* command = &recording->commands[i];
        if (must_wait(command->kind == VULKAN_DISPATCH ? running : unsettled, command)) {
            if (are_dispatches(running, command)) {
                add_dispatch_barrier(recording->buffer);
            } else {
                add_barrier(recording->buffer, WORK_STAGES, WORK_ACCESSES);
                unsettled = command;
            }
            running = command;
        }
        const VkResult result = record_command(state, command);
        if (result != VK_SUCCESS) return result;
    }
    // For the host, and for whatever is submitted later.
    add_barrier(recording->buffer, WORK_STAGES | VK_PIPELINE_STAGE_HOST_BIT,
                WORK_ACCESSES | VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    return vkEndCommandBuffer(recording->buffer);
}

tn_status vulkan_record(gpu_device* device, VkCommandPool pool, const vulkan_command* commands,
                        size_t count, vulkan_recording** out_recording, tn_message* why) {
    const tn_host* host = device->base.host;
    const size_t bytes_each = sizeof *commands + TEXEL_BINDINGS * sizeof(VkBufferView);
    vulkan_recording* recording = host->allocate(host, sizeof *recording + count * bytes_each);
    if (!recording) return vulkan_no_host_memory(why);
    recording->views = (VkBufferView*)&recording->commands[count];
    recording->count = count;
    memcpy(recording->commands, commands, count * sizeof *commands);
    recorder state = {vulkan_logical_of(device), recording,
                      .fetches_texels = ((const vulkan_device*)device)->fetches_texels};
    VkResult result = begin(state.logical->handle, pool, recording);
    if (result == VK_SUCCESS) result = record_all(&state);
    if (result == VK_SUCCESS) {
        *out_recording = recording;
    } else {
        vulkan_recording_destroy(device, pool, recording);
    }
    return vulkan_check(state.logical, result, "record commands", why);
}

void vulkan_recording_destroy(gpu_device* device, VkCommandPool pool, vulkan_recording* recording) {
    VkDevice handle = vulkan_logical_of(device)->handle;
    vkFreeCommandBuffers(handle, pool, 1, &recording->buffer);
    vkDestroyDescriptorPool(handle, recording->descriptors, NULL);
    for (size_t i = 0; i < recording->view_count; i++)
        vkDestroyBufferView(handle, recording->views[i], NULL);
    vkDestroyQueryPool(handle, recording->timestamps, NULL);
    device->base.host->release(device->base.host, recording);
}
