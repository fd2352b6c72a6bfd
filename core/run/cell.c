#include "run/cell.h"

#include <tenon/runtime.h>

#include "device/workload.h"

static tn_status allocate(tn_allocator* heap, const tn_backend* backend, size_t bytes,
                          tn_block* out_block, tn_message* why) {
    const size_t padded = tn_align_up(bytes + TN_OVER_READ, TN_BUFFER_ALIGNMENT);
    if (!backend) {
        *out_block = (tn_block){tn_heap_allocate(heap, padded), bytes};
        if (out_block->memory) return TN_OK;
        return tn_fail(why, TN_NO_MEMORY, "out of memory for %zu bytes of state", bytes);
    }
    tn_buffer* buffer = NULL;
    why->text[0] = '\0';
    const tn_status status =
        backend->module->memory.allocate_buffer(backend->device, padded, &buffer, why);
    if (status == TN_OK) *out_block = (tn_block){buffer, bytes};
    return tn_backend_blame(backend, status, "cannot hold the state", why);
}

static void release(tn_allocator* heap, const tn_backend* backend, tn_block* block) {
    if (!backend) {
        tn_heap_release(heap, block->memory);
    } else if (block->memory) {
        backend->module->memory.release_buffer(backend->device, block->memory);
    }
    *block = (tn_block){0};
}

void tn_cell_empty(tn_allocator* heap, tn_cell* cell) {
    release(heap, cell->backend, &cell->current);
    release(heap, cell->backend, &cell->next);
    cell->backend = NULL;
}

tn_status tn_cell_reserve_next(tn_allocator* heap, tn_cell* cell, size_t bytes, tn_message* why) {
    const size_t capacity = cell->next.capacity;
    if (cell->next.memory && bytes <= capacity) return TN_OK;
    release(heap, cell->backend, &cell->next);
    return allocate(heap, cell->backend, bytes > 2 * capacity ? bytes : 2 * capacity, &cell->next,
                    why);
}

static tn_tensor shape_of(const tn_tensor* tensor) {
    return tn_tensor_of(tensor->dtype, tensor->rank, tensor->dims);
}

tn_status tn_cell_fill(tn_allocator* heap, tn_cell* cell, const tn_tensor* value, tn_message* why) {
    const size_t bytes = tn_tensor_bytes(value);
    if (cell->backend || !cell->current.memory || cell->current.capacity < bytes ||
        cell->current.capacity > 2 * bytes) {
        tn_block block;
        TN_TRY(allocate(heap, NULL, bytes, &block, why));
        tn_cell_empty(heap, cell);
        cell->current = block;
    }
    if (value->data) {
        memcpy(cell->current.memory, value->data, bytes);
    } else {
        memset(cell->current.memory, 0, bytes);
    }
    cell->held = cell->stored = shape_of(value);
    cell->axis = -1;
    cell->is_lost = cell->has_forgotten = false;
    return TN_OK;
}

/// Copies the corner of shape `part` between tensors of the shapes `from` and `to`.
static void copy_corner(const tn_tensor* part, uint32_t axis, const uint8_t* source,
                        const tn_tensor* from, uint8_t* target, const tn_tensor* to) {
    const size_t element = tn_dtype_size(part->dtype);
    const int64_t count = tn_dims_product(part, axis + 1, part->rank);
    const int64_t source_step = tn_dims_product(from, axis + 1, from->rank);
    const int64_t target_step = tn_dims_product(to, axis + 1, to->rank);
    if (count == source_step && count == target_step) {
        memcpy(target, source, (size_t)tn_dims_product(part, axis, part->rank) * element);
        return;
    }
    for (int64_t i = 0; i < part->dims[axis]; i++) {
        copy_corner(part, axis + 1, source + (size_t)(i * source_step) * element, from,
                    target + (size_t)(i * target_step) * element, to);
    }
}

static tn_status bring_to_host(tn_allocator* heap, tn_cell* cell, tn_message* why) {
    tn_block block;
    TN_TRY(allocate(heap, NULL, tn_tensor_bytes(&cell->stored), &block, why));
    const tn_backend* backend = cell->backend;
    const tn_status status = tn_transfer_once(backend, TN_TRANSFER_DOWNLOAD, &cell->stored,
                                              block.memory, cell->current.memory, why);
    if (status != TN_OK) {
        release(heap, NULL, &block);
        cell->is_lost = status != TN_NO_MEMORY;
        return tn_backend_explain(backend, status, "cannot give the state back", why);
    }
    tn_cell_empty(heap, cell);
    cell->current = block;
    return TN_OK;
}

