// The ops that draw random numbers.
#include "random.h"

#include "handlers.h"

/// A function's body, and an unrolled loop's, emit one node several times. NULL on failure.
static const tn_tensor** counter_of(const onnx_call* call, const char* name) {
    onnx_emitter* emitter = call->scope->emitter;
    const tn_tensor** counter = onnx_names_find(&emitter->counters, name);
    if (counter) return counter;
    counter = onnx_scratch(call, READER_COUNTER_PARTS, sizeof *counter);
    if (counter && !onnx_names_set(&emitter->counters, &emitter->scratch, name, (void*)counter)) {
        onnx_fail(call, TN_NO_MEMORY, "out of memory");
    }
    return counter;
}

static const tn_tensor* next_key(const onnx_call* call) {
    const char* name = onnx_node_name(call->node);
    const tn_tensor** counter = counter_of(call, name);
    if (!counter) return tn_build_scalar(call->builder, TN_I64, 0);
    uint64_t seed = call->builder->seed;
    // Only Dropout's seed is an integer.
    if (call->op->handler == onnx_dropout) {
        seed = (uint64_t)onnx_int(call, "seed", (int64_t)seed);
    } else if (onnx_attribute(call, "seed", ONNX_ATTRIBUTE(FLOAT))) {
        const double given = onnx_float(call, "seed", 0);
        memcpy(&seed, &given, sizeof seed);
    }
    return reader_random_key(call->builder, name, seed, counter);
}

/// Numbers from 0 to 1, to be compared with the floats `x`.
static const tn_tensor* draw_for(const onnx_call* call, const tn_tensor* x) {
    const tn_tensor* draws =
        reader_random(call->builder, next_key(call), TN_RANDOM_UNIFORM, x->rank, x->dims);
    return tn_build_cast(call->builder, draws, x->dtype);
}

const tn_tensor* onnx_random(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* model = call->inputs[0];
    const onnx_ints given = onnx_int_list(call, "shape");
    const tn_dtype dtype = onnx_type(call, "dtype", model ? model->dtype : TN_F32);
    if (!onnx_require(call, model || given.given, "attribute \"shape\" is missing") ||
        !onnx_require(call, tn_dtype_is_float(dtype), "it gives floats, and not %s",
                      tn_dtype_name(dtype))) {
        return NULL;
    }
    const tn_shape_desc shape =
        model ? tn_shape_desc_of(model->rank, model->dims) : onnx_shape_of(call, given);
    const bool is_normal = call->op->variant == TN_RANDOM_NORMAL;
    const double offset = onnx_float(call, is_normal ? "mean" : "low", 0);
    const double scale =
        is_normal ? onnx_float(call, "scale", 1) : onnx_float(call, "high", 1) - offset;
    const tn_tensor* y =
        reader_random(builder, next_key(call), call->op->variant, shape.rank, shape.dims);
    if (dtype == TN_F64) y = tn_build_cast(builder, y, dtype);
    if (scale != 1) y = tn_build_binary_scalar(builder, TN_BINARY_MUL, y, scale);
    if (offset != 0) y = tn_build_binary_scalar(builder, TN_BINARY_ADD, y, offset);
    return tn_build_cast(builder, y, dtype);
}

const tn_tensor* onnx_bernoulli(onnx_call* call) {
    const tn_tensor* chances = onnx_as_real(call, onnx_widen(call, call->inputs[0]));
    const tn_tensor* hits =
        tn_build_compare(call->builder, TN_COMPARE_LESS, draw_for(call, chances), chances);
    return tn_build_cast(call->builder, hits, onnx_type(call, "dtype", call->inputs[0]->dtype));
}

const tn_tensor* onnx_multinomial(onnx_call* call) {
    const int64_t samples = onnx_int(call, "sample_size", 1);
    if (!onnx_require_rank(call, call->inputs[0], 2, 2) ||
        !onnx_require_range(call, "the number of classes", call->inputs[0]->dims[1], 1) ||
        !onnx_require_size(call, "attribute \"sample_size\"", samples, 1)) {
        return NULL;
    }
    const tn_tensor* classes =
        reader_multinomial(call->builder, next_key(call), call->inputs[0], samples);
    return tn_build_cast(call->builder, classes, onnx_type(call, "dtype", TN_I32));
}

/// Outside training the ratio counts as 0, which keeps every element as it is.
static const tn_tensor* drop_elements(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = onnx_widen(call, call->inputs[0]);
    const tn_tensor* zero = tn_build_scalar(builder, x->dtype, 0);
    const tn_tensor* ratio =
        call->inputs[1] ? tn_build_cast(builder, onnx_as_scalar(call, call->inputs[1]), x->dtype)
                        : tn_build_scalar(builder, x->dtype, 0.5);
    ratio = tn_build_select(builder, onnx_as_scalar(call, call->inputs[2]), ratio, zero);
    const tn_tensor* kept =
        tn_build_compare(builder, TN_COMPARE_GREATER_EQUAL, draw_for(call, x), ratio);
    const tn_tensor* share =
        tn_build_binary(builder, TN_BINARY_SUB, tn_build_scalar(builder, x->dtype, 1), ratio);
    call->outputs[1] = kept;
    x = tn_build_select(builder, kept, tn_build_binary(builder, TN_BINARY_DIV, x, share), zero);
    return tn_build_cast(builder, x, call->inputs[0]->dtype);
}

const tn_tensor* onnx_dropout(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* training = call->inputs[2];
    if (call->opset < 7) return onnx_refuse(call, "opsets before 7 are not supported");
    if (training && (!training->data || onnx_int_of(call, training))) return drop_elements(call);
    if (onnx_wants(call, 1)) {
        // The mask means nothing outside training before opset 12, and ONNX Runtime clears it.
        const tn_dtype dtype = call->opset < 10 ? x->dtype : TN_BOOL;
        call->outputs[1] = onnx_filled(call, dtype, call->opset >= 12, x->rank, x->dims);
    }
    return x;
}
