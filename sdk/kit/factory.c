#include <tenon/kit/factory.h>

/// Runs a row that has no factory of its own.
typedef struct row_workload {
    tn_kit_workload base;
    const tn_kit_op* row;
    tn_device* device;
    const tn_node* node;
} row_workload;

static tn_status row_execute(const tn_workload* workload, const tn_execution* execution,
                             tn_message* why) {
    const row_workload* self = (const row_workload*)workload;
    return self->row->run(self->node, execution, why);
}

static void row_requirements(const tn_workload* workload, tn_requirements* out_requirements) {
    const row_workload* self = (const row_workload*)workload;
    if (self->row->scratch_bytes) {
        out_requirements->scratch_bytes = self->row->scratch_bytes(self->node);
    }
    if (self->row->flags & TN_KIT_ELIDABLE) out_requirements->flags = TN_WORKLOAD_ELIDABLE;
}

/// `run` and `scratch_bytes` read the sizes from the node, so only the row's consent is needed.
static tn_status row_resize(tn_workload* workload, tn_message* why) {
    const row_workload* self = (const row_workload*)workload;
    return self->row->supports ? self->row->supports(self->device, self->node, why) : TN_OK;
}

static const tn_iworkload row_vtable = {
    .struct_size = sizeof row_vtable,
    .execute = row_execute,
    .destroy = tn_kit_workload_destroy,
    .requirements = row_requirements,
    .resize = row_resize,
};

static tn_status row_accepts(const tn_kit_op* row, tn_device* device, const tn_node* node,
                             tn_message* why) {
    if (row->supports) TN_TRY(row->supports(device, node, why));
    if (node->has_clamp && node->op != TN_OP_CLAMP && !(row->flags & TN_KIT_CLAMPS)) {
        return tn_decline(why, "no fused clamp on %s", node->op_name);
    }
    return TN_OK;
}

/// The first row that accepts `node`. Otherwise `why` has the last row's reason.
static tn_status find_row(const tn_kit_op* ops, size_t count, tn_device* device,
                          const tn_node* node, const tn_kit_op** out_row, tn_message* why) {
    bool listed = false;
    for (size_t i = 0; i < count; i++) {
        if (ops[i].op != node->op) continue;
        *out_row = &ops[i];
        const tn_status status = row_accepts(&ops[i], device, node, why);
        if (status != TN_UNSUPPORTED) return status;
        listed = true;
    }
    if (!listed) tn_decline(why, "no %s kernel", node->op_name);
    return TN_UNSUPPORTED;
}

tn_status tn_kit_supports(const tn_kit_op* ops, size_t count, tn_device* device,
                          const tn_node* node, tn_message* why) {
    const tn_kit_op* row = NULL;
    return find_row(ops, count, device, node, &row, why);
}

tn_status tn_kit_create(const tn_kit_op* ops, size_t count, tn_device* device, const tn_node* node,
                        tn_workload** out_workload, tn_message* why) {
    const tn_kit_op* row = NULL;
    TN_TRY(find_row(ops, count, device, node, &row, why));
    if (row->create) return row->create(device, node, out_workload, why);
    row_workload* self = tn_kit_workload_new(device, &row_vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->row = row;
    self->device = device;
    self->node = node;
    *out_workload = &self->base.base;
    return TN_OK;
}

uint32_t tn_kit_precision(const tn_kit_op* ops, size_t count, tn_op op) {
    uint32_t precision = 0;
    for (size_t i = 0; i < count; i++) {
        if (ops[i].op == op) precision |= (uint32_t)ops[i].precision;
    }
    return precision;
}

tn_status tn_kit_require_type(const tn_node* node, tn_dtype dtype, tn_message* why) {
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const tn_tensor* operand =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        if (!operand || (operand->dtype == dtype && !tn_is_quantized(operand))) continue;
        return tn_decline(why, "%s%s operand; only %s is supported",
                          tn_is_quantized(operand) ? "quantized " : "",
                          tn_dtype_name(operand->dtype), tn_dtype_name(dtype));
    }
    return TN_OK;
}

tn_graph tn_kit_graph_of(const tn_node* const* node) {
    const tn_node* only = *node;
    tn_graph graph = {.struct_size = sizeof graph,
                      .node_count = 1,
                      .nodes = node,
                      .output_count = only->output_count,
                      .inputs = only->inputs,
                      .outputs = only->outputs};
    for (uint32_t i = 0; i < only->input_count + only->output_count; i++) {
        const bool is_input = i < only->input_count;
        const tn_tensor* operand =
            is_input ? only->inputs[i] : only->outputs[i - only->input_count];
        if (!operand) continue;
        if (is_input) graph.input_count = i + 1;
        if (operand->id >= graph.tensor_id_limit) graph.tensor_id_limit = operand->id + 1;
    }
    return graph;
}

void* tn_kit_workload_new(tn_device* device, const tn_iworkload* vtable, size_t bytes,
                          tn_message* why) {
    tn_kit_workload* self = device->host->allocate(device->host, bytes);
    if (!self) {
        tn_fail(why, TN_NO_MEMORY, "out of memory for a workload of %zu bytes", bytes);
        return NULL;
    }
    self->base.vtable = vtable;
    self->host = device->host;
    return self;
}

void tn_kit_workload_destroy(tn_workload* workload) {
    const tn_host* host = ((tn_kit_workload*)workload)->host;
    host->release(host, workload);
}
