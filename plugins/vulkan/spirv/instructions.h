/// As much of the SPIR-V specification as it takes to edit what glslang writes.
#ifndef TENON_VULKAN_SPIRV_INSTRUCTIONS_H
#define TENON_VULKAN_SPIRV_INSTRUCTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SPIRV_BOUND_WORD = 3, SPIRV_HEADER_WORDS = 5 };

enum {
    OP_UNDEF = 1,
    OP_NAME = 5,
    OP_MEMBER_NAME = 6,
    OP_EXTENSION = 10,
    OP_EXT_INST = 12,
    OP_ENTRY_POINT = 15,
    OP_EXECUTION_MODE = 16,
    OP_CAPABILITY = 17,
    OP_TYPE_VOID = 19,
    OP_TYPE_BOOL = 20,
    OP_TYPE_INT = 21,
    OP_TYPE_RUNTIME_ARRAY = 29,
    OP_TYPE_STRUCT = 30,
    OP_TYPE_POINTER = 32,
    OP_CONSTANT_TRUE = 41,
    OP_CONSTANT_FALSE = 42,
    OP_CONSTANT = 43,
    OP_SPEC_CONSTANT_OP = 52,
    OP_FUNCTION = 54,
    OP_FUNCTION_PARAMETER = 55,
    OP_FUNCTION_END = 56,
    OP_FUNCTION_CALL = 57,
    OP_VARIABLE = 59,
    OP_LOAD = 61,
    OP_STORE = 62,
    OP_ACCESS_CHAIN = 65,
    OP_DECORATE = 71,
    OP_MEMBER_DECORATE = 72,
    OP_VECTOR_EXTRACT_DYNAMIC = 77,
    OP_VECTOR_SHUFFLE = 79,
    OP_COMPOSITE_EXTRACT = 81,
    OP_COMPOSITE_INSERT = 82,
    OP_TRANSPOSE = 84,
    OP_IMAGE_FETCH = 95,
    OP_CONVERT_F_TO_U = 109,
    OP_QUANTIZE_TO_F16 = 116,
    OP_BITCAST = 124,
    OP_I_ADD = 128,
    OP_I_SUB = 130,
    OP_I_MUL = 132,
    OP_S_DIV = 135,
    OP_LOGICAL_OR = 166,
    OP_LOGICAL_AND = 167,
    OP_LOGICAL_NOT = 168,
    OP_SELECT = 169,
    OP_I_EQUAL = 170,
    OP_I_NOT_EQUAL = 171,
    OP_S_GREATER_THAN = 173,
    OP_S_GREATER_THAN_EQUAL = 175,
    OP_S_LESS_THAN = 177,
    OP_S_LESS_THAN_EQUAL = 179,
    OP_SHIFT_RIGHT_ARITHMETIC = 195,
    OP_BITWISE_AND = 199,
    OP_BIT_COUNT = 205,
    OP_CONTROL_BARRIER = 224,
    OP_MEMORY_BARRIER = 225,
    OP_ATOMIC_EXCHANGE = 229,
    OP_ATOMIC_XOR = 242,
    OP_PHI = 245,
    OP_LOOP_MERGE = 246,
    OP_SELECTION_MERGE = 247,
    OP_LABEL = 248,
    OP_BRANCH = 249,
    OP_BRANCH_CONDITIONAL = 250,
    OP_SWITCH = 251,
    OP_RETURN_VALUE = 254,
    OP_UNREACHABLE = 255,
    OP_GROUP_ELECT = 333,
    OP_GROUP_BALLOT_BIT_COUNT = 342,
    OP_GROUP_I_ADD = 349,
    OP_GROUP_LOGICAL_XOR = 364,
    OP_GROUP_QUAD_SWAP = 366,
    OP_S_DOT = 4450,
    OP_SU_DOT_ACC_SAT = 4455,
    OP_MATRIX_LOAD = 4457,
    OP_MATRIX_STORE = 4458,
    OP_MATRIX_MUL_ADD = 4459,
    OP_MATRIX_LENGTH = 4460,
};

