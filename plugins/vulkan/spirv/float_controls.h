/// Asking for IEEE behaviour, which Vulkan promises only to shaders that declare it, and which a
/// shader may declare only on a device that has it.
#ifndef TENON_VULKAN_SPIRV_FLOAT_CONTROLS_H
#define TENON_VULKAN_SPIRV_FLOAT_CONTROLS_H

#include "list.h"
#include "physical.h"

/// Whether shaders get the control that keeps f16 subnormals.
bool vulkan_preserves_f16_subnormals(const vulkan_physical* physical);

/// Whether, under those controls, packHalf2x16() rounds to nearest even and keeps subnormals.
bool vulkan_packs_f16_exactly(const vulkan_physical* physical);

/// Adds the controls that the device has to the module in `words`.
tn_status vulkan_add_float_controls(const vulkan_physical* physical, vulkan_list* words,
                                    tn_message* why);

#endif
