// Sequences and optionals that leave their stage, or are indexed by data. The others are lists of
// tensors while the stage is built, and cost nothing in a run.
#include "ops/handlers.h"
#include "walk.h"

reader_kind onnx_kind_of(const onnx_op* op, const reader_wire* first_input) {
    onnx_handler* const handler = op->handler;
    if (handler == onnx_optional) return READER_OPTIONAL;
    if (handler == onnx_identity && first_input) return first_input->kind;
    if (handler == onnx_optional_element && first_input && first_input->kind == READER_SEQUENCE) {
        return READER_SEQUENCE;
    }
    const bool makes_one = handler == onnx_sequence_construct || handler == onnx_sequence_insert ||
                           handler == onnx_sequence_erase || handler == onnx_split_to_sequence;
    return makes_one ? READER_SEQUENCE : READER_TENSOR;
}

void onnx_pack(onnx_schedule* s, reader_wire* sequence) {
    static const onnx_op pack = {"", onnx_pack_sequence, ONNX_PART};
    if (sequence->table) return;
    reader_region* current = s->base.region;
    s->base.region = sequence->region;
    reader_wire** parts = onnx_add_part(s, &pack, 0, ONNX_WIRES(sequence), 2);
    s->base.region = current;
    sequence->elements = parts[0];
    sequence->table = parts[1];
}

static reader_wire* new_sequence(onnx_schedule* s, reader_wire* elements, reader_wire* table) {
    reader_wire* sequence = reader_new_wire(&s->base, onnx_node_name(s->node));
    sequence->kind = READER_SEQUENCE;
    sequence->elements = elements;
    sequence->table = table;
    return sequence;
}

static reader_wire* length_of(onnx_schedule* s, const reader_wire* sequence, bool as_flag) {
    static const onnx_op length = {"", onnx_packed_length, ONNX_PART, .reads_only_shapes = true};
    return *onnx_add_part(s, &length, as_flag, ONNX_WIRES(sequence->table), 1);
}

/// Without a `position`, the last.
static reader_wire* item_at(onnx_schedule* s, const reader_wire* sequence, reader_wire* position) {
    static const onnx_op row = {"", onnx_packed_row, ONNX_PART};
    static const onnx_op item = {"", onnx_packed_item, ONNX_PART, .value_inputs = 1};
    reader_wire* found = *onnx_add_part(s, &row, 0, ONNX_WIRES(sequence->table, position), 1);
    return *onnx_add_part(s, &item, 0, ONNX_WIRES(found, sequence->elements), 1);
}

static reader_wire* join(onnx_schedule* s, const reader_wire* sequence) {
    static const onnx_op none = {"", onnx_no_rows, ONNX_PART};
    static const onnx_op rows = {"", onnx_rows_to_join, ONNX_PART};
    static const onnx_op joined = {"", onnx_joined_rows, ONNX_PART};
    onnx_loop loop = onnx_start_loop(s, length_of(s, sequence, false), NULL);
    reader_wire* all = onnx_loop_result(s, &loop, *onnx_add_part(s, &none, -1, 0, NULL, 1));
    onnx_enter_loop(s, &loop);
    reader_wire* item = item_at(s, sequence, loop.turn);
    onnx_leave_loop(s, &loop, NULL, 0, onnx_add_part(s, &rows, 0, ONNX_WIRES(item), 1));
    return *onnx_add_part(s, &joined, 0, ONNX_WIRES(all, sequence->table), 1);
}

/// Whether the node's own handler can work on input 0, as a list of tensors.
static bool is_listed(onnx_schedule* s, const onnx_op* op, reader_wire** inputs) {
    const uint32_t count = (uint32_t)s->node->n_input;
    for (uint32_t index = 1; index < count && index < 3; index++) {
        const bool is_position = inputs[index] && (op->value_inputs >> index & 1);
        if (is_position && inputs[index]->origin > READER_FROM_SHAPES) return false;
    }
    return inputs[0]->step &&
           reader_is_at_hand(&s->base, inputs[0],
                             reader_stage_for(&s->base, op->value_inputs, count, inputs));
}

static reader_wire* read_packed(onnx_schedule* s, onnx_handler* handler, reader_wire** inputs) {
    static const onnx_op insert = {"", onnx_packed_insert, ONNX_PART};
    static const onnx_op erase = {"", onnx_packed_erase, ONNX_PART};
    static const onnx_op present = {"", onnx_has_element, ONNX_PART};
    reader_wire* list = inputs[0];
    if (handler == onnx_has_element && list->kind == READER_SEQUENCE) {
        return *onnx_add_part(s, &present, 0, ONNX_WIRES(list->table), 1);
    }
    if (handler == onnx_has_element) return length_of(s, list, true);
    if (handler == onnx_identity) return list;
    if (handler == onnx_optional_element) {
        return list->kind == READER_SEQUENCE ? list : item_at(s, list, NULL);
    }
    if (list->kind != READER_SEQUENCE) return NULL;
    if (handler == onnx_sequence_length) return length_of(s, list, false);
    if (handler == onnx_sequence_at) return item_at(s, list, inputs[1]);
    if (handler == onnx_concat_from_sequence) return join(s, list);
    if (handler == onnx_sequence_erase) {
        return new_sequence(s, list->elements,
                            *onnx_add_part(s, &erase, 0, ONNX_WIRES(list->table, inputs[1]), 1));
    }
    if (handler != onnx_sequence_insert) return NULL;
    reader_wire** parts = onnx_add_part(
        s, &insert, 0, ONNX_WIRES(list->table, inputs[1], inputs[2], list->elements), 2);
    return new_sequence(s, parts[0], parts[1]);
}

bool onnx_walk_packed(onnx_schedule* s, const onnx_op* op, reader_wire** inputs,
                      reader_wire** outputs) {
    for (uint32_t index = op ? 1 : 0; index < s->node->n_input; index++) {
        if (inputs[index] && inputs[index]->kind != READER_TENSOR) {
            onnx_abandon(s, TN_UNSUPPORTED, "input %u has the unsupported type sequence", index);
        }
    }
    if (!op || !inputs[0] || inputs[0]->kind == READER_TENSOR || is_listed(s, op, inputs))
        return false;
    if (s->base.trial) {
        s->base.trial->has_failed = true;
        return true;
    }
    s->base.has_stages = true;
    onnx_pack(s, inputs[0]);
    outputs[0] = read_packed(s, op->handler, inputs);
    if (!outputs[0]) onnx_abandon(s, TN_UNSUPPORTED, "input 0 has the unsupported type sequence");
    if (s->node->n_output > 1) onnx_abandon(s, TN_INVALID, "it has more than one output");
    return true;
}
