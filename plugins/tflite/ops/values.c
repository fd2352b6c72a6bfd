#include "values.h"

#include "axes.h"
#include "blocks.h"
#include "weights.h"

const tn_tensor* tfl_relabel(tn_builder* builder, const tn_tensor* x, const tn_tensor* type) {
    const bool per_channel = x->channel_scales || type->channel_scales;
    const bool same =
        x->dtype == type->dtype && x->scale == type->scale && x->zero_point == type->zero_point;
    return same && !per_channel ? x : tn_build_relabel(builder, x, type);
}

const tn_tensor* tfl_filled(tn_builder* builder, const tn_tensor* type, double raw) {
    const tn_tensor* element =
        tfl_relabel(builder, tn_build_scalar(builder, type->dtype, raw), type);
    return tn_build_broadcast(builder, element, type->rank, type->dims);
}

tn_tensor tfl_declared_type(tfl_emitter* emitter, const tfl_frame* frame, int64_t index) {
    const fb_table tensor = fb_table_at(frame->subgraph.tensors, index);
    tn_tensor type;
    tn_message why;
    const tn_status status = tfl_tensor_type(tensor, &type, &why);
    if (status != TN_OK) return *tfl_fail(emitter, status, "%s", why.text);
    tfl_read_channel_quantization(emitter, tensor, &type);
    return type;
}

tfl_variable* tfl_find_variable(tfl_emitter* emitter, const char* scope, const char* name) {
    const size_t bytes = strlen(scope) + strlen(name) + sizeof "/";
    char* full_name = tfl_allocate(emitter, (int64_t)bytes, 1);
    if (!full_name) return NULL;
    snprintf(full_name, bytes, "%s/%s", scope, name);
    for (tfl_variable* each = emitter->variables; each; each = each->next) {
        if (strcmp(each->name, full_name) == 0) return each;
    }
    if (++emitter->variable_count > TFL_MAX_VARIABLES) {
        tfl_fail(emitter, TN_UNSUPPORTED, "the model has more than %d variables",
                 TFL_MAX_VARIABLES);
    }
    tfl_variable* added = tfl_allocate(emitter, 1, sizeof *added);
    if (!added) return NULL;
    *added = (tfl_variable){.next = emitter->variables, .name = full_name};
    emitter->variables = added;
    return added;
}

/// Makes the state of a variable that has an initial value, when a run first touches it.
static void begin_state(tfl_emitter* emitter, tfl_variable* variable) {
    if (variable->current || !variable->initial) return;
    tn_builder* builder = emitter->builder;
    if (!variable->state)
        variable->state = builder->state(builder, variable->name, variable->initial);
    variable->current = variable->state;
}

const tn_tensor* tfl_read(tfl_emitter* emitter, tfl_value value) {
    if (value.tensor) return value.tensor;
    if (!value.variable) return tfl_fail(emitter, TN_INVALID, "a tensor has no value");
    if (!emitter->initialising) begin_state(emitter, value.variable);
    const tn_tensor* latest =
        emitter->initialising ? value.variable->initial : value.variable->current;
    if (latest) return latest;
    return tfl_fail(emitter, TN_INVALID, "variable \"%s\" is read before it has a value",
                    value.variable->name);
}

void tfl_start_at_zero(tfl_emitter* emitter, tfl_variable* variable, const tn_tensor* type) {
    if (variable->initial || variable->current || emitter->initialising) return;
    tn_tensor fixed = *type;
    for (uint32_t axis = 0; axis < fixed.rank; axis++) {
        fixed.dims[axis] = emitter->builder->guard(emitter->builder, fixed.dims[axis]);
    }
    variable->initial = tfl_filled(emitter->builder, &fixed, fixed.zero_point);
}

void tfl_assign(tfl_emitter* emitter, tfl_variable* variable, const tn_tensor* tensor) {
    if (emitter->initialising) {
        variable->initial = tensor;
        return;
    }
    begin_state(emitter, variable);
    variable->current = tensor;
}

