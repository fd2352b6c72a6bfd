// Ops whose data decides how many results there are. See `tfl_halves`.
#include "builtins.h"

enum { COUNT, LIST, INVERSE };

/// The elements of the list that count.
static const tn_tensor* trimmed(tfl_op* op) {
    return tn_build_narrow(op->builder, op->parts[LIST], 0, 0, tfl_counted(op));
}

const tn_tensor* tfl_count_where(tfl_op* op) {
    const tn_tensor* x = reader_raw(op->builder, tfl_input(op, 0));
    if (!x->rank) return tfl_reject(op, "the condition is a scalar");
    tn_node node = tn_node_of(TN_OP_NONZERO, NULL, 1, &x);
    const tn_tensor* outputs[2];
    node.output_count = TN_COUNT(outputs);
    op->builder->node(op->builder, &node, outputs);
    op->parts[LIST] = outputs[0];
    op->parts[COUNT] = outputs[1];
    return NULL;
}

const tn_tensor* tfl_finish_where(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor* positions = reader_insert_axis(builder, trimmed(op), 1);
    if (x->rank == 1) return positions;
    const int64_t rank = x->rank;
    tn_size strides[TN_MAX_RANK];
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        strides[axis] = tn_size_of_axes(builder, x, axis + 1, x->rank);
    }
    const tn_tensor* steps = tn_build_binary(builder, TN_BINARY_DIV, positions,
                                             builder->size_tensor(builder, 1, &rank, strides));
    return tn_build_binary(builder, TN_BINARY_MOD, steps,
                           builder->size_tensor(builder, 1, &rank, x->dims));
}

const tn_tensor* tfl_where(tfl_op* op) {
    tfl_count_where(op);
    return tfl_failed(op) ? NULL : tfl_finish_where(op);
}

const tn_tensor* tfl_count_unique(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* rows =
        reader_insert_axis(builder, reader_raw(builder, tfl_ranked_input(op, 0, 1)), 1);
    const tn_unique_desc desc = {sizeof desc};
    tn_node node = tn_node_of(TN_OP_UNIQUE, &desc, 1, &rows);
    const tn_tensor* outputs[4];
    node.output_count = TN_COUNT(outputs);
    builder->node(builder, &node, outputs);
    op->parts[LIST] = outputs[0];
    op->parts[INVERSE] = outputs[1];
    op->parts[COUNT] = outputs[3];
    return NULL;
}

const tn_tensor* tfl_finish_unique(tfl_op* op) {
    tfl_set_output(op, 1,
                   tn_build_cast(op->builder, op->parts[INVERSE], tfl_output_type(op, 1).dtype));
    return tn_build_gather(op->builder, tfl_input(op, 0), trimmed(op), 0);
}

const tn_tensor* tfl_unique(tfl_op* op) {
    tfl_count_unique(op);
    return tfl_failed(op) ? NULL : tfl_finish_unique(op);
}

/// Its lists stay padded with zeros, so only `max_output_size` decides a size.
const tn_tensor* tfl_non_max_suppression(tfl_op* op) {
    enum { BOXES, SCORES, MAX_OUTPUT_SIZE, IOU_THRESHOLD, SCORE_THRESHOLD, SIGMA };
    enum { BOX_COLUMN = 2 };
    tn_builder* builder = op->builder;
    const bool is_soft = op->kind == TFL_SOFT;
    const tn_size most = tfl_input_size(op, MAX_OUTPUT_SIZE);
    if (tn_size_is_less(builder, most, 0)) return tfl_reject(op, "max_output_size is negative");
    const tn_tensor* inputs[] = {
        reader_insert_axis(builder, tfl_ranked_input(op, BOXES, 2), 0),
        reader_along_axis(builder, tfl_ranked_input(op, SCORES, 1), 2, 3),
        tfl_input(op, IOU_THRESHOLD),
        tfl_input(op, SCORE_THRESHOLD),
        is_soft ? tfl_input(op, SIGMA) : NULL,
    };
    const tn_suppression_desc desc = {sizeof desc, (int32_t)most, .inclusive = 1};
    tn_node node = tn_node_of(TN_OP_NON_MAX_SUPPRESSION, &desc, TN_COUNT(inputs), inputs);
    const tn_tensor* outputs[3];
    node.output_count = TN_COUNT(outputs);
    builder->node(builder, &node, outputs);
    if (is_soft) tfl_set_output(op, 1, outputs[1]);
    tfl_set_output(op, is_soft ? 2 : 1, tn_build_cast(builder, outputs[2], TN_I32));
    return tn_build_cast(builder, reader_pick(builder, outputs[0], 1, BOX_COLUMN), TN_I32);
}
