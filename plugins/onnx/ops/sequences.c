// Sequences and optionals within one stage, with positions that are known while it is built. Such a
// sequence has no tensor; it is kept by the call that made it.
#include "handlers.h"

/// Makes the call's result a sequence of `count` tensors, to be filled in. NULL on failure.
static const tn_tensor** start_sequence(onnx_call* call, int64_t count) {
    if (!onnx_may_unroll(call, count)) return NULL;
    const tn_tensor** items = onnx_scratch(call, count, sizeof *items);
    call->sequence = (onnx_sequence){items, count};
    return items;
}

/// False, with an error, unless input 0 is a sequence.
static bool given_sequence(const onnx_call* call, onnx_sequence* out_sequence) {
    const onnx_call* producer = call->producers[0];
    *out_sequence = producer ? producer->sequence : (onnx_sequence){0};
    return onnx_require(call, out_sequence->items && !out_sequence->is_optional,
                        "input 0 is no sequence");
}

/// The position at input `index`, from 0 to `last`, which is the default; -1 on failure.
static int64_t position_in(const onnx_call* call, uint32_t index, onnx_sequence sequence,
                           int64_t last) {
    int64_t position = call->inputs[index] ? onnx_int_of(call, call->inputs[index]) : last;
    if (position < 0) position += sequence.count;
    const bool inside = position >= 0 && position <= last;
    return onnx_require(call, inside, "the position is outside a sequence of %lld",
                        (long long)sequence.count)
               ? position
               : -1;
}

/// SequenceConstruct and SequenceEmpty.
const tn_tensor* onnx_sequence_construct(onnx_call* call) {
    const tn_tensor** items = start_sequence(call, call->input_count);
    if (items) memcpy(items, call->inputs, call->input_count * sizeof *items);
    return NULL;
}

const tn_tensor* onnx_sequence_length(onnx_call* call) {
    onnx_sequence sequence;
    if (!given_sequence(call, &sequence)) return NULL;
    return tn_build_scalar(call->builder, TN_I64, (double)sequence.count);
}

const tn_tensor* onnx_sequence_at(onnx_call* call) {
    onnx_sequence sequence;
    if (!given_sequence(call, &sequence)) return NULL;
    const int64_t position = position_in(call, 1, sequence, sequence.count - 1);
    return position < 0 ? NULL : sequence.items[position];
}

const tn_tensor* onnx_sequence_insert(onnx_call* call) {
    onnx_sequence old;
    if (!given_sequence(call, &old) || !onnx_require_input(call, 1)) {
        return NULL;
    }
    const int64_t position = position_in(call, 2, old, old.count);
    const tn_tensor** items = position < 0 ? NULL : start_sequence(call, old.count + 1);
    for (int64_t index = 0; items && index <= old.count; index++) {
        items[index] = index == position ? call->inputs[1] : old.items[index - (index > position)];
    }
    return NULL;
}

const tn_tensor* onnx_sequence_erase(onnx_call* call) {
    onnx_sequence old;
    if (!given_sequence(call, &old)) return NULL;
    const int64_t position = position_in(call, 1, old, old.count - 1);
    const tn_tensor** items = position < 0 ? NULL : start_sequence(call, old.count - 1);
    for (int64_t index = 0; items && index < old.count - 1; index++) {
        items[index] = old.items[index + (index >= position)];
    }
    return NULL;
}

const tn_tensor* onnx_concat_from_sequence(onnx_call* call) {
    onnx_sequence sequence;
    if (!given_sequence(call, &sequence) ||
        !onnx_require(call, sequence.count > 0, "the sequence is empty")) {
        return NULL;
    }
    const bool stacks = onnx_int(call, "new_axis", 0);
    const uint32_t axis =
        onnx_axis(call, onnx_int(call, "axis", 0), sequence.items[0]->rank + stacks);
    if (stacks) return reader_stack(call->builder, sequence.count, sequence.items, axis);
    return onnx_join(call, (uint32_t)sequence.count, sequence.items, axis);
}

const tn_tensor* onnx_split_to_sequence(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* split = call->inputs[1];
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", 0), x->rank);
    const bool listed = split && split->rank > 0;
    const onnx_ints sizes = onnx_sizes_of(call, listed ? split : NULL);
    const tn_size even = split && !listed ? onnx_size_of(call, split) : 1;
    if (!onnx_require_range(call, "the size of a part", even, 1)) return NULL;
    const int64_t count =
        listed ? (int64_t)sizes.count
               : builder->guard(builder, tn_size_quotient_up(builder, x->dims[axis], even));
    const tn_tensor** items = start_sequence(call, count);
    if (!items || !onnx_cut(call, x, axis, sizes, even, count, items)) return NULL;
    // PyTorch's unbind has a split of 1. ONNX Runtime ignores keepdims only beside a list.
    const bool squeezes =
        !listed && !onnx_int(call, "keepdims", 1) && tn_size_equals(builder, even, 1);
    for (int64_t index = 0; index < count && squeezes; index++) {
        items[index] = onnx_remove_axis(call, items[index], axis);
    }
    return NULL;
}

const tn_tensor* onnx_optional(onnx_call* call) {
    const bool is_given = call->inputs[0] || call->producers[0];
    const tn_tensor** items = start_sequence(call, is_given);
    if (items && is_given && onnx_require_input(call, 0)) items[0] = call->inputs[0];
    call->sequence.is_optional = true;
    return NULL;
}

const tn_tensor* onnx_has_element(onnx_call* call) {
    const onnx_call* producer = call->inputs[0] ? NULL : call->producers[0];
    const bool has_one =
        call->inputs[0] ||
        (producer && (!producer->sequence.is_optional || producer->sequence.count));
    return tn_build_scalar(call->builder, TN_BOOL, has_one);
}

/// What is no optional is its own element.
const tn_tensor* onnx_optional_element(onnx_call* call) {
    const onnx_call* producer = call->inputs[0] ? NULL : call->producers[0];
    if (!producer || !producer->sequence.is_optional) return onnx_identity(call);
    return onnx_require(call, producer->sequence.count, "the optional is empty")
               ? producer->sequence.items[0]
               : NULL;
}
