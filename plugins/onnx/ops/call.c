#include "call.h"

#include "format/tensor_data.h"

const tn_tensor* onnx_fail(const onnx_call* call, tn_status status, const char* format, ...) {
    tn_message problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    onnx_op_name name;
    tn_build_fail(call->builder, status, "%s: %s", onnx_op_name_of(call->node, &name),
                  problem.text);
    return NULL;
}

void* onnx_scratch(const onnx_call* call, size_t count, size_t size) {
    return onnx_emitter_allocate(call->scope->emitter, count, size);
}

static size_t room_for(uint32_t count) {
    return count > ONNX_FIXED_OPERANDS ? count : ONNX_FIXED_OPERANDS;
}

bool onnx_renew_operands(onnx_call* call, uint32_t input_count) {
    call->input_count = input_count;
    call->inputs = onnx_scratch(call, room_for(input_count), sizeof *call->inputs);
    call->producers = onnx_scratch(call, room_for(input_count), sizeof *call->producers);
    call->initializers = onnx_scratch(call, room_for(input_count), sizeof *call->initializers);
    call->outputs = onnx_scratch(call, room_for(call->output_count), sizeof *call->outputs);
    return call->inputs && call->producers && call->initializers && call->outputs;
}

void onnx_guard_inputs(const onnx_call* call) {
    for (uint32_t index = 0; index < call->input_count && !call->op->takes_symbols; index++) {
        if (call->inputs[index]) call->builder->guard_tensor(call->builder, call->inputs[index]);
    }
}

bool onnx_require_input(const onnx_call* call, uint32_t index) {
    if (!call->inputs[index] && call->producers[index]) {
        onnx_refuse(call, "input %u has the unsupported type sequence", index);
    }
    return onnx_require(call, call->inputs[index], "input %u is missing", index);
}

bool onnx_wants(const onnx_call* call, uint32_t index) {
    return index < call->node->n_output && *call->node->output[index];
}

const Onnx__AttributeProto* onnx_resolve(const onnx_call* call,
                                         const Onnx__AttributeProto* attribute) {
    if (!attribute || !*onnx_text(attribute->ref_attr_name)) return attribute;
    const onnx_call* caller = call->scope->caller;
    if (!onnx_require(call, caller, "attribute \"%s\" refers to that of a function, outside any",
                      onnx_text(attribute->name))) {
        return NULL;
    }
    const char* name = attribute->ref_attr_name;
    const Onnx__AttributeProto* given = onnx_resolve(
        caller, onnx_attribute_among(caller->node->attribute, caller->node->n_attribute, name));
    const Onnx__FunctionProto* function = call->scope->function->proto;
    return given
               ? given
               : onnx_attribute_among(function->attribute_proto, function->n_attribute_proto, name);
}

const Onnx__AttributeProto* onnx_attribute(const onnx_call* call, const char* name,
                                           Onnx__AttributeProto__AttributeType type) {
    const Onnx__AttributeProto* attribute = onnx_resolve(
        call, onnx_attribute_among(call->node->attribute, call->node->n_attribute, name));
    if (!attribute) return NULL;
    const bool sound = attribute->type == type &&
                       (type != ONNX_ATTRIBUTE(TENSOR) || attribute->t) &&
                       (type != ONNX_ATTRIBUTE(GRAPH) || attribute->g);
    return onnx_require(call, sound, "attribute \"%s\" has the wrong type", name) ? attribute
                                                                                  : NULL;
}

int64_t onnx_int(const onnx_call* call, const char* name, int64_t fallback) {
    const Onnx__AttributeProto* attribute = onnx_attribute(call, name, ONNX_ATTRIBUTE(INT));
    return attribute ? attribute->i : fallback;
}

int32_t onnx_positive(const onnx_call* call, const char* name) {
    const int64_t value = onnx_int(call, name, 0);
    const bool sound = value >= 1 && value <= INT32_MAX;
    return onnx_require(call, sound, "attribute \"%s\" must be given, and positive", name)
               ? (int32_t)value
               : 1;
}

float onnx_float(const onnx_call* call, const char* name, float fallback) {
    const Onnx__AttributeProto* attribute = onnx_attribute(call, name, ONNX_ATTRIBUTE(FLOAT));
    return attribute ? attribute->f : fallback;
}

onnx_ints onnx_int_list(const onnx_call* call, const char* name) {
    const Onnx__AttributeProto* attribute = onnx_attribute(call, name, ONNX_ATTRIBUTE(INTS));
    return attribute ? (onnx_ints){true, attribute->n_ints, attribute->ints} : (onnx_ints){0};
}

int32_t onnx_choice(const onnx_call* call, const char* name, const char* words) {
    const Onnx__AttributeProto* attribute = onnx_attribute(call, name, ONNX_ATTRIBUTE(STRING));
    if (!attribute || attribute->s.len == 0) return 0;
    const char* word = (const char*)attribute->s.data;
    const int32_t position = onnx_word_position(words, word, attribute->s.len);
    if (position >= 0) return position;
    onnx_refuse(call, "attribute \"%s\" is \"%.*s\", which is not supported; these are: %s", name,
                (int)attribute->s.len, word, words);
    return 0;
}

tn_dtype onnx_type(const onnx_call* call, const char* name, tn_dtype fallback) {
    const int64_t data_type = onnx_int(call, name, 0);
    if (data_type == 0) return fallback;
    if (onnx_dtype(data_type)) return onnx_dtype(data_type);
    onnx_refuse(call, "attribute \"%s\" names the unsupported type %s", name,
                onnx_type_name(data_type));
    return fallback;
}

