#include "tolerance.h"

#include <float.h>
#include <math.h>
#include <tenon/numerics/quantize.h>
#include <tenon/plugin/precision.h>

/// What an error is measured against, where the result itself is smaller.
typedef enum error_scale {
    OWN_SIZE,     ///< Nothing: the error is relative throughout.
    UNIT,         ///< 1, which is the size of the terms that may cancel.
    RANDOM_WALK,  ///< The square root of the length: a sum of unit terms.
    SHARE,        ///< 1 over the length: a probability.
} error_scale;

/// An f32 result may be off by `steps + growth * sqrt(length)` steps of 2^-23. `steps` covers the
/// approximation of functions. Rounding errors along a sum add up as a random walk, whose largest
/// excursion in a million sums is about 2 sqrt(length) steps. So `growth` is 4, for twice that, and
/// 8 where Winograd's small tiles, or a chain of two sums, double it.
typedef struct rule {
    double steps;
    double growth;
    error_scale scale;
    double length;
} rule;

static const rule exact = {0};
static const rule one_rounding = {1, 0, OWN_SIZE};
static const rule few_roundings = {4, 0, OWN_SIZE};
static const rule short_formula = {8, 0, UNIT};
static const rule approximated = {32, 0, UNIT};
static const rule approximated_relative = {32, 0, OWN_SIZE};

/// What the large Winograd tiles cost beside the small ones.
#define FAST_MATH_FACTOR 32
/// The size that tensors inside a graph of several nodes reach.
#define GRAPH_SCALE 4

/// Rounding x to 8 bits moves an element by at most half a step, and a step is at most 1 / 127 of
/// the largest element, which is 2. Those errors are independent, with a deviation of step /
/// sqrt(12), and so is their sum over weights whose norm is 1. By Chernoff's bound, one sum in
/// 10^10 is off by 7 deviations.
#define ROUNDED_X_ERROR (7 * (2.0 / 127) / sqrt(12))

static rule unary_rule(int32_t kind) {
    switch (kind) {
        case TN_UNARY_ABS:
        case TN_UNARY_NEG:
        case TN_UNARY_SIGN:
        case TN_UNARY_CEIL:
        case TN_UNARY_FLOOR:
        case TN_UNARY_ROUND:
        case TN_UNARY_NOT: return exact;
        case TN_UNARY_SQRT:
        case TN_UNARY_RSQRT:
        case TN_UNARY_RECIPROCAL: return few_roundings;
        case TN_UNARY_EXP:
        case TN_UNARY_EXPM1:
        case TN_UNARY_LOG1P: return approximated_relative;
        default: return approximated;
    }
}

static rule binary_rule(int32_t kind) {
    switch (kind) {
        case TN_BINARY_MAX:
        case TN_BINARY_MIN: return exact;
        case TN_BINARY_ADD:
        case TN_BINARY_SUB:
        case TN_BINARY_MUL: return one_rounding;
        case TN_BINARY_DIV:
        case TN_BINARY_SQUARED_DIFFERENCE: return few_roundings;
        case TN_BINARY_POW: return approximated_relative;
        case TN_BINARY_ATAN2: return approximated;
        default: return short_formula;
    }
}

static double count_of(const tn_tensor* tensor) {
    return (double)tn_tensor_count(tensor);
}

static rule reduce_rule(const tn_node* node) {
    const double length = count_of(node->inputs[0]) / fmax(count_of(node->outputs[0]), 1);
    switch (node->reduce->kind) {
        case TN_REDUCE_SUM: return (rule){2, 4, RANDOM_WALK, length};
        case TN_REDUCE_MEAN: return (rule){4, 4, UNIT, length};
        case TN_REDUCE_PRODUCT: return (rule){2, 4, OWN_SIZE, length};
        default: return exact;
    }
}

static rule pool_rule(const tn_node* node) {
    const int32_t* window = node->pool->window;
    const double length =
        (double)window[0] * window[1] * (node->op == TN_OP_POOL3D ? window[2] : 1);
    return node->pool->kind == TN_POOL_MAX ? exact : (rule){4, 4, UNIT, length};
}

/// The weights for one output channel.
static double fan_in(const tn_node* node) {
    return count_of(node->inputs[1]) / fmax((double)tn_tensor_channels(node->outputs[0]), 1);
}

