#include "run/inputs.h"

#include <math.h>

#include "base/heap.h"
#include "base/sized.h"

/// Admits a scale that was printed with six digits. It moves a 16-bit value by less than a step.
static const float scale_tolerance = 1e-5F;

static const char* name_of(const tn_tensor* tensor) {
    return tensor->name ? tensor->name : "";
}

static bool conforms(const tn_tensor* value, const tn_tensor* declared) {
    if (value->dtype != declared->dtype || value->rank != declared->rank) return false;
    for (uint32_t axis = 0; axis < value->rank; axis++) {
        const int64_t wanted = declared->dims[axis];
        if (value->dims[axis] < 0 || (wanted >= 0 && value->dims[axis] != wanted)) return false;
    }
    return true;
}

static bool is_per_channel(const tn_tensor* tensor) {
    return tensor->channel_scales || tensor->channel_zero_points;
}

/// Compares one channel of each. A zero point that comes without a scale says nothing of the scale.
static tn_status check_channel(const tn_tensor* declared, int64_t declared_channel,
                               const tn_tensor* value, int64_t channel, tn_message* why) {
    const float wanted = tn_scale_at(declared, declared_channel);
    const float scale = tn_is_quantized(value) ? tn_scale_at(value, channel) : wanted;
    const int32_t wanted_zero = tn_zero_point_at(declared, declared_channel);
    const int32_t zero = tn_zero_point_at(value, channel);
    if (fabsf(scale - wanted) <= scale_tolerance * wanted && zero == wanted_zero) return TN_OK;
    if (!tn_is_quantized(declared)) {
        return tn_fail(
            why, TN_INVALID,
            "input \"%s\" takes plain values; it was given scale %.7g and zero point %d. "
            "Convert the values, or leave both out if they are meant as they are",
            name_of(declared), scale, zero);
    }
    char place[48] = "";
    if (is_per_channel(declared) || is_per_channel(value)) {
        snprintf(place, sizeof place, " in channel %lld",
                 (long long)(channel ? channel : declared_channel));
    }
    return tn_fail(why, TN_INVALID,
                   "input \"%s\" needs scale %.7g and zero point %d%s; it was given %.7g and %d. "
                   "Quantize the values as the model does",
                   name_of(declared), wanted, wanted_zero, place, scale, zero);
}

static tn_status check_quantization(const tn_tensor* declared, const tn_tensor* value,
                                    tn_message* why) {
    if (value->scale == 0 && value->zero_point == 0 && !is_per_channel(value)) return TN_OK;
    if (is_per_channel(value) && (uint32_t)value->channel_axis >= value->rank) {
        return tn_fail(why, TN_INVALID, "input \"%s\" has no axis %d to be quantized along",
                       name_of(declared), value->channel_axis);
    }
    const int64_t channels = is_per_channel(value) ? value->dims[value->channel_axis] : 1;
    const int64_t declared_channels =
        is_per_channel(declared) ? declared->dims[declared->channel_axis] : 1;
    if (channels <= 0 || declared_channels <= 0) return TN_OK;
    // Unless the channels pair up, every one must agree with every other.
    const bool paired = is_per_channel(value) && is_per_channel(declared) &&
                        value->channel_axis == declared->channel_axis;
    for (int64_t channel = 0; channel < channels; channel++) {
        TN_TRY(check_channel(declared, paired ? channel : 0, value, channel, why));
    }
    for (int64_t channel = 1; channel < declared_channels && !paired; channel++) {
        TN_TRY(check_channel(declared, channel, value, 0, why));
    }
    return TN_OK;
}

tn_status tn_check_input(const tn_tensor* declared, const tn_symbols* symbols,
                         const tn_tensor* value, tn_message* why) {
    TN_TRY(tn_check_tensor_request(value, why));
    if (!conforms(value, declared)) {
        tn_message wanted;
        tn_tensor_text given;
        return tn_fail(why, TN_INVALID, "input \"%s\" needs %s; it was given %s", name_of(declared),
                       tn_symbols_describe(symbols, declared, &wanted),
                       tn_tensor_describe(value, &given));
    }
    if (!tn_is_aligned(value->data, tn_dtype_size(value->dtype))) {
        return tn_fail(why, TN_INVALID, "the data of input \"%s\" is not aligned to its elements",
                       name_of(declared));
    }
    return check_quantization(declared, value, why);
}

static const char* symbol_at(const tn_model_info* model, uint32_t input, uint32_t axis) {
    const tn_tensor* declared = model->inputs[input];
    const bool is_open = axis < declared->rank && declared->dims[axis] < 0;
    return is_open ? tn_symbols_at(model->input_symbols, input)->names[axis] : NULL;
}

void tn_note_unequal_symbol(const tn_model_info* model, const tn_tensor* inputs, tn_message* why) {
    for (uint32_t later = 0; later < model->input_count * TN_MAX_RANK; later++) {
        const char* name = symbol_at(model, later / TN_MAX_RANK, later % TN_MAX_RANK);
        for (uint32_t first = 0; name && first < later; first++) {
            const char* other = symbol_at(model, first / TN_MAX_RANK, first % TN_MAX_RANK);
            if (!other || strcmp(name, other) != 0) continue;
            const tn_tensor* a = &inputs[first / TN_MAX_RANK];
            const tn_tensor* b = &inputs[later / TN_MAX_RANK];
            const long long a_size = a->dims[first % TN_MAX_RANK];
            const long long b_size = b->dims[later % TN_MAX_RANK];
            if (a_size == b_size) break;
            tn_message_append(why, "; \"%s\" is %lld in input \"%s\", but %lld in input \"%s\"",
                              name, a_size, name_of(a), b_size, name_of(b));
            return;
        }
    }
}
