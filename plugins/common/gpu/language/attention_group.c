#include "attention_group.h"

#include <math.h>
#include <tenon/kit.h>

#include "language.h"

gpu_attention gpu_attention_of(const tn_node* node) {
    gpu_attention self = {node, .output = gpu_heads_of(node->outputs[0]),
                          .scale = node->attention->scale};
    for (int i = 0; i < 3; i++) self.inputs[i] = gpu_heads_of(node->inputs[i]);
    return self;
}

/// A larger or smaller factor may be what keeps the scores' sums within f32.
static bool is_moderate(double factor) {
    return fabs(factor) >= 0x1p-16 && fabs(factor) <= 0x1p16;
}

/// Moves `heads` to the input of a product with a constant scalar, which joins the scale.
static bool skip_scaling(gpu_heads* heads, const tn_node* node, float* scale) {
    if (node->op != TN_OP_BINARY || node->binary->kind != TN_BINARY_MUL || node->has_clamp) {
        return false;
    }
    const bool is_first = tn_is_constant(node->inputs[0]);
    const tn_tensor* scalar = node->inputs[!is_first];
    if (!tn_is_constant(scalar) || tn_tensor_count(scalar) != 1) return false;
    const double factor = tn_get_float(scalar->dtype, scalar->data, 0);
    heads->tensor = node->inputs[is_first];
    *scale = (float)(*scale * factor);
    return is_moderate(factor) && is_moderate(*scale);
}

static bool writes(const tn_node* node, const tn_tensor* tensor) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == tensor) return true;
    }
    return false;
}

/// Follows all the inputs that `node` writes back through it. `steps` counts what each may still
/// pass.
static bool pass_through(gpu_attention* self, const tn_node* node, uint32_t steps[3]) {
    for (uint32_t i = MASK; i < self->node->input_count; i++) {
        if (writes(node, self->node->inputs[i])) return false;
    }
    gpu_heads inputs[3];
    float scale = self->scale;
    for (int i = 0; i < 3; i++) {
        inputs[i] = self->inputs[i];
        if (!writes(node, inputs[i].tensor)) continue;
        const bool passes = node->op == TN_OP_BINARY
                                ? i != V && skip_scaling(&inputs[i], node, &scale)
                                : gpu_heads_before(&inputs[i], node);
        if (!passes || steps[i] == 0) return false;
    }
    for (int i = 0; i < 3; i++) steps[i] -= inputs[i].tensor != self->inputs[i].tensor;
    memcpy(self->inputs, inputs, sizeof inputs);
    self->scale = scale;
    return true;
}

static void follow_inputs(gpu_subgraph* subgraph, gpu_attention* self, uint32_t steps[3]) {
    // A node that writes several of them is taken when the last has reached it.
    for (int i = 0; i < 3; i++) {
        for (;;) {
            const tn_node* node = gpu_subgraph_take_producer(subgraph, self->inputs[i].tensor);
            if (!node) break;
            if (pass_through(self, node, steps)) continue;
            subgraph->count--;
            break;
        }
    }
}

/// Rows may be scattered on the way, but an input that ends so has to stop sooner.
static void take_inputs(gpu_subgraph* subgraph, const tn_node* node, gpu_attention* self) {
    uint32_t limits[3] = {GPU_MOST_MEMBERS, GPU_MOST_MEMBERS, GPU_MOST_MEMBERS};
    for (bool is_settled = false; !is_settled;) {
        subgraph->count = 1;
        *self = gpu_attention_of(node);
        uint32_t left[3] = {limits[0], limits[1], limits[2]};
        follow_inputs(subgraph, self, left);
        is_settled = true;
        for (int i = 0; i < 3; i++) {
            if (gpu_heads_have_dense_rows(&self->inputs[i])) continue;
            limits[i] -= left[i] + 1;
            is_settled = false;
        }
    }
}

static void take_output(gpu_subgraph* subgraph, gpu_attention* self) {
    uint32_t count = subgraph->count;
    for (gpu_heads heads = self->output;;) {
        const tn_node* node = gpu_subgraph_take_reader(subgraph, heads.tensor);
        if (!node || !gpu_heads_after(&heads, node)) break;
        if (!gpu_heads_have_dense_rows(&heads)) continue;
        self->output = heads;
        count = subgraph->count;
    }
    subgraph->count = count;
}

/// No path can leave these nodes and come back, since only the last one's result is read elsewhere.
static gpu_subgraph gather(const gpu_device* device, const tn_graph* graph, const int32_t* groups,
                           uint32_t seed, gpu_attention* out_attention) {
    gpu_subgraph subgraph = {graph, groups, 1, {seed}};
    take_inputs(&subgraph, graph->nodes[seed], out_attention);
    take_output(&subgraph, out_attention);
    gpu_join_projections(device, &subgraph, out_attention);
    return subgraph;
}

void gpu_group_attention(const gpu_device* device, const tn_graph* partition, int32_t* groups) {
    for (uint32_t seed = 0; seed < partition->node_count; seed++) {
        const tn_node* node = partition->nodes[seed];
        if (node->op != TN_OP_ATTENTION || !gpu_attention_tiles_suit(device, node)) continue;
        gpu_attention attention;
        const gpu_subgraph found = gather(device, partition, groups, seed, &attention);
        for (uint32_t i = 0; i < found.count && found.count > 1; i++) {
            groups[found.members[i]] = (int32_t)seed;
        }
    }
}

uint32_t gpu_find_attention(const tn_graph* group) {
    uint32_t at = 0;
    while (at < group->node_count && group->nodes[at]->op != TN_OP_ATTENTION) at++;
    return at;
}

static void write_group(gpu_recipe* recipe, const tn_node* node) {
    const gpu_attention* self = recipe->job->attention;
    const gpu_projection* projection = &self->projection;
    if (projection->op) {
        recipe->inner[0] = &projection->result;
        recipe->inner_views[0] = gpu_scratch(recipe, tn_tensor_bytes(recipe->inner[0]));
        projection->op->write(recipe, node);
    }
    gpu_add_attention_tiles(recipe, self);
}

tn_status gpu_describe_attention(const gpu_device* device, gpu_job* job, gpu_attention* attention,
                                 tn_message* why) {
    const tn_graph* group = job->graph;
    for (uint32_t i = 0; i < group->node_count; i++) {
        TN_TRY(gpu_find_op(device, group->nodes[i], &job->op, why));
    }
    const uint32_t seed = gpu_find_attention(group);
    if (!gpu_attention_tiles_fit(device, group->nodes[seed]) ||
        gather(device, group, NULL, seed, attention).count < group->node_count) {
        return tn_decline(why, "attention cannot take these %u nodes in", group->node_count);
    }
    gpu_projection* projection = &attention->projection;
    attention->op = (gpu_op){TN_OP_ATTENTION, .write = write_group,
                             .chooser = projection->op ? projection->op->chooser : NULL};
    job->op = &attention->op;
    job->node = projection->op ? &projection->node : attention->node;
    job->attention = attention;
    job->joined = projection->op ? projection->constants : NULL;
    return TN_OK;
}
