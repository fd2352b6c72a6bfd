// Functions of one tensor. Where TFLite's quantized kernel does integer arithmetic of its own, that
// arithmetic fills a table here: a step of error in each layer would grow along a network.
#include <tenon/numerics/quantize.h>

#include "builtins.h"

/// Maps an element's distance from the zero point of `x` to its result's from that of `y`.
typedef int32_t integer_kernel(int32_t value, const tn_tensor* x, const tn_tensor* y, float alpha);

static bool is_tabulable(tfl_op* op, const tn_tensor* x) {
    const tn_tensor y = tfl_output_type(op, 0);
    return x->scale != 0 && y.scale != 0 && x->dtype == y.dtype && isfinite(x->scale / y.scale);
}

static const tn_tensor* tabulate(tfl_op* op, const tn_tensor* x, integer_kernel* kernel,
                                 float alpha) {
    tn_tensor table = tfl_output_type(op, 0);
    const tn_range range = tn_dtype_range(x->dtype);
    const int64_t count = range.max - range.min + 1;
    const size_t width = tn_dtype_size(x->dtype);
    uint8_t* entries = tfl_allocate(op->emitter, count, width);
    if (!entries) return x;
    for (int64_t index = 0; index < count; index++) {
        const int32_t value = (int32_t)(range.min + index - x->zero_point);
        const int64_t result = kernel(value, x, &table, alpha);
        const int64_t entry = tn_saturate(result + table.zero_point, range);
        memcpy(entries + index * width, &entry, width);
    }
    table.name = NULL;
    table.rank = 1;
    table.dims[0] = count;
    table.data = entries;
    const tn_tensor* inputs[] = {x, op->builder->constant(op->builder, &table, false)};
    return tn_build_op(op->builder, TN_OP_TABLE, NULL, 2, inputs);
}

static int32_t scale_by(int32_t value, double multiplier) {
    return tn_fixed_multiply(value, tn_fixed_multiplier_of(multiplier));
}

static int32_t integer_rsqrt(int32_t value, const tn_tensor* x, const tn_tensor* y, float alpha) {
    enum { FRACTION_BITS = 20 };
    (void)alpha;
    if (value <= 0) return INT32_MAX;
    const int32_t inverse_root = (int32_t)llround(ldexp(1 / sqrt(value), FRACTION_BITS));
    return scale_by(inverse_root, ldexp(1.0 / (sqrtf(x->scale) * y->scale), -FRACTION_BITS));
}

static int32_t truncated_sqrt(int32_t value, const tn_tensor* x, const tn_tensor* y, float alpha) {
    (void)alpha;
    return (int32_t)fminf(sqrtf(fmaxf((float)value * x->scale, 0)) / y->scale, UINT16_MAX);
}

static int32_t integer_abs(int32_t value, const tn_tensor* x, const tn_tensor* y, float alpha) {
    (void)alpha;
    return scale_by(value < 0 ? -value : value, x->scale / y->scale);
}

static int32_t integer_leaky_relu(int32_t value, const tn_tensor* x, const tn_tensor* y,
                                  float alpha) {
    return scale_by(value, value < 0 ? x->scale * alpha / y->scale : x->scale / y->scale);
}

static int32_t saturate_q15(int64_t value) {
    return (int32_t)tn_saturate(value, tn_dtype_range(TN_I16));
}

/// `value` times the mantissa, both rounded to 15 fractional bits.
static int32_t multiply_q15(int32_t value, tn_fixed_multiplier multiplier) {
    const int64_t mantissa = saturate_q15(((int64_t)multiplier.mantissa + (1 << 15)) >> 16);
    return saturate_q15((value * mantissa + (1 << 14)) >> 15);
}

/// x times a gate that rises from 0 at -3 to 1 at 3, all in 16 bits.
static int32_t integer_hard_swish(int32_t value, const tn_tensor* x, const tn_tensor* y,
                                  float alpha) {
    (void)alpha;
    const int32_t fine = value * 128;
    const float fine_scale = x->scale / 128;
    const tn_fixed_multiplier to_output = tn_fixed_multiplier_of(fine_scale / y->scale);
    const tn_fixed_multiplier to_gate = tn_fixed_multiplier_of(fine_scale / (3.0F / 32768));
    int32_t ramp = 0;
    if (to_gate.exponent > 0) {
        // The last bit of the shift comes after the product, so that only true overflow saturates.
        const int32_t shifted = saturate_q15(fine * (INT64_C(1) << (to_gate.exponent - 1)));
        ramp = saturate_q15(INT64_C(2) * multiply_q15(shifted, to_gate));
    } else {
        ramp = (int32_t)tn_rounding_shift(multiply_q15(fine, to_gate), -to_gate.exponent);
    }
    const int32_t gate = (ramp + 32768) >> 1;
    const int32_t product = gate * multiply_q15(fine, to_output) / 32768;
    return (int32_t)llround(ldexp(product, to_output.exponent));
}

