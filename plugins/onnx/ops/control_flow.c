// An If that is decided while its graph is built, and the steps around the bodies of Loop and Scan.
#include "format/tensor_data.h"
#include "handlers.h"

/// The walk at open has checked that it is there, and fits.
static const Onnx__GraphProto* graph_of(const onnx_call* call, const char* name) {
    const Onnx__AttributeProto* attribute = onnx_attribute(call, name, ONNX_ATTRIBUTE(GRAPH));
    return attribute ? attribute->g : NULL;
}

const tn_tensor* onnx_if(onnx_call* call) {
    const Onnx__GraphProto* graph =
        graph_of(call, onnx_int_of(call, call->inputs[0]) ? "then_branch" : "else_branch");
    return graph && call->scope->emitter->emit_subgraph(call, graph, call->outputs)
               ? call->outputs[0]
               : NULL;
}

/// Whether there is a turn `turn`, by the limit and the condition in inputs 0 and 1.
static const tn_tensor* goes_on(const onnx_call* call, const tn_tensor* turn) {
    tn_builder* builder = call->builder;
    const tn_tensor* result =
        call->inputs[1] ? tn_build_cast(builder, onnx_as_scalar(call, call->inputs[1]), TN_BOOL)
                        : tn_build_scalar(builder, TN_BOOL, 1);
    if (!call->inputs[0]) return result;
    const tn_tensor* limit = tn_build_cast(builder, onnx_as_scalar(call, call->inputs[0]), TN_I64);
    const tn_tensor* is_within = tn_build_compare(builder, TN_COMPARE_LESS, turn, limit);
    return tn_is_constant(result) && onnx_int_of(call, result)
               ? is_within
               : tn_build_binary(builder, TN_BINARY_AND, result, is_within);
}

const tn_tensor* onnx_first_turn(onnx_call* call) {
    const tn_tensor* turn = tn_build_scalar(call->builder, TN_I64, 0);
    call->outputs[1] = goes_on(call, turn);
    return turn;
}

const tn_tensor* onnx_next_turn(onnx_call* call) {
    const tn_tensor* turn =
        tn_build_binary_scalar(call->builder, TN_BINARY_ADD, call->inputs[2], 1);
    call->outputs[1] = goes_on(call, turn);
    return turn;
}

/// A body may declare its turn or its condition as a vector of one element.
const tn_tensor* onnx_body_input(onnx_call* call) {
    const Onnx__GraphProto* body = graph_of(call, "body");
    if (!body) return NULL;
    const tn_tensor* x = call->inputs[0];
    // In a first turn they are 0 and true.
    if (!x)
        x = tn_build_scalar(call->builder, call->op->variant ? TN_BOOL : TN_I64, call->op->variant);
    const Onnx__TypeProto__Tensor* type = onnx_tensor_type(body->input[call->op->variant]);
    return type && type->shape && type->shape->n_dim ? reader_along_axis(call->builder, x, 0, 1)
                                                     : x;
}

/// What a loop of no turns collects: the body's declared shape, with 0 for an open size, as in ONNX
/// Runtime.
const tn_tensor* onnx_no_rows(onnx_call* call) {
    const Onnx__GraphProto* body = call->op->variant < 0 ? NULL : graph_of(call, "body");
    const Onnx__TypeProto__Tensor* type =
        body ? onnx_tensor_type(body->output[call->op->variant]) : NULL;
    const size_t rank = type && type->shape ? type->shape->n_dim : 0;
    if (!onnx_fits_rank(call, rank + 1)) return NULL;
    int64_t dims[TN_MAX_RANK] = {0};
    for (size_t axis = 0; axis < rank; axis++) {
        const Onnx__TensorShapeProto__Dimension* dim = type->shape->dim[axis];
        const bool fixed = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dims[axis + 1] = fixed && dim->dim_value > 0 ? dim->dim_value : 0;
    }
    const tn_dtype dtype = type ? onnx_dtype(type->elem_type) : 0;
    return tn_build_constant(call->builder, dtype ? dtype : TN_F32, (uint32_t)rank + 1, dims, "");
}

const tn_tensor* onnx_no_rows_like(onnx_call* call) {
    const tn_tensor* row = onnx_as_row(call);
    if (!row) return NULL;
    tn_shape_desc shape = tn_shape_desc_of(row->rank, row->dims);
    shape.dims[0] = 0;
    return onnx_filled(call, row->dtype, 0, shape.rank, shape.dims);
}

const tn_tensor* onnx_as_row(onnx_call* call) {
    if (!onnx_fits_rank(call, call->inputs[0]->rank + 1)) return NULL;
    return reader_insert_axis(call->builder, call->inputs[0], 0);
}

static int64_t entry_or_zero(const onnx_call* call, const char* name, size_t index) {
    const onnx_ints list = onnx_int_list(call, name);
    if (!list.given) return 0;
    return onnx_require(call, index < list.count, "attribute \"%s\" is too short", name)
               ? list.at[index]
               : 0;
}

static uint32_t scan_axis(const onnx_call* call, const tn_tensor* x, size_t index) {
    return onnx_axis(call, entry_or_zero(call, "scan_input_axes", index), x->rank);
}

const tn_tensor* onnx_scan_length(onnx_call* call) {
    const tn_size length = call->inputs[0]->dims[scan_axis(call, call->inputs[0], 0)];
    for (uint32_t index = 1; index < call->input_count; index++) {
        const tn_tensor* x = call->inputs[index];
        onnx_require(call,
                     tn_size_equals(call->builder, x->dims[scan_axis(call, x, index)], length),
                     "the scan inputs differ in length");
    }
    return reader_size_scalar(call->builder, TN_I64, length);
}

const tn_tensor* onnx_scan_element(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* turn = call->inputs[1];
    const uint32_t axis = scan_axis(call, x, call->op->variant);
    if (entry_or_zero(call, "scan_input_directions", call->op->variant)) {
        const tn_size last = tn_size_difference(builder, x->dims[axis], 1);
        turn = tn_build_binary(builder, TN_BINARY_SUB, reader_size_scalar(builder, TN_I64, last),
                               turn);
    }
    return tn_build_gather(builder, x, turn, (int32_t)axis);
}

const tn_tensor* onnx_scan_output(onnx_call* call) {
    const tn_tensor* rows = call->inputs[0];
    if (entry_or_zero(call, "scan_output_directions", call->op->variant)) {
        const tn_reverse_desc first = {sizeof first, 1};
        rows = tn_build_op(call->builder, TN_OP_REVERSE, &first, 1, &rows);
    }
    const int64_t axis = entry_or_zero(call, "scan_output_axes", call->op->variant);
    return onnx_move_axis(call, rows, 0, onnx_axis(call, axis, rows->rank));
}
