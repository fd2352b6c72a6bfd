#include "decoding.h"

#include "base/elements.h"
#include "base/report.h"
#include "base/timing.h"

enum {
    DEFAULT_PROMPT = 256,
    DEFAULT_TOKENS = 128,
    TOKEN_IDS =
        32,  // Every vocabulary has as many. Which tokens they are does not change the time.
};

typedef enum input_role { IDS, POSITIONS, CACHE_POSITIONS, MASK, HAS_CACHE, OTHER } input_role;

static input_role role_of(const tn_tensor* input) {
    static const char* const names[OTHER] = {"input_ids", "position_ids", "cache_position",
                                             "attention_mask", "use_cache_branch"};
    input_role role = IDS;
    while (role < OTHER && strcmp(name_of(input), names[role]) != 0) role++;
    return input->rank ? role : OTHER;
}

static bool changes_with_each_token(const tn_tensor* input) {
    return role_of(input) != OTHER;
}

void decoding_add_options(cli_decoding* decoding, cli_parser* parser) {
    const cli_option options[] = {
        {"prompt", "N", "Time a decoder on a prompt of N tokens (default with --tokens: 256)",
         .count = &decoding->prompt},
        {"tokens", "N", "Then time N tokens, one at a time (default with --prompt: 128)",
         .count = &decoding->tokens},
    };
    parser_add(parser, options, TN_COUNT(options));
}

void decoding_prepare(cli_decoding* decoding, cli_session* session, cli_inputs* inputs) {
    static const char* caches = "present.*=past_key_values.*";
    if (!decoding->prompt && !decoding->tokens) return;
    if (!decoding->prompt) decoding->prompt = DEFAULT_PROMPT;
    if (!decoding->tokens) decoding->tokens = DEFAULT_TOKENS;
    if (!session->carries.count) session->carries = (text_list){&caches, 1};
    inputs->is_made_by_caller = changes_with_each_token;
}

tn_status decoding_check_model(const tn_model_info* model, tn_message* why) {
    for (uint32_t i = 0; i < model->input_count; i++) {
        if (role_of(model->inputs[i]) == IDS) return TN_OK;
    }
    return tn_fail(why, TN_INVALID,
                   "--prompt and --tokens need a decoder with an input \"input_ids\". `tenon info` "
                   "shows this model's inputs.");
}

static int64_t value_at(input_role role, int64_t column, int64_t past, int64_t count) {
    switch (role) {
        case IDS: return (past + column) % TOKEN_IDS;
        case MASK: return column < past + count;
        case HAS_CACHE: return past > 0;
        default: return past + column;
    }
}

/// Remakes `tensor` for `count` tokens that follow `past` others.
static tn_status make_input(tn_tensor* tensor, const tn_tensor* declared, int64_t past,
                            int64_t count, tn_message* why) {
    const input_role role = role_of(tensor);
    const uint32_t last = tensor->rank - 1;
    if (role == MASK && declared->dims[last] < 0) tensor->dims[last] = past + count;
    if (role != MASK && role != HAS_CACHE) tensor->dims[last] = count;
    tensor_release(tensor);
    TN_TRY(tensor_allocate(tensor, why));
    const int64_t elements = tn_tensor_count(tensor);
    for (int64_t i = 0; i < elements; i++) {
        element_set_raw(tensor, i, (double)value_at(role, i % tensor->dims[last], past, count));
    }
    return TN_OK;
}

/// Adds the time of the run to `total_ms`.
static tn_status run_step(cli_inputs* inputs, tn_context* context, cli_profile* profile,
                          int64_t past, int64_t count, double* total_ms, tn_message* why) {
    for (uint32_t i = 0; i < inputs->count; i++) {
        tn_tensor* tensor = &inputs->tensors[i];
        if (!changes_with_each_token(tensor)) continue;
        TN_TRY(make_input(tensor, inputs->sizes.model->inputs[i], past, count, why));
        TN_TRY(tn_context_set_input(context, i, tensor, why));
    }
    const double start = clock_ms();
    TN_TRY(profile_run(profile, context, why));
    *total_ms += clock_ms() - start;
    return TN_OK;
}

tn_status decoding_run(const cli_decoding* decoding, cli_inputs* inputs, tn_context* context,
                       cli_profile* profile, double* out_prompt_ms, double* out_tokens_ms,
                       tn_message* why) {
    *out_prompt_ms = *out_tokens_ms = 0;
    TN_TRY(run_step(inputs, context, profile, 0, decoding->prompt, out_prompt_ms, why));
    profile_forget_steps(profile);
    for (int64_t i = 0; i < decoding->tokens; i++) {
        TN_TRY(run_step(inputs, context, profile, decoding->prompt + i, 1, out_tokens_ms, why));
        TN_TRY(profile_follow_plan(profile, context, why));
    }
    return TN_OK;
}
