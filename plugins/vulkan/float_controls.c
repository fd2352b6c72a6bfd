#include "float_controls.h"

/// From the SPIR-V specification.
enum {
    HEADER_WORDS = 5,
    OP_EXTENSION = 10,
    OP_ENTRY_POINT = 15,
    OP_EXECUTION_MODE = 16,
    OP_CAPABILITY = 17,
    MODE_DENORM_PRESERVE = 4459,
    MODE_SIGNED_ZERO_INF_NAN_PRESERVE = 4461,
    MODE_ROUNDING_RTE = 4462,
    MODE_TO_CAPABILITY = 5,  ///< Each of these modes needs the capability that is this much higher.
};

typedef struct control {
    uint32_t mode;
    uint32_t bits;
} control;

enum { MOST_CONTROLS = 5 };

bool vulkan_preserves_f16_subnormals(const vulkan_physical* physical) {
    const VkPhysicalDeviceFloatControlsProperties* has = &physical->float_controls;
    return has->shaderDenormPreserveFloat16 &&
           has->denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
}

static size_t list_controls(const vulkan_physical* physical, control out[MOST_CONTROLS]) {
    const VkPhysicalDeviceFloatControlsProperties* has = &physical->float_controls;
    const VkShaderFloatControlsIndependence rounding = has->roundingModeIndependence;
    size_t count = 0;
    if (has->shaderSignedZeroInfNanPreserveFloat32) {
        out[count++] = (control){MODE_SIGNED_ZERO_INF_NAN_PRESERVE, 32};
    }
    if (has->shaderSignedZeroInfNanPreserveFloat16) {
        out[count++] = (control){MODE_SIGNED_ZERO_INF_NAN_PRESERVE, 16};
    }
    if (has->shaderRoundingModeRTEFloat32 &&
        rounding != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE) {
        out[count++] = (control){MODE_ROUNDING_RTE, 32};
    }
    if (has->shaderRoundingModeRTEFloat16 &&
        rounding == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) {
        out[count++] = (control){MODE_ROUNDING_RTE, 16};
    }
    if (vulkan_preserves_f16_subnormals(physical))
        out[count++] = (control){MODE_DENORM_PRESERVE, 16};
    return count;
}

/// Writes the capabilities and the extension, and returns the end.
static uint32_t* declare(uint32_t* out, const control* controls, size_t count) {
    static const char extension[24] = "SPV_KHR_float_controls";
    for (size_t i = 0; i < count; i++) {
        *out++ = 2 << 16 | OP_CAPABILITY;
        *out++ = controls[i].mode + MODE_TO_CAPABILITY;
    }
    if (count == 0) return out;
    *out++ = (1 + sizeof extension / 4) << 16 | OP_EXTENSION;
    memcpy(out, extension, sizeof extension);
    return out + sizeof extension / 4;
}

size_t vulkan_add_float_controls(const vulkan_physical* physical, const vulkan_shader* shader,
                                 uint32_t* out_words) {
    control controls[MOST_CONTROLS];
    const size_t count = list_controls(physical, controls);
    const uint32_t* in = shader->words;
    // A module starts with its capabilities. Execution modes follow its one entry point.
    size_t capabilities_end = HEADER_WORDS;
    while ((in[capabilities_end] & 0xffff) == OP_CAPABILITY) capabilities_end += 2;
    size_t entry = capabilities_end;
    while ((in[entry] & 0xffff) != OP_ENTRY_POINT) entry += in[entry] >> 16;
    const size_t entry_end = entry + (in[entry] >> 16);

    uint32_t* out = mempcpy(out_words, in, capabilities_end * 4);
    out = declare(out, controls, count);
    out = mempcpy(out, in + capabilities_end, (entry_end - capabilities_end) * 4);
    for (size_t i = 0; i < count; i++) {
        const uint32_t mode[] = {4 << 16 | OP_EXECUTION_MODE, in[entry + 2], controls[i].mode,
                                 controls[i].bits};
        out = mempcpy(out, mode, sizeof mode);
    }
    out = mempcpy(out, in + entry_end, (shader->word_count - entry_end) * 4);
    return (size_t)(out - out_words);
}
