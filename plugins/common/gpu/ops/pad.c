#include <string.h>
#include <tenon/kit.h>

#include "general.h"
#include "kernels/pad.h"
#include "units.h"

_Static_assert(PAD_CONSTANT == TN_PAD_CONSTANT && PAD_REFLECT == TN_PAD_REFLECT &&
                   PAD_SYMMETRIC == TN_PAD_SYMMETRIC && PAD_EDGE == TN_PAD_EDGE,
               "the kernel takes the descriptor's mode");

typedef struct padded_axis {
    int64_t size;
    int64_t before;
    int64_t padded;
} padded_axis;

/// The axes of one launch, innermost first. The first is counted in bytes.
typedef struct padding {
    int32_t count;
    padded_axis axes[PAD_MOST_AXES];
} padding;

/// Adds an outer axis. It takes in the one inside it, unless that is padded or would be mirrored.
static void add_axis(padding* all, int32_t mode, padded_axis axis) {
    padded_axis* inner = &all->axes[all->count - 1];
    const bool keeps_order =
        mode == TN_PAD_CONSTANT || axis.size == axis.padded || inner->size == 1;
    if (inner->size == inner->padded && keeps_order) {
        const int64_t scale = inner->size;
        *inner = (padded_axis){axis.size * scale, axis.before * scale, axis.padded * scale};
    } else if (axis.size != 1 || axis.padded != 1) {
        all->axes[all->count++] = axis;
    }
}

/// Pads the axes `first` to `end - 1`, after those behind them.
static padding padding_of(const tn_node* node, uint32_t first, uint32_t end) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    const int64_t bytes = tn_dims_product(y, end, y->rank) * (int64_t)tn_dtype_size(y->dtype);
    padding all = {1, {{bytes, 0, bytes}}};
    for (uint32_t axis = end; axis-- > first;) {
        add_axis(&all, node->pad->mode,
                 (padded_axis){x->dims[axis], node->pad->before[axis], y->dims[axis]});
    }
    const int64_t outer = tn_dims_product(x, 0, first);
    add_axis(&all, node->pad->mode, (padded_axis){outer, 0, outer});
    return all;
}

/// Changes the first axis from bytes to the widest unit that it allows, and returns its size.
static int64_t convert_to_units(const gpu_recipe* recipe, padding* all, int32_t mode) {
    padded_axis* row = &all->axes[0];
    if (mode != TN_PAD_CONSTANT && row->size != row->padded) return 1;
    const int64_t unit = gpu_unit_of(recipe, row->size | row->before | row->padded);
    *row = (padded_axis){row->size / unit, row->before / unit, row->padded / unit};
    if (row->size == 1 && row->padded == 1)
        memmove(row, row + 1, (size_t)--all->count * sizeof *row);
    return unit;
}

static void set_value(gpu_recipe* recipe, const tn_node* node, gpu_launch* launch,
                      struct pad_parameters* p) {
    const tn_tensor* value = tn_node_input(node, 1);
    const tn_tensor* x = node->inputs[0];
    const size_t size = tn_dtype_size(x->dtype);
    if (node->pad->mode != TN_PAD_CONSTANT) return;
    if (value && !tn_is_constant(value)) {
        launch->constants[PAD_VALUE_BYTES] = (int32_t)size;
        launch->slots[IN1] = gpu_operand(recipe, value);
        return;
    }
    // Devices are little-endian, so the zero point's first bytes are its value in a narrower type.
    const int64_t zero = x->zero_point;
    const void* bytes = value ? value->data : &zero;
    uint16_t narrowed = 0;
    if (value && value->dtype != x->dtype) {
        narrowed = tn_round_to_half(*(const float*)value->data, x->dtype);
        bytes = &narrowed;
    }
    for (size_t at = 0; at < sizeof p->value; at += size) {
        memcpy((char*)p->value + at, bytes, size);
    }
}

static void pad(gpu_recipe* recipe, const tn_node* node, padding all, gpu_view from, gpu_view to) {
    const int64_t unit = convert_to_units(recipe, &all, node->pad->mode);
    while (all.count < 3) all.axes[all.count++] = (padded_axis){1, 0, 1};
    struct pad_parameters p = {0};
    int64_t planes = 1;
    for (int32_t axis = 0; axis < all.count; axis++) {
        p.sizes[axis] = (int)all.axes[axis].size;
        p.before[axis] = (int)all.axes[axis].before;
        p.padded[axis] = (int)all.axes[axis].padded;
        if (axis >= 2) planes *= p.padded[axis];
    }
    gpu_launch* launch = gpu_add_unit_launch(recipe, "pad", unit, p.sizes[0] | p.before[0],
                                             p.padded[0], p.padded[1], planes);
    launch->constants[PAD_AXES] = all.count;
    launch->constants[PAD_MODE] = node->pad->mode;
    launch->slots[IN0] = from;
    launch->slots[OUT0] = to;
    set_value(recipe, node, launch, &p);
    GPU_SET_PARAMETERS(launch, p);
}

void gpu_write_pad(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    gpu_view from = gpu_operand(recipe, x);
    uint32_t end = x->rank;
    // With an element's bytes, the parameters have no room for all axes of the highest ranks.
    if (x->rank >= PAD_MOST_AXES) {
        end = x->rank / 2;
        const int64_t count = tn_dims_product(x, 0, end) * tn_dims_product(y, end, y->rank);
        const gpu_view partial = gpu_scratch(recipe, (size_t)count * tn_dtype_size(y->dtype));
        if (count > 0) pad(recipe, node, padding_of(node, end, x->rank), from, partial);
        from = partial;
    }
    pad(recipe, node, padding_of(node, 0, end), from, gpu_operand(recipe, y));
}
