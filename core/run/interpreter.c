#include "run/interpreter.h"

#include "run/buffers.h"
#include "run/observers.h"

static tn_allocator* heap_of(const tn_interpreter* self) {
    return self->session->compiled->heap;
}

static bool start_graph(tn_interpreter* self, uint32_t index, tn_region* region) {
    const tn_statement* statement = self->code->graphs.items[index];
    tn_graph_run* graph = &self->graphs[index];
    graph->spares = tn_region_allocate(region, statement->output_count * sizeof *graph->spares);
    graph->shown_inputs = tn_region_allocate(region, statement->input_count * sizeof(void*));
    if (!graph->spares || !graph->shown_inputs ||
        !tn_runner_start(&graph->runner, self->session, index, statement->input_count,
                         statement->output_count, region)) {
        return false;
    }
    for (uint32_t i = 0; i < statement->input_count; i++) {
        graph->shown_inputs[i] = &graph->runner.inputs[i];
    }
    for (uint32_t i = 0; i < statement->output_count; i++) {
        const char* name = tn_variable_name(self->code->routine, statement->outputs[i]);
        graph->runner.outputs[i].tensor.name = name;
    }
    return true;
}

tn_interpreter* tn_interpreter_create(tn_session* session, tn_region* region) {
    const tn_bytecode* code = &session->compiled->model->code;
    tn_interpreter* self = tn_region_allocate(region, sizeof *self);
    if (!self) return NULL;
    *self = (tn_interpreter){
        .session = session,
        .code = code,
        .region = region,
        .variables =
            tn_region_allocate(region, code->routine->variable_count * sizeof(tn_variable)),
        .graphs = tn_region_allocate(region, code->graphs.count * sizeof(tn_graph_run)),
        .lists = tn_region_allocate(region, code->list_count * sizeof(tn_list_memory)),
        .reached = tn_region_allocate(region, code->graphs.count * sizeof(tn_graph_run*)),
    };
    bool is_whole = self->variables && self->graphs && self->lists && self->reached;
    for (uint32_t i = 0; i < code->graphs.count && is_whole; i++) {
        is_whole = start_graph(self, i, region);
    }
    return is_whole ? self : NULL;
}

void tn_interpreter_release(tn_interpreter* interpreter) {
    tn_allocator* heap = heap_of(interpreter);
    for (uint32_t at = 0; at < interpreter->code->graphs.count; at++) {
        tn_graph_run* graph = &interpreter->graphs[at];
        tn_runner_release_outputs(&graph->runner);
        for (uint32_t i = 0; i < graph->runner.output_count; i++) {
            tn_heap_release(heap, graph->spares[i].own);
        }
        tn_heap_release(heap, graph->totals);
    }
    for (uint32_t i = 0; i < interpreter->code->list_count; i++) {
        tn_heap_release(heap, interpreter->lists[i].block.memory);
    }
}

static tn_status check_written(const tn_interpreter* self, uint32_t variable, tn_message* why) {
    if (self->variables[variable].run == self->run) return TN_OK;
    return tn_fail(why, TN_INVALID, "\"%s\" is read before it has a value",
                   tn_variable_name(self->code->routine, variable));
}

static tn_status give_inputs(tn_interpreter* self, const tn_statement* statement,
                             tn_graph_run* graph, tn_message* why) {
    tn_runner* runner = &graph->runner;
    for (uint32_t i = 0; i < statement->input_count; i++) {
        TN_TRY(check_written(self, statement->inputs[i], why));
        runner->inputs[i] = self->variables[statement->inputs[i]].tensor;
        runner->traits[i] = self->variables[statement->inputs[i]].traits;
    }
    for (uint32_t i = 0; i < statement->output_count; i++) {
        const tn_variable* variable = &self->variables[statement->outputs[i]];
        tn_output* output = &runner->outputs[i];
        if (variable->run != self->run || variable->tensor.data != output->own) continue;
        const tn_output spare = graph->spares[i];
        graph->spares[i] = *output;
        *output = (tn_output){output->tensor, .own = spare.own, spare.own_capacity, spare.demand};
    }
    if (!self->model_runner->buffers) return TN_OK;
    return tn_lend_buffers(self->model_runner, statement, runner, self->region, why);
}

