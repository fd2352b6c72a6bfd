// Ops whose output is their input read with other strides, and those that join and split.
#include <tenon/kit.h>

#include "general.h"
#include "kernels/move.h"
#include "strided.h"
#include "units.h"

/// Where the rows of a strided copy go, in bytes.
typedef struct placing {
    int64_t start;
    int64_t row;  ///< 0 if the target is dense.
} placing;

static int64_t byte_stride(const tn_tensor* x, uint32_t axis) {
    return tn_dims_product(x, axis + 1, x->rank) * (int64_t)tn_dtype_size(x->dtype);
}

/// Adds the axes of `x` in this order.
static void add_transposed(gpu_strided* view, const tn_tensor* x, const int32_t* order) {
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        gpu_add_axis(view, x->dims[order[axis]], byte_stride(x, (uint32_t)order[axis]));
    }
}

static void add_sliced(gpu_strided* view, const tn_tensor* x, const tn_slice_desc* slice) {
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const int64_t stride = byte_stride(x, axis);
        view->start += slice->begin[axis] * stride;
        // A step that is never taken may be too large to multiply.
        if (slice->size[axis] > 1)
            gpu_add_axis(view, slice->size[axis], slice->step[axis] * stride);
    }
}

static void add_broadcast(gpu_strided* view, const tn_tensor* x, const tn_tensor* y) {
    const tn_index strides = tn_broadcast_strides(x, y->rank);
    for (uint32_t axis = 0; axis < y->rank; axis++) {
        gpu_add_axis(view, y->dims[axis], strides.at[axis] * (int64_t)tn_dtype_size(x->dtype));
    }
}

static void add_tiled(gpu_strided* view, const tn_tensor* x, const int64_t* repeats) {
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        gpu_add_axis(view, repeats[axis], 0);
        gpu_add_axis(view, x->dims[axis], byte_stride(x, axis));
    }
}

static gpu_strided view_of(const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    gpu_strided view = {0};
    switch (node->op) {
        case TN_OP_TRANSPOSE: add_transposed(&view, x, node->transpose->axes); break;
        case TN_OP_SLICE: add_sliced(&view, x, node->slice); break;
        case TN_OP_BROADCAST_TO: add_broadcast(&view, x, y); break;
        default: add_tiled(&view, x, node->shape->dims); break;
    }
    gpu_add_axis(&view, (int64_t)tn_dtype_size(x->dtype), 1);
    return view;
}

/// Changes `view` and `to` from bytes to the widest unit that they allow, and returns its size.
static int64_t convert_to_units(const gpu_recipe* recipe, gpu_strided* view, placing* to) {
    if (view->rank == 0 || view->strides[view->rank - 1] != 1) return 1;
    const uint32_t last = view->rank - 1;
    int64_t bytes = view->sizes[last] | view->start | to->start | to->row;
    for (uint32_t axis = 0; axis < last; axis++) bytes |= view->strides[axis];
    const int64_t unit = gpu_unit_of(recipe, bytes);
    for (uint32_t axis = 0; axis < last; axis++) view->strides[axis] /= unit;
    view->sizes[last] /= unit;
    view->start /= unit;
    to->start /= unit;
    to->row /= unit;
    if (view->sizes[last] == 1 && !to->row) view->rank--;
    return unit;
}

/// The axis that a plane's rows lie along, or -1. One that is dense in the source keeps the loads
/// of neighbouring work-items together.
static int32_t row_axis_of(const gpu_strided* view) {
    const int32_t last = (int32_t)view->rank - 1;
    for (int32_t axis = 0; axis < last; axis++) {
        if (view->strides[axis] == 1 && view->strides[last] != 1) return axis;
    }
    return last > 0 ? last - 1 : -1;
}

/// Returns how many axes the planes lie along.
static int32_t describe_planes(const gpu_strided* view, placing to, struct move_parameters* out) {
    const int32_t last = (int32_t)view->rank - 1;
    const int32_t rows = row_axis_of(view);
    *out = (struct move_parameters){
        .width = last < 0 ? 1 : (int)view->sizes[last],
        .height = rows < 0 ? 1 : (int)view->sizes[rows],
        .from_start = (int)view->start,
        .from_column = last < 0 ? 1 : (int)view->strides[last],
        .from_row = rows < 0 ? 0 : (int)view->strides[rows],
        .to_start = (int)to.start,
        .interleaved = 1,
    };
    int32_t count = 0;
    for (int32_t axis = last - 1; axis >= 0; axis--) {
        if (axis == rows) continue;
        if (axis > rows) out->interleaved *= (int)view->sizes[axis];
        out->sizes[count] = (int)view->sizes[axis];
        out->strides[count++] = (int)view->strides[axis];
    }
    out->to_row = to.row ? (int)to.row : out->width * out->interleaved;
    return count;
}

