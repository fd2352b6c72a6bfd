#include "token_mask.h"

#include <string.h>

#include "base/report.h"

bool is_token_mask(const tn_tensor* input) {
    return input->rank == 2 && strcmp(name_of(input), "attention_mask") == 0;
}

/// The first input of this rank whose name starts with `prefix`; -1 for none.
static int32_t find_input(const tn_model_info* model, const char* prefix, uint32_t rank) {
    for (uint32_t i = 0; i < model->input_count; i++) {
        const tn_tensor* input = model->inputs[i];
        if (input->rank == rank && strncmp(name_of(input), prefix, strlen(prefix)) == 0) {
            return (int32_t)i;
        }
    }
    return -1;
}

void fit_token_mask(const tn_model_info* model, tn_tensor* inputs, uint32_t index) {
    const int32_t ids = find_input(model, "input_ids", 2);
    const int32_t cache = find_input(model, "past_key_values.", 4);
    if (inputs[index].dims[1] >= 0 || ids < 0 || cache < 0) return;
    // In a model with an encoder, it may be the mask of these tokens alone.
    const char* length = tn_symbols_at(model->input_symbols, index)->names[1];
    const char* tokens = tn_symbols_at(model->input_symbols, (uint32_t)ids)->names[1];
    if (length && tokens && strcmp(length, tokens) == 0) return;
    int64_t total = 0;
    if (__builtin_add_overflow(inputs[cache].dims[2], inputs[ids].dims[1], &total)) return;
    inputs[index].dims[1] = total;
}
