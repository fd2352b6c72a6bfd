#include "translate.h"

#include <tenon/kit/elements.h>

#include "ops/translation.h"

static tosa_value translate_clamp(tosa_translation* t, const tn_node* node) {
    return tosa_operand(t, node->inputs[0]);
}

/// The types that only some ops take.
enum {
    F16 = 1 << 0,  ///< The others get f16 through the core's casts, and so round once.
    I64 = 1 << 1,  ///< The op makes no value that i32 cannot hold, unless it is given one.
};

typedef struct row {
    tosa_translator* translate;
    uint32_t takes;
} row;

static const row rows[] = {
    [TN_OP_UNARY] = {tosa_translate_unary},
    [TN_OP_BINARY] = {tosa_translate_binary},
    [TN_OP_COMPARE] = {tosa_translate_compare, I64},
    [TN_OP_SELECT] = {tosa_translate_select, F16 | I64},
    [TN_OP_CAST] = {tosa_translate_cast, F16 | I64},
    [TN_OP_QUANTIZE] = {tosa_translate_quantize},
    [TN_OP_RESCALE] = {tosa_translate_rescale},
    [TN_OP_TABLE] = {tosa_translate_table},
    [TN_OP_MATMUL] = {tosa_translate_matmul},
    [TN_OP_CONV2D] = {tosa_translate_convolution},
    [TN_OP_POOL2D] = {tosa_translate_pool},
    [TN_OP_RESIZE] = {tosa_translate_resize},
    [TN_OP_REDUCE] = {tosa_translate_reduce},
    [TN_OP_ARG_MIN_MAX] = {tosa_translate_arg_min_max},
    [TN_OP_RESHAPE] = {tosa_translate_reshape, F16 | I64},
    [TN_OP_TRANSPOSE] = {tosa_translate_transpose, F16 | I64},
    [TN_OP_SLICE] = {tosa_translate_slice, F16 | I64},
    [TN_OP_CONCAT] = {tosa_translate_concat, F16 | I64},
    [TN_OP_PAD] = {tosa_translate_pad, F16 | I64},
    [TN_OP_BROADCAST_TO] = {tosa_translate_broadcast, F16 | I64},
    [TN_OP_GATHER] = {tosa_translate_gather, F16 | I64},
    [TN_OP_CLAMP] = {translate_clamp},
    [TN_OP_ACTIVATION] = {tosa_translate_activation},
    [TN_OP_FULLY_CONNECTED] = {tosa_translate_fully_connected},
    [TN_OP_DEPTHWISE_CONV2D] = {tosa_translate_convolution},
    [TN_OP_TRANSPOSE_CONV2D] = {tosa_translate_transposed_convolution},
    [TN_OP_SOFTMAX] = {tosa_translate_softmax},
    [TN_OP_LOG_SOFTMAX] = {tosa_translate_softmax},
};

/// An index may saturate to i32, as one that is outside its axis stays outside.
static bool is_index(const tn_node* node, uint32_t input) {
    return node->op == TN_OP_GATHER && input == 1;
}

static bool fits_i32(const tn_tensor* constant) {
    const int64_t count = tn_tensor_count(constant);
    if (count > TN_SMALL_CONSTANT) return false;
    for (int64_t i = 0; i < count; i++) {
        const int64_t value = tn_get_integer(TN_I64, constant->data, (size_t)i);
        if (value < INT32_MIN || value > INT32_MAX) return false;
    }
    return true;
}

/// Whether an i64 that is computed fits i32 is left to `tosa_group`, which sees where it comes
/// from.
static bool takes_i64(const tn_node* node, const tn_tensor* tensor) {
    if (!(rows[node->op].takes & I64) || node->has_clamp) return false;
    if (node->op == TN_OP_CAST && tn_dtype_is_float(node->inputs[0]->dtype)) return false;
    return !tn_is_constant(tensor) || fits_i32(tensor);
}

static tn_status check_operand(const tn_node* node, const tn_tensor* tensor, bool is_position,
                               tn_message* why) {
    const tn_dtype dtype = tensor->dtype;
    if (!tn_dtype_size(dtype) || dtype == TN_BF16 ||
        (dtype == TN_I64 && !is_position && !takes_i64(node, tensor))) {
        return tn_decline(why, "TOSA 1.0's base profiles have no %s", tn_dtype_name(dtype));
    }
    if (dtype == TN_F16 && !(rows[node->op].takes & F16)) {
        return tn_decline(why, "f16 is computed in f32");
    }
    if (tensor->rank > TOSA_MAX_RANK) {
        return tn_decline(why, "rank %u; TOSA's limit is %d", tensor->rank, TOSA_MAX_RANK);
    }
    if (tn_tensor_count(tensor) == 0) return tn_decline(why, "TOSA has no empty tensors");
    if (tn_tensor_bytes(tensor) > INT32_MAX) {
        return tn_decline(why, "TOSA's tensors are smaller than 2 GiB");
    }
    return TN_OK;
}

