#include "run/bytecode.h"

#include <tenon/limits.h>

#include "base/sized.h"

enum { DEEPEST = 256 };

typedef struct assembler {
    tn_bytecode* code;
    uint32_t model_inputs;
    uint32_t* last_writer;  ///< By variable: 1 + the instruction that was last seen to write it.
    uint32_t* lists;        ///< By variable: 1 + which list it is; or 0.
    uint32_t depth;
    tn_message* why;
} assembler;

static tn_status check_variables(const assembler* a, const uint32_t* variables, uint32_t count,
                                 uint32_t first) {
    for (uint32_t i = 0; i < count; i++) {
        if (variables && variables[i] >= first && variables[i] < a->code->routine->variable_count) {
            continue;
        }
        return tn_fail(a->why, TN_INVALID, "a routine lacks a variable, or writes a model's input");
    }
    return TN_OK;
}

static tn_status check_statement(const assembler* a, const tn_statement* statement) {
    if (statement->struct_size < TN_END_OF(tn_statement, otherwise)) {
        return tn_fail(a->why, TN_INVALID, "a tn_statement needs its struct_size");
    }
    if (statement->kind < TN_STATEMENT_GRAPH || statement->kind > TN_STATEMENT_APPEND) {
        return tn_decline(a->why, "there is no statement of kind %d", statement->kind);
    }
    const bool is_whole =
        statement->kind == TN_STATEMENT_GRAPH
            ? statement->emit != NULL
            : statement->input_count == 1 &&
                  statement->output_count == (statement->kind == TN_STATEMENT_APPEND);
    if (!is_whole) return tn_fail(a->why, TN_INVALID, "a statement lacks its emit or its operands");
    TN_TRY(check_variables(a, statement->inputs, statement->input_count, 0));
    TN_TRY(check_variables(a, statement->outputs, statement->output_count, a->model_inputs));
    const uint32_t writer = a->code->instructions.count + 1;
    for (uint32_t i = 0; i < statement->output_count; i++) {
        uint32_t* last = &a->last_writer[statement->outputs[i]];
        if (*last == writer) return tn_fail(a->why, TN_INVALID, "a statement repeats an output");
        *last = writer;
    }
    return TN_OK;
}

/// NULL on failure.
static tn_instruction* add(const assembler* a, tn_instruction instruction) {
    tn_instruction* added = tn_region_allocate(&a->code->region, sizeof *added);
    if (!added || !tn_list_push(&a->code->instructions, &a->code->region, added)) return NULL;
    *added = instruction;
    return added;
}

static tn_status assemble_list(assembler* a, const tn_statement* const* statements);

static tn_status assemble_branches(assembler* a, const tn_statement* statement) {
    const uint32_t start = a->code->instructions.count;
    tn_instruction* test = add(a, (tn_instruction){TN_DO_JUMP_UNLESS, 0, statement});
    if (!test) return tn_no_memory(a->why);
    TN_TRY(assemble_list(a, statement->body));
    tn_instruction* end = add(a, (tn_instruction){TN_DO_JUMP, start, statement});
    if (!end) return tn_no_memory(a->why);
    test->target = a->code->instructions.count;
    if (statement->kind == TN_STATEMENT_WHILE) return TN_OK;
    TN_TRY(assemble_list(a, statement->otherwise));
    end->target = a->code->instructions.count;
    return TN_OK;
}

static tn_status assemble_statement(assembler* a, const tn_statement* statement) {
    tn_bytecode* code = a->code;
    TN_TRY(check_statement(a, statement));
    if (statement->kind == TN_STATEMENT_APPEND) {
        uint32_t* list = &a->lists[statement->outputs[0]];
        if (!*list) *list = ++code->list_count;
        const tn_instruction append = {TN_DO_APPEND, *list - 1, statement};
        return add(a, append) ? TN_OK : tn_no_memory(a->why);
    }
    if (statement->kind != TN_STATEMENT_GRAPH) return assemble_branches(a, statement);
    const bool is_added = add(a, (tn_instruction){TN_DO_GRAPH, code->graphs.count, statement}) &&
                          tn_list_push(&code->graphs, &code->region, (void*)statement);
    return is_added ? TN_OK : tn_no_memory(a->why);
}

static tn_status assemble_list(assembler* a, const tn_statement* const* statements) {
    a->depth++;
    for (; statements && *statements; statements++) {
        if (a->depth > DEEPEST || a->code->instructions.count > TN_MAX_NODES) {
            return tn_decline(a->why, "a routine has over %d statements or %d levels", TN_MAX_NODES,
                              DEEPEST);
        }
        TN_TRY(assemble_statement(a, *statements));
    }
    a->depth--;
    return TN_OK;
}

tn_status tn_assemble(const tn_source* source, tn_bytecode* out_code, tn_message* why) {
    const tn_routine* routine =
        source->struct_size >= TN_END_OF(tn_source, routine) ? source->routine : NULL;
    if (!routine) return TN_OK;
    if (routine->struct_size < TN_END_OF(tn_routine, follows_shapes) ||
        routine->variable_count < source->input_count || routine->variable_count > TN_MAX_TENSORS) {
        return tn_fail(why, TN_INVALID, "a tn_routine needs its struct_size and its variables");
    }
    out_code->routine = routine;
    assembler a = {out_code, source->input_count, .why = why};
    a.last_writer =
        tn_region_allocate(&out_code->region, routine->variable_count * sizeof(uint32_t));
    a.lists = tn_region_allocate(&out_code->region, routine->variable_count * sizeof(uint32_t));
    if (!a.last_writer || !a.lists) return tn_no_memory(why);
    TN_TRY(check_variables(&a, routine->results, source->output_count, 0));
    return assemble_list(&a, routine->body);
}
