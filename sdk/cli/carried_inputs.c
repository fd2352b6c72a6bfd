#include "carried_inputs.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/allocation.h"
#include "files/json_file.h"

int32_t carried_output(const cli_session* session, uint32_t index) {
    for (uint32_t output = 0; output < session->info->output_count; output++) {
        if (tn_compiled_carried_input(session->compiled, output) == (int32_t)index) {
            return (int32_t)output;
        }
    }
    return -1;
}

/// onnxruntime-genai leaves the size of a head open, and has it in a file beside the model.
static tn_status read_head_size(const char* model, int64_t* out_size, tn_message* why) {
    const char* slash = strrchr(model, '/');
    char* path = format_text("%.*sgenai_config.json", slash ? (int)(slash + 1 - model) : 0, model);
    json_t* config = NULL;
    file_contents file = {0};
    tn_status status = access(path, F_OK) == 0 ? file_read(path, &file, why) : TN_OK;
    if (status == TN_OK && file.data) status = json_file_parse(&file, &config, why);
    json_int_t size = 0;
    json_unpack(config, "{s:{s:{s:I}}}", "model", "decoder", "head_size", &size);
    if (size > 0) *out_size = size;
    json_decref(config);
    free(file.data);
    free(path);
    return status;
}

tn_status carried_choose_sizes(const cli_session* session, uint32_t index, tn_tensor* tensor,
                               tn_message* why) {
    const tn_model_info* model = session->info;
    const int32_t output = carried_output(session, index);
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        const char* name = tn_symbols_at(model->input_symbols, index)->names[axis];
        if (tensor->dims[axis] >= 0 || !name) continue;
        if (strcmp(name, "kv_cache_dim") == 0) {
            TN_TRY(read_head_size(session->model_path, &tensor->dims[axis], why));
            if (tensor->dims[axis] >= 0) continue;
            return tn_fail(why, TN_INVALID,
                           "the model leaves the size of a head open, and no "
                           "genai_config.json beside it has it. Give --shape %s=N.",
                           name);
        }
        if (output < 0) continue;
        const char* after = tn_symbols_at(model->output_symbols, (uint32_t)output)->names[axis];
        if (after && strcmp(name, after) != 0) tensor->dims[axis] = 0;
    }
    return TN_OK;
}

bool carried_cut_back(const cli_session* session, const tn_tensor* inputs) {
    int64_t length = -1;
    for (uint32_t output = 0; output < session->info->output_count; output++) {
        const int32_t input = tn_compiled_carried_input(session->compiled, output);
        const tn_tensor* state = tn_context_output(session->context, output);
        for (uint32_t axis = 0; input >= 0 && axis < state->rank; axis++) {
            const int64_t first = inputs[input].dims[axis];
            if (state->dims[axis] == first) continue;
            if (state->dims[axis] < first || (length >= 0 && length != first)) return false;
            length = first;
        }
    }
    return length < 0 || tn_context_truncate(session->context, length, NULL) == TN_OK;
}
