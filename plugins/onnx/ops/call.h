/// One ONNX node while it is turned into Tenon's: its operands, its attributes and its errors.
///
/// Errors are sticky, as the builder's are. After one, a getter returns a harmless value, so check
/// `onnx_ok` or `onnx_require` before dividing by a value or indexing with it.
#ifndef TENON_ONNX_CALL_H
#define TENON_ONNX_CALL_H

#include <tenon/build_ops.h>
#include <tenon/sizes.h>

#include "op.h"
#include "scope.h"

/// A clamp with real bounds.
typedef struct onnx_bounds {
    bool given;
    float min;
    float max;
} onnx_bounds;

typedef struct onnx_sequence {
    const tn_tensor* const* items;  ///< Not NULL, even if it is empty.
    int64_t count;
    bool is_optional;  ///< It has one item, or none.
} onnx_sequence;

/// `inputs`, `producers` and `outputs` have at least this many entries, NULL where absent.
#define ONNX_FIXED_OPERANDS 10

struct onnx_call {
    tn_builder* builder;
    onnx_scope* scope;
    const Onnx__NodeProto* node;
    const onnx_op* op;  ///< NULL for a function or a custom op.
    int64_t opset;
    uint32_t input_count;
    uint32_t output_count;
    const tn_tensor** inputs;
    const onnx_call** producers;
    const Onnx__TensorProto** initializers;  ///< Of the inputs that are initializers.
    const tn_tensor** outputs;
    /// The inputs as they were before halves were widened.
    const tn_tensor** declared;
    /// The TensorProto.DataType of the last input that was unpacked to bytes, or 0.
    int32_t packed_type;
    /// Left by an op for a float output that need not have the type of its first float input.
    tn_dtype output_types[ONNX_FIXED_OPERANDS];
    /// Set when the op is run on quantized inputs: the type and quantization of its result.
    const tn_tensor* result_type;
    /// With `result_type`: the model defines the op on floats, so the integers must not overflow.
    bool replaces_floats;
    /// With `result_type`, a clamp to fuse. A Relu or Clip leaves its own bounds here.
    onnx_bounds bounds;
    /// Left by an op that quantizes or dequantizes: the integers, with their quantization attached.
    const tn_tensor* quantized;
    onnx_sequence sequence;  ///< Left by an op whose result is one, in place of a tensor.
};

/// A list of integers, from an attribute or a tensor.
typedef struct onnx_ints {
    bool given;
    size_t count;
    const int64_t* at;
} onnx_ints;

typedef struct onnx_floats {
    size_t count;
    const float* at;
} onnx_floats;

static inline bool onnx_ok(const onnx_call* call) {
    return call->builder->status == TN_OK;
}

/// Records an error that names the op, and returns NULL.
TN_PRINTF(3)
const tn_tensor* onnx_fail(const onnx_call* call, tn_status status, const char* format, ...);
/// Fails for what ONNX allows but this reader does not do.
#define onnx_refuse(call, ...) onnx_fail((call), TN_UNSUPPORTED, __VA_ARGS__)
/// Fails as invalid unless `condition` holds. True if it does and nothing has failed before.
#define onnx_require(call, condition, ...) \
    ((condition) ? onnx_ok(call) : (onnx_fail((call), TN_INVALID, __VA_ARGS__), false))

/// A zeroed array that lives until the graph is emitted; NULL, with an error, on failure.
void* onnx_scratch(const onnx_call* call, size_t count, size_t size);

/// Gives `call` arrays of its own for `input_count` inputs and its outputs, all NULL. False on
/// failure.
bool onnx_renew_operands(onnx_call* call, uint32_t input_count);

/// Turns the sizes of the call's inputs into numbers, unless its op takes symbols.
void onnx_guard_inputs(const onnx_call* call);

/// As `onnx_require`, that input `index` is there, and is a tensor.
bool onnx_require_input(const onnx_call* call, uint32_t index);
/// Whether the node names its output `index`.
bool onnx_wants(const onnx_call* call, uint32_t index);

/// Follows an attribute of a function's body to the value that the caller gave; NULL if none did.
const Onnx__AttributeProto* onnx_resolve(const onnx_call* call,
                                         const Onnx__AttributeProto* attribute);
/// The attribute `name`, or NULL. It is an error if it has another type.
const Onnx__AttributeProto* onnx_attribute(const onnx_call* call, const char* name,
                                           Onnx__AttributeProto__AttributeType type);
#define ONNX_ATTRIBUTE(TYPE) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##TYPE

int64_t onnx_int(const onnx_call* call, const char* name, int64_t fallback);
/// An attribute that must be there, and must lie from 1 to INT32_MAX. It gives 1 on failure.
int32_t onnx_positive(const onnx_call* call, const char* name);
float onnx_float(const onnx_call* call, const char* name, float fallback);
onnx_ints onnx_int_list(const onnx_call* call, const char* name);
/// The position of a string attribute among `words`, which have spaces between; 0 if it is absent.
int32_t onnx_choice(const onnx_call* call, const char* name, const char* words);
/// The type that an attribute names.
tn_dtype onnx_type(const onnx_call* call, const char* name, tn_dtype fallback);

/// The elements of `tensor`, which may be NULL, and must be known at specialisation. Its shape
/// and its elements are guarded.
onnx_ints onnx_ints_of(const onnx_call* call, const tn_tensor* tensor);
onnx_floats onnx_floats_of(const onnx_call* call, const tn_tensor* tensor);
/// The one element of `tensor`, likewise.
int64_t onnx_int_of(const onnx_call* call, const tn_tensor* tensor);
double onnx_float_of(const onnx_call* call, const tn_tensor* tensor);
/// A list that older opsets give as the attribute `name`, and newer ones as input `index`.
onnx_ints onnx_int_operand(const onnx_call* call, const char* name, uint32_t index);
/// The same three for sizes, which stay symbolic.
onnx_ints onnx_sizes_of(const onnx_call* call, const tn_tensor* tensor);
tn_size onnx_size_of(const onnx_call* call, const tn_tensor* tensor);
onnx_ints onnx_size_operand(const onnx_call* call, const char* name, uint32_t index);

/// `axis` counted from the front, where a negative one counts from the back; 0 on failure.
uint32_t onnx_axis(const onnx_call* call, int64_t axis, uint32_t rank);
/// A bit for each of `axes`.
uint32_t onnx_axis_bits(const onnx_call* call, onnx_ints axes, uint32_t rank);
/// The same, where no axis may be named twice.
uint32_t onnx_axis_set(const onnx_call* call, onnx_ints axes, uint32_t rank);
/// As `onnx_require`, that `x` has a rank from `min` to `max`.
bool onnx_require_rank(const onnx_call* call, const tn_tensor* x, uint32_t min, uint32_t max);

/// The node that computes the op's result: on quantized inputs, with the call's bounds and ONNX's
/// rounding. `onnx_build` adds it, with the call's result type.
tn_node onnx_node_of(const onnx_call* call, tn_op op, const void* desc, uint32_t input_count,
                     const tn_tensor* const* inputs);
const tn_tensor* onnx_build(const onnx_call* call, tn_op op, const void* desc, uint32_t input_count,
                            const tn_tensor* const* inputs);

#endif
