#include "steps.h"

#include "format/tensor_data.h"
#include "ops/handlers.h"

void onnx_abandon(onnx_schedule* s, tn_status status, const char* format, ...) {
    tn_message problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    if (!s->node) reader_give_up(&s->base, tn_fail(s->base.why, status, "%s", problem.text));
    onnx_op_name name;
    reader_give_up(&s->base,
                   tn_fail(s->base.why, status, "node \"%.256s\": %s: %s", onnx_node_name(s->node),
                           onnx_op_name_of(s->node, &name), problem.text));
}

static bool is_arithmetic(const onnx_op* op) {
    static const char names[] =
        "Abs Add And Cast Ceil Clip Concat Div Equal Flatten Floor Gather Greater GreaterOrEqual "
        "Identity Less LessOrEqual Max Min Mod Mul Neg Not Or ReduceMax ReduceMin ReduceProd "
        "ReduceSum Reshape Slice Split Squeeze Sub Transpose Unsqueeze Where";
    return onnx_word_position(names, op->name, strlen(op->name)) >= 0;
}

static bool casts_to_float(const Onnx__NodeProto* node, const onnx_op* op) {
    for (size_t index = 0; op->handler == onnx_cast && index < node->n_attribute; index++) {
        const Onnx__AttributeProto* attribute = node->attribute[index];
        const bool is_type = strcmp(onnx_text(attribute->name), "to") == 0;
        if (is_type && tn_dtype_is_float(onnx_dtype(attribute->i))) return true;
    }
    return false;
}

static reader_traits traits_of(const Onnx__NodeProto* node, const onnx_op* op) {
    if (!op) return (reader_traits){0};
    return (reader_traits){.value_inputs = op->value_inputs,
                           .is_pure = !op->is_random,
                           .reads_only_shapes = op->reads_only_shapes,
                           .is_arithmetic = is_arithmetic(op),
                           .makes_floats = casts_to_float(node, op),
                           .stays_with_readers = op->handler == onnx_dequantize_linear};
}

reader_step* onnx_add_step(onnx_schedule* s, const onnx_op* op, uint32_t input_count,
                           reader_wire* const* inputs, uint32_t output_count) {
    onnx_work* work = reader_reserve(&s->base, 1, sizeof *work);
    *work = (onnx_work){s->node, s->frame};
    reader_step* step = reader_add_step(&s->base, onnx_node_name(s->node), traits_of(s->node, op),
                                        input_count, inputs, output_count);
    step->work = work;
    return step;
}

reader_wire** onnx_add_part(onnx_schedule* s, const onnx_op* op, int32_t variant,
                            uint32_t input_count, reader_wire* const* inputs,
                            uint32_t output_count) {
    onnx_op* own = reader_reserve(&s->base, 1, sizeof *own);
    *own = *op;
    own->variant = variant;
    reader_step* step = onnx_add_step(s, own, input_count, inputs, output_count);
    ((onnx_work*)step->work)->stand_in = own;
    return step->outputs;
}

uint32_t onnx_add_control(onnx_schedule* s, reader_control control) {
    control.name = onnx_node_name(s->node);
    return reader_add_control(&s->base, control);
}
