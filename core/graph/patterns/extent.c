#include "graph/patterns/extent.h"

#include "graph/sizes/algebra.h"

static tn_extent extent_in(const tn_tensor* tensor, tn_size size) {
    return (tn_extent){tn_value_of(tensor)->dag, size};
}

tn_extent tn_extent_of(const tn_tensor* tensor, uint32_t back) {
    return extent_in(tensor, back <= tensor->rank ? tensor->dims[tensor->rank - back] : 1);
}

tn_extent tn_extent_of_last(const tn_tensor* tensor, uint32_t count) {
    tn_builder* builder = &tn_value_of(tensor)->dag->builder;
    return extent_in(tensor, tn_size_of_axes(builder, tensor, tensor->rank - count, tensor->rank));
}

tn_extent tn_extent_before_slice(const tn_node* slice) {
    return extent_in(slice->inputs[0], slice->slice->begin[slice->inputs[0]->rank - 1]);
}

bool tn_extents_match(tn_extent a, tn_extent b) {
    return tn_sizes_match(a.private_dag, a.private_size, b.private_size);
}

bool tn_extent_is(tn_extent extent, int64_t size) {
    if (size == 0) return tn_size_equals(&extent.private_dag->builder, extent.private_size, 0);
    return tn_sizes_match(extent.private_dag, extent.private_size, size);
}

bool tn_axes_match(const tn_tensor* a, const tn_tensor* b, uint32_t first_back,
                   uint32_t last_back) {
    for (uint32_t back = first_back; back <= last_back; back++) {
        if (!tn_extents_match(tn_extent_of(a, back), tn_extent_of(b, back))) return false;
    }
    return true;
}

bool tn_shapes_match(const tn_tensor* a, const tn_tensor* b) {
    return a->rank == b->rank && tn_axes_match(a, b, 1, a->rank);
}

const tn_tensor* tn_build_shaped(tn_builder* builder, tn_op op, const tn_tensor* x, uint32_t rank,
                                 const tn_extent* extents) {
    tn_shape_desc shape = {sizeof shape, rank, {0}};
    bool is_same = x->rank == rank;
    for (uint32_t axis = 0; axis < rank; axis++) {
        shape.dims[axis] = extents[axis].private_size;
        is_same = is_same && tn_extents_match(extents[axis], tn_extent_of(x, rank - axis));
    }
    return is_same ? x : tn_build_op(builder, op, &shape, 1, &x);
}
