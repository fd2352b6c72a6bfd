// Ops that cut, join, repeat and pad tensors.
#include "handlers.h"

static bool require_axis_attribute(const onnx_call* call) {
    return onnx_require(call, onnx_attribute(call, "axis", ONNX_ATTRIBUTE(INT)),
                        "attribute \"axis\" is missing");
}

/// Whether two tensors of one rank differ in a size other than that of `axis`.
static bool differs_beside(tn_builder* builder, const tn_tensor* a, const tn_tensor* b,
                           uint32_t axis) {
    for (uint32_t each = 0; a->rank == b->rank && each < a->rank; each++) {
        if (each != axis && !tn_size_equals(builder, a->dims[each], b->dims[each])) return true;
    }
    return false;
}

const tn_tensor* onnx_join(const onnx_call* call, uint32_t count, const tn_tensor* const* parts,
                           uint32_t axis) {
    tn_builder* builder = call->builder;
    bool differ = false;
    for (uint32_t index = 1; index < count && !differ; index++) {
        differ = differs_beside(builder, parts[0], parts[index], axis);
    }
    const tn_tensor** kept = differ ? onnx_scratch(call, count, sizeof *kept) : NULL;
    if (!kept) return tn_build_concat(builder, count, parts, (int32_t)axis);
    uint32_t first = 0;
    while (first < count && tn_size_equals(builder, tn_size_of(builder, parts[first]), 0)) first++;
    const tn_tensor* pattern = parts[first < count ? first : 0];
    uint32_t kept_count = 0;
    for (uint32_t index = 0; index < count; index++) {
        const tn_tensor* part = parts[index];
        const bool is_left_out = part->dtype == pattern->dtype &&
                                 differs_beside(builder, pattern, part, axis) &&
                                 tn_size_equals(builder, part->dims[axis], 0);
        if (!is_left_out) kept[kept_count++] = part;
    }
    return tn_build_concat(builder, kept_count, kept, (int32_t)axis);
}

const tn_tensor* onnx_concat(onnx_call* call) {
    if (!require_axis_attribute(call)) return NULL;
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", 0), call->inputs[0]->rank);
    return onnx_join(call, call->input_count, call->inputs, axis);
}

bool onnx_cut(const onnx_call* call, const tn_tensor* x, uint32_t axis, onnx_ints sizes,
              tn_size even, int64_t count, const tn_tensor** out_parts) {
    tn_builder* builder = call->builder;
    tn_size begin = 0;
    for (int64_t part = 0; part < count; part++) {
        const bool is_last = part + 1 == count;
        const tn_size left = tn_size_difference(builder, x->dims[axis], begin);
        const tn_size size = sizes.count ? sizes.at[part]
                             : is_last   ? left
                                         : tn_size_min(builder, even, left);
        const bool fits =
            !tn_size_is_less(builder, size, 0) &&
            (is_last ? tn_size_equals(builder, size, left) : !tn_size_is_less(builder, left, size));
        if (!onnx_require(call, fits, "the parts do not add up to %lld",
                          (long long)x->dims[axis])) {
            return false;
        }
        out_parts[part] = tn_build_narrow(builder, x, axis, size ? begin : 0, size);
        begin = tn_size_sum(builder, begin, size);
    }
    return onnx_ok(call);
}

const tn_tensor* onnx_split(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", 0), x->rank);
    const onnx_ints sizes = onnx_size_operand(call, "split", 1);
    const int64_t parts = call->output_count;
    const int64_t stated =
        sizes.count ? (int64_t)sizes.count : onnx_int(call, "num_outputs", parts);
    if (!onnx_require(call, parts > 0 && stated == parts, "it has %lld outputs for %lld parts",
                      (long long)parts, (long long)stated)) {
        return NULL;
    }
    const tn_size even = tn_size_quotient_up(call->builder, x->dims[axis], parts);
    return onnx_cut(call, x, axis, sizes, even, parts, call->outputs) ? call->outputs[0] : NULL;
}

static tn_size slice_bound(tn_builder* builder, tn_size index, tn_size size, int64_t min,
                           tn_size max) {
    if (tn_size_is_less(builder, index, 0)) {
        const bool is_outside =
            tn_size_is_less(builder, index, tn_size_difference(builder, 0, size));
        index = is_outside ? min : tn_size_sum(builder, index, size);
    }
    return tn_size_min(builder, index, max);
}

