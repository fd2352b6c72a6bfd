#include "memory/overlay.h"

static tn_slot* root_of(tn_slot* slot) {
    tn_slot* root = slot;
    size_t offset = 0;
    for (; root->parent; root = root->parent) offset += root->offset;
    // Point the whole path at the root, so that long chains stay cheap.
    while (slot->parent) {
        tn_slot* parent = slot->parent;
        const size_t own = slot->offset;
        slot->parent = root;
        slot->offset = offset;
        offset -= own;
        slot = parent;
    }
    return root;
}

static uint32_t larger(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

/// Puts the tree under the root `child` at `offset` in `parent`.
static void attach(tn_slot* child, tn_slot* parent, size_t offset) {
    tn_slot* root = root_of(parent);
    if (child->first < root->first) root->first = child->first;
    root->last = larger(root->last, child->last);
    root->alignment = larger(root->alignment, child->alignment);
    root->needs_arena |= child->needs_arena;
    child->parent = parent;
    child->offset = offset;
}

/// The arena root that `slot` fills exactly; or NULL.
static tn_slot* whole_arena_root(tn_slot* slot) {
    tn_slot* root = root_of(slot);
    return root->kind == TN_SLOT_ARENA && root->bytes == slot->bytes ? root : NULL;
}

static bool takes_stride(const tn_step* step, uint32_t operand) {
    const tn_requirements* needs = &step->work.needs;
    return operand < step->input_count
               ? tn_mask_has(needs->strided_inputs, operand)
               : tn_mask_has(needs->strided_outputs, operand - step->input_count);
}

static void note_use(const tn_backend_set* backend_set, const tn_step* step, uint32_t operand,
                     uint32_t time) {
    tn_slot* slot = step->slots[operand];
    if (time < slot->first) slot->first = time;
    slot->last = larger(slot->last, time);
    slot->dense_uses += !takes_stride(step, operand);
    if (step->info.kind == TN_STEP_COPY) return;
    const tn_backend* backend = backend_set->backends[step->backend];
    const bool in_buffer = backend->imports || slot->space != TN_HOST_SPACE;
    const tn_requirements* needs = &step->work.needs;
    slot->alignment = larger(slot->alignment, in_buffer ? TN_BUFFER_ALIGNMENT : needs->alignment);
    if (operand < step->input_count) slot->over_read = larger(slot->over_read, needs->over_read);
    slot->needs_arena |= in_buffer || slot->over_read;
}

/// The first step from `start` on that is not of the same partition. Copies belong to none.
static uint32_t partition_end(tn_step* const* steps, uint32_t count, uint32_t start) {
    uint32_t end = start + 1;
    while (end < count && steps[start]->info.kind != TN_STEP_COPY &&
           steps[end]->info.kind != TN_STEP_COPY &&
           steps[end]->info.partition == steps[start]->info.partition) {
        end++;
    }
    return end;
}

/// What a partition reads from before it stays intact until the partition has succeeded.
static void note_uses(const tn_backend_set* backend_set, tn_step* const* steps, uint32_t count) {
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        end = partition_end(steps, count, start);
        for (uint32_t time = start; time < end; time++) {
            const tn_step* step = steps[time];
            for (uint32_t i = 0; i < tn_step_slot_count(step); i++) {
                if (!step->slots[i]) continue;
                note_use(backend_set, step, i, time);
                if (step->slots[i]->first < start) step->slots[i]->last = end - 1;
            }
        }
    }
}

static bool is_elidable(const tn_step* step, tn_op op) {
    if (step->info.kind != TN_STEP_COMPUTE || step->is_group) return false;
    if (!(step->work.needs.flags & TN_WORKLOAD_ELIDABLE)) return false;
    for (uint32_t i = 0; i < step->input_count + step->output_count; i++) {
        const tn_slot* slot = step->slots[i];
        if (!slot || slot->kind != TN_SLOT_ARENA || slot->bytes == 0) return false;
        const uint64_t layout = slot->tensor->layout;
        if (layout != step->slots[0]->tensor->layout) return false;
        if (layout && !(layout & TN_LAYOUT_STORED_AS)) return false;
    }
    return step->info.graph->nodes[0]->op == op;
}

static void elide(tn_step* step) {
    step->info.kind = TN_STEP_VIEW;
    tn_slot* scratch = step->slots[tn_step_slot_count(step) - 1];
    if (scratch) scratch->bytes = scratch->symbols = 0;
}

