/// What is known of a module's ids once its specialisation constants are given.
///
/// It follows 32-bit integers and booleans through what glslang writes without optimising: every
/// local is a variable, an argument is the address of a copy, a block comes after all that lead to
/// it but by a back edge, and no function calls itself.
#ifndef TENON_VULKAN_SPIRV_FACTS_H
#define TENON_VULKAN_SPIRV_FACTS_H

#include "instructions.h"

typedef struct spirv_value {
    int32_t is_known;
    int32_t number;  ///< 0 unless it is known.
} spirv_value;

typedef struct spirv_fact {
    // For the whole module.
    const uint32_t* function;  ///< Of a function: its first instruction.
    uint32_t stores;           ///< Of a variable or a parameter: the instructions that write it.
    bool is_local;             ///< It is defined in a function.
    bool is_followed_type;
    bool is_exact;  ///< It has the decoration NoContraction.

    /// Of a variable, what it holds. All from here on is, for a local, about the latest call.
    spirv_value value;
    bool is_reached;     ///< Of a block.
    bool is_named;       ///< Of a block: one that is reached names it as its merge or continuation.
    uint32_t loop;       ///< Of a continuation: its loop's header.
    uint32_t only_exit;  ///< Of a block whose condition is known.
    uint32_t callee;     ///< Of a call: the function's new id.
    uint32_t new_id;
} spirv_fact;

/// Fills `facts`, which is zeroed and has an entry for each id, from the module up to `end`.
void spirv_survey(const uint32_t* module, const uint32_t* end, const int32_t* specialisation,
                  spirv_fact* facts);

/// Learns from one instruction of the reached block `block`. Calls are the caller's business.
void spirv_follow(spirv_fact* facts, uint32_t block, const uint32_t* previous,
                  const uint32_t* instruction);

static inline bool spirv_leads_to(const spirv_fact* facts, uint32_t predecessor, uint32_t block) {
    const spirv_fact* from = &facts[predecessor];
    return from->is_reached && (!from->only_exit || from->only_exit == block);
}

#endif