static double axis_length(const tn_node* node, int32_t axis) {
    return (double)node->inputs[0]->dims[axis];
}

/// A coordinate's rounding error grows with the coordinate.
static rule sampling_rule(const tn_node* node) {
    return (rule){8 + 4 * (axis_length(node, 1) + axis_length(node, 2)), 0, UNIT};
}

static double time_steps(const tn_node* node) {
    if (node->op != TN_OP_LSTM && node->op != TN_OP_GRU) return 1;
    const bool time_major = node->op == TN_OP_LSTM ? node->lstm->time_major : node->gru->time_major;
    return node->inputs[0]->rank == 3 ? axis_length(node, !time_major) : 1;
}

static rule sum_rule(const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const int32_t last = (int32_t)x->rank - 1;
    switch (node->op) {
        case TN_OP_CONV2D:
        case TN_OP_CONV3D:
        case TN_OP_TRANSPOSE_CONV2D: return (rule){8, 8, UNIT, fan_in(node)};
        case TN_OP_DEPTHWISE_CONV2D:
        case TN_OP_FULLY_CONNECTED: return (rule){4, 4, UNIT, fan_in(node)};
        // A kernel may sum the codes' products and the zero point's apart, which cancel.
        case TN_OP_BLOCK_MATMUL: return (rule){8, 8, UNIT, node->blocks->depth};
        case TN_OP_MATMUL:
            return (rule){4, 4, UNIT, axis_length(node, last - (node->matmul->transpose_a != 0))};
        case TN_OP_EINSUM: return (rule){4, 4, RANDOM_WALK, count_of(x)};
        case TN_OP_ATTENTION:
            return (rule){32, 8, UNIT, axis_length(node, 3) + (double)node->inputs[1]->dims[2]};
        case TN_OP_CUMSUM: return (rule){2, 4, RANDOM_WALK, axis_length(node, node->cumsum->axis)};
        case TN_OP_SOFTMAX: return (rule){64, 4, SHARE, axis_length(node, node->softmax->axis)};
        case TN_OP_LOG_SOFTMAX: return (rule){64, 4, UNIT, axis_length(node, node->softmax->axis)};
        case TN_OP_L2_NORM: return (rule){8, 4, OWN_SIZE, axis_length(node, node->norm->axis)};
        case TN_OP_INSTANCE_NORM:
            return (rule){32, 8, UNIT, (double)tn_dims_product(x, 1, x->rank - 1)};
        case TN_OP_LAYER_NORM:
        case TN_OP_RMS_NORM:
            return (rule){32, 8, UNIT, (double)tn_dims_product(x, node->norm->axis, x->rank)};
        case TN_OP_LSTM:
        case TN_OP_GRU:
            return (rule){64 * time_steps(node), 8, UNIT,
                          axis_length(node, last) + (double)tn_tensor_channels(node->inputs[1])};
        default: return exact;
    }
}

static rule rule_of(const tn_node* node) {
    switch (node->op) {
        case TN_OP_UNARY: return unary_rule(node->unary->kind);
        case TN_OP_BINARY: return binary_rule(node->binary->kind);
        case TN_OP_REDUCE: return reduce_rule(node);
        case TN_OP_POOL2D:
        case TN_OP_POOL3D: return pool_rule(node);
        case TN_OP_PRELU: return one_rounding;
        case TN_OP_ACTIVATION:
        case TN_OP_LOCAL_RESPONSE_NORM:
        case TN_OP_DETECTION_POST_PROCESS: return approximated;
        case TN_OP_NON_MAX_SUPPRESSION: return tn_node_input(node, 4) ? approximated : exact;
        case TN_OP_BLOCK_GATHER:
        case TN_OP_ADD_MUL_ADD:
        case TN_OP_ROTARY:
        case TN_OP_BATCH_NORM:
        case TN_OP_FAKE_QUANTIZE:
        case TN_OP_RANGE: return short_formula;
        case TN_OP_SCATTER_ND:
            return node->scatter->kind == TN_SCATTER_UPDATE ? exact : short_formula;
        case TN_OP_RESIZE:
            if (node->resize->kind == TN_RESIZE_NEAREST) return exact;
            return sampling_rule(node);
        case TN_OP_ROI_ALIGN: return sampling_rule(node);
        default: return sum_rule(node);
    }
}

