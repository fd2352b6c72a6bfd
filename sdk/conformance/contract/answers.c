/// Checks of what a plugin says: about itself, its devices, and the nodes that it is offered.
#include <math.h>

#include "checks.h"

static const struct {
    const char* id;
    size_t size;
} extensions[] = {
    {TN_EXTENSION_COST, sizeof(tn_cost_extension)},
    {TN_EXTENSION_CUSTOM_OP, sizeof(tn_custom_op_extension)},
    {TN_EXTENSION_DEVICE_BUFFERS, sizeof(tn_device_buffers_extension)},
    {TN_EXTENSION_GROUPING, sizeof(tn_grouping_extension)},
    {TN_EXTENSION_LAYOUT, sizeof(tn_layout_extension)},
    {TN_EXTENSION_MEMORY, sizeof(tn_memory_extension)},
    {TN_EXTENSION_PRECISION, sizeof(tn_precision_extension)},
    {TN_EXTENSION_QUEUE, sizeof(tn_queue_extension)},
    {TN_EXTENSION_READER, sizeof(tn_reader_extension)},
    {TN_EXTENSION_TIMING, sizeof(tn_timing_extension)},
    {TN_EXTENSION_TUNING, sizeof(tn_tuning_extension)},
};

/// Structs only grow, so the version that a plugin was built with bounds their sizes.
static bool size_fits(const direct* self, const char* name, const void* table, size_t own_size,
                      case_result* result) {
    const uint32_t size = *(const uint32_t*)table;
    const int age = TN_ABI_MINOR - self->plugin.abi_minor;
    if (size == own_size || (age > 0 && size < own_size) || (age < 0 && size > own_size))
        return true;
    return result_fail(result, WRONG_SIZE, "%s has a struct_size of %u; in ABI %d.%d it is %zu",
                       name, size, TN_ABI_MAJOR, TN_ABI_MINOR, own_size);
}

/// A check of one complete node. Returns whether to go on to the next.
typedef bool node_check(direct* self, const void* table, const tn_node* node, case_result* result);

static bool visit_case(direct* self, const void* table, const test_case* test, node_check* check,
                       case_result* result) {
    draft* d = sample_draft(self->rig, test, result);
    answer planned = {0};
    const bool applies = draft_abi_minor(d) <= self->rig->known_minor;
    bool more = !applies || answer_plan(&planned, self->rig, d, result);
    for (uint32_t i = 0; applies && more && i < planned.plan->node_count; i++) {
        more = check(self, table, planned.plan->nodes[i]->node, result);
    }
    answer_release(&planned);
    draft_destroy(d);
    return more;
}

/// Visits the nodes of the first case of each family and type.
static void visit_nodes(direct* self, const void* table, node_check* check, case_result* result) {
    for (const test_case* test = self->rig->cases->cases; test->family; test++) {
        if (test->number == 0 && !test->edge && !(test->family->edges & VAST) &&
            !visit_case(self, table, test, check, result))
            return;
    }
}

static bool workload_size_fits(direct* self, const void* table, const tn_node* node,
                               case_result* result) {
    (void)table;
    tn_message why;
    tn_workload* workload = NULL;
    for (uint32_t i = 0; i < node->input_count; i++) {
        // Outside a factory call, the core may have dropped a large constant's data.
        const tn_tensor* input = node->inputs[i];
        if (input && tn_is_constant(input) && !input->data) return true;
    }
    if (self->plugin.supports(self->device, node, &why) != TN_OK) return true;
    if (self->plugin.create_workload(self->device, node, &workload, &why) != TN_OK || !workload)
        return true;
    if (!size_fits(self, "tn_iworkload", workload->vtable, sizeof(tn_iworkload), result)) {
        if (workload->vtable->destroy) workload->vtable->destroy(workload);
        return false;
    }
    workload->vtable->destroy(workload);
    return true;
}

static void sizes(direct* self, const void* table, case_result* result) {
    if (!size_fits(self, "tn_plugin", self->exported, sizeof(tn_plugin), result)) return;
    for (size_t i = 0; i < TN_COUNT(extensions); i++) {
        const void* extension = direct_extension(self, extensions[i].id);
        if (extension && !size_fits(self, extensions[i].id, extension, extensions[i].size, result))
            return;
    }
    // One workload of each layer, since a device may take long to make one.
    const char* layer = "";
    for (const test_case* test = self->rig->cases->cases; test->family; test++) {
        if (test->number || strcmp(layer, test->layer) == 0 || !numeric_is_native(self->rig, test))
            continue;
        layer = test->layer;
        if (!visit_case(self, table, test, workload_size_fits, result)) return;
    }
}

void check_struct_sizes(rig* owner, case_result* result) {
    direct_run(owner, NULL, sizes, result);
}

static bool is_text(const char* text, size_t size) {
    return memchr(text, '\0', size) != NULL;
}

static void devices(direct* self, const void* table, case_result* result) {
    enum { TOO_MANY = 1024 };
    (void)table;
    if (self->device->host != &self->host.base) {
        result_fail(result, BROKEN_CONTRACT, "open_device did not set the device's host");
    }
    for (uint32_t index = 0; self->plugin.describe_device && index < TOO_MANY; index++) {
        tn_message why = {""};
        tn_device_info info = {.struct_size = sizeof info};
        const tn_status status = self->plugin.describe_device(&self->host.base, index, &info, &why);
        if (status == TN_NOT_FOUND || !expect_ok(status, "describe_device", &why, result)) return;
        if (!*info.name || !is_text(info.name, sizeof info.name) ||
            !is_text(info.driver, sizeof info.driver)) {
            result_fail(result, BROKEN_CONTRACT, "device %u has no name, or a text without its NUL",
                        index);
        }
    }
    if (self->plugin.describe_device) {
        result_fail(result, BROKEN_CONTRACT, "describe_device never answers TN_NOT_FOUND");
    }
}

