/// The streams of `gpu_api`. Enqueueing only lists commands. A submission looks the list up among
/// the stream's recordings, so the same work is recorded once.
#ifndef TENON_VULKAN_STREAM_H
#define TENON_VULKAN_STREAM_H

#include "backend_device.h"

tn_status vulkan_create_stream(gpu_device* device, gpu_stream** out_stream, tn_message* why);
void vulkan_destroy_stream(gpu_stream* stream);
tn_status vulkan_dispatch(gpu_stream* stream, const gpu_launch* launch,
                          const gpu_range slots[GPU_SLOTS], tn_message* why);
tn_status vulkan_transfer(gpu_stream* stream, tn_transfer kind, gpu_range range, void* host,
                          tn_message* why);
tn_status vulkan_timestamp(gpu_stream* stream, uint64_t* out_time, tn_message* why);
tn_status vulkan_submit(gpu_stream* stream, tn_message* why);
tn_status vulkan_wait(gpu_stream* stream, tn_message* why);
void vulkan_trim(gpu_stream* stream);
tn_status vulkan_create_slab(gpu_stream* stream, uint32_t slab, size_t bytes, uint8_t** out_mapped,
                             tn_message* why);
tn_status vulkan_copy(gpu_stream* stream, tn_transfer kind, gpu_range range, uint32_t slab,
                      size_t offset, tn_message* why);
tn_status vulkan_flush_slab(gpu_stream* stream, uint32_t slab, tn_message* why);
tn_status vulkan_await_slab(gpu_stream* stream, uint32_t slab, tn_message* why);

#endif
