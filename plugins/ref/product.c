#include "product.h"

#include <tenon/kit/arithmetic.h>

/// About a millisecond of work, below which waking other threads gains little.
#define PARALLEL_MULTIPLICATIONS 1e6

static tn_dtype factor_type(const tn_node* node) {
    const tn_dtype dtype = node->inputs[0]->dtype;
    if (tn_dtype_is_float(dtype)) return dtype == TN_F64 ? TN_F64 : TN_F32;
    // The low bits of a product are the same whether its factors are signed or not.
    return tn_dtype_size(dtype) == 8 ? TN_I64 : TN_I32;
}

/// The scratch for a widened input; 0 if it can be used as it is.
static size_t factor_bytes(const tn_node* node, uint32_t index, bool transposed) {
    const tn_tensor* input = node->inputs[index];
    const tn_dtype dtype = factor_type(node);
    if (input->dtype == dtype && !tn_is_quantized(input) && !transposed) return 0;
    return (size_t)tn_tensor_count(input) * tn_dtype_size(dtype);
}

size_t ref_product_scratch(const tn_node* node, const bool transposed[2]) {
    return node->multiplier_count * sizeof(tn_fixed_multiplier) +
           factor_bytes(node, 0, transposed[0]) + factor_bytes(node, 1, transposed[1]);
}

static void widen(const ref_view* input, bool transposed, tn_dtype dtype, void* out_factor) {
    const tn_tensor* tensor = input->tensor;
    ref_walk walk = ref_walk_start();
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        const bool swapped = transposed && axis + 2 >= tensor->rank;
        const uint32_t source = swapped ? 2 * tensor->rank - 3 - axis : axis;
        ref_walk_add(&walk, tensor->dims[source], ref_stride(tensor, source));
    }
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        if (input->is_float) {
            tn_set_float(dtype, out_factor, (size_t)i, ref_real(input, walk.offset[0]));
        } else {
            tn_set_integer(dtype, out_factor, (size_t)i, ref_centred(input, walk.offset[0]));
        }
    }
}

ref_product ref_product_prepare(const tn_node* node, const tn_execution* execution,
                                const bool transposed[2]) {
    ref_product product = {
        .node = node,
        .execution = execution,
        .dtype = factor_type(node),
        .bias = ref_input(node, execution, 2),
        .y = ref_output(node, execution, 0),
    };
    size_t used = node->multiplier_count * sizeof(tn_fixed_multiplier);
    for (uint32_t channel = 0; channel < node->multiplier_count; channel++) {
        tn_fixed_multiplier* multipliers = execution->scratch->data;
        multipliers[channel] = tn_fixed_multiplier_of(node->multipliers[channel]);
        product.multipliers = multipliers;
    }
    for (uint32_t k = 0; k < 2; k++) {
        const ref_view input = ref_input(node, execution, k);
        const size_t bytes = factor_bytes(node, k, transposed[k]);
        void* factor = bytes ? (char*)execution->scratch->data + used : input.data;
        if (bytes) widen(&input, transposed[k], product.dtype, factor);
        product.factors[k] = factor;
        used += bytes;
    }
    return product;
}

static double dot_f32(const float* x, const float* w, int64_t length) {
    // Four sums, so that an addition need not wait for the one before.
    double sums[4] = {0};
    int64_t k = 0;
    for (; k + 4 <= length; k += 4) {
        sums[0] += (double)x[k] * w[k];
        sums[1] += (double)x[k + 1] * w[k + 1];
        sums[2] += (double)x[k + 2] * w[k + 2];
        sums[3] += (double)x[k + 3] * w[k + 3];
    }
    for (; k < length; k++) sums[0] += (double)x[k] * w[k];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

static double dot_f64(const double* x, const double* w, int64_t length) {
    double sum = 0;
    for (int64_t k = 0; k < length; k++) sum += x[k] * w[k];
    return sum;
}

static int64_t dot_i32(const int32_t* x, const int32_t* w, int64_t length) {
    int64_t sum = 0;
    for (int64_t k = 0; k < length; k++) sum = tn_wrapping_add(sum, (int64_t)x[k] * w[k]);
    return sum;
}

static int64_t dot_i64(const int64_t* x, const int64_t* w, int64_t length) {
    int64_t sum = 0;
    for (int64_t k = 0; k < length; k++) {
        sum = tn_wrapping_add(sum, tn_wrapping_multiply(x[k], w[k]));
    }
    return sum;
}

void ref_product_add(const ref_product* product, int64_t x, int64_t w, int64_t length,
                     ref_sum* sum) {
    if (length == 0) return;
    const void* inputs = product->factors[0];
    const void* weights = product->factors[1];
    if (product->dtype == TN_F32) {
        sum->real += dot_f32((const float*)inputs + x, (const float*)weights + w, length);
        return;
    }
    if (product->dtype == TN_F64) {
        sum->real += dot_f64((const double*)inputs + x, (const double*)weights + w, length);
        return;
    }
    const int64_t dot =
        product->dtype == TN_I32
            ? dot_i32((const int32_t*)inputs + x, (const int32_t*)weights + w, length)
            : dot_i64((const int64_t*)inputs + x, (const int64_t*)weights + w, length);
    sum->integer = tn_wrapping_add(sum->integer, dot);
}

static int64_t rescale(const ref_product* product, int64_t channel, int64_t accumulator) {
    const tn_node* node = product->node;
    const bool wide = node->inputs[0]->dtype == TN_I16;
    const int64_t value = wide ? accumulator : tn_wrap(accumulator, TN_I32);
    if (node->rounding != TN_ROUNDING_FIXED) {
        return tn_rescale_wide(value, tn_multiplier_at(node, channel), node->rounding);
    }
    const tn_fixed_multiplier fixed =
        product->multipliers[node->multiplier_count > 1 ? channel : 0];
    return wide ? tn_fixed_multiply_wide(value, fixed) : tn_fixed_multiply((int32_t)value, fixed);
}

void ref_product_store(const ref_product* product, int64_t i, int64_t channel, ref_sum sum) {
    if (product->y.is_float) {
        ref_set_real(&product->y, i, sum.real + ref_real_or(&product->bias, channel, 0));
        return;
    }
    const int64_t bias = product->bias.tensor ? ref_raw(&product->bias, channel) : 0;
    const int64_t accumulator = tn_wrapping_add(sum.integer, bias);
    if (product->y.is_quantized) {
        ref_set_centred(&product->y, i, rescale(product, channel, accumulator));
    } else {
        ref_set_wrapped(&product->y, i, accumulator);
    }
}

tn_status ref_product_run(const ref_product* product, int64_t items, double multiplications,
                          tn_task* task, void* user, tn_message* why) {
    const tn_threads* threads = product->execution->threads;
    if (multiplications >= PARALLEL_MULTIPLICATIONS) {
        threads->parallel_for(threads, (size_t)items, task, user);
    } else {
        for (int64_t item = 0; item < items; item++) task(user, (size_t)item, 0);
    }
    return ref_check_cancel(product->execution, why);
}