static tn_status lay_out(tn_allocator* heap, tn_cell* cell, const tn_tensor* stored,
                         tn_message* why) {
    tn_block block;
    TN_TRY(allocate(heap, NULL, tn_tensor_bytes(stored), &block, why));
    if (tn_tensor_count(&cell->held)) {
        copy_corner(&cell->held, 0, cell->current.memory, &cell->stored, block.memory, stored);
    }
    tn_cell_empty(heap, cell);
    cell->current = block;
    cell->stored = shape_of(stored);
    return TN_OK;
}

static tn_status send_to_device(tn_allocator* heap, tn_cell* cell, const tn_backend* backend,
                                tn_message* why) {
    tn_block block = {0};
    TN_TRY(allocate(heap, backend, tn_tensor_bytes(&cell->stored), &block, why));
    const tn_status status = tn_tensor_count(&cell->held)
                                 ? tn_transfer_once(backend, TN_TRANSFER_UPLOAD, &cell->stored,
                                                    cell->current.memory, block.memory, why)
                                 : TN_OK;
    if (status != TN_OK) {
        release(heap, backend, &block);
        return tn_backend_blame(backend, status, "cannot take the state", why);
    }
    tn_cell_empty(heap, cell);
    cell->backend = backend;
    cell->current = block;
    return TN_OK;
}

/// Runs a node with one input and one output on the cell's device. False, with no harm done, if
/// that cannot be had.
static bool run_on_device(const tn_cell* cell, const tn_node* node, tn_buffer* target) {
    const tn_backend* backend = cell->backend;
    tn_message why = {""};
    if (tn_backend_supports(backend, node, &why) != TN_OK) return false;
    const tn_binding from = {sizeof from, .buffer = cell->current.memory,
                             .row_stride = tn_tensor_channels(node->inputs[0])};
    const tn_binding to = {sizeof to, .buffer = target,
                           .row_stride = tn_tensor_channels(node->outputs[0])};
    return tn_node_run_once(backend, node, (const tn_binding*[]){&from, &to}, &why) == TN_OK;
}

/// A cache that outgrows its buffer is padded into a larger one, and does not leave its device.
static bool grow_on_device(tn_allocator* heap, tn_cell* cell, const tn_tensor* stored) {
    tn_pad_desc desc = {sizeof desc};
    for (uint32_t axis = 0; axis < stored->rank; axis++) {
        desc.after[axis] = stored->dims[axis] - cell->stored.dims[axis];
        if (desc.after[axis] < 0) return false;
    }
    tn_tensor larger = shape_of(stored);
    larger.id = 1;
    const tn_tensor* operands[] = {&cell->stored, &larger};
    tn_node pad = tn_node_of(TN_OP_PAD, &desc, 1, operands);
    pad.op_name = tn_op_name(pad.op);
    pad.name = cell->name;
    pad.outputs = operands + 1;
    const tn_backend* backend = cell->backend;
    tn_block block = {0};
    tn_message why;
    if (!tn_tensor_count(&cell->stored) ||
        allocate(heap, backend, tn_tensor_bytes(stored), &block, &why) != TN_OK ||
        !run_on_device(cell, &pad, block.memory)) {
        release(heap, backend, &block);
        backend->shared->failed_backend = NULL;
        return false;
    }
    tn_cell_empty(heap, cell);
    cell->backend = backend;
    cell->current = block;
    cell->stored = shape_of(stored);
    return true;
}

tn_status tn_cell_move(tn_allocator* heap, tn_cell* cell, const tn_backend* backend,
                       const tn_tensor* stored, tn_message* why) {
    const bool has_layout = tn_same_shape(&cell->stored, stored);
    if (has_layout && cell->backend == backend) return TN_OK;
    if (backend && cell->backend == backend && grow_on_device(heap, cell, stored)) return TN_OK;
    if (cell->backend) TN_TRY(bring_to_host(heap, cell, why));
    if (!has_layout) TN_TRY(lay_out(heap, cell, stored, why));
    return backend ? send_to_device(heap, cell, backend, why) : TN_OK;
}

void tn_cell_advance(tn_cell* cell, const tn_tensor* held, const tn_tensor* stored, int32_t axis,
                     bool swaps) {
    if (swaps) {
        const tn_block written = cell->next;
        cell->next = cell->current;
        cell->current = written;
    }
    cell->axis = axis;
    memcpy(cell->stored.dims, stored->dims, sizeof cell->stored.dims);
    memcpy(cell->held.dims, held->dims, sizeof cell->held.dims);
}

int32_t tn_grown_axis(const tn_tensor* before, const tn_tensor* after, int32_t known) {
    int32_t grown = -1;
    for (uint32_t axis = 0; axis < before->rank; axis++) {
        if (after->dims[axis] == before->dims[axis]) continue;
        if (grown >= 0 || after->dims[axis] < before->dims[axis]) return -1;
        grown = (int32_t)axis;
    }
    return grown >= 0 ? grown : known;
}