static tn_status take_outputs(tn_interpreter* self, const tn_statement* statement,
                              const tn_runner* runner, tn_message* why) {
    const tn_program* program = runner->instances->program;
    for (uint32_t i = 0; i < statement->output_count; i++) {
        const tn_tensor* tensor = &runner->outputs[i].tensor;
        if (tensor->channel_scales) {
            return tn_decline(why, "\"%s\" is quantized per channel, and so cannot leave its graph",
                              tn_name_of(tensor));
        }
        const tn_value* value = program->dag.outputs[i];
        const bool is_constant =
            tn_is_constant(&value->tensor) && tn_tensor_count(tensor) <= TN_SMALL_CONSTANT &&
            !(program->specialisation->restraints & TN_FOLD_SIZES &&
              !tn_is_constant(&program->specialisation->dag.outputs[i]->tensor));
        self->variables[statement->outputs[i]] =
            (tn_variable){*tensor, {value->varying_axes, is_constant}, self->run};
    }
    for (uint32_t space = 0; space < TN_SPACE_COUNT; space++) {
        if (program->arena_bytes[space] > self->arena_bytes[space]) {
            self->arena_bytes[space] = program->arena_bytes[space];
        }
    }
    return TN_OK;
}

void tn_interpreter_advance_state(tn_interpreter* interpreter) {
    if (!interpreter->unsettled) return;
    tn_recurrence_advance(&interpreter->session->recurrence,
                          &tn_program_of(interpreter->unsettled)->dag);
    interpreter->unsettled = NULL;
}

/// Finds the graph's program before it runs, for those who need to know it.
static tn_status look_ahead(tn_interpreter* self, tn_graph_run* graph, tn_message* why) {
    if (self->unsettled == graph) tn_interpreter_advance_state(self);
    if (!self->unsettled && !self->observer.profile && !self->observer.stage) return TN_OK;
    TN_TRY(tn_runner_do(&graph->runner, TN_GOAL_PLAN, why));
    if (tn_program_of(graph)->dag.states.count) tn_interpreter_advance_state(self);
    return tn_announce_graph(self, why);
}

static tn_status run_graph(tn_interpreter* self, const tn_instruction* instruction, tn_goal goal,
                           tn_message* why) {
    tn_graph_run* graph = self->current = &self->graphs[instruction->target];
    TN_TRY(give_inputs(self, instruction->statement, graph, why));
    if (graph->run != self->run) {
        graph->run = self->run;
        graph->turns = 0;
        self->reached[self->reached_count++] = graph;
    }
    if (goal == TN_GOAL_RUN) TN_TRY(look_ahead(self, graph, why));
    TN_TRY(tn_runner_do(&graph->runner, TN_GOAL_TRY, why));
    graph->turns++;
    if (goal == TN_GOAL_RUN && tn_program_of(graph)->dag.states.count) self->unsettled = graph;
    return take_outputs(self, instruction->statement, &graph->runner, why);
}

static tn_status fail_at(const tn_statement* statement, const char* problem,
                         const tn_tensor* tensor, tn_message* why) {
    tn_tensor_text text;
    return tn_fail(why, TN_INVALID, "node \"%s\": %s %s", statement->name ? statement->name : "",
                   problem, tn_tensor_describe(tensor, &text));
}

