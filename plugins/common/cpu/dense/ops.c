// The dense f32 ops and their fusion.
#include "algorithms.h"
#include "attention.h"
#include "half.h"
#include "match.h"

static tn_status create_layer(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why) {
    cpu_dense_plan plan = {.level = cpu_level_of(device), .stage_count = 1};
    plan.stages[0].layer = cpu_layer_of(node);
    const tn_graph alone = {.input_count = node->input_count, .inputs = node->inputs};
    return cpu_dense_workload_new(device, &plan, &alone, out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_CONV2D, cpu_supports_f32, .create = create_layer, .flags = TN_KIT_CLAMPS},
    {TN_OP_DEPTHWISE_CONV2D, cpu_supports_f32, .create = create_layer, .flags = TN_KIT_CLAMPS},
    {TN_OP_TRANSPOSE_CONV2D, cpu_supports_f32, .create = create_layer, .flags = TN_KIT_CLAMPS},
    {TN_OP_FULLY_CONNECTED, cpu_supports_f32, .create = create_layer, .flags = TN_KIT_CLAMPS},
    {TN_OP_MATMUL, cpu_supports_f32, .create = create_layer, .flags = TN_KIT_CLAMPS},
    {TN_OP_ATTENTION, cpu_attention_supports, .create = cpu_attention_create},
};
const cpu_op_table cpu_dense_ops = {ops, TN_COUNT(ops)};

/// The node that writes `tensor`, if just one input needs it.
static const tn_node* private_producer(const cpu_match* match, const tn_tensor* tensor) {
    return tensor && tensor->use_count == 1 ? cpu_match_producer(match, tensor) : NULL;
}

typedef bool absorb_function(cpu_layer* layer, const tn_node* node);

/// Takes `node` into the group and the layer, or into neither.
static bool absorb(cpu_match* match, cpu_layer* layer, absorb_function* function,
                   const tn_node* node) {
    cpu_layer grown = *layer;
    if (!node || !function(&grown, node) || !cpu_match_take(match, node)) return false;
    *layer = grown;
    return true;
}

static void absorb_followers(cpu_match* match, cpu_layer* layer) {
    while (absorb(match, layer, cpu_layer_append, cpu_match_only_consumer(match, layer->y))) {
    }
    absorb(match, layer, cpu_layer_extend_addend, private_producer(match, layer->addend));
}

/// Takes the nodes around `seed`, and describes them in the plan's stages.
static bool describe(tn_device* device, cpu_match* match, const tn_node* seed,
                     cpu_dense_plan* plan) {
    if (!cpu_is_layer(seed) || !tn_tensor_count(seed->outputs[0])) return false;
    cpu_layer layer = cpu_layer_of(seed);
    absorb(match, &layer, cpu_layer_prepend, private_producer(match, layer.x));
    absorb(match, &layer, cpu_layer_turn_weights, private_producer(match, layer.weights));
    absorb_followers(match, &layer);
    cpu_absorb_half_casts((const cpu_device*)device, match, &layer);
    *plan = (cpu_dense_plan){.level = cpu_level_of(device)};
    plan->stages[plan->stage_count++].layer = layer;

    const tn_node* next = cpu_match_only_consumer(match, layer.y);
    if (!next || !cpu_is_layer(next) || layer.y->use_count != 1) return true;
    cpu_layer pointwise = cpu_layer_of(next);
    if (pointwise.x->id == layer.y->id &&
        cpu_separable_wins((const cpu_device*)device, &layer, &pointwise) &&
        cpu_match_take(match, next)) {
        absorb_followers(match, &pointwise);
        plan->stages[plan->stage_count++].layer = pointwise;
    }
    return true;
}

static bool match_layers(tn_device* device, cpu_match* match, const tn_node* seed) {
    cpu_dense_plan plan;
    return describe(device, match, seed, &plan);
}

static tn_status create_layers(tn_device* device, cpu_match* match, const tn_node* seed,
                               const tn_graph* group, tn_workload** out_workload, tn_message* why) {
    cpu_dense_plan plan;
    if (!describe(device, match, seed, &plan)) return tn_decline(why, "the group is no layer");
    return cpu_dense_workload_new(device, &plan, group, out_workload, why);
}

const cpu_pattern cpu_layer_pattern = {match_layers, .create_by_matching = create_layers};
