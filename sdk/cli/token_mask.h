/// A language model's `attention_mask`. Noise would not be valid for it: a decoder may take its sum
/// as a length, and needs a column for each token.
#ifndef TENON_CLI_TOKEN_MASK_H
#define TENON_CLI_TOKEN_MASK_H

#include "session.h"

bool is_token_mask(const tn_tensor* input);

/// If the length of the mask `inputs[index]` is open and the model has caches, makes it that of the
/// caches and the new tokens together. The sizes of the other inputs are known.
void fit_token_mask(const tn_model_info* model, tn_tensor* inputs, uint32_t index);

#endif
