#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "faulty.h"

typedef struct workload {
    tn_kit_workload base;
    const tn_node* node;
    job bound;  ///< These three change during runs, which is a fault wherever they are used.
    int runs;
    float* shared_scratch;
    void* forgotten;
    tn_tensor output;  ///< The node's, as of the last resize; and a node that has it.
    const tn_tensor* outputs[1];
    tn_node own_node;
    size_t first_bytes;  ///< Of the output, when the workload was created.
    bool has_resized;
} workload;

static job job_of(const workload* self, const tn_execution* execution) {
    const tn_op op = self->node->op;
    const bool is_stale =
        fault("resize_keeps_size") || fault("resize_only_grows") || fault("resize_skips_revisit");
    job work = {
        .run = op == TN_OP_BINARY   ? run_add
               : op == TN_OP_GATHER ? run_clamped_gather
               : op == TN_OP_POOL2D ? run_max_pool
                                    : run_quantize,
        .node = is_stale ? &self->own_node : self->node,
        .output = address_of(execution->outputs[0]),
        .scratch = self->shared_scratch ? self->shared_scratch : address_of(execution->scratch),
        .threads = execution->threads};
    for (uint32_t i = 0; i < execution->input_count; i++)
        work.inputs[i] = address_of(execution->inputs[i]);
    return work;
}

static tn_status bind(const tn_workload* base, const tn_execution* execution, tn_message* why) {
    (void)why;
    workload* self = (workload*)base;
    if (fault("bindings_in_workload") || (fault("stale_binding") && !self->bound.run)) {
        self->bound = job_of(self, execution);
    }
    // The fault is right until the first resize.
    if (fault("resize_keeps_binding") && !self->has_resized) self->bound = job_of(self, execution);
    return TN_OK;
}

static tn_status execute(const tn_workload* base, const tn_execution* execution, tn_message* why) {
    workload* self = (workload*)base;
    if (fault("failed_run")) return tn_fail(why, TN_DEVICE_ERROR, "<&\"]]> \x01\xff caf\xc3\xa9");
    if (fault("chatter")) dprintf(STDOUT_FILENO, "a line on standard output\n");
    const job work = self->bound.run ? self->bound : job_of(self, execution);
    dispatch(execution, work);
    if (fault("drifts") && self->runs++ > 0)
        *(float*)work.output = nextafterf(*(float*)work.output, 0);
    return TN_OK;
}

static void requirements(const tn_workload* base, tn_requirements* out_requirements) {
    const workload* self = (const workload*)base;
    out_requirements->scratch_bytes =
        fault("resize_keeps_scratch") ? self->first_bytes : tn_tensor_bytes(self->node->outputs[0]);
}

static tn_status resize(tn_workload* base, tn_message* why) {
    workload* self = (workload*)base;
    const size_t bytes = tn_tensor_bytes(self->node->outputs[0]);
    const bool shrinks = bytes < tn_tensor_bytes(&self->output);
    self->has_resized = true;
    if (fault("resize_declines") || self->shared_scratch)
        return tn_decline(why, "it cannot follow");
    if (fault("resize_leaks_file")) open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (fault("resize_keeps_size") || (fault("resize_only_grows") && shrinks)) return TN_OK;
    if (fault("resize_skips_revisit") && bytes == self->first_bytes) return TN_OK;
    self->output = *self->node->outputs[0];
    return TN_OK;
}

static void destroy(tn_workload* base) {
    workload* self = (workload*)base;
    const tn_host* host = self->base.host;
    if (!fault("leak")) host->release(host, self->shared_scratch);
    tn_kit_workload_destroy(base);
}

static const tn_iworkload vtable = {sizeof vtable, execute, destroy, .requirements = requirements,
                                    .bind = bind};
static const tn_iworkload resizing_vtable = {
    sizeof vtable, execute, destroy, .requirements = requirements, .bind = bind, .resize = resize};
