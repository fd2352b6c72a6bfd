/// Tuning data: the best burst for each convolution shape, as lines of "KEY BURST".
#include <stdlib.h>

#include "npu.h"

enum { DEFAULT_BURST = 4, KEY_SIZE = 96 };

typedef struct npu_tuned {
    struct npu_tuned* next;
    int32_t burst;
    char key[KEY_SIZE];
} npu_tuned;

/// The link to the entry with this key, or else the list's end.
static npu_tuned** find(npu_device* device, const char* key) {
    npu_tuned** link = &device->tuned;
    while (*link && strcmp((*link)->key, key) != 0) link = &(*link)->next;
    return link;
}

static tn_status remember(npu_device* device, const char* key, int32_t burst, tn_message* why) {
    const tn_host* host = device->base.host;
    npu_tuned** link = find(device, key);
    if (!*link) *link = host->allocate(host, sizeof **link);
    if (!*link) return npu_no_memory(why);
    snprintf((*link)->key, KEY_SIZE, "%s", key);
    (*link)->burst = burst;
    return TN_OK;
}

void npu_forget_tuning(npu_device* device) {
    while (device->tuned) {
        npu_tuned* entry = device->tuned;
        device->tuned = entry->next;
        device->base.host->release(device->base.host, entry);
    }
}

/// Times each burst on zeros, once for each tuning level, and leaves the fastest in `instruction`.
static tn_status measure(const tn_host* host, npu_instruction* instruction, tn_message* why) {
    const npu_convolution* c = &instruction->convolution;
    const size_t input = (size_t)c->batch * c->input[0] * c->input[1] * c->input[2];
    const size_t weights = (size_t)c->output[2] * c->kernel[0] * c->kernel[1] * c->input[2];
    float* memory =
        host->allocate(host, (input + weights + (size_t)instruction->count) * sizeof(float));
    if (!memory) return npu_no_memory(why);
    npu_instruction trial = *instruction;
    uint64_t best = UINT64_MAX;
    for (int32_t round = 0; round < host->tuning_level; round++) {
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
    return TN_OK;
}

tn_status npu_tune(npu_device* device, npu_instruction* instruction, tn_message* why) {
    const npu_convolution* c = &instruction->convolution;
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "conv_%dx%dx%d_%dx%dx%d_g%d", c->output[0], c->output[1],
             c->output[2], c->kernel[0], c->kernel[1], c->input[2], c->groups);
    const npu_tuned* known = *find(device, key);
    instruction->burst = known ? known->burst : DEFAULT_BURST;
    if (known || device->base.host->tuning_level == TN_TUNING_OFF) return TN_OK;
    TN_TRY(measure(device->base.host, instruction, why));
    return remember(device, key, instruction->burst, why);
}

static tn_status load_lines(npu_device* device, char* text, tn_message* why) {
    for (int number = 1; text; number++) {
        char* line = strsep(&text, "\n");
        const char* key = strtok_r(line, " \t\r", &line);
        if (!key) continue;
        char* end = NULL;
        const long burst = strtol(line, &end, 10);
        if (burst < 1 || burst > NPU_LONGEST_BURST || end[strspn(end, " \t\r")] ||
            strlen(key) >= KEY_SIZE) {
            return tn_fail(why, TN_INVALID,
                           "line %d of the tuning data is not a key and a burst from 1 to %d",
                           number, NPU_LONGEST_BURST);
        }
        TN_TRY(remember(device, key, (int32_t)burst, why));
    }
    return TN_OK;
}

static tn_status load(tn_device* device, const void* data, size_t size, tn_message* why) {
    const size_t mark = size >= 3 && memcmp(data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    if (memchr(data, '\0', size))
        return tn_fail(why, TN_INVALID, "the tuning data is not UTF-8 text");
    char* text = device->host->allocate(device->host, size + 1);
    if (!text) return npu_no_memory(why);
    memcpy(text, data, size);
    const tn_status status = load_lines((npu_device*)device, text + mark, why);
    device->host->release(device->host, text);
    return status;
}

static tn_status save(tn_device* device, tn_writer* writer, tn_message* why) {
    for (const npu_tuned* entry = ((npu_device*)device)->tuned; entry; entry = entry->next) {
        char line[KEY_SIZE + 16];
        const int length = snprintf(line, sizeof line, "%s %d\n", entry->key, entry->burst);
        TN_TRY(writer->write(writer, line, (size_t)length, why));
    }
    return TN_OK;
}

const tn_tuning_extension npu_tuning = {sizeof npu_tuning, load, save};
