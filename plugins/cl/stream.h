/// An in-order command queue. The functions are those of `gpu_api`.
#ifndef TENON_CL_STREAM_H
#define TENON_CL_STREAM_H

#include "adapter.h"

tn_status ocl_create_stream(gpu_device* device, gpu_stream** out_stream, tn_message* why);
void ocl_destroy_stream(gpu_stream* stream);
tn_status ocl_dispatch(gpu_stream* stream, const gpu_launch* launch,
                       const gpu_range slots[GPU_SLOTS], tn_message* why);
tn_status ocl_transfer(gpu_stream* stream, tn_transfer kind, gpu_range range, void* host,
                       tn_message* why);
tn_status ocl_timestamp(gpu_stream* stream, uint64_t* out_time, tn_message* why);
tn_status ocl_submit(gpu_stream* stream, tn_message* why);
tn_status ocl_wait(gpu_stream* stream, tn_message* why);
void ocl_trim(gpu_stream* stream);
tn_status ocl_create_slab(gpu_stream* stream, uint32_t slab, size_t bytes, uint8_t** out_mapped,
                          tn_message* why);
tn_status ocl_copy(gpu_stream* stream, tn_transfer kind, gpu_range range, uint32_t slab,
                   size_t offset, tn_message* why);
tn_status ocl_flush_slab(gpu_stream* stream, uint32_t slab, tn_message* why);
tn_status ocl_await_slab(gpu_stream* stream, uint32_t slab, tn_message* why);

#endif
