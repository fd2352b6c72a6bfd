#include "device.h"

#include <tenon/kit/options.h>

const char* const gpu_family_names[GPU_FAMILIES] = {
    "generic", "cpu-vector", "cpu-lanes", "mali", "adreno", "intel", "amd", "nvidia",
};

const char* const gpu_algorithm_names[GPU_ALGORITHMS] = {
    "auto", "implicit", "reshaped", "shared", "winograd", "fft", "direct", "matrix",
};

gpu_family gpu_family_of_vendor(uint32_t vendor) {
    switch (vendor) {
        case 0x13B5: return GPU_MALI;
        case 0x5143: return GPU_ADRENO;
        case 0x8086: return GPU_INTEL;
        case 0x1002: return GPU_AMD;
        case 0x10DE: return GPU_NVIDIA;
        default: return GPU_GENERIC;
    }
}

bool gpu_local_fits(const gpu_device* device, const uint32_t local[3]) {
    uint64_t items = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (local[axis] == 0 || local[axis] > device->limits.most_local[axis]) return false;
        items *= local[axis];
    }
    return items <= device->limits.most_items;
}

/// An option that can only turn something off.
static tn_status read_switch(const tn_host* host, const char* key, bool* value, tn_message* why) {
    int64_t on = 1;
    TN_TRY(tn_kit_option_integer(host, key, 0, 1, &on, why));
    *value = *value && on;
    return TN_OK;
}

static tn_status read_features(gpu_device* device, tn_message* why) {
    static const struct {
        const char* key;
        uint32_t bit;
    } features[] = {{"half", GPU_HALF},
                    {"dot", GPU_DOT},
                    {"subgroups", GPU_SUBGROUPS},
                    {"int64", GPU_INT64},
                    {"matrix", GPU_MATRIX | GPU_MATRIX_I8}};
    for (size_t i = 0; i < TN_COUNT(features); i++) {
        bool on = true;
        TN_TRY(read_switch(device->base.host, features[i].key, &on, why));
        if (!on) device->features &= ~features[i].bit;
    }
    return TN_OK;
}

tn_status gpu_read_options(gpu_device* device, tn_message* why) {
    const tn_host* host = device->base.host;
    int32_t family = (int32_t)device->family;
    int32_t algorithm = GPU_AUTOMATIC;
    TN_TRY(tn_kit_option_choice(host, "family", gpu_family_names, GPU_FAMILIES, &family, why));
    TN_TRY(tn_kit_option_choice(host, "algorithm", gpu_algorithm_names, GPU_ALGORITHMS, &algorithm,
                                why));
    device->family = (gpu_family)family;
    device->algorithm = (gpu_algorithm)algorithm;
    device->fuses = true;
    TN_TRY(read_switch(host, "fuse", &device->fuses, why));
    device->narrows = true;
    TN_TRY(read_switch(host, "f16_activations", &device->narrows, why));
    TN_TRY(read_switch(host, "import", &device->unified, why));
    return read_features(device, why);
}
