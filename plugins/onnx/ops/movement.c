// Ops that cut, join, repeat and pad tensors.
#include "handlers.h"

static bool require_axis_attribute(const onnx_call* call) {
    return onnx_require(call, onnx_attribute(call, "axis", ONNX_ATTRIBUTE(INT)),
                        "attribute \"axis\" is missing");
}

const tn_tensor* onnx_concat(onnx_call* call) {
    if (!require_axis_attribute(call)) return NULL;
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", 0), call->inputs[0]->rank);
    return tn_build_concat(call->builder, call->input_count, call->inputs, (int32_t)axis);
}

bool onnx_cut(const onnx_call* call, const tn_tensor* x, uint32_t axis, onnx_ints sizes,
              int64_t even, int64_t count, const tn_tensor** out_parts) {
    int64_t begin = 0;
    for (int64_t part = 0; part < count; part++) {
        const int64_t left = x->dims[axis] - begin;
        const int64_t size = sizes.count ? sizes.at[part] : even < left ? even : left;
        const bool fits = size >= 0 && size <= left && (part + 1 < count || size == left);
        if (!onnx_require(call, fits, "the parts do not add up to %lld",
                          (long long)x->dims[axis])) {
            return false;
        }
        out_parts[part] = tn_build_narrow(call->builder, x, axis, size ? begin : 0, size);
        begin += size;
    }
    return onnx_ok(call);
}

const tn_tensor* onnx_split(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", 0), x->rank);
    const onnx_ints sizes = onnx_int_operand(call, "split", 1);
    const int64_t parts = call->output_count;
    const int64_t stated =
        sizes.count ? (int64_t)sizes.count : onnx_int(call, "num_outputs", parts);
    if (!onnx_require(call, parts > 0 && stated == parts, "it has %lld outputs for %lld parts",
                      (long long)parts, (long long)stated)) {
        return NULL;
    }
    const int64_t even = (x->dims[axis] + parts - 1) / parts;
    return onnx_cut(call, x, axis, sizes, even, parts, call->outputs) ? call->outputs[0] : NULL;
}

static int64_t slice_bound(int64_t index, int64_t size, int64_t min, int64_t max) {
    if (index < 0) index += size;
    return index < min ? min : index > max ? max : index;
}

static void slice_axis(tn_slice_desc* desc, uint32_t axis, int64_t start, int64_t end,
                       int64_t step) {
    const int64_t size = desc->size[axis];
    const bool forward = step > 0;
    // Exporters write an end that is left out as the largest integer, whichever way the step goes.
    if (!forward && (end == INT64_MAX || end == INT32_MAX)) end = INT64_MIN;
    start = slice_bound(start, size, 0, forward ? size : size - 1);
    end = slice_bound(end, size, forward ? 0 : -1, forward ? size : size - 1);
    const int64_t distance = forward ? end - start : start - end;
    const uint64_t stride = forward ? (uint64_t)step : -(uint64_t)step;
    const int64_t count = size > 0 && distance > 0 ? (int64_t)((distance - 1) / stride) + 1 : 0;
    desc->begin[axis] = count > 0 ? start : 0;
    desc->step[axis] = count > 1 ? step : 1;
    desc->size[axis] = count;
}

const tn_tensor* onnx_slice(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const onnx_ints starts = onnx_int_operand(call, "starts", 1);
    const onnx_ints ends = onnx_int_operand(call, "ends", 2);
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
        slice_axis(&desc, axis, starts.at[index], ends.at[index], step);
    }
    return tn_build_op(call->builder, TN_OP_SLICE, &desc, 1, &x);
}

/// The shape broadcasts against the input's, in both directions.
const tn_tensor* onnx_expand(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_shape_desc asked = onnx_shape_of(call, onnx_ints_of(call, call->inputs[1]));
    const uint32_t rank = asked.rank > x->rank ? asked.rank : x->rank;
    int64_t dims[TN_MAX_RANK];
    for (uint32_t back = 1; back <= rank; back++) {
        const int64_t size = back <= asked.rank ? asked.dims[asked.rank - back] : 1;
        dims[rank - back] = size == 1 && back <= x->rank ? x->dims[x->rank - back] : size;
    }
    return tn_build_broadcast(call->builder, x, rank, dims);
}

const tn_tensor* onnx_tile(onnx_call* call) {
    const tn_shape_desc repeats = onnx_shape_of(call, onnx_ints_of(call, call->inputs[1]));
    return tn_build_op(call->builder, TN_OP_TILE, &repeats, 1, call->inputs);
}

static const tn_tensor* wrap_axis(const onnx_call* call, const tn_tensor* x, uint32_t axis,
                                  int64_t before, int64_t after) {
    if (before == 0 && after == 0) return x;
    if (!onnx_require(call, x->dims[axis] > 0, "an empty axis cannot be wrapped")) return x;
    tn_builder* builder = call->builder;
    const tn_tensor* index = onnx_ramp(call, before + x->dims[axis] + after, 0, 1);
    index = tn_build_binary_scalar(builder, TN_BINARY_SUB, index, (double)before);
    index = tn_build_binary_scalar(builder, TN_BINARY_FLOOR_MOD, index, (double)x->dims[axis]);
    return tn_build_gather(builder, x, index, (int32_t)axis);
}

static const tn_tensor* pad_value(const onnx_call* call) {
    const tn_tensor* value = call->inputs[2];
    if (value && tn_tensor_count(value) > 0) {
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
    const onnx_ints pads = onnx_int_operand(call, "pads", 1);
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
        const int64_t before = pads.at[index];
        const int64_t after = pads.at[count + index];
        if (!onnx_require_size(call, "a pad", before, -ONNX_MAX_SIZE) ||
            !onnx_require_size(call, "a pad", after, -ONNX_MAX_SIZE)) {
            return NULL;
        }
        if (mode == CONSTANT && (before < 0 || after < 0)) {
            // What is cropped may reach into what is added at the other end.
            x = reader_pad_axis(call->builder, x, axis, before, after, pad_value(call));
            continue;
        }
        // Negative pads crop, and do so first.
        x = reader_pad_axis(call->builder, x, axis, before < 0 ? before : 0, after < 0 ? after : 0,
                            NULL);
        desc.before[axis] = before > 0 ? before : 0;
        desc.after[axis] = after > 0 ? after : 0;
        if (mode == WRAP) x = wrap_axis(call, x, axis, desc.before[axis], desc.after[axis]);
    }
    if (mode == WRAP) return x;
    const tn_tensor* inputs[] = {x, mode == CONSTANT ? pad_value(call) : NULL};
    return tn_build_op(call->builder, TN_OP_PAD, &desc, inputs[1] ? 2 : 1, inputs);
}

const tn_tensor* onnx_center_crop_pad(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const onnx_ints sizes = onnx_ints_of(call, call->inputs[1]);
    const onnx_ints axes = onnx_int_list(call, "axes");
    if (!onnx_require(call, sizes.count == (axes.given ? axes.count : x->rank),
                      "the shape needs an entry for each axis")) {
        return NULL;
    }
    for (size_t index = 0; index < sizes.count; index++) {
        const uint32_t axis =
            onnx_axis(call, axes.given ? axes.at[index] : (int64_t)index, x->rank);
        if (!onnx_require_size(call, "a size", sizes.at[index], 0)) return NULL;
        const int64_t change = sizes.at[index] - x->dims[axis];
        x = reader_pad_axis(call->builder, x, axis, change / 2, change - change / 2, NULL);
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
