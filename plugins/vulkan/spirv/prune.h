/// Removing from a shader the branches that its specialisation constants rule out.
///
/// A kernel holds code for every type, slot and fused function, and uses little of it. Drivers
/// inline all calls before they fold constants, which makes that code a hundred times its size
/// first. So each function is copied for each set of constant arguments that it is called with,
/// and the copy keeps only the blocks that can be reached.
#ifndef TENON_VULKAN_SPIRV_PRUNE_H
#define TENON_VULKAN_SPIRV_PRUNE_H

#include "list.h"
#include "shaders.h"

/// Appends the module's words to `out_words`, which the caller releases even after a failure. The
/// result is only valid with this `specialisation`, which has a value for each id. A module
/// with an instruction that "instructions.h" does not describe is refused.
tn_status vulkan_prune_shader(const vulkan_shader* shader, const int32_t* specialisation,
                              vulkan_list* out_words, tn_message* why);

#endif
