#include "prune.h"

#include "facts.h"
#include "result.h"

/// Later arguments count as unknown.
enum { MOST_ARGUMENTS = 8 };

/// A function, copied for the arguments that are known.
typedef struct copy {
    uint32_t original;
    spirv_value arguments[MOST_ARGUMENTS];
    uint32_t id;
    spirv_value result;
} copy;

typedef struct pruner {
    spirv_fact* facts;
    uint32_t bound;  ///< The next id.
    vulkan_list copies;
    vulkan_list decorations;  ///< Words, for the copies.
    vulkan_list code;         ///< Words: the copies.
    tn_status status;         ///< The first failure sticks.
    tn_message* why;
} pruner;

static void append(pruner* state, vulkan_list* list, const void* items, size_t count) {
    if (state->status == TN_OK) state->status = vulkan_list_append(list, items, count, state->why);
}

static void forget_last_call(pruner* state, const uint32_t* function) {
    for (const uint32_t* at = function; spirv_opcode(at) != OP_FUNCTION_END; at = spirv_next(at)) {
        const uint32_t id = spirv_result(at);
        if (!id) continue;
        spirv_fact* fact = &state->facts[id];
        *fact = (spirv_fact){fact->function, fact->stores, true, .is_exact = fact->is_exact};
    }
}

/// Locals get new ids in each copy.
static uint32_t renamed(pruner* state, uint32_t id) {
    spirv_fact* fact = &state->facts[id];
    if (fact->is_local && !fact->new_id) fact->new_id = state->bound++;
    return fact->is_local ? fact->new_id : id;
}

static void write_word(pruner* state, uint32_t word) {
    append(state, &state->code, &word, 1);
}

static void write_unary(pruner* state, uint32_t opcode, uint32_t id) {
    write_word(state, spirv_first_word(opcode, 2));
    write_word(state, renamed(state, id));
}

static void write_phi(pruner* state, uint32_t block, const uint32_t* phi) {
    uint32_t length = 3;
    for (uint32_t word = 4; word < spirv_length(phi); word += 2) {
        if (spirv_leads_to(state->facts, phi[word], block)) length += 2;
    }
    write_word(state, spirv_first_word(OP_PHI, length));
    for (uint32_t word = 1; word < spirv_length(phi); word += 2) {
        if (word > 1 && !spirv_leads_to(state->facts, phi[word + 1], block)) continue;
        write_word(state, renamed(state, phi[word]));
        write_word(state, renamed(state, phi[word + 1]));
    }
}

static void write_renamed(pruner* state, const uint32_t* instruction) {
    const uint32_t opcode = spirv_opcode(instruction);
    const spirv_fact* result = &state->facts[spirv_result(instruction)];
    write_word(state, instruction[0]);
    for (uint32_t word = 1; word < spirv_length(instruction); word++) {
        if (opcode == OP_FUNCTION_CALL && word == 3) {
            write_word(state, result->callee);
        } else if (spirv_is_literal(opcode, word)) {
            write_word(state, instruction[word]);
        } else {
            write_word(state, renamed(state, instruction[word]));
        }
    }
    if (result->is_exact) {
        const uint32_t decoration[] = {spirv_first_word(OP_DECORATE, 3), result->new_id,
                                       DECORATION_NO_CONTRACTION};
        append(state, &state->decorations, decoration, TN_COUNT(decoration));
    }
}

/// What structured control flow wants left of a block that is named and never reached.
static void write_stub(pruner* state, uint32_t block) {
    write_unary(state, OP_LABEL, block);
    if (state->facts[block].loop) {
        write_unary(state, OP_BRANCH, state->facts[block].loop);
    } else {
        write_word(state, spirv_first_word(OP_UNREACHABLE, 1));
    }
}

static void write_function(pruner* state, const uint32_t* function) {
    uint32_t block = 0;
    for (const uint32_t* at = function; spirv_opcode(at) != OP_FUNCTION_END; at = spirv_next(at)) {
        const uint32_t opcode = spirv_opcode(at);
        if (opcode == OP_LABEL) block = at[1];
        const spirv_fact* here = &state->facts[block];
        if (block && !here->is_reached) {
            if (opcode == OP_LABEL && here->is_named) write_stub(state, block);
        } else if (here->only_exit && opcode == OP_BRANCH_CONDITIONAL) {
            write_unary(state, OP_BRANCH, here->only_exit);
        } else if (opcode == OP_PHI) {
            write_phi(state, block, at);
        } else if (!here->only_exit || opcode != OP_SELECTION_MERGE) {
            write_renamed(state, at);
        }
    }
    write_word(state, spirv_first_word(OP_FUNCTION_END, 1));
}

static void make_copy(pruner* state, copy* wanted);

