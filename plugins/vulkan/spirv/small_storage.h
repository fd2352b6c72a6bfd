/// Fitting a shader to a device that cannot store 8 and 16 bits.
#ifndef TENON_VULKAN_SPIRV_SMALL_STORAGE_H
#define TENON_VULKAN_SPIRV_SMALL_STORAGE_H

#include "list.h"

/// Removes the buffers of small integers from the module in `words`, with their types and
/// capabilities. Pruning has removed their uses.
tn_status vulkan_remove_small_storage(vulkan_list* words, tn_message* why);

#endif
