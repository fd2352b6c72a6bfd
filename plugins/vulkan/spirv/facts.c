#include "facts.h"

static const spirv_value unknown = {false, 0};

static spirv_value known(int64_t number) {
    return (spirv_value){true, (int32_t)(uint32_t)number};
}

static spirv_value compute(uint32_t opcode, int64_t a, int64_t b) {
    switch (opcode) {
        case OP_I_ADD: return known(a + b);
        case OP_I_SUB: return known(a - b);
        case OP_I_MUL: return known(a * b);
        case OP_S_DIV: return b > 0 ? known(a / b) : unknown;
        case OP_SHIFT_RIGHT_ARITHMETIC: return b >= 0 && b < 32 ? known(a >> b) : unknown;
        case OP_BITWISE_AND:
        case OP_LOGICAL_AND: return known(a & b);
        case OP_LOGICAL_OR: return known(a | b);
        case OP_I_EQUAL: return known(a == b);
        case OP_I_NOT_EQUAL: return known(a != b);
        case OP_S_GREATER_THAN: return known(a > b);
        case OP_S_GREATER_THAN_EQUAL: return known(a >= b);
        case OP_S_LESS_THAN: return known(a < b);
        case OP_S_LESS_THAN_EQUAL: return known(a <= b);
        default: return unknown;
    }
}

static spirv_value evaluate(const spirv_fact* facts, uint32_t opcode, const uint32_t* operands,
                            uint32_t count) {
    if (opcode < OP_I_ADD || opcode > OP_BITWISE_AND) return unknown;
    const spirv_value a = facts[operands[0]].value;
    if (opcode == OP_LOGICAL_NOT && a.is_known) return known(!a.number);
    if (opcode == OP_SELECT && a.is_known) return facts[operands[a.number ? 1 : 2]].value;
    if (count != 2) return unknown;
    const spirv_value b = facts[operands[1]].value;
    if (a.is_known && b.is_known) return compute(opcode, a.number, b.number);
    // One side may decide.
    const spirv_value side = a.is_known ? a : b;
    return opcode == (side.number ? OP_LOGICAL_OR : OP_LOGICAL_AND) ? side : unknown;
}

static void survey_constant(const uint32_t* instruction, spirv_fact* facts) {
    if (!facts[instruction[1]].is_followed_type) return;
    spirv_value* value = &facts[instruction[2]].value;
    const uint32_t opcode = spirv_opcode(instruction);
    if (opcode == OP_CONSTANT) *value = known(instruction[3]);
    if (opcode == OP_CONSTANT_TRUE) *value = known(true);
    if (opcode == OP_CONSTANT_FALSE) *value = known(false);
    if (opcode == OP_SPEC_CONSTANT_OP) {
        *value = evaluate(facts, instruction[3], instruction + 4, spirv_length(instruction) - 4);
    }
}

static void survey_global(const uint32_t* instruction, const int32_t* specialisation,
                          spirv_fact* facts) {
    const uint32_t opcode = spirv_opcode(instruction);
    if (opcode == OP_DECORATE) {
        spirv_fact* target = &facts[instruction[1]];
        if (instruction[2] == DECORATION_NO_CONTRACTION) target->is_exact = true;
        if (instruction[2] == DECORATION_SPEC_ID)
            target->value = known(specialisation[instruction[3]]);
    } else if (opcode == OP_TYPE_BOOL || (opcode == OP_TYPE_INT && instruction[2] == 32)) {
        facts[instruction[1]].is_followed_type = true;
    } else if (opcode >= OP_CONSTANT_TRUE && opcode <= OP_SPEC_CONSTANT_OP) {
        survey_constant(instruction, facts);
    }
}

void spirv_survey(const uint32_t* module, const uint32_t* end, const int32_t* specialisation,
                  spirv_fact* facts) {
    const uint32_t* at = module + SPIRV_HEADER_WORDS;
    for (; spirv_opcode(at) != OP_FUNCTION; at = spirv_next(at)) {
        survey_global(at, specialisation, facts);
    }
    for (; at < end; at = spirv_next(at)) {
        const uint32_t opcode = spirv_opcode(at);
        spirv_fact* result = &facts[spirv_result(at)];
        result->is_local = result != facts;
        if (opcode == OP_FUNCTION) result->function = at;
        // The caller writes a parameter.
        if (opcode == OP_FUNCTION_PARAMETER) result->stores++;
        if (opcode == OP_STORE) facts[at[1]].stores++;
    }
}

static spirv_value follow_phi(const spirv_fact* facts, uint32_t block, const uint32_t* phi) {
    spirv_value value = unknown;
    uint32_t ways = 0;
    for (uint32_t word = 3; word < spirv_length(phi); word += 2) {
        if (!spirv_leads_to(facts, phi[word + 1], block)) continue;
        value = facts[phi[word]].value;
        ways++;
    }
    return ways == 1 ? value : unknown;
}

/// A loop's own test is never decided, so that it stays a loop.
static void follow_condition(spirv_fact* facts, uint32_t block, const uint32_t* previous,
                             const uint32_t* branch) {
    const spirv_value condition = facts[branch[1]].value;
    const bool is_selection = spirv_opcode(previous) == OP_SELECTION_MERGE;
    if (is_selection && condition.is_known) {
        facts[block].only_exit = branch[condition.number ? 2 : 3];
        facts[facts[block].only_exit].is_reached = true;
        return;
    }
    if (is_selection) facts[previous[1]].is_named = true;
    facts[branch[2]].is_reached = true;
    facts[branch[3]].is_reached = true;
}

void spirv_follow(spirv_fact* facts, uint32_t block, const uint32_t* previous,
                  const uint32_t* instruction) {
    const uint32_t opcode = spirv_opcode(instruction);
    const uint32_t length = spirv_length(instruction);
    switch (opcode) {
        case OP_STORE:
            if (facts[instruction[1]].is_local && facts[instruction[1]].stores == 1) {
                facts[instruction[1]].value = facts[instruction[2]].value;
            }
            break;
        case OP_LOAD: facts[instruction[2]].value = facts[instruction[3]].value; break;
        case OP_PHI: facts[instruction[2]].value = follow_phi(facts, block, instruction); break;
        case OP_LOOP_MERGE:
            facts[instruction[1]].is_named = true;
            facts[instruction[2]].is_named = true;
            facts[instruction[2]].loop = block;
            break;
        case OP_BRANCH: facts[instruction[1]].is_reached = true; break;
        case OP_BRANCH_CONDITIONAL: follow_condition(facts, block, previous, instruction); break;
        case OP_SWITCH:
            facts[previous[1]].is_named = true;
            for (uint32_t word = 2; word < length; word += 2)
                facts[instruction[word]].is_reached = true;
            break;
        default:
            if (opcode != OP_LABEL && spirv_result(instruction) &&
                facts[instruction[1]].is_followed_type) {
                facts[instruction[2]].value = evaluate(facts, opcode, instruction + 3, length - 3);
            }
    }
}
