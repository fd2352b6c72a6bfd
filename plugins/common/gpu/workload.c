#include "workload.h"

#include <tenon/kit/factory.h>

#include "dispatch.h"
#include "elementwise/chain.h"
#include "tuner/tuner.h"

typedef struct gpu_workload {
    tn_kit_workload base;
    gpu_recipe recipe;
    tn_requirements needs;
} gpu_workload;

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    return gpu_recipe_enqueue(&((const gpu_workload*)workload)->recipe, execution, why);
}

static void destroy(tn_workload* workload) {
    gpu_recipe_release(&((gpu_workload*)workload)->recipe);
    tn_kit_workload_destroy(workload);
}

static const char* name(const tn_workload* workload) {
    return ((const gpu_workload*)workload)->recipe.name;
}

static void requirements(const tn_workload* workload, tn_requirements* out_requirements) {
    const tn_requirements* needs = &((const gpu_workload*)workload)->needs;
    out_requirements->flags = needs->flags;
    out_requirements->scratch_bytes = needs->scratch_bytes;
    out_requirements->packed_inputs = needs->packed_inputs;
}

static tn_requirements needs_of(const gpu_job* job, const gpu_recipe* recipe) {
    tn_requirements needs = {.scratch_bytes = recipe->scratch_bytes};
    if (job->op->flags & GPU_OP_ELIDABLE) needs.flags = TN_WORKLOAD_ELIDABLE;
    for (uint32_t i = 0; i < job->graph->input_count && i < 64; i++) {
        const tn_tensor* input = job->graph->inputs[i];
        if (input && tn_is_constant(input)) needs.packed_inputs |= UINT64_C(1) << i;
    }
    needs.packed_inputs &= ~recipe->bound_inputs;
    return needs;
}

tn_status gpu_workload_create(gpu_device* device, const gpu_job* job, tn_workload** out_workload,
                              tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute, destroy, name, requirements};
    gpu_workload* self = tn_kit_workload_new(&device->base, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    const tn_status status = gpu_tuner_recipe(device, job, &self->recipe, why);
    if (status != TN_OK) {
        tn_kit_workload_destroy(&self->base.base);
        return status == TN_UNSUPPORTED ? TN_DEVICE_ERROR : status;
    }
    if (job->chain) {
        char* text = self->recipe.name;
        const size_t used = strlen(text);
        snprintf(text + used, sizeof self->recipe.name - used, "+%u", job->chain->step_count);
    }
    self->needs = needs_of(job, &self->recipe);
    *out_workload = &self->base.base;
    return TN_OK;
}
