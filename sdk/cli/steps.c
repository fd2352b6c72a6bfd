#include "steps.h"

#include <string.h>
#include <tenon/plugin/layout.h>

#include "base/allocation.h"

static tn_tensor as_stored(const tn_tensor* tensor) {
    tn_tensor stored = *tensor;
    stored.dtype = tn_stored_dtype(tensor);
    return stored;
}

static size_t stored_bytes(const tn_tensor* const* tensors, uint32_t count) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        const tn_tensor stored = as_stored(tensors[i]);
        bytes += tn_tensor_bytes(&stored);
    }
    return bytes;
}

size_t step_bytes(const tn_plan_step* step) {
    const tn_graph* graph = step->graph;
    if (step->kind == TN_STEP_VIEW || !graph) return 0;
    return stored_bytes(graph->inputs, graph->input_count) +
           stored_bytes(graph->outputs, graph->output_count);
}

static char* append_shapes(char* end, const tn_tensor* const* tensors, uint32_t count, bool typed) {
    for (uint32_t i = 0; i < count; i++) {
        tn_tensor_text shape;
        const tn_tensor stored = as_stored(tensors[i]);
        tn_tensor_describe(&stored, &shape);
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
