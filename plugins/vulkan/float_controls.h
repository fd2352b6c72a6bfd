/// Asking for IEEE behaviour, which Vulkan promises only to shaders that declare it, and which a
/// shader may declare only on a device that has it.
#ifndef TENON_VULKAN_FLOAT_CONTROLS_H
#define TENON_VULKAN_FLOAT_CONTROLS_H

#include "physical.h"
#include "shaders.h"

/// The most words that are added to a shader.
enum { VULKAN_FLOAT_CONTROL_WORDS = 40 };

/// Whether shaders get the control that keeps f16 subnormals.
bool vulkan_preserves_f16_subnormals(const vulkan_physical* physical);

/// Copies `shader` to `out_words` with the controls that the device has, and returns its length.
size_t vulkan_add_float_controls(const vulkan_physical* physical, const vulkan_shader* shader,
                                 uint32_t* out_words);

#endif