/// Whether `slot` is dense, and starts at a multiple of `alignment` in its root.
static bool can_hold(tn_slot* slot, const tn_tensor* tensor, uint32_t alignment) {
    const bool is_root = root_of(slot) == slot;
    return slot->row_stride == tn_tensor_channels(tensor) &&
           (is_root || slot->offset % alignment == 0);
}

static void overlay_reshape(tn_step* step) {
    tn_slot* input = step->slots[0];
    tn_slot* output = step->slots[1];
    if (!can_hold(input, step->inputs[0], output->alignment)) return;
    input->dense_uses++;
    attach(output, input, 0);
    elide(step);
}

/// A concatenation or a split: `count` parts, from operand `first` on, that make up `whole`.
typedef struct pieces {
    tn_step* step;
    const tn_tensor* whole;
    tn_slot* whole_slot;
    const tn_tensor* const* parts;
    uint32_t first;
    uint32_t count;
    bool strided;  ///< They are columns of the whole, not runs of it.
} pieces;

static size_t piece_span(const pieces* p, uint32_t index) {
    const tn_tensor* part = p->parts[index];
    if (!p->strided) return p->step->slots[p->first + index]->bytes;
    return (size_t)tn_tensor_channels(part) * tn_dtype_size(part->dtype);
}

static bool piece_fits(const pieces* p, uint32_t index, size_t offset) {
    tn_slot* slot = p->step->slots[p->first + index];
    const tn_slot* root = whole_arena_root(slot);
    if (!root || offset % root->alignment || !can_hold(p->whole_slot, p->whole, root->alignment)) {
        return false;
    }
    for (uint32_t i = 0; i < index; i++) {
        if (root_of(p->step->slots[p->first + i]) == root) return false;
    }
    if (!p->strided) return true;
    const size_t pitch = (size_t)tn_tensor_channels(p->whole) * tn_dtype_size(p->whole->dtype);
    const uint32_t own_use = !takes_stride(p->step, p->first + index);
    return root == slot && slot->dense_uses == own_use && pitch % root->alignment == 0;
}

/// Whether the parts start at the same offsets for all sizes.
static bool has_fixed_offsets(const pieces* p) {
    for (uint32_t i = 0; i < p->count; i++) {
        const tn_value* part = tn_value_of(p->parts[i]);
        const bool moves_others = p->strided ? part->varying_axes >> (part->tensor.rank - 1) & 1
                                             : part->symbols && i + 1 < p->count;
        if (moves_others) return false;
    }
    return true;
}

static void overlay_pieces(pieces p) {
    // The search for repeated parts is quadratic, and so many parts are too small to be worth it.
    enum { MOST_PARTS = 256 };
    const uint32_t axis = (uint32_t)p.step->info.graph->nodes[0]->along->axis;
    p.strided = tn_dims_product(p.whole, 0, axis) > 1;
    if (p.count > MOST_PARTS) return;
    if (p.strided && (axis != p.whole->rank - 1 || p.whole->layout)) return;
    if (!has_fixed_offsets(&p)) return;
    size_t offset = 0;
    for (uint32_t i = 0; i < p.count; offset += piece_span(&p, i++)) {
        if (!piece_fits(&p, i, offset)) return;
    }
    offset = 0;
    for (uint32_t i = 0; i < p.count; offset += piece_span(&p, i++)) {
        tn_slot* slot = p.step->slots[p.first + i];
        slot->is_strided |= p.strided;
        if (p.strided) slot->row_stride = tn_tensor_channels(p.whole);
        attach(root_of(slot), p.whole_slot, offset);
    }
    p.whole_slot->dense_uses++;
    elide(p.step);
}

/// Makes a copy needless by putting its arena side in the caller's memory, if that will do.
static void overlay_copy(tn_step* step, tn_slot* inner, tn_slot* external) {
    tn_slot* root = whole_arena_root(inner);
    if (!root || root->needs_arena || root->alignment > external->alignment) return;
    attach(root, external, 0);
    elide(step);
}

static bool may_overwrite(const tn_step* step, tn_slot* root) {
    for (uint32_t i = 0; i < step->input_count; i++) {
        tn_slot* slot = step->slots[i];
        if (!slot || root_of(slot) != root) continue;
        if (!tn_mask_has(step->work.needs.in_place_inputs, i) || !whole_arena_root(slot))
            return false;
    }
    return true;
}

/// Whether each element of one is where that of the other is.
static bool lie_alike(const tn_tensor* a, const tn_tensor* b) {
    return a->layout == b->layout && (!a->layout || tn_same_shape(a, b));
}

