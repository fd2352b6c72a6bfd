#include "steps.h"

#include <string.h>

#include "report.h"

static double count_of(const tn_tensor* tensor) {
    return (double)tn_tensor_count(tensor);
}

static double node_operations(const tn_node* node) {
    const tn_tensor* x = tn_node_input(node, 0);
    const tn_tensor* w = tn_node_input(node, 1);
    const tn_tensor* y = node->output_count ? node->outputs[0] : NULL;
    if (!x || !y) return 0;
    const double elements = count_of(x) > count_of(y) ? count_of(x) : count_of(y);
    if (!w) return elements;
    switch (node->op) {
        case TN_OP_CONV2D:
        case TN_OP_CONV3D:
        case TN_OP_DEPTHWISE_CONV2D:
        case TN_OP_FULLY_CONNECTED:
            return 2 * (double)tn_dims_product(y, 0, y->rank - 1) * count_of(w);
        case TN_OP_TRANSPOSE_CONV2D:
            return 2 * (double)tn_dims_product(x, 0, x->rank - 1) * count_of(w);
        case TN_OP_MATMUL:
            return 2 * count_of(y) * (double)x->dims[x->rank - (node->matmul->transpose_a ? 2 : 1)];
        case TN_OP_ATTENTION: return 2 * (count_of(x) + count_of(y)) * (double)w->dims[2];
        default: return count_of(y);
    }
}

double step_operations(const tn_plan_step* step) {
    if (step->kind != TN_STEP_COMPUTE) return 0;
    double operations = 0;
    for (uint32_t i = 0; i < step->graph->node_count; i++) {
        operations += node_operations(step->graph->nodes[i]);
    }
    return operations;
}

size_t step_bytes(const tn_plan_step* step) {
    const tn_graph* graph = step->graph;
    if (step->kind == TN_STEP_VIEW || !graph) return 0;
    size_t bytes = 0;
    for (uint32_t i = 0; i < graph->input_count; i++) bytes += tn_tensor_bytes(graph->inputs[i]);
    for (uint32_t i = 0; i < graph->output_count; i++) bytes += tn_tensor_bytes(graph->outputs[i]);
    return bytes;
}

static char* append_shapes(char* end, const tn_tensor* const* tensors, uint32_t count, bool typed) {
    for (uint32_t i = 0; i < count; i++) {
        tn_tensor_text shape;
        tn_tensor_describe(tensors[i], &shape);
        if (!typed) shape.text[strcspn(shape.text, " ")] = 0;
        end = stpcpy(stpcpy(end, i ? ", " : ""), shape.text);
    }
    return end;
}

char* step_shapes(const tn_plan_step* step) {
    const tn_graph* graph = step->graph;
    if (!graph) return allocate(1, 1);
    char* text = allocate(graph->input_count + graph->output_count + 1, sizeof(tn_tensor_text));
    char* end = append_shapes(text, graph->inputs, graph->input_count, false);
    append_shapes(stpcpy(end, " -> "), graph->outputs, graph->output_count, true);
    return text;
}

const char* step_backend(const tn_plan_step* step) {
    return step->backend ? step->backend : "core";
}

const char* step_origin(const tn_plan_step* step) {
    const tn_graph* graph = step->graph;
    return graph && graph->node_count && graph->nodes[0]->name ? graph->nodes[0]->name : "";
}
