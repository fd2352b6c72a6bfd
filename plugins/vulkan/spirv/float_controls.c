#include "float_controls.h"

#include "instructions.h"

enum {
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

static bool rounds_f16_to_even(const vulkan_physical* physical) {
    const VkPhysicalDeviceFloatControlsProperties* has = &physical->float_controls;
    return has->shaderRoundingModeRTEFloat16 &&
           has->roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
}

bool vulkan_packs_f16_exactly(const vulkan_physical* physical) {
    // A driver need not apply the rounding mode to that function. NVIDIA's conversion has it
    // anyway.
    return gpu_family_of_vendor(physical->properties.vendorID) == GPU_NVIDIA &&
           rounds_f16_to_even(physical) && vulkan_preserves_f16_subnormals(physical);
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
    if (rounds_f16_to_even(physical)) out[count++] = (control){MODE_ROUNDING_RTE, 16};
    if (vulkan_preserves_f16_subnormals(physical))
        out[count++] = (control){MODE_DENORM_PRESERVE, 16};
    return count;
}

static tn_status insert(vulkan_list* words, size_t place, const uint32_t* added, size_t count,
                        tn_message* why) {
    TN_TRY(vulkan_list_append(words, added, count, why));
    uint32_t* gap = (uint32_t*)words->items + place;
    memmove(gap + count, gap, (words->count - count - place) * sizeof *gap);
    memcpy(gap, added, count * sizeof *gap);
    return TN_OK;
}

tn_status vulkan_add_float_controls(const vulkan_physical* physical, vulkan_list* words,
                                    tn_message* why) {
    control controls[MOST_CONTROLS];
    const size_t count = list_controls(physical, controls);
    if (count == 0) return TN_OK;
    // A module starts with capabilities and extensions. Execution modes follow its entry point.
    const uint32_t* module = words->items;
    const uint32_t* at = module + SPIRV_HEADER_WORDS;
    while (spirv_opcode(at) == OP_CAPABILITY) at = spirv_next(at);
    const size_t capabilities_end = (size_t)(at - module);
    while (spirv_opcode(at) != OP_ENTRY_POINT) at = spirv_next(at);
    const size_t entry_end = (size_t)(spirv_next(at) - module);
    const uint32_t entry = at[2];

    for (size_t i = 0; i < count; i++) {
        const uint32_t mode[] = {spirv_first_word(OP_EXECUTION_MODE, 4), entry, controls[i].mode,
                                 controls[i].bits};
        TN_TRY(insert(words, entry_end, mode, TN_COUNT(mode), why));
    }
    static const char name[] = "SPV_KHR_float_controls";
    uint32_t extension[7] = {spirv_first_word(OP_EXTENSION, 7)};
    memcpy(&extension[1], name, sizeof name);
    TN_TRY(insert(words, capabilities_end, extension, TN_COUNT(extension), why));
    for (size_t i = 0; i < count; i++) {
        const uint32_t capability[] = {spirv_first_word(OP_CAPABILITY, 2),
                                       controls[i].mode + MODE_TO_CAPABILITY};
        TN_TRY(insert(words, capabilities_end, capability, TN_COUNT(capability), why));
    }
    return TN_OK;
}