enum { DECORATION_SPEC_ID = 1, DECORATION_NO_CONTRACTION = 42 };

static inline uint32_t spirv_opcode(const uint32_t* instruction) {
    return instruction[0] & 0xffff;
}

/// In words, with the first.
static inline uint32_t spirv_length(const uint32_t* instruction) {
    return instruction[0] >> 16;
}

static inline const uint32_t* spirv_next(const uint32_t* instruction) {
    return instruction + spirv_length(instruction);
}

static inline uint32_t spirv_first_word(uint32_t opcode, uint32_t length) {
    return length << 16 | opcode;
}

/// Whether the two functions below are right about an instruction of a function.
static inline bool spirv_is_understood(uint32_t opcode) {
    static const uint32_t ranges[][2] = {
        {OP_UNDEF, OP_UNDEF},
        {OP_EXT_INST, OP_EXT_INST},
        {OP_FUNCTION, OP_STORE},
        {OP_ACCESS_CHAIN, OP_ACCESS_CHAIN},
        {OP_VECTOR_EXTRACT_DYNAMIC, OP_TRANSPOSE},
        {OP_IMAGE_FETCH, OP_IMAGE_FETCH},
        {OP_CONVERT_F_TO_U, OP_QUANTIZE_TO_F16},
        {OP_BITCAST, OP_BIT_COUNT},
        {OP_CONTROL_BARRIER, OP_MEMORY_BARRIER},
        {OP_ATOMIC_EXCHANGE, OP_ATOMIC_XOR},
        {OP_PHI, OP_UNREACHABLE},
        {OP_GROUP_ELECT, OP_GROUP_QUAD_SWAP},
        {OP_S_DOT, OP_SU_DOT_ACC_SAT},
        {OP_MATRIX_LOAD, OP_MATRIX_LENGTH},
    };
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
        if (opcode <= ranges[i][1]) return opcode >= ranges[i][0];
    }
    return false;
}

/// The id that an instruction of a function defines, or 0.
static inline uint32_t spirv_result(const uint32_t* instruction) {
    const uint32_t opcode = spirv_opcode(instruction);
    if (opcode == OP_LABEL) return instruction[1];
    const bool has_none = opcode == OP_STORE || opcode == OP_MATRIX_STORE ||
                          opcode == OP_FUNCTION_END || opcode == OP_CONTROL_BARRIER ||
                          opcode == OP_MEMORY_BARRIER ||
                          (opcode >= OP_LOOP_MERGE && opcode <= OP_UNREACHABLE);
    return has_none ? 0 : instruction[2];
}

/// Whether a word of a function's instruction is a number and no id. Those that are always 0, which
/// is no id, are not listed. The scope of a memory access, a global constant, passes for a number.
static inline bool spirv_is_literal(uint32_t opcode, uint32_t word) {
    if (opcode >= OP_GROUP_I_ADD && opcode <= OP_GROUP_LOGICAL_XOR) return word == 4;
    switch (opcode) {
        case OP_SELECTION_MERGE: return word >= 2;
        case OP_FUNCTION:
        case OP_VARIABLE: return word == 3;
        case OP_STORE:
        case OP_LOOP_MERGE: return word >= 3;
        case OP_SWITCH: return word >= 3 && word % 2 == 1;
        case OP_EXT_INST:
        case OP_GROUP_BALLOT_BIT_COUNT: return word == 4;
        case OP_IMAGE_FETCH: return word == 5;
        case OP_LOAD:
        case OP_COMPOSITE_EXTRACT: return word >= 4;
        case OP_VECTOR_SHUFFLE:
        case OP_MATRIX_STORE:
        case OP_COMPOSITE_INSERT: return word >= 5;
        case OP_MATRIX_LOAD:
        case OP_MATRIX_MUL_ADD: return word >= 6;
        default: return false;
    }
}

#endif
