#include "normed_product.h"

#include <tenon/plugin/grouping.h>

#include "elementwise/chain.h"
#include "kernels/functions.h"
#include "language.h"
#include "subgraph.h"

static bool is_plain_norm(const tn_node* node) {
    return node->op == TN_OP_RMS_NORM && !node->has_clamp && tn_node_input(node, 1) &&
           !tn_node_input(node, 2) && (uint32_t)node->norm->axis == node->inputs[0]->rank - 1;
}

static bool multiplies(const tn_node* node, const tn_node* norm) {
    return node->op == TN_OP_BLOCK_MATMUL && node->inputs[0] == norm->outputs[0];
}

/// The group's product that is not `own`, or NULL.
static const tn_node* other_product(const tn_graph* group, const tn_node* own) {
    for (uint32_t i = 1; i < group->node_count; i++) {
        const tn_node* node = group->nodes[i];
        if (node != own && multiplies(node, group->nodes[0])) return node;
    }
    return NULL;
}

/// Whether the chain ends in a multiplication by the result of `other`, and needs no other tensor.
static bool is_gate(const gpu_chain* chain, const tn_node* other) {
    const tn_tensor* factor = other->outputs[0];
    if (chain->operand_count != 1 || chain->operands[0] != factor || factor->use_count != 1) {
        return false;
    }
    const int32_t before = (int32_t)chain->step_count - 1;
    const int32_t code = chain->steps[before].code - FUNCTION_MUL;
    return code == 256 * before + 4096 * SOURCE_OPERAND ||
           code == 256 * SOURCE_OPERAND + 4096 * before;
}

/// Lets a row of the table write one of the group's nodes, with its result in scratch memory.
static void write_inner(gpu_recipe* recipe, const tn_node* node, gpu_op_writer* write, int place) {
    const gpu_job* whole = recipe->job;
    gpu_job part = *whole;
    part.node = node;
    part.chain = NULL;
    recipe->inner[place] = node->outputs[0];
    recipe->inner_views[place] = gpu_scratch(recipe, tn_tensor_bytes(node->outputs[0]));
    recipe->job = &part;
    write(recipe, node);
    recipe->job = whole;
}

static bool add_as_one(gpu_recipe* recipe, const tn_node* norm, const tn_node* other) {
    const gpu_job* whole = recipe->job;
    gpu_job part = *whole;
    gpu_chain chain = *whole->chain;
    if (other) {
        chain.values[--chain.step_count] = gpu_chain_result(whole->chain);
        chain.operand_count = 0;
    }
    part.chain = &chain;
    recipe->job = &part;
    const bool is_added = gpu_add_normed_gemv(recipe, norm, other);
    recipe->job = whole;
    return is_added;
}

static void write_group(gpu_recipe* recipe, const tn_node* node) {
    const tn_node* norm = recipe->job->graph->nodes[0];
    const tn_node* other = other_product(recipe->job->graph, node);
    if (add_as_one(recipe, norm, other)) return;
    write_inner(recipe, norm, gpu_write_norm, 0);
    if (other) write_inner(recipe, other, gpu_write_block_matmul, 1);
    gpu_write_block_matmul(recipe, node);
    char product[sizeof recipe->name];
    memcpy(product, recipe->name, sizeof product);
    gpu_recipe_name(recipe, "%s+%s%s", norm->op_name, product, other ? "_gated" : "");
}

static const gpu_op row = {TN_OP_BLOCK_MATMUL, GPU_OP_EPILOGUE, gpu_supports_block_matmul,
                           write_group};

/// Whether the nodes besides the norm and its products are a chain behind `head`.
static bool find_chain(const tn_graph* group, const tn_node* head, gpu_chain* out_chain) {
    const tn_node* other = other_product(group, head);
    *out_chain = (gpu_chain){.values = {head->outputs[0]}};
    for (uint32_t i = 1; i < group->node_count; i++) {
        const tn_node* node = group->nodes[i];
        if (node != head && node != other && !gpu_chain_append(out_chain, node)) return false;
    }
    if (group->nodes[0]->outputs[0]->use_count != (other ? 2 : 1)) return false;
    // The gains take the last operand's slot.
    if (!other) return out_chain->operand_count < MOST_OPERANDS;
    return !other->has_clamp && gpu_blocks_are_alike(head, other) && is_gate(out_chain, other);
}

bool gpu_describe_normed_product(const tn_graph* group, gpu_job* out_job, gpu_chain* out_chain) {
    if (!is_plain_norm(group->nodes[0])) return false;
    for (uint32_t i = 1; i < group->node_count; i++) {
        const tn_node* head = group->nodes[i];
        if (!multiplies(head, group->nodes[0]) || !find_chain(group, head, out_chain)) continue;
        *out_job = (gpu_job){&row, head, out_chain, group};
        return true;
    }
    return false;
}

/// Adds the products that read the first member, with their chains. False if they are too many, or
/// if more than the last result is needed elsewhere.
static bool gather(gpu_subgraph* subgraph) {
    const tn_graph* graph = subgraph->graph;
    const tn_node* norm = graph->nodes[subgraph->members[0]];
    for (uint32_t at = subgraph->members[0] + 1; at < graph->node_count; at++) {
        // A chain's number is the place of its head.
        const int32_t number = subgraph->groups[at];
        const uint32_t head = number == TN_GROUP_ALONE ? at : (uint32_t)number;
        if (!multiplies(graph->nodes[head], norm)) continue;
        if (subgraph->count == GPU_MOST_MEMBERS) return false;
        subgraph->members[subgraph->count++] = at;
    }
    return gpu_subgraph_has_one_exit(subgraph);
}

void gpu_group_normed_products(const gpu_device* device, const tn_graph* partition,
                               int32_t* groups) {
    for (uint32_t seed = 0; seed < partition->node_count && !gpu_is_cpu(device); seed++) {
        if (groups[seed] != TN_GROUP_ALONE || !is_plain_norm(partition->nodes[seed])) continue;
        gpu_subgraph found = {partition, groups, 1, {seed}};
        if (!gather(&found)) continue;
        const tn_node* nodes[GPU_MOST_MEMBERS];
        for (uint32_t i = 0; i < found.count; i++) nodes[i] = partition->nodes[found.members[i]];
        const tn_graph group = {.node_count = found.count, .nodes = nodes};
        if (!gpu_describe_normed_product(&group, &(gpu_job){0}, &(gpu_chain){0})) continue;
        for (uint32_t i = 0; i < found.count; i++) groups[found.members[i]] = (int32_t)seed;
    }
}