/// Makes `memory` hold `bytes`, and start with what `list` holds.
static tn_status make_room(tn_interpreter* self, tn_list_memory* memory, const tn_tensor* list,
                           size_t bytes, tn_message* why) {
    tn_block block = memory->block;
    if (!block.memory || bytes > block.capacity) {
        block = (tn_block){tn_heap_allocate(heap_of(self), bytes + bytes / 2), bytes + bytes / 2};
    }
    if (!block.memory) {
        return tn_fail(why, TN_NO_MEMORY, "out of memory for the %zu bytes of \"%s\"", bytes,
                       tn_name_of(list));
    }
    const size_t held = tn_tensor_bytes(list);
    if (held && block.memory != list->data) memcpy(block.memory, list->data, held);
    if (block.memory != memory->block.memory) tn_heap_release(heap_of(self), memory->block.memory);
    memory->block = block;
    if (bytes > memory->most_bytes) memory->most_bytes = bytes;
    return TN_OK;
}

/// Between runs, gives back what has long been too large.
static void trim_list(tn_interpreter* self, tn_list_memory* memory) {
    const size_t needed = memory->most_bytes;
    memory->most_bytes = 0;
    if (tn_demand_count(&memory->demand, needed, memory->block.capacity) != TN_REPLACE_BLOCK)
        return;
    tn_heap_release(heap_of(self), memory->block.memory);
    memory->block = (tn_block){0};
}

static tn_status append(tn_interpreter* self, const tn_instruction* instruction, tn_message* why) {
    const tn_statement* statement = instruction->statement;
    TN_TRY(check_written(self, statement->inputs[0], why));
    TN_TRY(check_written(self, statement->outputs[0], why));
    const tn_variable* rows = &self->variables[statement->inputs[0]];
    tn_variable* list = &self->variables[statement->outputs[0]];
    tn_tensor joined = rows->tensor;
    joined.name = list->tensor.name;
    joined.dims[0] = list->tensor.dims[0];
    const bool is_alike = joined.rank == list->tensor.rank && tn_same_type(&joined, &list->tensor);
    if (is_alike && joined.rank && !rows->tensor.dims[0]) return TN_OK;
    const bool fits = is_alike && tn_same_shape(&joined, &list->tensor);
    if (rows == list || !joined.rank || !list->tensor.rank || (!fits && joined.dims[0])) {
        tn_tensor_text text;
        const tn_status status = fail_at(statement, "it cannot append", &rows->tensor, why);
        tn_message_append(why, " to %s", tn_tensor_describe(&list->tensor, &text));
        return status;
    }
    const size_t held = tn_tensor_bytes(&joined);
    joined.dims[0] += rows->tensor.dims[0];
    TN_TRY(tn_check_tensor(&joined, why));
    tn_list_memory* memory = &self->lists[instruction->target];
    TN_TRY(make_room(self, memory, &list->tensor, tn_tensor_bytes(&joined), why));
    const size_t added = tn_tensor_bytes(&rows->tensor);
    if (added) memcpy((uint8_t*)memory->block.memory + held, rows->tensor.data, added);
    joined.data = memory->block.memory;
    *list = (tn_variable){joined, {rows->traits.varying_axes | 1}, self->run};
    return TN_OK;
}

static tn_status test(const tn_interpreter* self, const tn_statement* statement, bool* out_is_true,
                      tn_message* why) {
    TN_TRY(check_written(self, statement->inputs[0], why));
    const tn_tensor* condition = &self->variables[statement->inputs[0]].tensor;
    if (condition->dtype != TN_BOOL || tn_tensor_count(condition) != 1) {
        return fail_at(statement, "its condition must be one bool, and is", condition, why);
    }
    *out_is_true = *(const uint8_t*)condition->data != 0;
    return TN_OK;
}

static bool lacks_data(const tn_interpreter* self, uint32_t index) {
    const tn_tensor* input = &self->variables[index].tensor;
    return !input->data && tn_tensor_count(input) && !tn_has_buffer(self->model_runner, index);
}

