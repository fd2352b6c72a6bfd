/// The four convolutions. They differ only in which input a tap reads and where its weights are.
#include "product.h"

/// Output channels that are summed together, so that each tap's position is found once for them.
enum { CHANNEL_BLOCK = 64 };

typedef struct convolution {
    ref_product product;
    bool transposed;
    /// By depth, height and width.
    int64_t input_size[3];
    int64_t output_size[3];
    int64_t kernel_size[3];
    int64_t strides[3];
    int64_t dilations[3];
    int64_t pad_before[3];
    int64_t input_channels;
    int64_t output_channels;
    int64_t group_inputs;  ///< The channels of one group.
    int64_t group_outputs;
    int64_t weights_per_output;  ///< Elements between the weights of neighbouring outputs.
    int64_t weights_per_tap;
} convolution;

static const bool untransposed[2] = {false, false};

size_t ref_convolution_scratch(const tn_node* node) {
    return ref_product_scratch(node, untransposed);
}

/// The input position that kernel position `tap` joins to `output`; -1 if there is none.
static int64_t source_along(const convolution* conv, int axis, int64_t output, int64_t tap) {
    const int64_t reach = tap * conv->dilations[axis] - conv->pad_before[axis];
    int64_t source = output * conv->strides[axis] + reach;
    if (conv->transposed) {
        if ((output - reach) % conv->strides[axis] != 0) return -1;
        source = (output - reach) / conv->strides[axis];
    }
    return source >= 0 && source < conv->input_size[axis] ? source : -1;
}

/// Computes `count` channels of an output pixel, from channel `first` on.
static void convolve_block(const convolution* conv, int64_t pixel, int64_t first, int64_t count) {
    int64_t position[3];
    const int64_t batch = ref_locate(pixel, conv->output_size, position);
    ref_sum sums[CHANNEL_BLOCK] = {{0}};
    int64_t group_starts[CHANNEL_BLOCK];
    for (int64_t o = 0; o < count; o++) {
        group_starts[o] = (first + o) / conv->group_outputs * conv->group_inputs;
    }
    const int64_t* kernel = conv->kernel_size;
    for (int64_t tap = 0; tap < kernel[0] * kernel[1] * kernel[2]; tap++) {
        int64_t source[3];
        ref_locate(tap, kernel, source);
        for (int axis = 0; axis < 3; axis++) {
            source[axis] = source_along(conv, axis, position[axis], source[axis]);
        }
        if (source[0] < 0 || source[1] < 0 || source[2] < 0) continue;
        const int64_t x = ref_pixel(batch, conv->input_size, source) * conv->input_channels;
        for (int64_t o = 0; o < count; o++) {
            const int64_t w = (first + o) * conv->weights_per_output + tap * conv->weights_per_tap;
            ref_product_add(&conv->product, x + group_starts[o], w, conv->group_inputs, &sums[o]);
        }
    }
    for (int64_t o = 0; o < count; o++) {
        const int64_t channel = first + o;
        ref_product_store(&conv->product, pixel * conv->output_channels + channel, channel,
                          sums[o]);
    }
}

static void convolve_row(void* user, size_t row, uint32_t thread) {
    (void)thread;
    const convolution* conv = user;
    const int64_t width = conv->output_size[2];
    for (int64_t first = 0; first < conv->output_channels; first += CHANNEL_BLOCK) {
        const int64_t left = conv->output_channels - first;
        for (int64_t column = 0; column < width; column++) {
            if (tn_cancelled(conv->product.execution)) return;
            convolve_block(conv, (int64_t)row * width + column, first,
                           left < CHANNEL_BLOCK ? left : CHANNEL_BLOCK);
        }
    }
}

tn_status ref_convolution(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* weights = node->inputs[1];
    const tn_tensor* y = node->outputs[0];
    const bool depthwise = node->op == TN_OP_DEPTHWISE_CONV2D;
    const int64_t groups = depthwise ? tn_tensor_channels(x) : node->conv->groups;
    convolution conv = {
        .product = ref_product_prepare(node, execution, untransposed),
        .transposed = node->op == TN_OP_TRANSPOSE_CONV2D,
        .input_channels = tn_tensor_channels(x),
        .output_channels = tn_tensor_channels(y),
        .group_inputs = tn_tensor_channels(x) / groups,
        .group_outputs = tn_tensor_channels(y) / groups,
        .weights_per_output = depthwise ? 1 : ref_stride(weights, 0),
        .weights_per_tap = tn_tensor_channels(weights),
    };
    ref_volume(x, conv.input_size);
    ref_volume(y, conv.output_size);
    ref_volume(weights, conv.kernel_size);
    ref_by_volume_axis(x, node->conv->strides, 1, conv.strides);
    ref_by_volume_axis(x, node->conv->dilations, 1, conv.dilations);
    ref_by_volume_axis(x, node->conv->pad_before, 0, conv.pad_before);

    const int64_t rows = tn_dims_product(y, 0, y->rank - 2);
    const double work = (double)(rows * conv.output_size[2]) * (double)tn_tensor_count(weights);
    return ref_product_run(&conv.product, rows, work, convolve_row, &conv, why);
}