static int32_t float_requantize(int32_t value, const tn_tensor* x, const tn_tensor* y,
                                float alpha) {
    (void)alpha;
    const float scale = x->scale * (1 / y->scale);
    const float real = (float)(value + x->zero_point) * scale + (float)-x->zero_point * scale;
    return saturate_q15(tn_round(real, TN_ROUNDING_FIXED));
}

const tn_tensor* tfl_requantize_part(tfl_op* op, const tn_tensor* x, const tn_tensor* y) {
    if (x->dtype != y->dtype) return x;
    if (!is_tabulable(op, x) || (x->scale == y->scale && x->zero_point == y->zero_point)) {
        return tfl_relabel(op->builder, x, y);
    }
    return tabulate(op, x, float_requantize, 0);
}

/// Quantized results have no NaN. TFLite's logarithm takes a negative number as zero, and its roots
/// fail the run.
static const tn_tensor* within_domain(tfl_op* op, const tn_tensor* x) {
    if (x->scale == 0 || x->zero_point == tn_dtype_range(x->dtype).min) return x;
    if (op->kind == TN_UNARY_LOG) return tn_build_clamp(op->builder, x, 0, INFINITY);
    const bool is_root = op->kind == TN_UNARY_SQRT || op->kind == TN_UNARY_RSQRT;
    return is_root ? tfl_checked(op->builder, TN_CHECK_RADICAND, x) : x;
}

const tn_tensor* tfl_unary(tfl_op* op) {
    const tn_tensor* x = within_domain(op, tfl_input(op, 0));
    integer_kernel* kernel = NULL;
    if (op->kind == TN_UNARY_ABS) kernel = integer_abs;
    if (op->kind == TN_UNARY_SQRT) kernel = truncated_sqrt;
    if (op->kind == TN_UNARY_RSQRT && x->dtype == TN_I8) kernel = integer_rsqrt;
    if (kernel && is_tabulable(op, x)) return tabulate(op, x, kernel, 0);
    return tfl_simple_result(op, TN_OP_UNARY, TN_DESC(tn_unary_desc, .kind = op->kind), x);
}

const tn_tensor* tfl_activation(tfl_op* op) {
    enum { LEAKY_RELU_ALPHA = 0, GELU_APPROXIMATE = 0 };
    const tn_tensor* x = tfl_input(op, 0);
    tn_activation_desc desc = {sizeof desc, op->kind};
    switch (op->kind) {
        case TN_ACTIVATION_LEAKY_RELU:
            desc.alpha = fb_float(op->source.options, LEAKY_RELU_ALPHA);
            if (is_tabulable(op, x)) return tabulate(op, x, integer_leaky_relu, desc.alpha);
            break;
        case TN_ACTIVATION_HARD_SWISH:
            if (is_tabulable(op, x) && x->dtype != TN_I16) {
                return tabulate(op, x, integer_hard_swish, 0);
            }
            break;
        case TN_ACTIVATION_GELU:
            if (fb_byte(op->source.options, GELU_APPROXIMATE)) desc.kind = TN_ACTIVATION_GELU_TANH;
            break;
        case TN_ACTIVATION_ELU: desc.alpha = 1; break;
        case TN_ACTIVATION_SQUARE:
            if (!tn_dtype_is_float(x->dtype) && !tn_is_quantized(x)) {
                return tn_build_binary(op->builder, TN_BINARY_MUL, x, x);
            }
            break;
        default: break;
    }
    return tfl_simple_result(op, TN_OP_ACTIVATION, &desc, x);
}

const tn_tensor* tfl_relu(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor y = tfl_output_type(op, 0);
    tn_node node = tn_node_of(TN_OP_CLAMP, NULL, 1, &x);
    tfl_set_relu(op->kind, &node);
    if (!is_tabulable(op, x) || (x->scale == y.scale && x->zero_point == y.zero_point)) {
        return tn_build_node(op->builder, &node, NULL);
    }
    const double multiplier = x->scale / y.scale;
    node.op = TN_OP_RESCALE;
    node.multipliers = &multiplier;
    node.multiplier_count = 1;
    return tn_build_node(op->builder, &node, &y);
}

const tn_tensor* tfl_prelu(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor* inputs[] = {x, tfl_input(op, 1)};
    const tn_tensor y = tfl_output_type(op, 0);
    const tn_node node = tn_node_of(TN_OP_PRELU, NULL, 2, inputs);
    if (!is_tabulable(op, x) || inputs[1]->scale == 0) return tn_build_node(builder, &node, &y);

    // TFLite rescales the positive elements, and multiplies the others as MUL does.
    const tn_tensor* negative = tfl_quantized_product(op, x, inputs[1], &(tn_node){0});
    const tn_tensor* positive = tfl_rescale(builder, x, x->scale / y.scale, &y);
    const tn_tensor* zero = tn_build_scalar(builder, x->dtype, x->zero_point);
    const tn_tensor* below =
        tn_build_compare(builder, TN_COMPARE_LESS, reader_raw(builder, x), zero);
    return tn_build_select(builder, below, negative, positive);
}