static tn_status supply_zeros(tn_interpreter* self, uint32_t count, tn_message* why) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        const tn_tensor* input = &self->variables[i].tensor;
        if (lacks_data(self, i) && tn_tensor_bytes(input) > bytes) bytes = tn_tensor_bytes(input);
    }
    if (!bytes) return TN_OK;
    self->zeros = tn_heap_zeroed(heap_of(self), bytes);
    for (uint32_t i = 0; i < count; i++) {
        if (lacks_data(self, i)) self->variables[i].tensor.data = self->zeros;
    }
    return self->zeros ? TN_OK : tn_no_memory(why);
}

static tn_status start_run(tn_interpreter* self, const tn_tensor* inputs, tn_goal goal,
                           tn_message* why) {
    const tn_model_info* model = &self->session->compiled->model->info;
    self->run++;
    self->reached_count = 0;
    self->unsettled = NULL;
    for (uint32_t i = 0; i < self->code->list_count; i++) trim_list(self, &self->lists[i]);
    memset(self->arena_bytes, 0, sizeof self->arena_bytes);
    for (uint32_t i = 0; i < model->input_count; i++) {
        tn_variable* variable = &self->variables[i];
        *variable = (tn_variable){inputs[i], .run = self->run};
        bool has_shape = true;
        for (uint32_t axis = 0; axis < inputs[i].rank; axis++) {
            has_shape &= inputs[i].dims[axis] >= 0;
            variable->traits.varying_axes |= (uint8_t)((model->inputs[i]->dims[axis] < 0) << axis);
        }
        if (has_shape) TN_TRY(tn_check_tensor(&inputs[i], why));
        const bool may_be_zeros = goal == TN_GOAL_TRY && self->code->routine->follows_shapes;
        if (has_shape && (may_be_zeros || !lacks_data(self, i))) continue;
        return tn_fail(why, TN_NEEDS_INPUT, "input \"%s\" has no %s%s", tn_name_of(&inputs[i]),
                       has_shape ? "data" : "shape yet",
                       has_shape && goal == TN_GOAL_TRY
                           ? ", and data decides this model's shapes or branches"
                           : "");
    }
    return supply_zeros(self, model->input_count, why);
}

static tn_status follow_instructions(tn_interpreter* self, tn_goal goal, tn_message* why) {
    for (uint32_t at = 0; at < self->code->instructions.count;) {
        const tn_instruction* instruction = self->code->instructions.items[at++];
        bool is_true = false;
        TN_TRY(tn_session_check_cancel(self->session, why));
        switch (instruction->opcode) {
            case TN_DO_GRAPH: TN_TRY(run_graph(self, instruction, goal, why)); continue;
            case TN_DO_APPEND: TN_TRY(append(self, instruction, why)); continue;
            case TN_DO_JUMP_UNLESS:
                TN_TRY(test(self, instruction->statement, &is_true, why));
                break;
            case TN_DO_JUMP: break;
        }
        if (!is_true) at = instruction->target;
    }
    for (uint32_t i = 0; i < self->session->compiled->model->info.output_count; i++) {
        TN_TRY(check_written(self, self->code->routine->results[i], why));
    }
    return TN_OK;
}

tn_status tn_interpret(tn_interpreter* interpreter, const tn_runner* runner, tn_goal goal,
                       tn_message* why) {
    interpreter->model_runner = runner;
    TN_TRY(start_run(interpreter, runner->inputs, goal, why));
    const bool is_observed = goal == TN_GOAL_RUN;
    interpreter->session->environment.observer =
        is_observed ? tn_stage_observer(interpreter) : (tn_observer){0};
    const tn_status status = follow_instructions(interpreter, goal, why);
    tn_heap_release(heap_of(interpreter), interpreter->zeros);
    interpreter->zeros = NULL;
    TN_TRY(status);
    if (is_observed && interpreter->observer.profile) tn_report_events(interpreter);
    tn_compiled* compiled = interpreter->session->compiled;
    if (interpreter->run == 1 && compiled->backend_set.pins.count) tn_report_idle_pins(compiled);
    tn_session_count_run(interpreter->session, interpreter->arena_bytes);
    return TN_OK;
}
