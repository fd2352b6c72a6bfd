#include "tuner/foreign.h"

#include <tenon/kit/options.h>

#include "tuner/rows.h"

/// Our kernels whose names contain `ours` do the work of those whose keys start with `theirs`.
static const struct {
    const char* ours;
    const char* theirs;
} relatives[] = {
    {"gemm", "gemm_mm"},
    {"gemm", "gemm_reshaped"},
    {"gemm", "gemmlowp_mm"},
    {"pack_rows", "gemm_reshape_lhs"},
    {"pack_rows", "im2col"},
    {"depthwise", "depthwise_convolution"},
    {"depthwise", "dwc_"},
    {"winograd_input", "winograd_input_transform"},
    {"winograd_output", "winograd_output_transform"},
    {"fft_pass", "fft_radix"},
    {"pool", "pooling_layer"},
    {"bilinear", "scale_"},
    {"nearest", "scale_"},
    {"resize", "scale_"},
    {"binary", "elementwise_operation"},
    {"chain", "elementwise_operation"},
    {"chain", "pixelwise_mul"},
    {"chain", "activation_layer"},
    {"cast", "convert_depth"},
    {"move", "concatenate"},
    {"move", "strided_slice"},
    {"move", "flatten"},
};

static bool is_related(const char* kernel, const char* key) {
    for (size_t i = 0; i < TN_COUNT(relatives); i++) {
        const char* prefix = relatives[i].theirs;
        if (strncmp(key, prefix, strlen(prefix)) == 0 && strstr(kernel, relatives[i].ours)) {
            return true;
        }
    }
    return false;
}

/// Whether the row is foreign and has a size, rather than leaving it to the driver.
static bool foreign_local(const tn_kit_tuning_row* row, uint32_t out_local[3]) {
    return strcmp(row->plugin, TN_KIT_TUNING_FOREIGN) == 0 && gpu_row_local(row, out_local) &&
           (out_local[0] | out_local[1] | out_local[2]);
}

static bool is_within(const uint32_t local[3], const int32_t extent[3]) {
    return local[0] <= (uint32_t)extent[0] && local[1] <= (uint32_t)extent[1] &&
           local[2] <= (uint32_t)extent[2];
}

/// Sizes past this many different ones get no votes.
enum { MOST_SIZES = 512 };

typedef struct ballot {
    uint32_t count;
    uint32_t sizes[MOST_SIZES][3];
    uint32_t votes[MOST_SIZES];
} ballot;

static void vote(ballot* b, const uint32_t local[3]) {
    uint32_t at = 0;
    while (at < b->count && memcmp(b->sizes[at], local, sizeof b->sizes[at]) != 0) at++;
    if (at == MOST_SIZES) return;
    if (at == b->count) memcpy(b->sizes[b->count++], local, sizeof b->sizes[at]);
    b->votes[at]++;
}

uint32_t gpu_foreign_locals(const gpu_device* device, const gpu_launch* launch, uint32_t capacity,
                            uint32_t (*out_sizes)[3]) {
    const tn_kit_tuning* table = &device->tuner->user;
    ballot b = {0};
    for (size_t i = 0; i < table->count; i++) {
        uint32_t local[3];
        if (foreign_local(table->rows[i], local) &&
            is_related(launch->kernel, table->rows[i]->key) && gpu_local_fits(device, local) &&
            is_within(local, launch->arguments.extent)) {
            vote(&b, local);
        }
    }
    const uint32_t count = b.count < capacity ? b.count : capacity;
    for (uint32_t place = 0; place < count; place++) {
        uint32_t best = 0;
        for (uint32_t i = 1; i < b.count; i++) best = b.votes[i] > b.votes[best] ? i : best;
        memcpy(out_sizes[place], b.sizes[best], sizeof b.sizes[best]);
        b.votes[best] = 0;
    }
    return count;
}

void gpu_report_foreign_rows(const gpu_device* device) {
    const tn_kit_tuning* table = &device->tuner->user;
    const tn_kit_tuning_row* first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++) {
        uint32_t local[3];
        if (!foreign_local(table->rows[i], local) || gpu_local_fits(device, local)) continue;
        if (count++ == 0) first = table->rows[i];
    }
    if (!first) return;
    tn_kit_log(device->base.host, TN_LOG_NOTICE,
               "%s ignores %zu CLTuner row%s whose local size the device cannot run, such as %s "
               "for %s",
               device->backend, count, count == 1 ? "" : "s", tn_kit_tuning_value(first, "lws"),
               first->key);
}
