/// Extension: padded or blocked layouts between a backend's own workloads. Since ABI 1.1.
#ifndef TENON_PLUGIN_LAYOUT_H
#define TENON_PLUGIN_LAYOUT_H

#include <tenon/plugin/entry.h>

#define TN_EXTENSION_LAYOUT "tenon.layout"

/// The layout `TN_LAYOUT_STORED_AS | dtype` is dense, but its elements are of that type: f32 that
/// is stored as f16, say. No other layout has this bit.
#define TN_LAYOUT_STORED_AS (UINT64_C(1) << 63)

/// The type of the tensor's elements in memory.
static inline tn_dtype tn_stored_dtype(const tn_tensor* tensor) {
    return tensor->layout & TN_LAYOUT_STORED_AS ? (tn_dtype)(tensor->layout & 255) : tensor->dtype;
}

/// A layout is a number of the backend's own, and 0 is dense. Factories find it in each operand's
/// `layout`. Any operand may be dense, so every workload can read and write that form too.
///
/// The memory of a tensor with a layout is not initialised, and its binding's `row_stride` means
/// nothing. It is a view only of a tensor with the same layout, and only if that has
/// `TN_LAYOUT_STORED_AS`. It is overwritten in place only by a tensor of the same layout and shape.
typedef struct tn_layout_extension {
    uint32_t struct_size;
    /// The layout of `tensor`, which `producer` writes and `readers` read. The core asks after
    /// grouping and before the factories, in the order of the run, about each tensor that is not
    /// empty and that only passes between workloads of this backend. So it never asks about an
    /// input, an output, a state, a constant or a tensor that another backend reads. The answer
    /// stays when the workloads take new sizes. The arguments are borrowed for the call.
    uint64_t (*choose)(tn_device* device, const tn_tensor* tensor, const tn_node* producer,
                       const tn_node* const* readers, uint32_t reader_count);
    /// How many bytes `tensor` takes in its layout, from 1 to 2^40. It is asked again for new
    /// sizes.
    size_t (*bytes)(tn_device* device, const tn_tensor* tensor);
    /// Copies `tensor` from `data`, in its layout, to `dense`, for an observer. Required unless the
    /// backend has the memory extension, whose buffers are not observed. Thread: the context's.
    void (*to_dense)(tn_device* device, const tn_tensor* tensor, const void* data, void* dense);
    /// Used instead of `choose`, which may then be NULL, where a tensor's layout depends on more
    /// than its neighbours. It is called once for each partition, and writes `layouts[tensor->id]`
    /// for the tensors that are written and read only there; those inside groups too. All entries
    /// arrive as 0, and those of other tensors and of empty ones are ignored.
    void (*choose_all)(tn_device* device, const tn_graph* partition, uint64_t* layouts);
} tn_layout_extension;

#endif