void check_devices(rig* owner, case_result* result) {
    direct_run(owner, NULL, devices, result);
}

void check_runs_something(rig* owner, case_result* result) {
    if (!numeric_runs_anything(owner))
        result_fail(result, BROKEN_CONTRACT, "the plugin runs none of the cases");
}

static bool declines_properly(tn_status status, const tn_message* why, const tn_node* node,
                              case_result* result) {
    if (status != TN_UNSUPPORTED) {
        return result_fail(
            result, BROKEN_CONTRACT,
            "supports answered status %d about %s; a no is TN_UNSUPPORTED, from tn_decline", status,
            node->op_name);
    }
    if (*why->text && is_text(why->text, sizeof why->text)) return true;
    return result_fail(result, MISSING_REASON,
                       "supports declined %s without saying why; use tn_decline", node->op_name);
}

static bool gives_reason(direct* self, const void* table, const tn_node* node,
                         case_result* result) {
    (void)table;
    tn_message why = {""};
    const tn_status status = self->plugin.supports(self->device, node, &why);
    if (status != TN_OK && !declines_properly(status, &why, node, result)) return false;
    if (self->plugin.supports(self->device, node, &why) == status) return true;
    return result_fail(result, NOT_REPEATABLE, "supports changed its answer about the same %s node",
                       node->op_name);
}

static void reasons(direct* self, const void* table, case_result* result) {
    visit_nodes(self, table, gives_reason, result);
}

void check_reasons(rig* owner, case_result* result) {
    direct_run(owner, NULL, reasons, result);
}

static void unknown_ops(direct* self, const void* table, case_result* result) {
    (void)table;
    // In a gap of the numbering, past its end, and far past it; then a custom op of nobody's.
    static const tn_op ops[] = {TN_OP_CUSTOM - 1, TN_OP_CUSTOM + 1, 100000, TN_OP_CUSTOM};
    const tn_custom_desc* custom = TN_DESC(tn_custom_desc, .name = "tenon.conformance.unknown");
    const tn_tensor operand = tn_tensor_of(TN_F32, 2, (int64_t[]){2, 8});
    for (size_t i = 0; i < TN_COUNT(ops); i++) {
        tn_node node = NODE(ops[i], ops[i] == TN_OP_CUSTOM ? custom : NULL, &operand, &operand);
        node.outputs = node.inputs;
        node.name = node.op_name = ops[i] == TN_OP_CUSTOM ? custom->name : "an unknown op";
        snprintf(result->graph, sizeof result->graph, "op %d (%s) on 2x8 f32", node.op,
                 node.op_name);
        report_progress(result);
        tn_message why = {""};
        const tn_status status = self->plugin.supports(self->device, &node, &why);
        if (status == TN_OK)
            result_fail(result, FALSE_CLAIM, "supports accepted op %d, which it cannot know",
                        node.op);
        if (status == TN_OK || !declines_properly(status, &why, &node, result)) return;
    }
}

void check_unknown_ops(rig* owner, case_result* result) {
    direct_run(owner, NULL, unknown_ops, result);
}

static void unknown_extensions(direct* self, const void* table, case_result* result) {
    (void)table;
    for (size_t i = 0; i <= TN_COUNT(extensions); i++) {
        char id[64];
        snprintf(id, sizeof id, "%s.unknown",
                 i < TN_COUNT(extensions) ? extensions[i].id : "tenon");
        if (!direct_extension(self, id)) continue;
        result_fail(result, BROKEN_CONTRACT,
                    "the plugin has a table for the unknown extension \"%s\"", id);
    }
}

void check_unknown_extensions(rig* owner, case_result* result) {
    direct_run(owner, NULL, unknown_extensions, result);
}

static bool estimates(direct* self, const void* table, const tn_node* node, case_result* result) {
    const tn_cost_extension* cost = table;
    tn_message why;
    if (self->plugin.supports(self->device, node, &why) != TN_OK) return true;
    const double estimate = cost->estimate(self->device, node);
    if (isfinite(estimate)) return true;
    return result_fail(result, BROKEN_CONTRACT,
                       "the estimate for %s is %g; it must be nanoseconds, or negative if unknown",
                       node->op_name, estimate);
}

static void costs(direct* self, const void* table, case_result* result) {
    const tn_cost_extension* cost = table;
    tn_overheads overheads = {.struct_size = sizeof overheads};
    if (cost->overheads) cost->overheads(self->device, &overheads);
    const double values[] = {overheads.partition_ns, overheads.transfer_ns,
                             overheads.transfer_ns_per_byte};
    for (size_t i = 0; i < TN_COUNT(values); i++) {
        if (isfinite(values[i]) && values[i] >= 0) continue;
        result_fail(result, BROKEN_CONTRACT,
                    "an overhead is %g; it must be finite and not negative", values[i]);
        return;
    }
    visit_nodes(self, table, estimates, result);
}

void check_cost(rig* owner, case_result* result) {
    direct_run(owner, TN_EXTENSION_COST, costs, result);
}
