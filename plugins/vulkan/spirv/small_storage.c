#include "small_storage.h"

#include "instructions.h"
#include "result.h"

enum { CAPABILITY_STORAGE_BUFFER_16_BIT = 4433, CAPABILITY_STORAGE_BUFFER_8_BIT = 4448 };

static void mark_if_small(const uint32_t* instruction, bool* is_small) {
    switch (spirv_opcode(instruction)) {
        case OP_TYPE_INT: is_small[instruction[1]] = instruction[2] < 32; break;
        case OP_TYPE_RUNTIME_ARRAY:
        case OP_TYPE_STRUCT: is_small[instruction[1]] = is_small[instruction[2]]; break;
        case OP_TYPE_POINTER: is_small[instruction[1]] = is_small[instruction[3]]; break;
        case OP_VARIABLE: is_small[instruction[2]] = is_small[instruction[1]]; break;
        default: break;
    }
}

static bool is_removed(const uint32_t* instruction, const bool* is_small) {
    switch (spirv_opcode(instruction)) {
        case OP_CAPABILITY:
            return instruction[1] == CAPABILITY_STORAGE_BUFFER_16_BIT ||
                   instruction[1] == CAPABILITY_STORAGE_BUFFER_8_BIT;
        case OP_EXTENSION: return strcmp((const char*)&instruction[1], "SPV_KHR_8bit_storage") == 0;
        case OP_NAME:
        case OP_MEMBER_NAME:
        case OP_DECORATE:
        case OP_MEMBER_DECORATE:
        case OP_TYPE_INT:
        case OP_TYPE_RUNTIME_ARRAY:
        case OP_TYPE_STRUCT:
        case OP_TYPE_POINTER:
        case OP_VARIABLE: return is_small[instruction[1]];
        default: return false;
    }
}

tn_status vulkan_remove_small_storage(vulkan_list* words, tn_message* why) {
    uint32_t* module = words->items;
    const uint32_t* end = module + words->count;
    bool* is_small = words->host->allocate(words->host, module[SPIRV_BOUND_WORD] * sizeof(bool));
    if (!is_small) return vulkan_no_host_memory(why);
    for (const uint32_t* at = module + SPIRV_HEADER_WORDS; at < end; at = spirv_next(at)) {
        mark_if_small(at, is_small);
    }
    words->count = SPIRV_HEADER_WORDS;
    for (const uint32_t* at = module + SPIRV_HEADER_WORDS; at < end;) {
        const uint32_t length = spirv_length(at);
        if (!is_removed(at, is_small)) {
            memmove(module + words->count, at, length * sizeof *at);
            words->count += length;
        }
        at += length;
    }
    words->host->release(words->host, is_small);
    return TN_OK;
}
