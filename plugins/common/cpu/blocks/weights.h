/// Block-quantized weights in panels. Products and gathers ask for the same form, and so share it.
#ifndef TENON_CPU_BLOCKS_WEIGHTS_H
#define TENON_CPU_BLOCKS_WEIGHTS_H

#include "block_kernels.h"
#include "device.h"

/// The codes, the scales and the zero points are these inputs of both ops.
enum { CPU_BLOCK_CODES = 1, CPU_BLOCK_SCALES, CPU_BLOCK_ZERO_POINTS };

typedef struct cpu_block_weights {
    cpu_block_format format;
    size_t columns;
    size_t depth;
    size_t block_size;  ///< At most the depth.
    size_t width;       ///< The columns in a panel.
    const uint8_t* panels;
} cpu_block_weights;

/// `tn_kit_op.supports` of both ops. Other floats are declined, and the core widens them to f32.
tn_status cpu_block_supports(tn_device* device, const tn_node* node, tn_message* why);

/// Packs the node's weights through the host.
tn_status cpu_block_weights_pack(tn_device* device, const tn_node* node,
                                 cpu_block_weights* out_weights, tn_message* why);

/// Writes the `depth` weights of one column.
void cpu_block_weights_read(const cpu_block_weights* weights, size_t column, float* out_values);

#endif
