/// What the translations of nodes share: their operands, and how Tenon's types are held.
///
/// TOSA's integers are signed, so a u8 is held as an i8 that is 128 lower. That keeps its order,
/// and a quantized one only gets another zero point. TOSA 1.0 has no i64: it is held as i32, where
/// it is an index or its values are known to fit.
#ifndef TOSA_OPS_TRANSLATION_H
#define TOSA_OPS_TRANSLATION_H

#include <tenon/kit/tensor_map.h>

#include "ops/steps.h"

typedef struct tosa_translation {
    tosa_graph* graph;
    tn_tensor_map slots;
    tosa_value* values;  ///< By slot. NULL when a node is only checked.
    /// Whether all the indices that came from data so far lie inside their axes. Its type is 0 if
    /// there were none.
    tosa_value indices_fit;
} tosa_translation;

tn_dtype tosa_held_type(tn_dtype dtype);
/// A scalar has the shape [1].
tosa_shape tosa_shape_of(const tn_tensor* tensor);
/// What is added to a raw value of `dtype` to hold it.
int32_t tosa_offset_of(tn_dtype dtype);
bool tosa_has_one_zero_point(const tn_tensor* tensor);
/// The zero point of the held values. Refuses one that differs by channel.
int32_t tosa_zero_point(tosa_graph* g, const tn_tensor* tensor);

/// The held values of a node's input.
tosa_value tosa_operand(tosa_translation* t, const tn_tensor* tensor);
/// The same in another shape, which a constant is written in from the start.
tosa_value tosa_operand_as(tosa_translation* t, const tn_tensor* tensor, tosa_shape shape);
/// The raw values of an integer or bool input, as i32.
tosa_value tosa_raw(tosa_translation* t, const tn_tensor* tensor);
/// The same, less the zero point.
tosa_value tosa_centred(tosa_translation* t, const tn_tensor* tensor);
/// Raw i32 values, wrapped to `dtype` and held as that is.
tosa_value tosa_hold(tosa_graph* g, tosa_value raw, tn_dtype dtype);
/// Turns the bytes of u8 values into their held form, and back.
tosa_value tosa_flip_sign(tosa_graph* g, tosa_value x);

/// Whether `tensor` is a constant of one f32, and which.
bool tosa_is_number(const tn_tensor* tensor, float* out_number);

/// Scales the i32 `x` in fixed point, and gives it the type and zero point of `y`; without a `y`
/// it stays i32.
tosa_value tosa_scale(tosa_graph* g, tosa_value x, tn_fixed_multiplier multiplier,
                      const tn_tensor* y);
/// The same, by the node's multipliers and into its output's type.
tosa_value tosa_requantize(tosa_graph* g, tosa_value x, const tn_node* node);
/// Quantizes f32 values into the node's output type, of 8 or 16 bits.
tosa_value tosa_quantize(tosa_graph* g, tosa_value x, const tn_node* node);

/// Makes `x` end where its last window does, as TOSA wants, by cropping it or through the padding
/// that is returned as top, bottom, left and right. `extents` are the windows' dilated sizes.
tosa_value tosa_fit_windows(tosa_graph* g, tosa_value x, const tn_tensor* y, const int64_t* extents,
                            const int32_t* strides, const int32_t* pad_before,
                            int64_t out_padding[static 4]);
/// A height and a width, as an attribute.
flat_field tosa_pair(tosa_graph* g, const int32_t* values);

/// Returns the node's output, before its clamp and in any shape, or refuses. The core then offers
/// the node's lowering.
typedef tosa_value tosa_translator(tosa_translation* t, const tn_node* node);

tosa_translator tosa_translate_activation;
tosa_translator tosa_translate_arg_min_max;
tosa_translator tosa_translate_binary;
tosa_translator tosa_translate_broadcast;
tosa_translator tosa_translate_cast;
tosa_translator tosa_translate_compare;
tosa_translator tosa_translate_concat;
tosa_translator tosa_translate_convolution;
tosa_translator tosa_translate_fully_connected;
tosa_translator tosa_translate_gather;
tosa_translator tosa_translate_integer_binary;
tosa_translator tosa_translate_integer_unary;
tosa_translator tosa_translate_matmul;
tosa_translator tosa_translate_pad;
tosa_translator tosa_translate_pool;
tosa_translator tosa_translate_quantize;
tosa_translator tosa_translate_quantized_binary;
tosa_translator tosa_translate_reduce;
tosa_translator tosa_translate_rescale;
tosa_translator tosa_translate_reshape;
tosa_translator tosa_translate_resize;
tosa_translator tosa_translate_select;
tosa_translator tosa_translate_slice;
tosa_translator tosa_translate_softmax;
tosa_translator tosa_translate_table;
tosa_translator tosa_translate_transpose;
tosa_translator tosa_translate_transposed_convolution;
tosa_translator tosa_translate_unary;

#endif