static tosa_value apply_clamp(tosa_graph* g, tosa_value y, const tn_node* node) {
    if (y.dtype == TN_F32) return tosa_clamp(g, y, node->clamp_min, node->clamp_max);
    const tn_range raw = tn_output_range(node);
    const int32_t offset = tosa_offset_of(node->outputs[0]->dtype);
    return tosa_limit(g, y, (tn_range){raw.min + offset, raw.max + offset});
}

static tosa_value translate_node(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    tosa_locate(g, node->name);
    tosa_value y = rows[node->op].translate(t, node);
    if (node->has_clamp) y = apply_clamp(g, y, node);
    return tosa_reshape(g, y, tosa_shape_of(node->outputs[0]));
}

tn_status tosa_check_node(const tn_node* node, tn_message* why) {
    if ((size_t)node->op >= TN_COUNT(rows) || !rows[node->op].translate) {
        return tn_decline(why, "TOSA has no operator for %s", node->op_name);
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i]) continue;
        if (node->op == TN_OP_CONCAT && tn_tensor_count(node->inputs[i]) == 0) continue;
        TN_TRY(check_operand(node, node->inputs[i], is_index(node, i), why));
    }
    TN_TRY(check_operand(node, node->outputs[0], node->op == TN_OP_ARG_MIN_MAX, why));
    tosa_graph graph = {.why = why};
    translate_node(&(tosa_translation){&graph}, node);
    return graph.status;
}

/// `is_made` says, by slot, whether a node of the group makes the tensor.
static bool reads_outside_i64(const tn_node* node, const tn_tensor_map* map, const bool* is_made) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tn_tensor* input = node->inputs[i];
        if (!tosa_is_file_input(input) || input->dtype != TN_I64 || is_index(node, i)) continue;
        if (!is_made[tn_tensor_slot(map, input)]) return true;
    }
    return false;
}

tn_status tosa_group(tn_device* device, const tn_graph* partition, int32_t* groups,
                     tn_message* why) {
    const tn_host* host = device->host;
    const size_t slots = tn_tensor_map_slots(partition);
    const tn_tensor_map map = {slots,
                               host->allocate(host, slots * (sizeof(uint32_t) + sizeof(bool)))};
    if (!map.keys) return tn_fail(why, TN_NO_MEMORY, "out of memory for the TOSA graph");
    bool* is_made = (bool*)(map.keys + slots);
    for (uint32_t i = 0; i < partition->node_count; i++) {
        const tn_node* node = partition->nodes[i];
        const bool is_taken = !reads_outside_i64(node, &map, is_made);
        groups[i] = is_taken ? 0 : TN_GROUP_REJECT;
        if (!is_taken) tn_decline(why, "TOSA has no i64, and one from outside may not fit i32");
        is_made[tn_tensor_slot(&map, node->outputs[0])] = is_taken;
    }
    host->release(host, map.keys);
    return TN_OK;
}

static tosa_value* value_of(tosa_translation* t, const tn_tensor* tensor) {
    return &t->values[tn_tensor_slot(&t->slots, tensor)];
}

static void translate_group(tosa_translation* t, const tn_graph* group) {
    tosa_graph* g = t->graph;
    for (uint32_t i = 0; i < group->input_count; i++) {
        const tn_tensor* input = group->inputs[i];
        if (!tosa_is_file_input(input)) continue;
        const tosa_value x =
            tosa_add_input(g, tosa_any(tosa_held_type(input->dtype), tosa_shape_of(input)));
        *value_of(t, input) = input->dtype == TN_U8 ? tosa_flip_sign(g, x) : x;
    }
    for (uint32_t i = 0; i < group->node_count; i++) {
        *value_of(t, group->nodes[i]->outputs[0]) = translate_node(t, group->nodes[i]);
    }
    tosa_locate(g, NULL);
    for (uint32_t i = 0; i < group->output_count; i++) {
        const tosa_value y = *value_of(t, group->outputs[i]);
        tosa_add_output(g, group->outputs[i]->dtype == TN_U8 ? tosa_flip_sign(g, y) : y);
    }
    if (t->indices_fit.dtype) tosa_add_output(g, t->indices_fit);
}

tn_status tosa_translate(const tn_host* host, const tn_graph* group, tosa_file* out_file,
                         bool* out_checks_indices, tn_message* why) {
    const size_t slots = tn_tensor_map_slots(group);
    tosa_value* values = host->allocate(host, slots * (sizeof *values + sizeof(uint32_t)));
    if (!values) return tn_fail(why, TN_NO_MEMORY, "out of memory for the TOSA graph");
    tosa_graph graph = {.file.host = host, .why = why};
    tosa_translation t = {&graph, {slots, (uint32_t*)(values + slots)}, values};
    translate_group(&t, group);
    host->release(host, values);
    *out_checks_indices = t.indices_fit.dtype != 0;
    return tosa_finish(&graph, out_file);
}
