/// Block-quantized products of one x. They are one workload, which prepares x once and hands its
/// threads their work once.
#ifndef TENON_CPU_BLOCKS_PRODUCT_H
#define TENON_CPU_BLOCKS_PRODUCT_H

#include "blocks/weights.h"
#include "dense/layer.h"

#define CPU_MAX_SIBLINGS 4

typedef struct cpu_siblings {
    size_t count;
    cpu_layer layers[CPU_MAX_SIBLINGS];
    /// Not NULL: layers 0 and 1 are all there is, and this is the product of their results.
    const tn_tensor* gated;
} cpu_siblings;

bool cpu_block_rounds_x(const tn_device* device, const tn_node* node);

/// `group` lists the workload's inputs and outputs.
tn_status cpu_block_product_create(tn_device* device, const cpu_siblings* siblings,
                                   const tn_graph* group, tn_workload** out_workload,
                                   tn_message* why);

#endif
