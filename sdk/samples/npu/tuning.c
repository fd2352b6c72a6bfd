/// Tuning: the best burst for each convolution shape, as rows of a tuning file.
#include "npu.h"

/// Times each burst on zeros, once for each tuning level, and leaves the fastest in `instruction`.
/// `*out_finished` is false if the user stopped it before every burst had its turn.
static tn_status measure(const tn_host* host, const char* key, npu_instruction* instruction,
                         bool* out_finished, tn_message* why) {
    const npu_convolution* c = &instruction->convolution;
    const size_t input = (size_t)c->batch * c->input[0] * c->input[1] * c->input[2];
    const size_t weights = (size_t)c->output[2] * c->kernel[0] * c->kernel[1] * c->input[2];
    float* memory =
        host->allocate(host, (input + weights + (size_t)instruction->count) * sizeof(float));
    if (!memory) return npu_no_memory(why);
    npu_instruction trial = *instruction;
    trial.inputs[0].pitch = trial.output.pitch = 0;
    uint64_t best = UINT64_MAX;
    for (int32_t round = 0; round < host->tuning_level; round++) {
        if (!host->may_measure(host, key, (double)round / host->tuning_level)) break;
        for (trial.burst = 1; trial.burst <= NPU_LONGEST_BURST; trial.burst *= 2) {
            const uint64_t start = npu_chip_clock_ns();
            npu_chip_execute(&trial, (const float*[]){memory, memory + input, NULL},
                             memory + input + weights);
            const uint64_t taken = npu_chip_clock_ns() - start;
            if (taken >= best) continue;
            best = taken;
            instruction->burst = trial.burst;
        }
    }
    host->release(host, memory);
    *out_finished = best != UINT64_MAX;
    return TN_OK;
}

static tn_status remember(npu_device* device, const char* key, int32_t burst, tn_message* why) {
    char text[16];
    snprintf(text, sizeof text, "%d", burst);
    const tn_kit_tuning_row row = {
        .plugin = "npu",
        .device = NPU_DEVICE_NAME,
        .key = key,
        .measured = true,
        .parameter_count = 1,
        .parameters = &(tn_kit_parameter){"burst", text},
    };
    return tn_kit_tuning_put(&device->tuning, &row, why);
}

tn_status npu_tune(npu_device* device, npu_instruction* instruction, tn_message* why) {
    const tn_host* host = device->base.host;
    const npu_convolution* c = &instruction->convolution;
    char key[96];
    snprintf(key, sizeof key, "conv_%dx%dx%d_%dx%dx%d_g%d", c->output[0], c->output[1],
             c->output[2], c->kernel[0], c->kernel[1], c->input[2], c->groups);
    const tn_kit_tuning_row* row = tn_kit_tuning_find(&device->tuning, "npu", NPU_DEVICE_NAME, key);
    if (row && tn_kit_tuning_numbers(row, "burst", 1, NPU_LONGEST_BURST, 1, &instruction->burst)) {
        return TN_OK;
    }
    if (row) {
        tn_kit_log(host, TN_LOG_NOTICE, "npu ignores the row for %s: it needs a burst from 1 to %d",
                   key, NPU_LONGEST_BURST);
    }
    instruction->burst = NPU_DEFAULT_BURST;
    if (host->tuning_level == TN_TUNING_OFF) return TN_OK;
    bool finished = false;
    TN_TRY(measure(host, key, instruction, &finished, why));
    return finished ? remember(device, key, instruction->burst, why) : TN_OK;
}

static tn_status load(tn_device* device, const void* data, size_t size, tn_message* why) {
    return tn_kit_tuning_parse(&((npu_device*)device)->tuning, "the tuning data", data, size, why);
}

static tn_status save(tn_device* device, tn_writer* writer, tn_message* why) {
    const tn_kit_tuning* table = &((npu_device*)device)->tuning;
    return tn_kit_tuning_write(table, TN_KIT_TUNING_TENON, writer, NULL, why);
}

const tn_tuning_extension npu_tuning = {sizeof npu_tuning, load, save};
