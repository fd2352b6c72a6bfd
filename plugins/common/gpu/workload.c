#include "workload.h"

#include <tenon/kit/factory.h>

#include "dispatch.h"
#include "elementwise/chain.h"
#include "integer/residual.h"
#include "language/attention_group.h"
#include "storage/stored_graph.h"
#include "tuner/tuner.h"

typedef struct gpu_workload {
    tn_kit_workload base;
    gpu_device* device;
    gpu_job job;     ///< It refers to the core's nodes and tensors, and to one of the next two.
    tn_graph graph;  ///< Of a node that stands alone.
    gpu_chain chain;
    gpu_history history;
    gpu_recipe recipe;
    gpu_stored_graph* stored;   ///< NULL, or what the job refers to instead of the core's nodes.
    gpu_attention attention[];  ///< One, for a group around an attention node.
} gpu_workload;

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    return gpu_recipe_enqueue(&((const gpu_workload*)workload)->recipe, execution, why);
}

static void destroy(tn_workload* workload) {
    gpu_workload* self = (gpu_workload*)workload;
    gpu_recipe_release(&self->recipe);
    self->base.host->release(self->base.host, self->stored);
    tn_kit_workload_destroy(workload);
}

static const char* name(const tn_workload* workload) {
    return ((const gpu_workload*)workload)->recipe.name;
}

static void requirements(const tn_workload* workload, tn_requirements* out_requirements) {
    const gpu_workload* self = (const gpu_workload*)workload;
    out_requirements->flags = self->job.op->flags & GPU_OP_ELIDABLE ? TN_WORKLOAD_ELIDABLE : 0;
    out_requirements->scratch_bytes = self->recipe.scratch_bytes;
    out_requirements->packed_inputs = self->job.unbound_inputs;
    out_requirements->in_place_inputs = self->job.op->flags & GPU_OP_IN_PLACE ? 1 : 0;
}

static uint64_t unused_constants(const gpu_job* job, const gpu_recipe* recipe) {
    uint64_t constants = 0;
    for (uint32_t i = 0; i < job->graph->input_count && i < 64; i++) {
        const tn_tensor* input = job->graph->inputs[i];
        if (input && tn_is_constant(input)) constants |= UINT64_C(1) << i;
    }
    return constants & ~recipe->bound_inputs;
}

/// Gives the workload the recipe for its job's present sizes. `history` is NULL the first time.
static tn_status take_recipe(gpu_workload* self, gpu_history* history, tn_message* why) {
    const gpu_job* job = &self->job;
    gpu_recipe recipe;
    TN_TRY(gpu_tuner_recipe(self->device, job, history, &recipe, why));
    // Only now, so that the tables that both have stay on the device.
    gpu_recipe_release(&self->recipe);
    self->recipe = recipe;
    const uint32_t steps = job->chain ? job->chain->step_count : job->residual_sum != NULL;
    if (steps) {
        char* text = self->recipe.name;
        const size_t used = strlen(text);
        snprintf(text + used, sizeof self->recipe.name - used, "+%u", steps);
    }
    return TN_OK;
}

/// Declines what `supports` or `group` would now. A node that stands alone may get another row.
static tn_status check_sizes(gpu_workload* self, tn_message* why) {
    gpu_job* job = &self->job;
    if (job->attention) return gpu_describe_attention(self->device, job, self->attention, why);
    if (job->residual_sum) {
        TN_TRY(gpu_check_op(self->device, job->node, job->op, why));
        if (gpu_is_residual_sum(job->node, job->residual_sum)) return TN_OK;
        return tn_decline(why, "the fused addition now broadcasts");
    }
    if (!job->chain) return gpu_find_op(self->device, job->node, &job->op, why);
    for (uint32_t i = 0; i < job->graph->node_count; i++) {
        const tn_node* node = job->graph->nodes[i];
        if (node->op == TN_OP_RESHAPE && !gpu_keeps_rows(node)) {
            return tn_decline(why, "a reshape in its chain changes the rows");
        }
        TN_TRY(gpu_check_op(self->device, node, node == job->node ? job->op : &gpu_chain_op, why));
    }
    return TN_OK;
}

/// A chain stays valid: how an operand is spread depends only on which of its axes are 1.
static tn_status resize(tn_workload* workload, tn_message* why) {
    gpu_workload* self = (gpu_workload*)workload;
    if (self->stored) gpu_stored_graph_resize(self->stored);
    TN_TRY(check_sizes(self, why));
    __atomic_fetch_add(&self->device->resizes, 1, __ATOMIC_RELAXED);
    return take_recipe(self, &self->history, why);
}

static tn_status keep_job(gpu_workload* self, const gpu_job* job, tn_message* why) {
    self->job = *job;
    if (!job->op) {
        TN_TRY(gpu_describe_attention(self->device, &self->job, self->attention, why));
    } else if (job->chain) {
        self->chain = *job->chain;
        self->job.chain = &self->chain;
    } else if (!job->residual_sum) {
        self->graph = tn_kit_graph_of(&self->job.node);
        self->job.graph = &self->graph;
    }
    self->history = gpu_history_of(&self->job);
    return TN_OK;
}

tn_status gpu_workload_create(gpu_device* device, const gpu_job* job, tn_workload** out_workload,
                              tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute,      destroy,
                                        name,          requirements, .resize = resize};
    const size_t size = sizeof(gpu_workload) + (job->op ? 0 : sizeof(gpu_attention));
    gpu_workload* self = tn_kit_workload_new(&device->base, &vtable, size, why);
    if (!self) return TN_NO_MEMORY;
    self->device = device;
    tn_status status = keep_job(self, job, why);
    if (status == TN_OK) status = take_recipe(self, NULL, why);
    if (status != TN_OK) {
        tn_kit_workload_destroy(&self->base.base);
        return status == TN_UNSUPPORTED ? TN_DEVICE_ERROR : status;
    }
    self->job.unbound_inputs = unused_constants(&self->job, &self->recipe);
    *out_workload = &self->base.base;
    return TN_OK;
}

tn_status gpu_create_as_stored(gpu_device* device, const tn_graph* graph, gpu_factory factory,
                               tn_workload** out_workload, tn_message* why) {
    const tn_host* host = device->base.host;
    gpu_stored_graph* stored = NULL;
    TN_TRY(gpu_stored_graph_create(host, graph, &stored, why));
    const tn_status status = factory(device, stored ? &stored->graph : graph, out_workload, why);
    if (status == TN_OK) {
        ((gpu_workload*)*out_workload)->stored = stored;
    } else {
        host->release(host, stored);
    }
    return status;
}
