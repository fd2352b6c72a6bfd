// Finding the block-quantized products that share an x, and the nodes that follow each.
#include "blocks/product.h"
#include "match.h"

enum { BIAS = CPU_BLOCK_ZERO_POINTS + 1 };

static cpu_layer layer_of(const tn_node* node) {
    cpu_layer layer = cpu_layer_of(node);
    layer.bias = tn_node_input(node, BIAS);
    return layer;
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    const cpu_siblings alone = {1, {layer_of(node)}};
    const tn_graph operands = {.input_count = node->input_count,
                               .inputs = node->inputs,
                               .output_count = 1,
                               .outputs = node->outputs};
    return cpu_block_product_create(device, &alone, &operands, out_workload, why);
}

static const tn_kit_op ops[] = {{TN_OP_BLOCK_MATMUL, cpu_block_supports, .create = create}};
const cpu_op_table cpu_block_product_ops = {ops, TN_COUNT(ops)};

/// The layer of `node`, which is a member, with the nodes after it that it can take.
static cpu_layer take_layer(cpu_match* match, const tn_node* node) {
    cpu_layer layer = layer_of(node);
    for (cpu_layer grown = layer;; layer = grown) {
        const tn_node* next = cpu_match_only_consumer(match, grown.y);
        if (!next || !cpu_layer_append(&grown, next) || !cpu_match_take(match, next)) return layer;
    }
}

/// Whether `node` needs x in the form that `seed` does.
static bool is_sibling(const tn_device* device, const tn_node* seed, const tn_node* node) {
    return node->op == TN_OP_BLOCK_MATMUL && node->inputs[0]->id == seed->inputs[0]->id &&
           node->blocks->bits == seed->blocks->bits &&
           node->blocks->block_size == seed->blocks->block_size &&
           cpu_block_rounds_x(device, node) == cpu_block_rounds_x(device, seed);
}

static bool reads_result(const cpu_layer* reader, const cpu_layer* writer) {
    return (reader->bias && reader->bias->id == writer->y->id) ||
           (reader->addend && reader->addend->id == writer->y->id);
}

static bool is_independent(const cpu_siblings* siblings, const cpu_layer* layer) {
    for (size_t i = 0; i < siblings->count; i++) {
        const cpu_layer* other = &siblings->layers[i];
        if (reads_result(layer, other) || reads_result(other, layer)) return false;
    }
    return true;
}

static void take_gate(cpu_match* match, cpu_siblings* siblings) {
    if (siblings->count != 2) return;
    const tn_tensor* first = siblings->layers[0].y;
    const tn_tensor* second = siblings->layers[1].y;
    const tn_node* node = cpu_match_only_consumer(match, first);
    if (node && node == cpu_match_only_consumer(match, second) && node->op == TN_OP_BINARY &&
        node->binary->kind == TN_BINARY_MUL && !node->has_clamp && tn_same_shape(first, second) &&
        tn_kit_require_type(node, TN_F32, NULL) == TN_OK && cpu_match_take(match, node)) {
        siblings->gated = node->outputs[0];
    }
}

static cpu_siblings take_siblings(const tn_device* device, cpu_match* match, const tn_node* seed) {
    cpu_siblings siblings = {.count = 1};
    siblings.layers[0] = take_layer(match, seed);
    cpu_consumers consumers = cpu_match_consumers(match, seed->inputs[0]);
    for (const tn_node* node; (node = cpu_consumers_next(&consumers));) {
        const size_t size = cpu_match_size(match);
        if (siblings.count == CPU_MAX_SIBLINGS) break;
        if (!is_sibling(device, seed, node) || !cpu_match_take(match, node)) continue;
        const cpu_layer layer = take_layer(match, node);
        if (is_independent(&siblings, &layer)) {
            siblings.layers[siblings.count++] = layer;
        } else {
            cpu_match_rewind(match, size);
        }
    }
    take_gate(match, &siblings);
    return siblings;
}

static bool match_products(tn_device* device, cpu_match* match, const tn_node* seed) {
    return seed->op == TN_OP_BLOCK_MATMUL && take_siblings(device, match, seed).count;
}

static tn_status create_group(tn_device* device, cpu_match* match, const tn_node* seed,
                              const tn_graph* group, tn_workload** out_workload, tn_message* why) {
    const cpu_siblings siblings = take_siblings(device, match, seed);
    return cpu_block_product_create(device, &siblings, group, out_workload, why);
}

const cpu_pattern cpu_block_product_pattern = {match_products, .create_by_matching = create_group};
