/// A source's routine, checked and laid out as a list with jumps.
#ifndef TENON_CORE_BYTECODE_H
#define TENON_CORE_BYTECODE_H

#include <tenon/routine.h>

#include "base/region.h"

typedef enum tn_opcode { TN_DO_GRAPH, TN_DO_APPEND, TN_DO_JUMP_UNLESS, TN_DO_JUMP } tn_opcode;

typedef struct tn_instruction {
    tn_opcode opcode;
    uint32_t target;  ///< Where it jumps to; or which graph it is, or which list it appends to.
    const tn_statement* statement;
} tn_instruction;

typedef struct tn_bytecode {
    const tn_routine* routine;  ///< NULL for a source that is one graph.
    tn_region region;
    tn_list instructions;
    tn_list graphs;       ///< Their statements.
    uint32_t list_count;  ///< Of the variables that are appended to.
} tn_bytecode;

/// `out_code` is zeroed but for its region's heap. Release that region whatever happens.
tn_status tn_assemble(const tn_source* source, tn_bytecode* out_code, tn_message* why);

static inline const char* tn_variable_name(const tn_routine* routine, uint32_t variable) {
    return routine->names && routine->names[variable] ? routine->names[variable] : "";
}

#endif
