// Ops whose data decides their outputs' sizes. Each first gives a count and lists of known sizes,
// and then trims those to the count.
#include "handlers.h"

/// Adds a node of <tenon/ops/selection.h>. Returns its count, and puts the lists before that in the
/// parts from 1 on.
static const tn_tensor* build_lists(onnx_call* call, tn_node node, uint32_t list_count) {
    const tn_tensor* outputs[4];
    node.output_count = list_count + 1;
    call->builder->node(call->builder, &node, outputs);
    for (uint32_t index = 0; index < list_count; index++) call->outputs[index + 1] = outputs[index];
    return outputs[list_count];
}

/// The rows of the part `index` that count.
static const tn_tensor* trimmed(const onnx_call* call, uint32_t index) {
    const tn_size count = onnx_size_of(call, call->inputs[0]);
    return tn_build_narrow(call->builder, call->inputs[index], 0, 0, count);
}

static const tn_tensor* find_non_zero(onnx_call* call, const tn_tensor* x) {
    return build_lists(call, tn_node_of(TN_OP_NONZERO, NULL, 1, &x), 1);
}

/// Parts: count, flat positions, the axes' strides and their sizes. As in ONNX Runtime, a scalar is
/// taken for a vector.
const tn_tensor* onnx_non_zero(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    if (!x->rank) x = tn_build_reshape(builder, x, ONNX_DIMS(1));
    tn_size strides[TN_MAX_RANK];
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        strides[axis] = tn_size_of_axes(builder, x, axis + 1, x->rank);
    }
    call->outputs[2] = builder->size_tensor(builder, ONNX_DIMS(x->rank, 1), strides);
    call->outputs[3] = builder->size_tensor(builder, ONNX_DIMS(x->rank, 1), x->dims);
    return find_non_zero(call, x);
}

const tn_tensor* onnx_finish_non_zero(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* positions = reader_insert_axis(builder, trimmed(call, 1), 0);
    if (tn_size_equals(builder, call->inputs[2]->dims[0], 1)) return positions;
    const tn_tensor* steps = tn_build_binary(builder, TN_BINARY_DIV, positions, call->inputs[2]);
    return tn_build_binary(builder, TN_BINARY_MOD, steps, call->inputs[3]);
}

/// `x` as the op indexes it: along the attribute `axis`, or flattened if there is none.
static const tn_tensor* indexed(const onnx_call* call, const tn_tensor* x, uint32_t* out_axis) {
    const Onnx__AttributeProto* axis = onnx_attribute(call, "axis", ONNX_ATTRIBUTE(INT));
    *out_axis = axis ? onnx_axis(call, axis->i, x->rank) : 0;
    return axis ? x : tn_build_reshape(call->builder, x, ONNX_DIMS(tn_size_of(call->builder, x)));
}

/// The slices of the part `x` that the trimmed `positions` name.
static const tn_tensor* picked(const onnx_call* call, const tn_tensor* x,
                               const tn_tensor* positions) {
    uint32_t axis = 0;
    x = indexed(call, x, &axis);
    return tn_build_gather(call->builder, x, positions, (int32_t)axis);
}

/// The lesser size. Unlike `tn_size_min`, it records no guard, which data would keep failing.
static tn_size lesser(tn_builder* builder, tn_size a, tn_size b) {
    const tn_size takes_a = builder->size_op(builder, TN_SIZE_LESS, a, b);
    const tn_size takes_b = tn_size_difference(builder, 1, takes_a);
    return tn_size_sum(builder, tn_size_product(builder, takes_a, a),
                       tn_size_product(builder, takes_b, b));
}

/// Parts: count, positions, x. What lies past the end of the axis or of the condition is dropped.
const tn_tensor* onnx_compress(onnx_call* call) {
    const tn_tensor* condition = call->inputs[1];
    uint32_t axis = 0;
    const tn_tensor* x = indexed(call, call->inputs[0], &axis);
    if (!onnx_require(call, condition->dtype == TN_BOOL, "the condition must be bool")) return NULL;
    const tn_size given = tn_size_of(call->builder, condition);
    condition = tn_build_reshape(call->builder, condition, ONNX_DIMS(given));
    const tn_size length = lesser(call->builder, given, x->dims[axis]);
    call->outputs[2] = call->inputs[0];
    return find_non_zero(call, tn_build_narrow(call->builder, condition, 0, 0, length));
}

const tn_tensor* onnx_finish_compress(onnx_call* call) {
    return picked(call, call->inputs[2], trimmed(call, 1));
}

/// Parts: count, firsts, inverse, occurrences, x.
const tn_tensor* onnx_unique(onnx_call* call) {
    uint32_t axis = 0;
    const tn_tensor* x = indexed(call, call->inputs[0], &axis);
    if (!onnx_ok(call)) return NULL;
    const tn_tensor* rows = onnx_as_matrix(call, onnx_move_axis(call, x, axis, 0), 1);
    const tn_unique_desc desc = {sizeof desc, onnx_int(call, "sorted", 1) != 0};
    call->outputs[4] = call->inputs[0];
    return build_lists(call, tn_node_of(TN_OP_UNIQUE, &desc, 1, &rows), 3);
}

const tn_tensor* onnx_finish_unique(onnx_call* call) {
    call->outputs[1] = trimmed(call, 1);
    call->outputs[2] = call->inputs[2];
    call->outputs[3] = trimmed(call, 3);
    return picked(call, call->inputs[4], call->outputs[1]);
}

/// How many boxes a class may give. Exporters write "no limit" as the largest integer.
static tn_size boxes_per_class(const onnx_call* call, tn_size box_count) {
    tn_builder* builder = call->builder;
    const tn_size most = call->inputs[2] ? onnx_size_of(call, call->inputs[2]) : 0;
    if (!tn_is_symbolic(most) && most >= INT32_MAX) return box_count;
    const tn_size is_positive = builder->size_op(builder, TN_SIZE_LESS, 0, most);
    return tn_size_product(builder, is_positive, lesser(builder, most, box_count));
}

/// Parts: count, selected.
const tn_tensor* onnx_nms(onnx_call* call) {
    const tn_tensor* const* given = call->inputs;
    if (!onnx_require_rank(call, given[1], 3, 3)) return NULL;
    const int64_t form = onnx_int(call, "center_point_box", 0);
    const tn_size most = boxes_per_class(call, given[1]->dims[2]);
    if (!onnx_require(call, form == 0 || form == 1, "center_point_box must be 0 or 1") ||
        !onnx_require_range(call, "the number of boxes", most, 0)) {
        return NULL;
    }
    const tn_suppression_desc desc = {sizeof desc, (int32_t)most, (int32_t)form};
    const tn_tensor* overlap = given[3] ? given[3] : tn_build_scalar(call->builder, TN_F32, 0);
    const tn_tensor* inputs[] = {given[0], given[1], overlap, given[4]};
    const tn_node node = tn_node_of(TN_OP_NON_MAX_SUPPRESSION, &desc, TN_COUNT(inputs), inputs);
    const tn_tensor* count = build_lists(call, node, 2);
    call->outputs[2] = NULL;
    return count;
}

const tn_tensor* onnx_finish_nms(onnx_call* call) {
    return trimmed(call, 1);
}
