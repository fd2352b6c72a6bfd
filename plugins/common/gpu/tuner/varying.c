#include "tuner/varying.h"

#include <common/fnv.h>

#include "ops/sizes.h"
#include "tuner/known.h"
#include "tuner/rows.h"

enum {
    /// A choice is made as if each axis that varies were at least this long: a tile for a few rows
    /// loses more on many than the other way round.
    TYPICAL_LENGTH = 32,
    /// With tens of multiprocessors, a product of fewer rows takes little more than its launch.
    TYPICAL_LENGTH_ON_LARGE_GPU = 128,
    TYPICAL_BATCH = 4,
};

typedef struct gpu_precedent {
    struct gpu_precedent* next;
    uint64_t node;  ///< As `identity_of` gives it.
    gpu_choice choice;
} gpu_precedent;

static const tn_tensor* telling_operand(const tn_node* node, uint32_t index) {
    return index < GPU_TELLING_OPERANDS - 1 ? node->inputs[index] : node->outputs[0];
}

gpu_history gpu_history_of(const gpu_job* job) {
    gpu_history history = {0};
    for (uint32_t i = 0; i < GPU_TELLING_OPERANDS && job->op->chooser; i++) {
        memcpy(history.first_dims[i], telling_operand(job->node, i)->dims,
               sizeof history.first_dims[i]);
    }
    return history;
}

/// Gives the axes that have changed a typical size, which is odd so that no choice relies on its
/// alignment. False if no kernel could reach the tensor then.
static bool make_typical(const gpu_device* device, const int64_t* first_dims, tn_tensor* tensor) {
    double bytes = (double)tn_dtype_size(tensor->dtype);
    const int64_t length = gpu_is_large(device) ? TYPICAL_LENGTH_ON_LARGE_GPU : TYPICAL_LENGTH;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        int64_t* size = &tensor->dims[axis];
        const int64_t least = axis == 0 && tensor->rank > 2 ? TYPICAL_BATCH : length;
        if (*size != first_dims[axis]) *size = gpu_max(gpu_max(*size, first_dims[axis]), least) | 1;
        bytes *= (double)*size;
    }
    return bytes <= (double)gpu_most_bytes(device);
}

static bool accepts(const gpu_device* device, const gpu_job* job, const gpu_choice* choice) {
    return !job->op->chooser || job->op->chooser->accepts(device, job->node, choice);
}

/// The default for a node like the job's, of typical sizes.
static gpu_choice typical_choice(const gpu_device* device, const gpu_job* job,
                                 const gpu_history* history) {
    if (!job->op->chooser) return (gpu_choice){0};
    tn_tensor operands[GPU_TELLING_OPERANDS];
    for (uint32_t i = 0; i < GPU_TELLING_OPERANDS; i++) {
        operands[i] = *telling_operand(job->node, i);
        if (!make_typical(device, history->first_dims[i], &operands[i])) {
            return gpu_default_choice(device, job);
        }
    }
    tn_node node = *job->node;
    node.inputs = (const tn_tensor*[]){&operands[0], &operands[1], tn_node_input(job->node, 2)};
    node.outputs = (const tn_tensor*[]){&operands[2]};
    const gpu_choice choice = gpu_default_choice(device, &(gpu_job){job->op, &node});
    return accepts(device, job, &choice) ? choice : gpu_default_choice(device, job);
}

/// The same for a node in each plan that it is resized in. Two nodes that share one lose only
/// speed.
static uint64_t identity_of(const tn_node* node) {
    const char* name = node->name ? node->name : "";
    const tn_tensor* y = node->outputs[0];
    uint32_t words[3] = {(uint32_t)node->op, y->id};
    for (uint32_t axis = 0; axis < y->rank; axis++) words[2] = 2 * words[2] + (y->dims[axis] == 1);
    return fnv64_add(fnv64_add(FNV64_START, name, strlen(name)), words, sizeof words);
}

/// The latest for the job's node, if its choice suits the present sizes.
static const gpu_precedent* find_precedent(const gpu_device* device, const gpu_job* job) {
    const uint64_t node = identity_of(job->node);
    for (const gpu_precedent* known = device->tuner->precedents; known; known = known->next) {
        if (known->node == node && accepts(device, job, &known->choice)) return known;
    }
    return NULL;
}

static tn_status add_precedent(gpu_device* device, const gpu_job* job, gpu_choice choice,
                               tn_message* why) {
    const tn_host* host = device->base.host;
    gpu_precedent* added = host->allocate(host, sizeof *added);
    if (!added) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    *added = (gpu_precedent){device->tuner->precedents, identity_of(job->node), choice};
    device->tuner->precedents = added;
    return TN_OK;
}

void gpu_forget_precedents(gpu_device* device) {
    while (device->tuner->precedents) {
        gpu_precedent* first = device->tuner->precedents;
        device->tuner->precedents = first->next;
        device->base.host->release(device->base.host, first);
    }
}

/// Release the recipe after a failure too.
static tn_status build(gpu_device* device, gpu_job job, gpu_fit fit, const gpu_choice* choice,
                       bool may_build, gpu_recipe* out_recipe, tn_message* why) {
    job.fit = fit;
    TN_TRY(gpu_recipe_write(device, &job, choice, NULL, out_recipe, why));
    for (uint32_t i = 0; i < out_recipe->launch_count; i++) {
        out_recipe->launches[i].builds_nothing = !may_build;
    }
    return gpu_compile_known(out_recipe, why);
}

static tn_status fitted_or_general(gpu_device* device, const gpu_job* job, gpu_history* history,
                                   bool is_first, gpu_recipe* out_recipe, tn_message* why) {
    gpu_recipe fitted = {0};
    gpu_recipe general = {0};
    tn_status status = build(device, *job, GPU_FITTED, &history->choice, is_first, &fitted, why);
    const bool is_missing = status == TN_NOT_FOUND;
    if (is_missing || (status == TN_OK && !history->is_prepared)) {
        status = build(device, *job, GPU_GENERAL, &history->choice, true, &general, why);
    }
    if (status == TN_OK && is_first) status = add_precedent(device, job, history->choice, why);
    gpu_recipe_release(is_missing ? &fitted : &general);
    *out_recipe = is_missing ? general : fitted;
    if (status != TN_OK) gpu_recipe_release(out_recipe);
    history->is_prepared = status == TN_OK;
    return status;
}

static bool has_own_row(const gpu_device* device, const gpu_job* job) {
    if (!job->op->chooser || device->tuner->user.count == 0) return false;
    const gpu_key key = gpu_job_key(device, job);
    return gpu_find_row(device, key.text) != NULL;
}

tn_status gpu_varying_recipe(gpu_device* device, const gpu_job* job, gpu_history* history,
                             gpu_recipe* out_recipe, tn_message* why) {
    // Sizes that the user has tuned get what was measured.
    if (has_own_row(device, job)) return gpu_known_recipe(device, job, out_recipe, why);
    bool is_first = false;
    if (!history->is_prepared || !accepts(device, job, &history->choice)) {
        const gpu_precedent* precedent = find_precedent(device, job);
        history->choice = precedent ? precedent->choice : typical_choice(device, job, history);
        is_first = !precedent;
        history->is_prepared = false;
    }
    return fitted_or_general(device, job, history, is_first, out_recipe, why);
}
