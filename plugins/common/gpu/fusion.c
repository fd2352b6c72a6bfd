/// The grouping extension: a chain of elementwise nodes, alone or behind an op with an epilogue,
/// becomes one kernel. So does attention with the nodes around it, an 8-bit layer with the addition
/// or the depthwise layer behind it, and a block-quantized product with the norm before it.
#include "elementwise/chain.h"
#include "extensions.h"
#include "integer/expansion.h"
#include "integer/residual.h"
#include "language/attention_group.h"
#include "language/normed_product.h"
#include "workload.h"

/// How far ahead a chain's next node is looked for, which keeps grouping linear.
enum { HORIZON = 48 };

/// Starts a job with `node`, as the op that has the epilogue or as the chain's first step.
static bool start(const gpu_device* device, const tn_node* node, gpu_job* job, gpu_chain* chain) {
    *job = (gpu_job){&gpu_chain_op, node, chain};
    if (gpu_chain_start(chain, node)) return true;
    tn_message unheard;
    if (gpu_find_op(device, node, &job->op, &unheard) != TN_OK) return false;
    *chain = (gpu_chain){.values = {node->outputs[0]}};
    return (job->op->flags & GPU_OP_EPILOGUE) != 0;
}

/// How many of the node's inputs are among the chain's values from `first` on.
static uint32_t reads_of(const tn_node* node, const gpu_chain* chain, uint32_t first) {
    uint32_t reads = 0;
    for (uint32_t i = 0; i < node->input_count; i++) {
        for (uint32_t value = first; value <= chain->step_count; value++) {
            reads += node->inputs[i] && node->inputs[i] == chain->values[value];
        }
    }
    return reads;
}

/// Makes the longest group that starts at node `head` and of which only the last result is needed
/// elsewhere. So no path can leave it and come back.
static void grow(const gpu_device* device, const tn_graph* partition, uint32_t head,
                 int32_t* groups) {
    gpu_job job;
    gpu_chain chain;
    if (!start(device, partition->nodes[head], &job, &chain)) return;
    const uint32_t first_own = job.op == &gpu_chain_op ? 1 : 0;
    uint32_t members[GPU_MOST_MEMBERS] = {head};
    uint32_t count = 1;
    uint32_t closed = 1;
    uint32_t uses_outside = gpu_chain_result(&chain)->use_count;
    for (uint32_t at = head + 1; at < partition->node_count && at <= members[count - 1] + HORIZON;
         at++) {
        const tn_node* node = partition->nodes[at];
        if (groups[at] != TN_GROUP_ALONE || !reads_of(node, &chain, 0)) continue;
        const uint32_t reads = reads_of(node, &chain, first_own);
        if (!gpu_chain_append(&chain, node)) continue;
        members[count++] = at;
        uses_outside -= reads;
        // A reshape at the end costs nothing where it is.
        const bool may_end = node->op != TN_OP_RESHAPE && node->outputs[0]->use_count;
        if (uses_outside == 0 && may_end) closed = count;
        uses_outside += node->outputs[0]->use_count;
        if (count == GPU_MOST_MEMBERS) break;
    }
    for (uint32_t i = 0; i < closed && closed > 1; i++) groups[members[i]] = (int32_t)head;
}

/// Whether `sum` can end the kernel of `layer`. If so, `*out_job` is that of both.
static bool takes_residual(const gpu_device* device, const tn_node* layer, const tn_node* sum,
                           gpu_job* out_job) {
    tn_message unheard;
    *out_job = (gpu_job){.node = layer, .residual_sum = sum};
    return layer->output_count == 1 && gpu_is_residual_sum(layer, sum) &&
           gpu_find_op(device, layer, &out_job->op, &unheard) == TN_OK &&
           (out_job->op->flags & GPU_OP_RESIDUAL);
}

static void join_residual(const gpu_device* device, const tn_graph* partition, uint32_t head,
                          int32_t* groups) {
    gpu_job job;
    for (uint32_t at = head + 1; at < partition->node_count && at <= head + HORIZON; at++) {
        if (groups[at] == TN_GROUP_ALONE &&
            takes_residual(device, partition->nodes[head], partition->nodes[at], &job)) {
            groups[head] = groups[at] = (int32_t)head;
        }
    }
}

static tn_status group(tn_device* base, const tn_graph* partition, int32_t* groups,
                       tn_message* why) {
    (void)why;
    const gpu_device* device = (const gpu_device*)base;
    if (!device->fuses) return TN_OK;
    gpu_group_attention(device, partition, groups);
    for (uint32_t i = 0; i < partition->node_count; i++) {
        if (groups[i] == TN_GROUP_ALONE) grow(device, partition, i, groups);
        if (groups[i] == TN_GROUP_ALONE) join_residual(device, partition, i, groups);
    }
    gpu_group_expansions(device, partition, groups);
    gpu_group_normed_products(device, partition, groups);
    return TN_OK;
}

static tn_status create_fused(gpu_device* device, const tn_graph* graph, tn_workload** out_workload,
                              tn_message* why) {
    if (gpu_find_attention(graph) < graph->node_count) {
        return gpu_workload_create(device, &(gpu_job){.graph = graph}, out_workload, why);
    }
    gpu_job job;
    gpu_chain chain;
    if (gpu_describe_normed_product(graph, &job, &chain) ||
        gpu_describe_expansion(graph, &job, &chain)) {
        return gpu_workload_create(device, &job, out_workload, why);
    }
    if (graph->node_count == 2 && takes_residual(device, graph->nodes[0], graph->nodes[1], &job)) {
        job.graph = graph;
        return gpu_workload_create(device, &job, out_workload, why);
    }
    bool fits = start(device, graph->nodes[0], &job, &chain);
    for (uint32_t i = 1; i < graph->node_count && fits; i++) {
        fits = gpu_chain_append(&chain, graph->nodes[i]);
    }
    if (!fits) return tn_decline(why, "the group is no chain");
    job.graph = graph;
    return gpu_workload_create(device, &job, out_workload, why);
}

static tn_status create_workload(tn_device* base, const tn_graph* graph, tn_workload** out_workload,
                                 tn_message* why) {
    return gpu_create_as_stored((gpu_device*)base, graph, create_fused, out_workload, why);
}

const tn_grouping_extension gpu_grouping_extension = {sizeof gpu_grouping_extension, group,
                                                      create_workload};