static void move(gpu_recipe* recipe, gpu_view source, gpu_strided view, gpu_view target,
                 placing to) {
    const int64_t unit = convert_to_units(recipe, &view, &to);
    struct move_parameters p;
    const int32_t axes = describe_planes(&view, to, &p);
    int64_t planes = 1;
    int64_t offsets = p.from_start | p.to_start | p.to_row;
    for (int32_t axis = 0; axis < axes; axis++) {
        planes *= p.sizes[axis];
        offsets |= p.strides[axis];
    }
    gpu_launch* launch = NULL;
    const bool has_squares = gpu_is_general(recipe) || (p.width >= 4 && p.height >= 4);
    const bool turns = p.from_column != 1 && p.from_row == 1;
    const int64_t corners = offsets | p.from_column | p.width | p.height;
    if (unit == 2 && turns && gpu_is_multiple(recipe, corners, 8)) {
        launch = gpu_add_launch(recipe, "transpose_halves", p.width / 8, p.height / 8, planes);
        launch->loose = true;
    } else if (unit == 4 && turns && has_squares) {
        launch = gpu_add_launch(recipe, "transpose", gpu_steps(p.width, 4), gpu_steps(p.height, 4),
                                planes);
        launch->loose = true;
        launch->constants[UNITS_ALIGNED] = gpu_is_multiple(recipe, corners, 4);
    } else {
        offsets |= p.from_row | (p.from_column != 1);
        launch = gpu_add_unit_launch(recipe, "move", unit, offsets, p.width, p.height, planes);
    }
    launch->constants[MOVE_AXES] = axes;
    launch->slots[IN0] = source;
    launch->slots[OUT0] = target;
    GPU_SET_PARAMETERS(launch, p);
}

void gpu_add_copy(gpu_recipe* recipe, gpu_view source, gpu_view target) {
    const gpu_strided view = {1, .sizes = {(int64_t)target.bytes}, .strides = {1}};
    move(recipe, source, view, target, (placing){0});
}

static void copy(gpu_recipe* recipe, gpu_view source, const tn_tensor* y) {
    gpu_add_copy(recipe, source, gpu_operand(recipe, y));
}

tn_status gpu_supports_view(const gpu_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (tn_tensor_count(node->outputs[0]) == 0) return TN_OK;
    const uint32_t rank = view_of(node).rank;
    if (rank <= MOVE_MOST_AXES + 2) return TN_OK;
    return tn_decline(why, "the copy has %u axes; at most %d are supported", rank,
                      MOVE_MOST_AXES + 2);
}

void gpu_write_view(gpu_recipe* recipe, const tn_node* node) {
    const gpu_view source = gpu_operand(recipe, node->inputs[0]);
    move(recipe, source, view_of(node), gpu_operand(recipe, node->outputs[0]), (placing){0});
}

void gpu_write_copy(gpu_recipe* recipe, const tn_node* node) {
    copy(recipe, gpu_operand(recipe, node->inputs[0]), node->outputs[0]);
}

/// CONCAT and SPLIT. In both, each part is its share of every row of the whole.
void gpu_write_parts(gpu_recipe* recipe, const tn_node* node) {
    const bool splits = node->op == TN_OP_SPLIT;
    const tn_tensor* whole = splits ? node->inputs[0] : node->outputs[0];
    const tn_tensor* const* parts = splits ? node->outputs : node->inputs;
    const int64_t rows = tn_dims_product(whole, 0, (uint32_t)node->along->axis);
    const int64_t row_bytes = (int64_t)tn_tensor_bytes(whole) / rows;
    int64_t column = 0;
    for (uint32_t i = 0; i < (splits ? node->output_count : node->input_count); i++) {
        const int64_t share = (int64_t)tn_tensor_bytes(parts[i]) / rows;
        if (share == 0) continue;
        const gpu_view all = gpu_operand(recipe, whole);
        const gpu_view part = gpu_operand(recipe, parts[i]);
        if (splits) {
            gpu_strided view = {.start = column};
            gpu_add_axis(&view, rows, row_bytes);
            gpu_add_axis(&view, share, 1);
            move(recipe, all, view, part, (placing){0});
        } else {
            const gpu_strided view = {2, .sizes = {rows, share}, .strides = {share, 1}};
            move(recipe, part, view, all, (placing){column, row_bytes});
        }
        column += share;
    }
}

/// SHAPE and RANK.
void gpu_write_shape(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    union {
        int64_t wide[TN_MAX_RANK];
        int32_t narrow[TN_MAX_RANK];
    } values;
    for (int64_t i = 0; i < tn_tensor_count(y); i++) {
        tn_set_integer(y->dtype, &values, (size_t)i, node->op == TN_OP_RANK ? x->rank : x->dims[i]);
    }
    copy(recipe, gpu_table(recipe, &values, tn_tensor_bytes(y)), y);
}