static void slice_axis(tn_builder* builder, tn_slice_desc* desc, uint32_t axis, tn_size start,
                       tn_size end, int64_t step) {
    const tn_size size = desc->size[axis];
    const bool forward = step > 0;
    // Exporters write an end that is left out as the largest integer, whichever way the step goes.
    if (!forward && (end == INT64_MAX || end == INT32_MAX)) end = INT64_MIN;
    const tn_size max = forward ? size : tn_size_difference(builder, size, 1);
    start = slice_bound(builder, start, size, 0, max);
    end = slice_bound(builder, end, size, forward ? 0 : -1, max);
    const tn_size span = tn_size_difference(builder, forward ? end : start, forward ? start : end);
    const tn_size last = tn_size_difference(builder, tn_size_max(builder, span, 0), 1);
    const int64_t stride = forward ? step : step == INT64_MIN ? INT64_MAX : -step;
    tn_size count = tn_size_sum(builder, tn_size_quotient(builder, last, stride), 1);
    // Such a step is mostly never taken, and must then reach no kernel.
    if (stride > ONNX_MAX_SIZE) count = builder->guard(builder, count);
    desc->begin[axis] = count == 0 ? 0 : start;
    desc->step[axis] = count == 0 || count == 1 ? 1 : step;
    desc->size[axis] = count;
}

const tn_tensor* onnx_slice(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const onnx_ints starts = onnx_size_operand(call, "starts", 1);
    const onnx_ints ends = onnx_size_operand(call, "ends", 2);
    const onnx_ints axes = onnx_int_operand(call, "axes", 3);
    const onnx_ints steps = onnx_ints_of(call, call->inputs[4]);
    onnx_axis_set(call, axes, x->rank);
    const bool alike = starts.given && ends.count == starts.count &&
                       (!axes.given || axes.count == starts.count) &&
                       (!steps.given || steps.count == starts.count);
    if (!onnx_require(call, alike, "starts, ends, axes and steps differ in length")) return NULL;
    tn_slice_desc desc = {sizeof desc};
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        desc.step[axis] = 1;
        desc.size[axis] = x->dims[axis];
    }
    for (size_t index = 0; index < starts.count; index++) {
        const uint32_t axis =
            onnx_axis(call, axes.given ? axes.at[index] : (int64_t)index, x->rank);
        const int64_t step = steps.given ? steps.at[index] : 1;
        if (!onnx_require(call, step != 0, "a step is 0")) return NULL;
        slice_axis(call->builder, &desc, axis, starts.at[index], ends.at[index], step);
    }
    return tn_build_op(call->builder, TN_OP_SLICE, &desc, 1, &x);
}

/// The shape broadcasts against the input's, in both directions.
const tn_tensor* onnx_expand(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_shape_desc asked = onnx_shape_of(call, onnx_sizes_of(call, call->inputs[1]));
    const uint32_t rank = asked.rank > x->rank ? asked.rank : x->rank;
    int64_t dims[TN_MAX_RANK];
    for (uint32_t back = 1; back <= rank; back++) {
        const tn_size size = back <= asked.rank ? asked.dims[asked.rank - back] : 1;
        const tn_size own = back <= x->rank ? x->dims[x->rank - back] : 1;
        const bool keeps = size == 1 || (own != 1 && (tn_size_equals(call->builder, size, own) ||
                                                      tn_size_equals(call->builder, size, 1)));
        dims[rank - back] = keeps ? own : size;
    }
    return tn_build_broadcast(call->builder, x, rank, dims);
}

const tn_tensor* onnx_tile(onnx_call* call) {
    const tn_shape_desc repeats = onnx_shape_of(call, onnx_sizes_of(call, call->inputs[1]));
    return tn_build_op(call->builder, TN_OP_TILE, &repeats, 1, call->inputs);
}

static const tn_tensor* wrap_axis(const onnx_call* call, const tn_tensor* x, uint32_t axis,
                                  tn_size before, tn_size after) {
    tn_builder* builder = call->builder;
    const tn_size size = x->dims[axis];
    if (before == 0 && after == 0) return x;
    if (!onnx_require(call, tn_size_is_less(builder, 0, size), "an empty axis cannot be wrapped")) {
        return x;
    }
    const tn_size added = tn_size_sum(builder, before, after);
    const tn_tensor* index = onnx_ramp(call, tn_size_sum(builder, size, added), 0, 1);
    index = onnx_binary_size(call, TN_BINARY_SUB, index, before);
    index = onnx_binary_size(call, TN_BINARY_FLOOR_MOD, index, size);
    return tn_build_gather(builder, x, index, (int32_t)axis);
}