static const void* elements_as(const onnx_call* call, const tn_tensor* tensor, tn_dtype dtype) {
    if (!tensor) return NULL;
    call->builder->guard_tensor(call->builder, tensor);
    if (!onnx_ok(call) || tn_tensor_count(tensor) == 0) return NULL;
    return call->builder->value(call->builder, tn_build_cast(call->builder, tensor, dtype));
}

onnx_ints onnx_ints_of(const onnx_call* call, const tn_tensor* tensor) {
    const int64_t* elements = elements_as(call, tensor, TN_I64);
    return (onnx_ints){tensor != NULL, elements ? (size_t)tn_tensor_count(tensor) : 0, elements};
}

onnx_floats onnx_floats_of(const onnx_call* call, const tn_tensor* tensor) {
    const float* elements = elements_as(call, tensor, TN_F32);
    return (onnx_floats){elements ? (size_t)tn_tensor_count(tensor) : 0, elements};
}

static bool require_one(const onnx_call* call, size_t count) {
    return onnx_require(call, count == 1, "an operand has %zu elements where one is needed", count);
}

int64_t onnx_int_of(const onnx_call* call, const tn_tensor* tensor) {
    const onnx_ints list = onnx_ints_of(call, tensor);
    return require_one(call, list.count) ? list.at[0] : 0;
}

double onnx_float_of(const onnx_call* call, const tn_tensor* tensor) {
    if (tensor && tensor->dtype == TN_F64 &&
        tn_size_equals(call->builder, tn_size_of(call->builder, tensor), 1)) {
        const double* element = elements_as(call, tensor, TN_F64);
        return element ? *element : 0;
    }
    const onnx_floats list = onnx_floats_of(call, tensor);
    return require_one(call, list.count) ? list.at[0] : 0;
}

onnx_ints onnx_int_operand(const onnx_call* call, const char* name, uint32_t index) {
    return call->inputs[index] ? onnx_ints_of(call, call->inputs[index])
                               : onnx_int_list(call, name);
}

onnx_ints onnx_sizes_of(const onnx_call* call, const tn_tensor* tensor) {
    tn_builder* builder = call->builder;
    const int64_t count = tensor ? builder->guard(builder, tn_size_of(builder, tensor)) : 0;
    const tn_size* sizes =
        count ? builder->sizes(builder, tn_build_cast(builder, tensor, TN_I64)) : NULL;
    return (onnx_ints){tensor != NULL, sizes ? (size_t)count : 0, sizes};
}

tn_size onnx_size_of(const onnx_call* call, const tn_tensor* tensor) {
    const onnx_ints list = onnx_sizes_of(call, tensor);
    return require_one(call, list.count) ? list.at[0] : 0;
}

onnx_ints onnx_size_operand(const onnx_call* call, const char* name, uint32_t index) {
    if (call->inputs[index]) return onnx_sizes_of(call, call->inputs[index]);
    const onnx_ints list = onnx_int_list(call, name);
    if (!list.count) return list;
    // The builder checks that none of these numbers would be taken for a handle.
    const int64_t count = (int64_t)list.count;
    return onnx_sizes_of(call, tn_build_constant(call->builder, TN_I64, 1, &count, list.at));
}

uint32_t onnx_axis(const onnx_call* call, int64_t axis, uint32_t rank) {
    const bool inside = axis >= -(int64_t)rank && axis < (int64_t)rank;
    if (!onnx_require(call, inside, "there is no axis %lld in rank %u", (long long)axis, rank)) {
        return 0;
    }
    return (uint32_t)(axis < 0 ? axis + rank : axis);
}

uint32_t onnx_axis_bits(const onnx_call* call, onnx_ints axes, uint32_t rank) {
    uint32_t set = 0;
    for (size_t index = 0; index < axes.count; index++) {
        set |= 1U << onnx_axis(call, axes.at[index], rank);
    }
    return set;
}

uint32_t onnx_axis_set(const onnx_call* call, onnx_ints axes, uint32_t rank) {
    const uint32_t set = onnx_axis_bits(call, axes, rank);
    const bool distinct = (size_t)__builtin_popcount(set) == axes.count;
    return onnx_require(call, distinct, "an axis is named twice") ? set : 0;
}

bool onnx_require_rank(const onnx_call* call, const tn_tensor* x, uint32_t min, uint32_t max) {
    if (x->rank >= min && x->rank <= max) return onnx_ok(call);
    tn_tensor_text text;
    const char* bound = min == max ? "" : x->rank < min ? "at least " : "at most ";
    onnx_fail(call, TN_INVALID, "an operand is %s, where rank %s%u is needed",
              tn_tensor_describe(x, &text), bound, x->rank < min ? min : max);
    return false;
}

tn_node onnx_node_of(const onnx_call* call, tn_op op, const void* desc, uint32_t input_count,
                     const tn_tensor* const* inputs) {
    tn_node node = tn_node_of(op, desc, input_count, inputs);
    if (call->result_type) {
        node.rounding = TN_ROUNDING_FLOAT_EVEN;
        node.has_clamp = call->bounds.given;
        node.clamp_min = call->bounds.min;
        node.clamp_max = call->bounds.max;
    }
    return node;
}

const tn_tensor* onnx_build(const onnx_call* call, tn_op op, const void* desc, uint32_t input_count,
                            const tn_tensor* const* inputs) {
    const tn_node node = onnx_node_of(call, op, desc, input_count, inputs);
    return tn_build_node(call->builder, &node, call->result_type);
}
