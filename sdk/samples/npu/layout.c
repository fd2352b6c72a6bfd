/// The chip moves 16 channels at a time. So between its programs, each pixel of a feature map is
/// padded to a multiple of that.
#include "npu.h"

enum { DENSE = 0, PADDED_CHANNELS = 1 };
enum { LANES = 16 };

int64_t npu_pitch_of(const tn_tensor* tensor) {
    return tensor->layout == DENSE ? 0 : (tn_tensor_channels(tensor) + LANES - 1) / LANES * LANES;
}

/// The convolution engine steps over padding only in its image, and only from pixel to pixel.
static bool reads_padded(const tn_node* reader, const tn_tensor* tensor) {
    if (reader->op != TN_OP_CONV2D && reader->op != TN_OP_FULLY_CONNECTED) return true;
    if (reader->inputs[1] == tensor || tn_node_input(reader, 2) == tensor) return false;
    return reader->op == TN_OP_CONV2D || tn_tensor_channels(tensor) == reader->inputs[1]->dims[1];
}

static uint64_t choose(tn_device* device, const tn_tensor* tensor, const tn_node* producer,
                       const tn_node* const* readers, uint32_t reader_count) {
    (void)device;
    (void)producer;
    if (tensor->rank != 4 || tn_tensor_channels(tensor) % LANES == 0) return DENSE;
    for (uint32_t i = 0; i < reader_count; i++) {
        if (!reads_padded(readers[i], tensor)) return DENSE;
    }
    return PADDED_CHANNELS;
}

static size_t bytes(tn_device* device, const tn_tensor* tensor) {
    (void)device;
    return (size_t)(tn_dims_product(tensor, 0, 3) * npu_pitch_of(tensor)) * sizeof(float);
}

/// It needs no `to_dense`, as observers do not see into a device's buffers.
const tn_layout_extension npu_layout = {sizeof npu_layout, choose, bytes};