static double scale_of(rule of) {
    const double length = fmax(of.length, 1);
    const double scales[] = {0, 1, sqrt(length), 1 / length};
    return scales[of.scale];
}

/// The relative error of one node's float arithmetic.
static double arithmetic_error(const tn_node* node, rule of, uint32_t allow) {
    if (allow & TN_ALLOW_FP16) {
        // The approximations are now finer than a step, and f16 sums have no room for Winograd.
        return (fmin(of.steps, 4 * time_steps(node)) + fmin(of.growth, 2) * sqrt(of.length)) *
               0x1p-10;
    }
    const bool winograd = (allow & TN_ALLOW_FAST_MATH) && node->op == TN_OP_CONV2D;
    return (of.steps + of.growth * sqrt(of.length)) * FLT_EPSILON *
           (winograd ? FAST_MATH_FACTOR : 1);
}

static bool may_round_x(const tn_node* node, uint32_t allow) {
    return node->op == TN_OP_BLOCK_MATMUL &&
           (node->blocks->may_round_x || (allow & TN_ALLOW_FAST_MATH));
}

static tolerance float_tolerance(const tn_plan* plan, tn_dtype dtype, uint32_t allow) {
    // Nothing allows f64 less precision.
    if (dtype == TN_F64) allow = 0;
    const double unit = dtype == TN_F64 ? DBL_EPSILON / FLT_EPSILON : 1;
    const bool half = dtype == TN_F16 || (allow & TN_ALLOW_FP16);
    // A 16-bit result is rounded once, and so may land one step of its type away.
    const double storage = dtype == TN_BF16 ? 0x1p-7 : half ? 0x1p-10 : 0;
    tolerance limit = {.scale = plan->node_count > 1 ? GRAPH_SCALE : 0, .overflow = INFINITY};
    for (uint32_t i = 0; i < plan->node_count; i++) {
        const tn_node* node = plan->nodes[i]->node;
        const rule of = rule_of(node);
        // An exact conversion into f32 is not exact once that is stored as f16.
        const bool narrowed = (allow & TN_ALLOW_FP16) && node->inputs[0]->dtype != dtype;
        if (of.steps == 0 && !narrowed) continue;
        limit.relative += unit * arithmetic_error(node, of, allow) + storage;
        if (may_round_x(node, allow)) limit.relative += ROUNDED_X_ERROR;
        limit.scale = fmax(limit.scale, scale_of(of));
        // Arithmetic may flush f32's subnormal numbers to zero.
        limit.absolute = half ? 0x1p-24 : dtype == TN_F64 ? DBL_MIN : FLT_MIN;
        if (allow & TN_ALLOW_FP16) limit.overflow = 65504;
    }
    return limit;
}

/// Whether a node rounds a real number to a quantized one.
static bool requantizes(const tn_node* node) {
    const bool by_definition =
        node->op == TN_OP_QUANTIZE || node->op == TN_OP_RESCALE || node->op == TN_OP_QUANTIZED_LSTM;
    const bool rescales = node->op == TN_OP_UNARY || node->op == TN_OP_BINARY;
    return by_definition || rescales || rule_of(node).steps != 0;
}

tolerance tolerance_of(const tn_plan* plan, const tn_tensor* output, uint32_t allow,
                       uint32_t backend_flags) {
    if (tn_dtype_is_float(output->dtype)) return float_tolerance(plan, output->dtype, allow);
    tolerance limit = {.overflow = INFINITY};
    const bool lenient =
        (allow & TN_ALLOW_FAST_MATH) || (backend_flags & TN_BACKEND_WITHIN_ONE_STEP);
    if (!lenient || !tn_is_quantized(output)) return limit;
    for (uint32_t i = 0; i < plan->node_count; i++) {
        const tn_node* node = plan->nodes[i]->node;
        if (requantizes(node)) limit.absolute += time_steps(node);
    }
    return limit;
}

/// What a declared format costs a node, in steps of that format. Rounding both factors moves a sum
/// of unit size with a deviation of 0.35 steps; 7 deviations, a bias of 0.7 steps if they are
/// truncated, and the result's own rounding make 4. Winograd's small tiles double that.
#define FORMAT_STEPS 4

