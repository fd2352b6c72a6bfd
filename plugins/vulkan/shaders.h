/// What the build embeds: the kernels as SPIR-V, and the tuning data.
#ifndef TENON_VULKAN_SHADERS_H
#define TENON_VULKAN_SHADERS_H

#include "launch.h"

/// A kernel compiled for one set of abilities.
typedef struct vulkan_shader {
    uint32_t features;  ///< GPU_ bits.
    const uint32_t* words;
    size_t word_count;
} vulkan_shader;

typedef struct vulkan_kernel {
    const char* name;
    uint32_t wanted_features;
    const vulkan_shader* shaders;  ///< For each subset of them that has the matrices.
    size_t shader_count;
} vulkan_kernel;

/// It ends with NULL.
extern const vulkan_kernel* const vulkan_kernels[];

extern const char vulkan_shipped_tuning[];

#endif