static const tn_iworkload oversized_vtable[2] = {
    {sizeof oversized_vtable, execute, destroy, .requirements = requirements}};

static tn_status add_own_scratch(workload* self, tn_message* why) {
    const tn_host* host = self->base.host;
    const size_t bytes = tn_tensor_bytes(self->node->outputs[0]);
    self->shared_scratch = host->allocate(host, bytes);
    if (!self->shared_scratch && fault("unchecked_allocation")) raise(SIGSEGV);
    if (self->shared_scratch) return TN_OK;
    if (!fault("leak_on_failure")) destroy(&self->base.base);
    return tn_fail(why, TN_NO_MEMORY, "out of memory");
}

tn_status create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                          tn_message* why) {
    if (node->op == TN_OP_BINARY && node->binary->kind != TN_BINARY_ADD)
        return tn_decline(why, "only addition");
    const tn_iworkload* sound = offers(RESIZE) ? &resizing_vtable : &vtable;
    workload* self = tn_kit_workload_new(device, fault("workload_size") ? oversized_vtable : sound,
                                         sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    self->output = *node->outputs[0];
    self->outputs[0] = &self->output;
    self->own_node = *node;
    self->own_node.outputs = self->outputs;
    self->first_bytes = tn_tensor_bytes(&self->output);
    if (fault("shared_scratch") || fault("leak") || fault("unchecked_allocation") ||
        fault("leak_on_failure")) {
        TN_TRY(add_own_scratch(self, why));
    }
    if (fault("leaked_file") && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0) abort();
    if (fault("malloc_leak")) self->forgotten = malloc(4096);
    *out_workload = &self->base.base;
    return TN_OK;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (fault("declines_everything")) return tn_decline(why, "not today");
    if (node->op == TN_OP_BINARY && (node->binary->kind == TN_BINARY_ADD || fault("false_claim"))) {
        return tn_kit_require_type(node, TN_F32, why);
    }
    if (node->op == TN_OP_POOL2D && node->pool->kind == TN_POOL_MAX)
        return tn_kit_require_type(node, TN_F32, why);
    if (node->op == TN_OP_QUANTIZE && node->inputs[0]->dtype == TN_F32 &&
        !node->outputs[0]->channel_scales)
        return TN_OK;
    if (node->op == TN_OP_GATHER && node->gather->axis == 0 && fault("clamps_indices"))
        return TN_OK;
    if (fault("accepts_unknown_ops") && node->op > TN_OP_CUSTOM) return TN_OK;
    if (fault("no_reason")) return TN_UNSUPPORTED;
    return tn_fail(why, fault("wrong_refusal") ? TN_INVALID : TN_UNSUPPORTED, "no such kernel");
}

static tn_status describe_device(const tn_host* host, uint32_t index, tn_device_info* out_info,
                                 tn_message* why) {
    (void)host;
    if (index > 0 && !fault("endless_devices"))
        return tn_fail(why, TN_NOT_FOUND, "there is one device");
    snprintf(out_info->name, sizeof out_info->name, "faulty");
    return TN_OK;
}

const tn_plugin* tn_plugin_entry(void) {
    // The second leaves room for a struct_size that is too large.
    static tn_plugin plugins[2] = {
        {TN_PLUGIN_HEADER, .id = "faulty", .describe_device = describe_device, .supports = supports,
         .create_workload = create_workload, .extension = find_extension}};
    if (offers("tenon.dense")) return dense_plugin();
    if (offers("tenon.gate")) return gate_plugin();
    if (fault("crash_on_load")) abort();
    if (fault("plugin_size")) plugins[0].struct_size = sizeof plugins;
    plugins[0].known_minor = offers(RESIZE) && !fault("knows_only_1_0");
    if (fault("future_abi")) plugins[0].abi_major = TN_ABI_MAJOR + 1;
    if (fault("declared_one_step") || fault("declared_two_steps"))
        plugins[0].flags = TN_BACKEND_WITHIN_ONE_STEP;
    return plugins;
}