static bool is_product(tn_op op) {
    return op == TN_OP_CONV2D || op == TN_OP_CONV3D || op == TN_OP_DEPTHWISE_CONV2D ||
           op == TN_OP_TRANSPOSE_CONV2D || op == TN_OP_FULLY_CONNECTED || op == TN_OP_MATMUL ||
           op == TN_OP_EINSUM || op == TN_OP_BLOCK_MATMUL;
}

/// An exponential turns its operand's absolute error into a relative one.
static bool is_exponential(const tn_node* node) {
    if (node->op == TN_OP_UNARY)
        return node->unary->kind == TN_UNARY_EXP || node->unary->kind == TN_UNARY_EXPM1;
    if (node->op == TN_OP_BINARY) return node->binary->kind == TN_BINARY_POW;
    return node->op == TN_OP_SOFTMAX || node->op == TN_OP_ATTENTION;
}

void tolerance_widen(tolerance* limit, const tn_node* node, uint32_t precision,
                     const tn_tensor* output, uint32_t allow, double operand_peak) {
    const rule of = rule_of(node);
    if ((allow & TN_ALLOW_BF16) && of.growth > 0)
        precision |= tn_precision_of_node(TN_PRECISION_BF16, node);
    limit->ignores_nan |= (precision & TN_PRECISION_NO_NAN) != 0;
    if (!(precision & TN_PRECISION_FORMATS)) return;
    const double step = precision & TN_PRECISION_BF16 ? 0x1p-7 : 0x1p-10;
    double relative = FORMAT_STEPS * (node->op == TN_OP_CONV2D ? 2 : time_steps(node)) * step;
    if (precision & TN_PRECISION_ACCUMULATORS)
        relative += fmin(of.growth, 2) * sqrt(of.length) * step;
    if (tn_is_quantized(output)) {
        // A quantized op whose lowering computes in floats.
        const tn_range codes = tn_dtype_range(output->dtype);
        limit->absolute += ceil(relative * (double)(codes.max - codes.min));
        return;
    }
    if (!tn_dtype_is_float(output->dtype)) {
        // Rounded operands may change a comparison or an index.
        if (operand_peak > 0) limit->absolute = INFINITY;
        return;
    }
    // A product's scale has its operands' size already.
    const double operand_error = is_product(node->op) ? 0 : 2 * step * operand_peak;
    limit->relative += relative + (is_exponential(node) ? operand_error : 0);
    limit->absolute += is_exponential(node) ? 0 : operand_error;
    // Subnormal numbers may be flushed to zero.
    limit->absolute += precision & TN_PRECISION_F16 ? 0x1p-14 : FLT_MIN;
    if (precision & TN_PRECISION_F16) limit->overflow = 65504;
}

double tolerance_magnitude(const tn_node* node, const double operands[static 2], double result) {
    // Terms that cancel leave errors of their own size, however small their sum is.
    switch (node->op) {
        case TN_OP_CONV2D:
        case TN_OP_CONV3D:
        case TN_OP_DEPTHWISE_CONV2D:
        case TN_OP_TRANSPOSE_CONV2D:
        case TN_OP_FULLY_CONNECTED:
        case TN_OP_MATMUL:
        case TN_OP_EINSUM: return fmax(operands[0] * operands[1], result);
        case TN_OP_BLOCK_MATMUL: {
            // The norm of a row whose codes are spread evenly, and all have the largest scale.
            const double norm =
                ldexp(operands[1], node->blocks->bits - 1) * sqrt(node->blocks->depth / 3.0);
            return fmax(operands[0] / 2 * norm, result);
        }
        case TN_OP_REDUCE:
        case TN_OP_CUMSUM:
        case TN_OP_POOL2D:
        case TN_OP_POOL3D:
        case TN_OP_ROI_ALIGN:
        case TN_OP_RESIZE: return fmax(operands[0], result);
        case TN_OP_BATCH_NORM:
        case TN_OP_ADD_MUL_ADD:
        case TN_OP_LOG_SOFTMAX: return fmax(fmax(operands[0], result), 1);
        // The approximation of a function errs by a part of 1, even where its value is small.
        default: return fmax(result, rule_of(node).scale == OWN_SIZE ? 0 : 1);
    }
}
