/// A layer: a convolution or matrix product, with the nodes around it that it does on the way.
#ifndef TENON_CPU_DENSE_LAYER_H
#define TENON_CPU_DENSE_LAYER_H

#include <tenon/node.h>

#include "map.h"

/// y = activation(clamp(x * weights + bias + addend)).
typedef struct cpu_layer {
    const tn_node* node;
    const tn_node* pad;  ///< The pads of x and of the addend that it took over, or NULL.
    const tn_node* addend_pad;
    tn_conv_desc conv;  ///< A convolution's, with the padding that it took over.
    int64_t groups;     ///< In place of `conv.groups`: a depthwise convolution has one per channel.
    const tn_tensor* x;
    const tn_tensor* weights;
    bool turns_weights;       ///< The node reads their matrices through a transposition.
    const tn_tensor* bias;    ///< NULL, or a value per column.
    const tn_tensor* addend;  ///< NULL, or one row, or y's rows with as many columns or fewer.
    const tn_tensor* y;
    float min;
    float max;
    tn_activation_desc activation;  ///< Its kind is 0 for none.
    int32_t function;               ///< A TN_UNARY_ kind in its place, or 0.
} cpu_layer;

/// Whether `node` is an f32 convolution or matrix product.
bool cpu_is_layer(const tn_node* node);

cpu_layer cpu_layer_of(const tn_node* node);

/// Makes the node's output and clamp the layer's.
void cpu_layer_take_output(cpu_layer* layer, const tn_node* node);

/// Each of these makes the layer do `node` too and returns true, or else changes nothing.
///
/// `node` writes the layer's x.
bool cpu_layer_prepend(cpu_layer* layer, const tn_node* node);
/// `node` writes the layer's weights.
bool cpu_layer_turn_weights(cpu_layer* layer, const tn_node* node);
/// `node` is the only reader of the layer's y.
bool cpu_layer_append(cpu_layer* layer, const tn_node* node);
/// `node` writes the layer's addend.
bool cpu_layer_extend_addend(cpu_layer* layer, const tn_node* node);

/// Takes its nodes' new sizes. False if it cannot do all of those nodes any more.
bool cpu_layer_resize(cpu_layer* layer);

/// Whether `tensor` has one value for each of `y`'s columns, and broadcasts over its rows.
static inline bool cpu_is_row_of(const tn_tensor* tensor, const tn_tensor* y) {
    return tn_tensor_count(tensor) == tn_tensor_channels(y) &&
           tn_tensor_channels(tensor) == tn_tensor_channels(y);
}

static inline bool cpu_layer_activates(const cpu_layer* layer) {
    return layer->activation.kind || layer->function;
}

/// Applies the activation, if there is one, in place.
void cpu_layer_activate(const cpu_layer* layer, const cpu_map_kernels* maps, float* data,
                        size_t stride, size_t rows, size_t columns);

/// Whether the layer has one input channel for each output channel.
bool cpu_layer_is_depthwise(const cpu_layer* layer);

#endif
