/// 8-bit convolutions and matrix products, with an elementwise op that may follow them.
#ifndef TENON_CPU_INTEGER_LAYER_H
#define TENON_CPU_INTEGER_LAYER_H

#include "integer/codes.h"
#include "tiling.h"

/// Where the weights lie in their tensor, and how they are packed: in blocks of the kernels'
/// `columns`, group by group. It is part of their tag, so it has no padding, and nothing that
/// depends on the shape of the activations.
typedef struct cpu_filter_layout {
    size_t groups;   ///< A convolution's, or the matrices of a product's b.
    size_t columns;  ///< Of one group.
    size_t depth;
    size_t group_stride;
    size_t column_stride;
    size_t depth_stride;
    size_t group_channels;  ///< The output channels from one group to the next.
    size_t block_bytes;
    size_t repeats;  ///< A depthwise layer whose channels divide a block fills it with copies.
    int32_t is_depthwise;
    int32_t widened;
    int32_t scaling;  ///< RECTIFIED: wherever a block's multipliers allow it.
    int32_t x_zero_point;
} cpu_filter_layout;

typedef struct cpu_integer_layer {
    cpu_workload base;
    const cpu_integer_kernels* kernels;
    const tn_node* node;
    /// Positions among the workload's inputs, or -1.
    int32_t x_input;
    int32_t weights_input;
    int32_t bias_input;
    int32_t other_input;  ///< The follower's other operand.
    cpu_codes x_codes;
    cpu_codes y_codes;
    bool needs_row_sums;  ///< For a product, as the weights' zero points are not all central.
    cpu_filter_layout layout;
    const char* packed;  ///< NULL if they are packed at each run, after the threads' scratch.
    cpu_code_op follower;
    int32_t follower_side;  ///< Which of its operands the layer's result is.
    cpu_window window;
    bool has_window;
    cpu_tiling tiling;
    cpu_block_task* task;  ///< Its job is a `cpu_integer_job`.
    size_t thread_bytes;
    union {
        struct {
            size_t a_stride;
            size_t widening;  ///< These two are offsets in a thread's scratch; 0 if unused.
            size_t row_sums;
        } product;
        struct {
            size_t slice;  ///< Channels that are done together.
            size_t width;  ///< Of a line with its padding.
            size_t lines;  ///< That one output line spans.
        } depthwise;
    };
} cpu_integer_layer;

typedef struct cpu_integer_job {
    const cpu_integer_layer* layer;
    const tn_execution* execution;
    const char* packed;
    const uint8_t* x;
    size_t x_stride;
    uint8_t* y;
    size_t y_stride;  ///< In bytes.
} cpu_integer_job;

static inline size_t cpu_group_blocks(const cpu_integer_layer* layer) {
    return cpu_divide_up(layer->layout.columns, layer->kernels->columns);
}

static inline size_t cpu_filters_bytes(const cpu_integer_layer* layer) {
    return layer->layout.groups * cpu_group_blocks(layer) * layer->layout.block_bytes;
}

static inline char* cpu_integer_scratch(const cpu_integer_job* job, const cpu_block* block) {
    return (char*)job->execution->scratch->data + block->thread * job->layer->thread_bytes;
}

/// Each fills in the layout's shape and all from `window` on.
void cpu_plan_integer_product(cpu_integer_layer* layer, uint32_t threads);
void cpu_plan_integer_depthwise(cpu_integer_layer* layer, uint32_t threads);

/// Whether the node is for the second of those.
bool cpu_is_integer_depthwise(const tn_node* node);

/// Applies the follower, if there is one, to a part of the output that has just been written.
void cpu_integer_follow(const cpu_integer_job* job, size_t row, size_t rows, size_t channel,
                        size_t channels);

/// Sets `packed` through the host, if the weights and the bias are constant.
tn_status cpu_filters_prepare(const tn_host* host, cpu_integer_layer* layer, tn_message* why);

/// Packs those that arrive with a run.
void cpu_filters_pack(const cpu_integer_layer* layer, const tn_execution* execution, char* packed);

#endif
