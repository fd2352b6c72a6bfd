#include "plan/document.h"

#include <math.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/json.h"

/// "x_weight_bias" and the like, as the end of an entry's key.
static const char* input_names(const tn_node* node) {
    static const char* const plain[] = {"", "x", "x_y", "x_y_z"};
    const bool weighted = node->op == TN_OP_CONV2D || node->op == TN_OP_DEPTHWISE_CONV2D ||
                          node->op == TN_OP_TRANSPOSE_CONV2D || node->op == TN_OP_CONV3D ||
                          node->op == TN_OP_FULLY_CONNECTED;
    if (weighted) return tn_node_input(node, 2) ? "x_weight_bias" : "x_weight";
    return node->input_count < TN_COUNT(plain) ? plain[node->input_count] : "values";
}

static json_t* microseconds(double ns) {
    return json_measure(round(ns) / 1e3);
}

static json_t* source_nodes(const tn_plan_node* placed) {
    json_t* names = json_pack("[o]", json_text(placed->node->name));
    for (uint32_t i = 0; i < placed->absorbed_count; i++) {
        json_array_append_new(names, json_text(placed->absorbed[i]));
    }
    return names;
}

/// `producers` holds, by tensor id, 1 + the number of the entry that writes it.
static json_t* input_entries(const tn_node* node, const uint32_t* producers) {
    json_t* entries = json_array();
    for (uint32_t i = 0; i < node->input_count; i++) {
        const uint32_t producer = node->inputs[i] ? producers[node->inputs[i]->id] : 0;
        if (producer) json_array_append_new(entries, json_integer(producer - 1));
    }
    return entries;
}

static json_t* describe_node(const tn_plan* plan, const tn_plan_node* placed, double cost,
                             const uint32_t* producers) {
    json_t* supported = json_array();
    json_t* declined = json_object();
    for (uint32_t i = 0; i < placed->verdict_count; i++) {
        const tn_verdict* verdict = placed->verdicts[i];
        if (verdict->reason) {
            json_object_set_new(declined, verdict->backend, json_text(verdict->reason));
        } else {
            json_array_append_new(supported, json_string(verdict->backend));
        }
    }
    const tn_plan_step* step = placed->step == TN_NO_STEP ? NULL : plan->steps[placed->step];
    const char* workload = step && step->kind != TN_STEP_VIEW ? step->name : "(no work)";
    tn_tensor_text output;
    return json_pack(
        "{s:s, s:o, s:f, s:i, s:o, s:o, s:i, s:s, s:o, s:s, s:o, s:o, s:o, s:b, s:o}", "dispatch",
        placed->backend, "supported", supported, "cost", cost, "version", PLAN_FORMAT_VERSION,
        "partition", step ? json_integer(step->partition) : json_null(), "source",
        source_nodes(placed), "occurrence", (int)placed->occurrence, "op", placed->node->op_name,
        "inputs", input_entries(placed->node, producers), "output",
        tn_tensor_describe(placed->node->outputs[0], &output), "estimated_us",
        microseconds(placed->estimated_ns), "step", step ? json_integer(placed->step) : json_null(),
        "workload", json_text(workload), "lowered", placed->lowered, "declined", declined);
}

/// Adds the input's named sizes to `symbols`, where the first axis of a name gives its value.
static json_t* describe_input(const tn_model_info* model, uint32_t index, const tn_tensor* given,
                              json_t* symbols) {
    json_t* names = json_array();
    for (uint32_t axis = 0; axis < given->rank; axis++) {
        json_t* name = json_text(tn_symbols_at(model->input_symbols, index)->names[axis]);
        const char* key = json_string_value(name);
        if (key && !json_object_get(symbols, key))
            json_object_set_new(symbols, key, json_integer(given->dims[axis]));
        json_array_append_new(names, name);
    }
    tn_tensor sized = *model->inputs[index];
    memcpy(sized.dims, given->dims, sizeof sized.dims);
    json_t* input = json_tensor(&sized);
    json_object_set_new(input, "symbols", names);
    return input;
}

static json_t* describe_totals(const tn_plan* plan, const tn_model_info* model) {
    json_t* symbols = json_object();
    json_t* inputs = json_array();
    for (uint32_t i = 0; i < model->input_count; i++) {
        json_array_append_new(inputs, describe_input(model, i, plan->sources[i], symbols));
    }
    json_t* missing = json_array();
    for (uint32_t i = 0; i < plan->missing_op_count; i++) {
        const tn_missing_op* op = plan->missing_ops[i];
        json_array_append_new(
            missing,
            json_pack("{s:s, s:s, s:i, s:o}", "backend", op->backend, "op", tn_op_name(op->op),
                      "nodes", (int)op->node_count, "cost_us", microseconds(op->cost_ns)));
    }
    return json_pack("{s:i, s:I, s:I, s:o, s:o, s:o, s:o}", "partitions",
                     (int)plan->partition_count, "transfer_bytes", (json_int_t)plan->transfer_bytes,
                     "peak_bytes", (json_int_t)plan->arena_bytes, "estimated_us",
                     microseconds(plan->estimated_ns), "missing_ops", missing, "symbols", symbols,
                     "inputs", inputs);
}

json_t* plan_document(const tn_plan* plan, const tn_model_info* model) {
    double total_ns = 0;
    for (uint32_t i = 0; i < plan->node_count; i++) total_ns += plan->nodes[i]->estimated_ns;
    uint32_t* producers = allocate(plan->tensor_id_limit, sizeof *producers);
    json_t* document = json_object();
    double so_far_ns = 0;
    double shown = 0;
    for (uint32_t i = 0; i < plan->node_count; i++) {
        const tn_node* node = plan->nodes[i]->node;
        // The running sum is rounded, so that the shares add up to 100 however many there are.
        so_far_ns += plan->nodes[i]->estimated_ns;
        const double millionths =
            round(1e6 * (total_ns > 0 ? so_far_ns / total_ns : (i + 1.0) / plan->node_count));
        // Tensor ids are each stage's own.
        const uint32_t stage = plan->nodes[i]->stage;
        if (i && stage != plan->nodes[i - 1]->stage) {
            memset(producers, 0, plan->tensor_id_limit * sizeof *producers);
        }
        json_t* entry = describe_node(plan, plan->nodes[i], (millionths - shown) / 1e4, producers);
        if (stage) json_object_set_new(entry, "stage", json_integer(stage));
        shown = millionths;
        if (i == 0) json_object_set_new(entry, "totals", describe_totals(plan, model));
        char* key = format_text("%u_%s_%s", i, node->op_name, input_names(node));
        json_object_set_new(document, key, entry);
        free(key);
        for (uint32_t j = 0; j < node->output_count; j++) producers[node->outputs[j]->id] = i + 1;
    }
    free(producers);
    return document;
}