static const tn_tensor* pad_value(const onnx_call* call) {
    const tn_tensor* value = call->inputs[2];
    if (value && tn_size_is_less(call->builder, 0, tn_size_of(call->builder, value))) {
        return onnx_is_scalar(call, value, 0) ? NULL : onnx_as_scalar(call, value);
    }
    const float real = onnx_float(call, "value", 0);
    return real != 0 ? tn_build_scalar(call->builder, call->inputs[0]->dtype, real) : NULL;
}

const tn_tensor* onnx_pad(onnx_call* call) {
    enum { CONSTANT, REFLECT, EDGE, WRAP };
    static const int32_t modes[] = {TN_PAD_CONSTANT, TN_PAD_REFLECT, TN_PAD_EDGE, TN_PAD_CONSTANT};
    const tn_tensor* x = call->inputs[0];
    const int32_t mode = onnx_choice(call, "mode", "constant reflect edge wrap");
    const onnx_ints pads = onnx_size_operand(call, "pads", 1);
    const onnx_ints axes = onnx_ints_of(call, call->inputs[3]);
    const size_t count = axes.given ? axes.count : x->rank;
    onnx_axis_set(call, axes, x->rank);
    if (!onnx_require(call, pads.count == 2 * count, "it has %zu pads for %zu axes", pads.count,
                      count)) {
        return NULL;
    }
    tn_pad_desc desc = {sizeof desc, modes[mode]};
    for (size_t index = 0; index < count; index++) {
        const uint32_t axis =
            onnx_axis(call, axes.given ? axes.at[index] : (int64_t)index, x->rank);
        const tn_size before = pads.at[index];
        const tn_size after = pads.at[count + index];
        if (!onnx_require_range(call, "a pad", before, -ONNX_MAX_SIZE) ||
            !onnx_require_range(call, "a pad", after, -ONNX_MAX_SIZE)) {
            return NULL;
        }
        const tn_size crop_before = tn_size_is_less(call->builder, before, 0) ? before : 0;
        const tn_size crop_after = tn_size_is_less(call->builder, after, 0) ? after : 0;
        if (mode == CONSTANT && (crop_before || crop_after)) {
            // What is cropped may reach into what is added at the other end.
            x = reader_pad_axis(call->builder, x, axis, before, after, pad_value(call));
            continue;
        }
        // Negative pads crop, and do so first.
        x = reader_pad_axis(call->builder, x, axis, crop_before, crop_after, NULL);
        desc.before[axis] = crop_before ? 0 : before;
        desc.after[axis] = crop_after ? 0 : after;
        if (mode == WRAP) x = wrap_axis(call, x, axis, desc.before[axis], desc.after[axis]);
    }
    if (mode == WRAP) return x;
    const tn_tensor* inputs[] = {x, mode == CONSTANT ? pad_value(call) : NULL};
    return tn_build_op(call->builder, TN_OP_PAD, &desc, inputs[1] ? 2 : 1, inputs);
}

const tn_tensor* onnx_center_crop_pad(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    const onnx_ints sizes = onnx_sizes_of(call, call->inputs[1]);
    const onnx_ints axes = onnx_int_list(call, "axes");
    if (!onnx_require(call, sizes.count == (axes.given ? axes.count : x->rank),
                      "the shape needs an entry for each axis")) {
        return NULL;
    }
    for (size_t index = 0; index < sizes.count; index++) {
        const uint32_t axis =
            onnx_axis(call, axes.given ? axes.at[index] : (int64_t)index, x->rank);
        if (!onnx_require_range(call, "a size", sizes.at[index], 0)) return NULL;
        const tn_size change = tn_size_difference(builder, sizes.at[index], x->dims[axis]);
        // Half of it, rounded toward zero.
        const tn_size before = tn_size_is_less(builder, change, 0)
                                   ? tn_size_quotient_up(builder, change, 2)
                                   : tn_size_quotient(builder, change, 2);
        const tn_size after = tn_size_difference(builder, change, before);
        x = reader_pad_axis(builder, x, axis, before, after, NULL);
    }
    return x;
}

const tn_tensor* onnx_trilu(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    if (!onnx_require_rank(call, x, 2, TN_MAX_RANK)) return NULL;
    const tn_tensor* k = call->inputs[1] ? onnx_as_scalar(call, call->inputs[1])
                                         : tn_build_scalar(builder, TN_I64, 0);
    const int32_t side =
        onnx_int(call, "upper", 1) ? TN_COMPARE_GREATER_EQUAL : TN_COMPARE_LESS_EQUAL;
    const tn_tensor* diagonals = onnx_diagonals(call, x->dims[x->rank - 2], x->dims[x->rank - 1]);
    return tn_build_select(builder, tn_build_compare(builder, side, diagonals, k), x,
                           tn_build_scalar(builder, x->dtype, 0));
}
