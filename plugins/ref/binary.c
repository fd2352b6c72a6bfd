#include "kernels.h"

double ref_binary_real(int32_t kind, double a, double b) {
    switch (kind) {
        case TN_BINARY_ADD: return a + b;
        case TN_BINARY_SUB: return a - b;
        case TN_BINARY_MUL: return a * b;
        case TN_BINARY_DIV: return a / b;
        // The floor is a step, so the quotient must be the one that an f32 device sees.
        case TN_BINARY_FLOOR_DIV: return floorf((float)(a / b));
        case TN_BINARY_MOD: return fmod(a, b);
        case TN_BINARY_FLOOR_MOD: {
            const double rest = fmod(a, b);
            return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
        }
        case TN_BINARY_MAX: return a > b || isnan(a) ? a : b;
        case TN_BINARY_MIN: return a < b || isnan(a) ? a : b;
        case TN_BINARY_POW: return pow(a, b);
        case TN_BINARY_SQUARED_DIFFERENCE: {
            // Rounded, so that the quantized op is this one between dequantize and quantize.
            const double difference = (float)(a - b);
            return difference * difference;
        }
        default: return atan2(a, b);
    }
}

static int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
        if (bits & 1U) result = ref_wrapping_multiply(result, base);
        base = ref_wrapping_multiply(base, base);
    }
    return result;
}

static int64_t integer_division(int32_t kind, int64_t a, int64_t b) {
    if (b == 0) return 0;
    // C leaves the lowest value over -1 undefined.
    const int64_t quotient = b == -1 ? ref_wrapping_multiply(a, -1) : a / b;
    const int64_t rest = b == -1 ? 0 : a % b;
    const bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
    switch (kind) {
        case TN_BINARY_DIV: return quotient;
        case TN_BINARY_FLOOR_DIV: return quotient - rounded_up;
        case TN_BINARY_MOD: return rest;
        default: return rounded_up ? rest + b : rest;
    }
}

int64_t ref_binary_integer(int32_t kind, int64_t a, int64_t b) {
    const int64_t difference = (int64_t)((uint64_t)a - (uint64_t)b);
    const bool shifts_all_out = b < 0 || b > 63;
    switch (kind) {
        case TN_BINARY_ADD: return ref_wrapping_add(a, b);
        case TN_BINARY_SUB: return difference;
        case TN_BINARY_MUL: return ref_wrapping_multiply(a, b);
        case TN_BINARY_MAX: return a > b ? a : b;
        case TN_BINARY_MIN: return a < b ? a : b;
        case TN_BINARY_POW: return integer_power(a, b);
        case TN_BINARY_SQUARED_DIFFERENCE: return ref_wrapping_multiply(difference, difference);
        case TN_BINARY_AND: return a & b;
        case TN_BINARY_OR: return a | b;
        case TN_BINARY_XOR: return a ^ b;
        case TN_BINARY_SHIFT_LEFT: return shifts_all_out ? 0 : (int64_t)((uint64_t)a << b);
        case TN_BINARY_SHIFT_RIGHT: return a >> (shifts_all_out ? 63 : b);
        default: return integer_division(kind, a, b);
    }
}

static bool is_fixed_point(const tn_node* node) {
    const int32_t kind = node->binary->kind;
    return node->rounding == TN_ROUNDING_FIXED && tn_is_quantized(node->inputs[0]) &&
           (kind == TN_BINARY_ADD || kind == TN_BINARY_SUB || kind == TN_BINARY_MUL);
}

static void fixed_point_binary(const tn_node* node, const ref_view* a, const ref_view* b,
                               const ref_view* y) {
    const bool multiplies = node->binary->kind == TN_BINARY_MUL;
    const int32_t sign = node->binary->kind == TN_BINARY_SUB ? -1 : 1;
    const tn_fixed_sum sum = tn_fixed_sum_of(node);
    const tn_fixed_multiplier scale = tn_fixed_multiplier_of(multiplies ? *node->multipliers : 1);
    ref_walk walk = ref_walk_broadcast(node);
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        const int32_t left = (int32_t)ref_centred(a, walk.offset[0]);
        const int32_t right = (int32_t)ref_centred(b, walk.offset[1]);
        if (multiplies) {
            const int64_t product = tn_saturate((int64_t)left * right, tn_dtype_range(TN_I32));
            ref_set_centred(y, i, tn_fixed_multiply((int32_t)product, scale));
        } else {
            ref_set_centred(y, i, tn_fixed_sum_apply(&sum, left, sign, right));
        }
    }
}

tn_status ref_binary(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view a = ref_input(node, execution, 0);
    const ref_view b = ref_input(node, execution, 1);
    const ref_view y = ref_output(node, execution, 0);
    if (is_fixed_point(node)) {
        fixed_point_binary(node, &a, &b, &y);
        return TN_OK;
    }
    const int32_t kind = node->binary->kind;
    ref_walk walk = ref_walk_broadcast(node);
    const int64_t* at = walk.offset;
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        if (ref_is_plain(&a)) {
            ref_set_wrapped(&y, i,
                            ref_binary_integer(kind, ref_raw(&a, at[0]), ref_raw(&b, at[1])));
        } else {
            ref_set_real(&y, i, ref_binary_real(kind, ref_real(&a, at[0]), ref_real(&b, at[1])));
        }
    }
    return TN_OK;
}

static bool holds(int32_t kind, double a, double b) {
    switch (kind) {
        case TN_COMPARE_EQUAL: return a == b;
        case TN_COMPARE_NOT_EQUAL: return a != b;
        case TN_COMPARE_LESS: return a < b;
        case TN_COMPARE_LESS_EQUAL: return a <= b;
        case TN_COMPARE_GREATER: return a > b;
        default: return a >= b;
    }
}

tn_status ref_compare(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view a = ref_input(node, execution, 0);
    const ref_view b = ref_input(node, execution, 1);
    uint8_t* y = execution->outputs[0]->data;
    const int32_t kind = node->compare->kind;
    ref_walk walk = ref_walk_broadcast(node);
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        if (ref_is_plain(&a)) {
            // A double cannot tell large integers apart, so only their order is passed on.
            const int64_t left = ref_raw(&a, walk.offset[0]);
            const int64_t right = ref_raw(&b, walk.offset[1]);
            y[i] = holds(kind, (left > right) - (left < right), 0);
        } else {
            y[i] = holds(kind, ref_real(&a, walk.offset[0]), ref_real(&b, walk.offset[1]));
        }
    }
    return TN_OK;
}