static void overlay_in_place(tn_step* step, uint32_t time, uint32_t partition_start) {
    tn_slot* output = step->output_count ? step->slots[step->input_count] : NULL;
    if (step->info.kind != TN_STEP_COMPUTE || !output || output->parent ||
        output->kind != TN_SLOT_ARENA)
        return;
    for (uint32_t i = 0; i < step->input_count; i++) {
        if (!step->slots[i] || !tn_mask_has(step->work.needs.in_place_inputs, i)) continue;
        tn_slot* root = whole_arena_root(step->slots[i]);
        if (!root || root->bytes != output->bytes || root->last != time) continue;
        if (root->first < partition_start || !may_overwrite(step, root)) continue;
        if (!lie_alike(step->inputs[i], step->outputs[0])) continue;
        attach(output, root, 0);
        step->overwritten = step->slots[i];
        return;
    }
}

static void overlay_views(tn_step* step) {
    if (is_elidable(step, TN_OP_RESHAPE)) {
        overlay_reshape(step);
    } else if (is_elidable(step, TN_OP_SPLIT)) {
        overlay_pieces(
            (pieces){step, step->inputs[0], step->slots[0], step->outputs, 1, step->output_count});
    }
}

static bool is_copy_with(const tn_step* step, uint32_t operand) {
    return step->info.kind == TN_STEP_COPY && step->slots[operand]->kind == TN_SLOT_EXTERNAL;
}

/// The order matters. Views come first, so that all who read an input are known before it is left
/// in the caller's memory; that comes before anything that would write to it.
void tn_overlay(const tn_backend_set* backend_set, tn_list* step_list, const tn_list* slots) {
    tn_step** steps = (tn_step**)step_list->items;
    const uint32_t count = step_list->count;
    note_uses(backend_set, steps, count);
    for (uint32_t i = 0; i < count; i++) overlay_views(steps[i]);
    for (uint32_t i = 0; i < count; i++) {
        if (is_copy_with(steps[i], 0))
            overlay_copy(steps[i], steps[i]->slots[1], steps[i]->slots[0]);
    }
    for (uint32_t i = 0; i < count; i++) {
        tn_step* step = steps[i];
        if (!is_elidable(step, TN_OP_CONCAT)) continue;
        overlay_pieces((pieces){step, step->outputs[0], step->slots[step->input_count],
                                step->inputs, 0, step->input_count});
    }
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        end = partition_end(steps, count, start);
        for (uint32_t i = start; i < end; i++) overlay_in_place(steps[i], i, start);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (is_copy_with(steps[i], 1))
            overlay_copy(steps[i], steps[i]->slots[0], steps[i]->slots[1]);
    }
    for (uint32_t i = 0; i < slots->count; i++) root_of(slots->items[i]);

    // A copy that vanished is no step at all.
    step_list->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (steps[i]->info.kind == TN_STEP_VIEW && steps[i]->info.graph->node_count == 0) continue;
        steps[step_list->count++] = steps[i];
    }
}

static bool still_suits(const tn_step* step, uint32_t operand) {
    const tn_requirements* needs = &step->work.needs;
    const tn_slot* slot = step->slots[operand];
    if (!slot) return true;
    const bool is_in_arena = (slot->parent ? slot->parent : slot)->kind == TN_SLOT_ARENA;
    const bool reads_further = operand < step->input_count &&
                               needs->over_read > step->planned_needs.over_read && !slot->buffer;
    return (!slot->is_strided || takes_stride(step, operand)) && (is_in_arena || !reads_further);
}

bool tn_overlay_holds(const tn_step* step, tn_message* why) {
    const tn_requirements* needs = &step->work.needs;
    const tn_requirements* planned = &step->planned_needs;
    bool holds =
        needs->packed_inputs == planned->packed_inputs && needs->alignment <= planned->alignment;
    if (step->overwritten) {
        holds &= !(planned->in_place_inputs & ~needs->in_place_inputs) &&
                 step->overwritten->bytes == step->slots[step->input_count]->bytes;
    }
    const bool asks_more = needs->over_read > planned->over_read ||
                           (planned->strided_inputs & ~needs->strided_inputs) ||
                           (planned->strided_outputs & ~needs->strided_outputs);
    for (uint32_t i = 0; asks_more && i < step->input_count + step->output_count; i++) {
        holds &= still_suits(step, i);
    }
    if (!holds) tn_fail(why, TN_UNSUPPORTED, "its operands would have to lie elsewhere");
    return holds;
}
