/// Inputs and outputs that stay in a device's memory. Since ABI 1.1.
#ifndef TENON_DEVICE_BUFFER_H
#define TENON_DEVICE_BUFFER_H

#include <tenon/buffer_desc.h>
#include <tenon/context.h>

/// Memory of a backend's driver. It serves every model of its runtime that is compiled for its
/// device. Thread: any.
typedef struct tn_device_buffer tn_device_buffer;

/// Allocates or imports memory on a device of `backend`. Fails with `TN_NOT_FOUND` for a backend or
/// device that is not there, `TN_UNSUPPORTED` if the backend is isolated or does not take that kind
/// of buffer, and `TN_INVALID` for a range that is empty, misaligned or outside the memory.
TN_API tn_status tn_device_buffer_create(tn_runtime* runtime, const char* backend,
                                         const tn_buffer_desc* desc, tn_device_buffer** out_buffer,
                                         tn_message* why);
/// Gives up the caller's hold. The buffer goes once no context has it as an input or an output.
TN_API void tn_device_buffer_release(tn_device_buffer* buffer);

/// The buffer's object in the driver's own API, which lives as long as it does; or NULL.
TN_API void* tn_device_buffer_handle(const tn_device_buffer* buffer);

/// As `tn_context_set_input`, but the elements are at the start of `buffer`, densely, and the
/// `data` of `value` is ignored. Whatever writes them has finished before a run starts. The context
/// holds the buffer until the input is set again. Fails with `TN_INVALID` also for a carried input,
/// or if the model is not compiled for the buffer's device, and with `TN_UNSUPPORTED` if a routine
/// branches on it or returns it. A run fails with `TN_INVALID` if it is too small or an output too.
TN_API tn_status tn_context_set_input_buffer(tn_context* context, uint32_t index,
                                             const tn_tensor* value, tn_device_buffer* buffer,
                                             tn_message* why);

/// Makes runs write output `index` to the start of `buffer`, densely. It is complete when the run
/// returns, and `tn_context_output` has its shape but no data. The context holds the buffer until
/// this or `tn_context_set_output` replaces it. Fails as for an input, and if `has_stages` is set.
TN_API tn_status tn_context_set_output_buffer(tn_context* context, uint32_t index,
                                              tn_device_buffer* buffer, tn_message* why);

#endif
