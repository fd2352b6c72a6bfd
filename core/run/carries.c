#include "run/carries.h"

#include "base/sized.h"

typedef struct text {
    const char* start;
    size_t length;
} text;

/// Whether `name` is `pattern`, with some text in the place of its star if it has one.
static bool matches(const char* pattern, const char* name, text* out_star) {
    const char* star = strchr(pattern, '*');
    *out_star = (text){""};
    if (!name || !star) return name && strcmp(pattern, name) == 0;
    const size_t before = (size_t)(star - pattern);
    const size_t after = strlen(star + 1);
    const size_t length = strlen(name);
    if (length < before + after) return false;
    *out_star = (text){name + before, length - before - after};
    return strncmp(name, pattern, before) == 0 && strcmp(name + length - after, star + 1) == 0;
}

static int32_t find_input(const tn_model_info* model, const char* pattern, text star) {
    for (uint32_t i = 0; i < model->input_count; i++) {
        text own;
        if (matches(pattern, model->inputs[i]->name, &own) && own.length == star.length &&
            memcmp(own.start, star.start, star.length) == 0) {
            return (int32_t)i;
        }
    }
    return -1;
}

static size_t star_count(const char* pattern) {
    const char* first = strchr(pattern, '*');
    return first ? 1 + (strchr(first + 1, '*') != NULL) : 0;
}

static tn_status check_carry(const tn_carry* carry, tn_message* why) {
    TN_TRY(TN_CHECK_REQUEST(tn_carry, carry, why));
    if (carry->struct_size < TN_END_OF(tn_carry, input) || !carry->output || !carry->input) {
        return tn_fail(why, TN_INVALID, "a tn_carry needs its output and input");
    }
    if (star_count(carry->output) <= 1 && star_count(carry->output) == star_count(carry->input)) {
        return TN_OK;
    }
    return tn_fail(why, TN_INVALID, "cannot carry \"%s\" to \"%s\": both need one *, or none",
                   carry->output, carry->input);
}

static tn_status match_carry(const tn_model_info* model, const tn_carry* carry, int32_t* inputs,
                             tn_message* why) {
    bool has_matched = false;
    for (uint32_t i = 0; model->outputs && i < model->output_count; i++) {
        const char* name = model->outputs[i]->name;
        text star;
        if (!matches(carry->output, name, &star)) continue;
        const int32_t input = find_input(model, carry->input, star);
        if (input < 0) {
            return tn_fail(why, TN_INVALID, "cannot carry \"%s\": no input matches \"%s\" for it",
                           name, carry->input);
        }
        for (uint32_t k = 0; k < model->output_count; k++) {
            if (inputs[k] != input && (k != i || inputs[k] < 0)) continue;
            return tn_fail(why, TN_INVALID, "cannot carry \"%s\" to \"%s\": one is carried already",
                           name, model->inputs[input]->name);
        }
        inputs[i] = input;
        has_matched = true;
    }
    if (has_matched) return TN_OK;
    return tn_fail(why, TN_INVALID, "cannot carry \"%s\": the model has no such output",
                   carry->output);
}

tn_status tn_match_carries(const tn_model_info* model, const tn_compile_options* options,
                           tn_region* region, const int32_t** out_inputs, tn_message* why) {
    *out_inputs = NULL;
    if (!options->carry_count) return TN_OK;
    int32_t* inputs = tn_region_allocate(region, model->output_count * sizeof *inputs);
    if (!inputs) return tn_no_memory(why);
    for (uint32_t i = 0; i < model->output_count; i++) inputs[i] = -1;
    for (uint32_t i = 0; i < options->carry_count; i++) {
        const tn_carry* carry = options->carries ? options->carries[i] : NULL;
        if (!carry) return tn_fail(why, TN_INVALID, "a carry is missing");
        TN_TRY(check_carry(carry, why));
        TN_TRY(match_carry(model, carry, inputs, why));
    }
    *out_inputs = inputs;
    return TN_OK;
}