void tfl_keep(tfl_emitter* emitter, const tfl_variable* variable) {
    if (!variable->state || variable->current == variable->state) return;
    emitter->builder->update_state(emitter->builder, variable->state, variable->current);
}

static tfl_variable* variable_tensor(tfl_emitter* emitter, const tfl_frame* frame, int64_t index) {
    const tn_tensor type = tfl_declared_type(emitter, frame, index);
    // Names need not be unique.
    char scope[48];
    snprintf(scope, sizeof scope, "%u:%lld", frame->index, (long long)index);
    tfl_variable* variable = tfl_find_variable(emitter, scope, type.name ? type.name : "");
    // TFLite resets only i8 to its zero point.
    const int32_t raw = type.dtype == TN_I8 ? type.zero_point : 0;
    if (variable) variable->initial = tfl_filled(emitter->builder, &type, raw);
    return variable;
}

tfl_value tfl_load(tfl_emitter* emitter, tfl_frame* frame, int64_t index) {
    const fb_table tensor = fb_table_at(frame->subgraph.tensors, index);
    if (!tfl_is_sound(emitter)) return (tfl_value){0};
    tfl_value* value = &frame->values[index];
    if (value->tensor || value->variable) return *value;
    if (fb_byte(tensor, TENSOR_IS_VARIABLE)) {
        value->variable = variable_tensor(emitter, frame, index);
    } else {
        const tn_tensor type = tfl_declared_type(emitter, frame, index);
        const tn_tensor* constant = tfl_emit_constant(emitter, tensor, &type);
        if (constant) *value = tfl_constant_value(emitter, frame, tensor, &type, constant);
    }
    return *value;
}

/// `x`, whose elements take a byte each, saturated to what `bits` bits hold.
static const tn_tensor* saturate_to_bits(tn_builder* builder, const tn_tensor* x, int bits) {
    const int lowest = x->dtype == TN_I8 ? -(1 << (bits - 1)) : 0;
    const int highest = lowest + (1 << bits) - 1;
    return tn_build_clamp(builder, reader_raw(builder, x), (float)lowest, (float)highest);
}

void tfl_store(tfl_emitter* emitter, tfl_frame* frame, int64_t index, tfl_value value) {
    const fb_table tensor = fb_table_at(frame->subgraph.tensors, index);
    if (!tfl_is_sound(emitter)) return;
    if (fb_byte(tensor, TENSOR_TYPE) == TFL_TYPE_RESOURCE) {
        if (!value.variable) tfl_fail(emitter, TN_INVALID, "a resource tensor gets no variable");
        frame->values[index] = value;
        return;
    }
    const tn_tensor type = tfl_declared_type(emitter, frame, index);
    if (tfl_is_blockwise(tensor)) {
        if (!value.blocks) {
            tfl_fail(emitter, TN_UNSUPPORTED, "tensor \"%s\" is blockwise, but is no constant",
                     type.name ? type.name : "");
        }
        frame->values[index] = value;
        return;
    }
    const tn_tensor* result = tfl_read(emitter, value);
    if (result->dtype != type.dtype) {
        tfl_fail(emitter, TN_UNSUPPORTED, "tensor \"%s\" is declared as %s, but is given %s",
                 type.name ? type.name : "", tn_dtype_name(type.dtype),
                 tn_dtype_name(result->dtype));
    }
    const int bits = tfl_packed_bits(tensor);
    if (bits) result = saturate_to_bits(emitter->builder, result, bits);
    result = tfl_relabel(emitter->builder, result, &type);
    if (fb_byte(tensor, TENSOR_IS_VARIABLE)) {
        tfl_variable* variable = tfl_load(emitter, frame, index).variable;
        if (variable) tfl_assign(emitter, variable, result);
    } else {
        frame->values[index] =
            (tfl_value){.tensor = result, .blocks = result->dtype == TN_F32 ? value.blocks : NULL};
    }
}