// NOLINTNEXTLINE(misc-no-recursion): as deep as the kernel's calls, which do not recurse.
static void follow_call(pruner* state, const uint32_t* call) {
    copy wanted = {call[3]};
    for (uint32_t i = 0; i < spirv_length(call) - 4; i++) {
        spirv_fact* argument = &state->facts[call[4 + i]];
        if (i < MOST_ARGUMENTS) wanted.arguments[i] = argument->value;
        // The callee may write to a variable.
        if (argument->stores > 0) argument->value = (spirv_value){0};
    }
    const copy* copies = state->copies.items;
    for (size_t i = 0; i < state->copies.count && !wanted.id; i++) {
        if (memcmp(&copies[i], &wanted, offsetof(copy, id)) == 0) wanted = copies[i];
    }
    if (!wanted.id) {
        wanted.id = state->bound++;
        make_copy(state, &wanted);
        append(state, &state->copies, &wanted, 1);
    }
    state->facts[call[2]].callee = wanted.id;
    state->facts[call[2]].value = wanted.result;
}

/// Writes the copy, after those that it calls, and finds its result.
// NOLINTNEXTLINE(misc-no-recursion)
static void make_copy(pruner* state, copy* wanted) {
    spirv_fact* facts = state->facts;
    const uint32_t* function = facts[wanted->original].function;
    forget_last_call(state, function);
    facts[wanted->original].new_id = wanted->id;
    const uint32_t* at = spirv_next(function);
    for (int i = 0; spirv_opcode(at) == OP_FUNCTION_PARAMETER; at = spirv_next(at), i++) {
        if (i < MOST_ARGUMENTS && facts[at[2]].stores == 1)
            facts[at[2]].value = wanted->arguments[i];
    }
    uint32_t block = at[1];
    uint32_t returns = 0;
    facts[block].is_reached = true;
    for (const uint32_t* last = at; spirv_opcode(at) != OP_FUNCTION_END;
         last = at, at = spirv_next(at)) {
        if (spirv_opcode(at) == OP_LABEL) block = at[1];
        if (!facts[block].is_reached || state->status != TN_OK) continue;
        if (spirv_opcode(at) == OP_FUNCTION_CALL) {
            follow_call(state, at);
        } else if (spirv_opcode(at) == OP_RETURN_VALUE) {
            wanted->result = returns++ == 0 ? facts[at[1]].value : (spirv_value){0};
        } else {
            spirv_follow(facts, block, last, at);
        }
    }
    write_function(state, function);
}

static uint32_t entry_point(const uint32_t* module) {
    const uint32_t* at = module + SPIRV_HEADER_WORDS;
    while (spirv_opcode(at) != OP_ENTRY_POINT) at = spirv_next(at);
    return at[2];
}

static void write_module(pruner* state, const uint32_t* module, vulkan_list* out) {
    uint32_t header[SPIRV_HEADER_WORDS];
    memcpy(header, module, sizeof header);
    header[SPIRV_BOUND_WORD] = state->bound;
    append(state, out, header, SPIRV_HEADER_WORDS);
    const uint32_t* at = module + SPIRV_HEADER_WORDS;
    for (; spirv_opcode(at) != OP_FUNCTION; at = spirv_next(at)) {
        const uint32_t opcode = spirv_opcode(at);
        // The first type, which ends the decorations, is that of the entry point.
        if (opcode == OP_TYPE_VOID)
            append(state, out, state->decorations.items, state->decorations.count);
        const bool is_dropped =
            (opcode == OP_NAME || opcode == OP_DECORATE) && state->facts[at[1]].is_local;
        if (!is_dropped) append(state, out, at, spirv_length(at));
    }
    append(state, out, state->code.items, state->code.count);
}

/// To take an unknown instruction's numbers for ids would change what it does.
static tn_status check_instructions(const vulkan_shader* shader, tn_message* why) {
    const uint32_t* at = shader->words + SPIRV_HEADER_WORDS;
    while (spirv_opcode(at) != OP_FUNCTION) at = spirv_next(at);
    for (; at < shader->words + shader->word_count; at = spirv_next(at)) {
        if (spirv_is_understood(spirv_opcode(at))) continue;
        return tn_fail(why, TN_DEVICE_ERROR,
                       "a kernel has SPIR-V instruction %u, which the plugin cannot edit; build "
                       "Tenon with another glslc",
                       spirv_opcode(at));
    }
    return TN_OK;
}

tn_status vulkan_prune_shader(const vulkan_shader* shader, const int32_t* specialisation,
                              vulkan_list* out_words, tn_message* why) {
    TN_TRY(check_instructions(shader, why));
    const tn_host* host = out_words->host;
    const uint32_t* module = shader->words;
    pruner state = {host->allocate(host, module[SPIRV_BOUND_WORD] * sizeof(spirv_fact)),
                    module[SPIRV_BOUND_WORD],
                    {host, sizeof(copy)},
                    {host, sizeof(uint32_t)},
                    {host, sizeof(uint32_t)},
                    TN_OK,
                    why};
    if (!state.facts) return vulkan_no_host_memory(why);
    spirv_survey(module, module + shader->word_count, specialisation, state.facts);
    const uint32_t entry = entry_point(module);
    make_copy(&state, &(copy){entry, .id = entry});
    write_module(&state, module, out_words);
    vulkan_list_release(&state.copies);
    vulkan_list_release(&state.decorations);
    vulkan_list_release(&state.code);
    host->release(host, state.facts);
    return state.status;
}
