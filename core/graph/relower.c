#include "graph/relower.h"

#include "graph/lower.h"
#include "ops/size_fields.h"

/// Lowering counts the uses of what it reads, so it must not see the graph's own values. A large
/// constant's stand-in has only its id.
static const tn_tensor** stand_ins(tn_dag* scratch, const tn_tensor* const* tensors,
                                   uint32_t count) {
    const tn_tensor** list = tn_dag_allocate(scratch, count * sizeof *list);
    for (uint32_t i = 0; list && i < count; i++) {
        tn_value* value = tensors[i] ? tn_dag_new_value(scratch, tensors[i]) : NULL;
        if (!value) continue;
        value->tensor.constant_id = tensors[i]->constant_id;
        if (tn_tensor_count(tensors[i]) <= TN_SMALL_CONSTANT) value->tensor.data = tensors[i]->data;
        value->original = tn_value_of(tensors[i]);
        list[i] = &value->tensor;
    }
    return list;
}

static bool follow_input(const tn_value* kept, const tn_value* fresh) {
    if (!kept || !fresh) return kept == fresh;
    if (!tn_is_constant(&kept->tensor)) return fresh->original == kept;
    return fresh->tensor.constant_id == kept->tensor.constant_id;
}

static bool follow_output(tn_value* kept, tn_value* fresh) {
    if (fresh->original) return fresh->original == kept;
    fresh->original = kept;
    tn_tensor* tensor = &kept->tensor;
    if (tensor->rank != fresh->tensor.rank || !tn_same_type(tensor, &fresh->tensor)) return false;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (!tn_may_resize(tensor->dims[axis], fresh->tensor.dims[axis])) return false;
        tensor->dims[axis] = fresh->tensor.dims[axis];
    }
    return true;
}

static bool same_bytes(const void* a, const void* b, size_t size) {
    return !size || memcmp(a, b, size) == 0;
}

static bool follow_vertex(const tn_vertex* kept, const tn_vertex* fresh) {
    const tn_node* a = &kept->node;
    const tn_node* b = &fresh->node;
    if (a->op != b->op || a->input_count != b->input_count || a->output_count != b->output_count ||
        a->has_clamp != b->has_clamp || a->clamp_min != b->clamp_min ||
        a->clamp_max != b->clamp_max || a->rounding != b->rounding ||
        a->multiplier_count != b->multiplier_count ||
        !same_bytes(a->multipliers, b->multipliers, a->multiplier_count * sizeof(double))) {
        return false;
    }
    tn_size_field to;
    tn_size_field from;
    for (uint32_t i = 0;
         tn_size_field_at(a->op, a->desc, i, &to) && tn_size_field_at(b->op, b->desc, i, &from);
         i++) {
        tn_size_field_set(to, tn_size_field_get(from));
    }
    bool follows = same_bytes(a->desc, b->desc, kept->row->desc_size);
    for (uint32_t i = 0; i < a->input_count && follows; i++) {
        follows = follow_input(tn_input_of(kept, i), tn_input_of(fresh, i));
    }
    for (uint32_t i = 0; i < a->output_count && follows; i++) {
        follows = follow_output(tn_output_of(kept, i), tn_output_of(fresh, i));
    }
    return follows;
}

static bool follow_lowering(tn_dag* scratch, const tn_vertex* kept, tn_vertex* fresh) {
    const tn_list* parts = tn_vertex_lowering(scratch, fresh);
    bool follows = tn_dag_ok(scratch) && parts->count == kept->lowering.count;
    for (uint32_t i = 0; i < parts->count && follows; i++) {
        const tn_vertex* part = kept->lowering.items[i];
        follows = follow_vertex(part, parts->items[i]) &&
                  (!part->runs_lowered || follow_lowering(scratch, part, parts->items[i]));
    }
    return follows;
}

bool tn_relower(tn_dag* scratch, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    tn_vertex fresh = {*node, vertex->row};
    fresh.node.inputs = stand_ins(scratch, node->inputs, node->input_count);
    fresh.node.outputs = stand_ins(scratch, node->outputs, node->output_count);
    return tn_dag_ok(scratch) && follow_lowering(scratch, vertex, &fresh);
}
