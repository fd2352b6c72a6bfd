/// A backend that fuses x * sigmoid(x), and resizes with sizes that it keeps.
#include <tenon/numerics/resize.h>

#include "faulty.h"

typedef struct workload {
    tn_kit_workload base;
    const tn_node* node;   ///< The first of a group.
    const tn_graph* gate;  ///< The group, or NULL.
    tn_tensor x;           ///< Of the node, as of the last resize.
    tn_tensor y;
} workload;

static float sigmoid(float x) {
    return (float)(1 / (1 + exp(-(double)x)));
}

static void resize_picture(const workload* self, const float* x, float* y) {
    const int32_t coordinates = self->node->resize->coordinates;
    const int64_t* in = self->x.dims;
    tn_index at = {{0}};
    do {
        const int64_t row = tn_nearest_source(coordinates, at.at[1], in[1], self->y.dims[1]);
        const int64_t column = tn_nearest_source(coordinates, at.at[2], in[2], self->y.dims[2]);
        *y++ = x[((at.at[0] * in[1] + row) * in[2] + column) * in[3] + at.at[3]];
    } while (tn_index_next(&at, &self->y));
}

static void open_gate(const workload* self, const tn_execution* execution) {
    const float* x = execution->inputs[0]->data;
    for (uint32_t k = 0; k < execution->output_count; k++) {
        const bool is_inner = self->gate->outputs[k] == self->node->outputs[0];
        if (is_inner && fault("gate_stays_unwritten")) continue;
        float* y = execution->outputs[k]->data;
        for (int64_t i = 0; i < tn_tensor_count(&self->y); i++)
            y[i] = sigmoid(x[i]) * (is_inner ? 1 : x[i]);
    }
}

static tn_status execute(const tn_workload* base, const tn_execution* execution, tn_message* why) {
    (void)why;
    const workload* self = (const workload*)base;
    if (self->gate) {
        open_gate(self, execution);
    } else if (tn_tensor_count(&self->y) > 0) {
        resize_picture(self, execution->inputs[0]->data, execution->outputs[0]->data);
    }
    return TN_OK;
}

static tn_status resize(tn_workload* base, tn_message* why) {
    (void)why;
    workload* self = (workload*)base;
    if (fault("resize_goes_by_output") && tn_same_shape(&self->y, self->node->outputs[0]))
        return TN_OK;
    self->x = *self->node->inputs[0];
    self->y = *self->node->outputs[0];
    return TN_OK;
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute, tn_kit_workload_destroy,
                                        .resize = resize};
    workload* self = tn_kit_workload_new(device, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    *self = (workload){self->base, node, NULL, *node->inputs[0], *node->outputs[0]};
    *out_workload = &self->base.base;
    return TN_OK;
}

static tn_status create_gate(tn_device* device, const tn_graph* nodes, tn_workload** out_workload,
                             tn_message* why) {
    TN_TRY(create(device, nodes->nodes[0], out_workload, why));
    ((workload*)*out_workload)->gate = nodes;
    return TN_OK;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const bool is_known = (node->op == TN_OP_RESIZE && node->resize->kind == TN_RESIZE_NEAREST) ||
                          (node->op == TN_OP_UNARY && node->unary->kind == TN_UNARY_SIGMOID) ||
                          (node->op == TN_OP_BINARY && node->binary->kind == TN_BINARY_MUL);
    if (!is_known || node->has_clamp) return tn_decline(why, "no such kernel");
    return tn_kit_require_type(node, TN_F32, why);
}

static bool is_gate(const tn_node* first, const tn_node* second) {
    if (first->op != TN_OP_UNARY || second->op != TN_OP_BINARY) return false;
    const int side = second->inputs[0] == first->inputs[0];
    return second->inputs[!side] == first->inputs[0] && second->inputs[side] == first->outputs[0];
}

static tn_status group(tn_device* device, const tn_graph* partition, int32_t* groups,
                       tn_message* why) {
    (void)device;
    (void)why;
    for (uint32_t i = 0; i < partition->node_count; i++) {
        if (partition->nodes[i]->op != TN_OP_RESIZE) groups[i] = TN_GROUP_REJECT;
        if (i > 0 && is_gate(partition->nodes[i - 1], partition->nodes[i]))
            groups[i - 1] = groups[i] = (int32_t)i;
    }
    return TN_OK;
}

static const void* extension(const char* id) {
    static const tn_grouping_extension grouping = {sizeof grouping, group, create_gate};
    return strcmp(id, TN_EXTENSION_GROUPING) == 0 ? &grouping : NULL;
}

const tn_plugin* gate_plugin(void) {
    static const tn_plugin plugin = {
        TN_PLUGIN_HEADER,     .known_minor = 1,          .id = "faulty",
        .supports = supports, .create_workload = create, .extension = extension};
    return &plugin;
}
