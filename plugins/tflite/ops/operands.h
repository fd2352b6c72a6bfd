/// What the ops share: their operands, results and fused activations.
#ifndef TFLITE_OPERANDS_H
#define TFLITE_OPERANDS_H

#include "axes.h"
#include "values.h"

/// For `tfl_input_ints`.
#define TFL_ANY_COUNT (-1)
/// For `tfl_weights_for`.
#define TFL_ANY_RANK UINT32_MAX

bool tfl_has_input(const tfl_op* op, uint32_t index);
tfl_value tfl_input_value(tfl_op* op, uint32_t index);
const tn_tensor* tfl_input(tfl_op* op, uint32_t index);
/// The file's entry for the input's tensor, which has no fields if the input is absent.
fb_table tfl_input_entry(const tfl_op* op, uint32_t index);
/// NULL if the input is absent.
const tn_tensor* tfl_optional_input(tfl_op* op, uint32_t index);
/// An input that must have this rank.
const tn_tensor* tfl_ranked_input(tfl_op* op, uint32_t index, uint32_t rank);
/// All the inputs, relabelled as `type` unless it is NULL. NULL on failure.
const tn_tensor** tfl_all_inputs(tfl_op* op, const tn_tensor* type);

/// The `count` elements of an integer input, saturated to 32 bits. There are none on failure.
/// They are numbers, so the graph holds only for them.
tfl_ints tfl_input_ints(tfl_op* op, uint32_t index, int64_t count);
/// The one element of an integer input; 0 on failure.
int64_t tfl_input_int(tfl_op* op, uint32_t index);
/// As those two, but elements that were computed from shapes stay symbolic.
tfl_ints tfl_input_sizes(tfl_op* op, uint32_t index, int64_t count);
tn_size tfl_input_size(tfl_op* op, uint32_t index);
/// `type` with the shape, which may be symbolic, that an integer input holds.
tn_tensor tfl_input_shape(tfl_op* op, uint32_t index, const tn_tensor* type);
/// The count that the first of the op's halves has found; 0 on failure.
tn_size tfl_counted(tfl_op* op);
/// An axis of `rank` axes, which may count from the end; 0 on failure.
int32_t tfl_axis(tfl_op* op, int64_t axis, uint32_t rank);
/// The axes that an integer input holds, as bits.
uint32_t tfl_input_axes(tfl_op* op, uint32_t index, uint32_t rank);

fb_table tfl_output_entry(tfl_op* op, uint32_t index);
tn_tensor tfl_output_type(tfl_op* op, uint32_t index);
void tfl_set_output_value(tfl_op* op, uint32_t index, tfl_value value);
void tfl_set_output(tfl_op* op, uint32_t index, const tn_tensor* tensor);
/// Adds a node of one input, with the type that the op's first output declares.
const tn_tensor* tfl_simple_result(tfl_op* op, tn_op kind, const void* desc, const tn_tensor* x);

/// With a guard.
bool tfl_is_single(tn_builder* builder, const tn_tensor* x);

/// The one ReLU that is no fused activation.
enum { TFL_RELU_0_TO_1 = -1 };
/// Gives `node` the clamp of a TFL_ACTIVATION_RELU value, or of TFL_RELU_0_TO_1.
void tfl_set_relu(int32_t relu, tn_node* node);
/// Gives `node` the clamp of the fused activation in the options' `field`. TANH and SIGN_BIT have
/// none, so they do nothing, as in TFLite's kernels that only clamp.
void tfl_fuse_activation(tfl_op* op, int field, tn_node* node);

/// `x`, with a node that fails the run where it breaks a TN_CHECK_ rule.
const tn_tensor* tfl_checked(tn_builder* builder, int32_t kind, const tn_tensor* x);
/// `a` where it is larger, or else smaller, than `b`, and `b` elsewhere. That is how TFLite takes a
/// maximum or a minimum, so a NaN in `a` is passed over.
const tn_tensor* tfl_extreme(tn_builder* builder, bool largest, const tn_tensor* a,
                             const tn_tensor* b);

/// `x`, with a scale of 1 if it is a narrow integer without one.
const tn_tensor* tfl_as_quantized(tn_builder* builder, const tn_tensor* x);
/// The i32 distance of `x`'s elements from its zero point.
const tn_tensor* tfl_centred(tn_builder* builder, const tn_tensor* x);
/// `x` scaled in fixed point to `type`.
const tn_tensor* tfl_rescale(tn_builder* builder, const tn_tensor* x, double multiplier,
                             const tn_tensor* type);
/// The real values of `x`, as f32.
const tn_tensor* tfl_real(tn_builder* builder, const tn_tensor* x);
/// Dynamic-range `weights` from input `index`. They are symmetric i8, which early converters
/// labelled as UINT8.
const tn_tensor* tfl_symmetric(tfl_op* op, uint32_t index, const tn_tensor* weights);
/// Input `index` as the weights of an op on `x`: as they are beside integers, and as floats beside
/// floats.
const tn_tensor* tfl_weights_for(tfl_op* op, const tn_tensor* x, uint32_t index, uint32_t rank);
/// The same for any rank; NULL if the input is absent.
const tn_tensor* tfl_optional_weights(tfl_op* op, const tn_tensor* x, uint32_t index);

#endif
