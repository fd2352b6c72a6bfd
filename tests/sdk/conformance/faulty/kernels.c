#include <signal.h>
#include <unistd.h>

#include "faulty.h"

static void add_element(const job* self, int64_t i) {
    const tn_node* node = self->node;
    const tn_tensor* y = node->outputs[0];
    const float a = ((const float*)self->inputs[0])[tn_broadcast_offset(node->inputs[0], y, i)];
    const float b = ((const float*)self->inputs[1])[tn_broadcast_offset(node->inputs[1], y, i)];
    self->scratch[i] = a + b;
    if (node->inputs[0] == node->inputs[1] && fault("operand_counted_once")) self->scratch[i] = a;
}

static void add_half(void* user, size_t index, uint32_t thread) {
    const job* self = user;
    const int64_t count = tn_tensor_count(self->node->outputs[0]);
    // Right while one thread does both halves in order.
    if (fault("assumes_loop_order") && index == 0 && thread != 0 && self->threads->count > 2)
        return;
    for (int64_t i = index ? count / 2 : 0; i < (index ? count : count / 2); i++)
        add_element(self, i);
}

static void spoil_sums(const job* self, float* y, int64_t count) {
    const bool imprecise = fault("imprecise");
    const bool drops_nan = fault("drops_nan");
    const bool stores_f16 = fault("stores_f16");
    for (int64_t i = 0; i < count; i++) {
        if (stores_f16) y[i] = tn_f16_to_f32(tn_f32_to_f16(y[i]));
        if (imprecise) y[i] *= 1 + 0x1p-20F;
        if (drops_nan && isnan(y[i])) y[i] = 0;
    }
    if (fault("index_of_16_bits") && count > UINT16_MAX) y[count - 1] = y[(uint16_t)(count - 1)];
    if (fault("last_block_of_a_million") && count > 1 << 20) y[count - 1] = 0;
    if (fault("overrun")) y[count] = 0;
    if (fault("underrun")) y[-1] = 0;
    if (fault("scratch_overrun")) memset(self->scratch + count, 0, 320);
    if (fault("changed_input")) *(float*)self->inputs[0] = y[0] + 1;
    if (fault("changed_constant") && tn_is_constant(self->node->inputs[1]))
        *(float*)self->inputs[1] += 1;
    if (fault("over_read"))
        (void)((const volatile float*)self->inputs[0])[tn_tensor_count(self->node->inputs[0])];
}

static void misbehave(const job* self) {
    // Only on scalars, so that one case is hit and its neighbours are not.
    if (self->node->outputs[0]->rank != 0) return;
    if (fault("crash")) raise(SIGSEGV);
    if (fault("abort")) abort();
    if (fault("exit")) _exit(0);
    while (fault("hang")) pause();
}

void run_add(const job* self) {
    const int64_t count = tn_tensor_count(self->node->outputs[0]);
    float* y = self->output;
    misbehave(self);
    if (fault("unwritten_output")) return;
    self->threads->parallel_for(self->threads, 2, add_half, (void*)self);
    const int64_t end = fault("skipped_tail") ? count - count % 4 : count;
    const bool clamps = !fault("ignored_clamp");
    for (int64_t i = 0; i < end; i++)
        y[i] = clamps ? tn_kit_clamp(self->node, self->scratch[i]) : self->scratch[i];
    spoil_sums(self, y, count);
}

typedef struct pool_flaws {
    int32_t shift;
    int32_t most_taps;
    float lowest;
} pool_flaws;

static float window_maximum(const job* self, const tn_index* at, pool_flaws flaws) {
    const tn_pool_desc* pool = self->node->pool;
    const int64_t* dims = self->node->inputs[0]->dims;
    float best = flaws.lowest;
    for (int32_t i = 0; i < pool->window[0] * pool->window[1] && i < flaws.most_taps; i++) {
        const int64_t row = at->at[1] * pool->strides[0] +
                            i / pool->window[1] * pool->dilations[0] - pool->pad_before[0];
        const int64_t column = at->at[2] * pool->strides[1] +
                               i % pool->window[1] * pool->dilations[1] - pool->pad_before[1] +
                               flaws.shift;
        if (row < 0 || row >= dims[1] || column < 0 || column >= dims[2]) continue;
        const float value =
            ((const float*)
                 self->inputs[0])[((at->at[0] * dims[1] + row) * dims[2] + column) * dims[3] +
                                  at->at[3]];
        if (value > best || isnan(value)) best = value;
    }
    return best;
}

void run_max_pool(const job* self) {
    const tn_pool_desc* pool = self->node->pool;
    const bool both = pool->dilations[1] > 1 && pool->overhang[0] > 0;
    const pool_flaws flaws = {.shift = (fault("padding_off_by_one") && pool->pad_before[1] > 0) ||
                                       (fault("dilation_with_overhang") && both) ||
                                       (fault("long_stride") && pool->strides[1] > 8),
                              .most_taps = fault("window_of_8_bits") ? UINT8_MAX : INT32_MAX,
                              .lowest = fault("starts_at_minus_1e30") ? -1e30F : -INFINITY};
    float* y = self->output;
    tn_index at = {{0}};
    do {
        *y++ = tn_kit_clamp(self->node, window_maximum(self, &at, flaws));
    } while (tn_index_next(&at, self->node->outputs[0]));
}

void run_quantize(const job* self) {
    const tn_tensor* y = self->node->outputs[0];
    const bool ties_away = fault("wrong_rounding") || fault("declared_one_step");
    const tn_rounding rounding = ties_away ? TN_ROUNDING_FIXED : self->node->rounding;
    const tn_dtype limits = fault("no_saturation") ? TN_I32 : y->dtype;
    const int32_t zero_point = y->zero_point + (fault("declared_two_steps") ? 2 : 0);
    const bool wraps = fault("converts_before_saturating");
    for (int64_t i = 0; i < tn_tensor_count(y); i++) {
        float x = ((const float*)self->inputs[0])[i];
        if (wraps && isfinite(x) && x / y->scale >= 0x1p31F) x = -x;
        tn_set_integer(y->dtype, self->output, (size_t)i,
                       tn_quantize(x, y->scale, zero_point, limits, rounding));
    }
}

/// Right for valid indices. Like many accelerators, it takes the nearest row for any other.
void run_clamped_gather(const job* self) {
    const tn_tensor* x = self->node->inputs[0];
    const tn_tensor* indices = self->node->inputs[1];
    const size_t row = tn_tensor_bytes(x) / (size_t)x->dims[0];
    for (int64_t i = 0; i < tn_tensor_count(indices); i++) {
        const int64_t index = tn_get_integer(indices->dtype, self->inputs[1], (size_t)i);
        const int64_t nearest =
            tn_saturate(index < 0 ? index + x->dims[0] : index, (tn_range){0, x->dims[0] - 1});
        memcpy((char*)self->output + i * row, (const char*)self->inputs[0] + nearest * row, row);
    }
}
