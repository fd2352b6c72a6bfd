// A sequence as two tensors, in which form it passes between stages: a vector with the elements of
// its items, and a table with a row for each item. An optional is a sequence of one item or none.
#include "handlers.h"

/// The columns of the table. Sizes past the rank are 1.
enum { START, RANK, SIZES, COLUMNS = SIZES + TN_MAX_RANK };

static const tn_tensor* row_for(const onnx_call* call, const tn_tensor* item, tn_size start) {
    tn_size row[COLUMNS] = {[START] = start, [RANK] = item->rank};
    for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) {
        row[SIZES + axis] = axis < item->rank ? item->dims[axis] : 1;
    }
    return call->builder->size_tensor(call->builder, ONNX_DIMS(1, COLUMNS), row);
}

static const tn_tensor* flat(const onnx_call* call, const tn_tensor* item) {
    return tn_build_reshape(call->builder, item, ONNX_DIMS(tn_size_of(call->builder, item)));
}

const tn_tensor* onnx_pack_sequence(onnx_call* call) {
    tn_builder* builder = call->builder;
    const onnx_sequence list = call->producers[0]->sequence;
    if (!list.count) {
        call->outputs[1] = tn_build_constant(builder, TN_I64, ONNX_DIMS(0, COLUMNS), "");
        return tn_build_constant(builder, TN_F32, ONNX_DIMS(0), "");
    }
    const tn_tensor** parts = onnx_scratch(call, 2 * list.count, sizeof *parts);
    if (!parts) return NULL;
    tn_size start = 0;
    for (int64_t index = 0; index < list.count; index++) {
        parts[index] = flat(call, list.items[index]);
        parts[list.count + index] = row_for(call, list.items[index], start);
        start = tn_size_sum(builder, start, parts[index]->dims[0]);
    }
    call->outputs[1] = tn_build_concat(builder, (uint32_t)list.count, parts + list.count, 0);
    return tn_build_concat(builder, (uint32_t)list.count, parts, 0);
}

/// With a variant of 1, whether it has any items.
const tn_tensor* onnx_packed_length(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_size count = call->inputs[0]->dims[0];
    return call->op->variant ? tn_build_scalar(builder, TN_BOOL, tn_size_is_less(builder, 0, count))
                             : reader_size_scalar(builder, TN_I64, count);
}

/// `given` as a position from 0 to `last` in the table of input 0. NULL stands for `last`.
static const tn_tensor* position_of(const onnx_call* call, const tn_tensor* given, tn_size last) {
    tn_builder* builder = call->builder;
    onnx_require(call, !tn_size_is_less(builder, last, 0), "the sequence or optional is empty");
    const tn_tensor* end = reader_size_scalar(builder, TN_I64, last);
    if (!given) return end;
    given = tn_build_cast(builder, onnx_as_scalar(call, given), TN_I64);
    const tn_tensor* position = tn_build_select(
        builder, onnx_compare_scalar(call, TN_COMPARE_LESS, given, 0),
        onnx_binary_size(call, TN_BINARY_ADD, given, call->inputs[0]->dims[0]), given);
    const tn_tensor* is_past = tn_build_compare(builder, TN_COMPARE_GREATER, position, end);
    position = tn_build_select(builder, is_past, tn_build_scalar(builder, TN_I64, -1), position);
    return onnx_check_rule(call, position, "the position must be inside the sequence");
}

const tn_tensor* onnx_packed_row(onnx_call* call) {
    const tn_tensor* table = call->inputs[0];
    const tn_size last = tn_size_difference(call->builder, table->dims[0], 1);
    return tn_build_gather(call->builder, table, position_of(call, call->inputs[1], last), 0);
}

const tn_tensor* onnx_packed_item(onnx_call* call) {
    tn_builder* builder = call->builder;
    const onnx_ints row = onnx_sizes_of(call, call->inputs[0]);
    if (!onnx_ok(call)) return NULL;
    const tn_tensor shape =
        tn_tensor_of(0, (uint32_t)builder->guard(builder, row.at[RANK]), row.at + SIZES);
    const tn_tensor* elements =
        tn_build_narrow(builder, call->inputs[1], 0, row.at[START], tn_size_of(builder, &shape));
    return tn_build_reshape(builder, elements, shape.rank, shape.dims);
}

/// The item's elements always go to the end. Its row goes to its position.
const tn_tensor* onnx_packed_insert(onnx_call* call) {
    tn_builder* builder = call->builder;
    if (!onnx_require_input(call, 1)) return NULL;
    const tn_size count = call->inputs[0]->dims[0];
    const tn_tensor* elements[] = {call->inputs[3], flat(call, call->inputs[1])};
    const tn_tensor* rows[] = {call->inputs[0],
                               row_for(call, call->inputs[1], elements[0]->dims[0])};
    call->outputs[1] = tn_build_concat(builder, 2, rows, 0);
    if (call->inputs[2]) {
        const tn_tensor* position = position_of(call, call->inputs[2], count);
        const tn_tensor* places = onnx_ramp(call, tn_size_sum(builder, count, 1), 0, 1);
        const tn_tensor* is_after = tn_build_compare(builder, TN_COMPARE_GREATER, places, position);
        const tn_tensor* order =
            tn_build_select(builder, tn_build_compare(builder, TN_COMPARE_EQUAL, places, position),
                            reader_size_scalar(builder, TN_I64, count),
                            tn_build_binary(builder, TN_BINARY_SUB, places,
                                            tn_build_cast(builder, is_after, TN_I64)));
        call->outputs[1] = tn_build_gather(builder, call->outputs[1], order, 0);
    }
    // A sequence that has had no elements has no type yet.
    const bool is_untyped = elements[0]->dtype != elements[1]->dtype &&
                            tn_size_equals(builder, elements[0]->dims[0], 0);
    return is_untyped ? elements[1] : tn_build_concat(builder, 2, elements, 0);
}

const tn_tensor* onnx_packed_erase(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_size last = tn_size_difference(builder, call->inputs[0]->dims[0], 1);
    const tn_tensor* position = position_of(call, call->inputs[1], last);
    const tn_tensor* places = onnx_ramp(call, last, 0, 1);
    const tn_tensor* is_after =
        tn_build_compare(builder, TN_COMPARE_GREATER_EQUAL, places, position);
    const tn_tensor* order =
        tn_build_binary(builder, TN_BINARY_ADD, places, tn_build_cast(builder, is_after, TN_I64));
    return tn_build_gather(builder, call->inputs[0], order, 0);
}

/// An item of ConcatFromSequence, with the axis that is joined first.
const tn_tensor* onnx_rows_to_join(onnx_call* call) {
    if (onnx_int(call, "new_axis", 0)) return onnx_as_row(call);
    const tn_tensor* item = call->inputs[0];
    return onnx_move_axis(call, item, onnx_axis(call, onnx_int(call, "axis", 0), item->rank), 0);
}

const tn_tensor* onnx_joined_rows(onnx_call* call) {
    const tn_tensor* rows = call->inputs[0];
    onnx_require(call, tn_size_is_less(call->builder, 0, call->inputs[1]->dims[0]),
                 "the sequence is empty");
    return onnx_move_axis(call, rows, 0, onnx_axis(call, onnx_int(call, "axis", 0), rows->rank));
}
