#include "run/buffers.h"

#include "base/hash.h"
#include "device/device_buffer.h"
#include "run/context.h"

static uint32_t operand_count(const tn_runner* runner) {
    return runner->input_count + runner->output_count;
}

/// Puts the operand's name before the cause in `why`.
static tn_status refuse(const tn_runner* runner, uint32_t operand, tn_status status,
                        tn_message* why) {
    if (!why) return status;
    const tn_message cause = *why;
    const bool is_input = operand < runner->input_count;
    const tn_tensor* tensor = is_input ? &runner->inputs[operand]
                                       : &runner->outputs[operand - runner->input_count].tensor;
    return tn_fail(why, status, "%s \"%s\" cannot use its buffer: %s",
                   is_input ? "input" : "output", tn_name_of(tensor), cause.text);
}

static tn_status start_deferred(tn_compiled* compiled, tn_backend* backend, tn_message* why) {
    tn_message cause;
    pthread_mutex_lock(&compiled->lock);
    const tn_status status = backend->is_deferred
                                 ? tn_backend_set_start(&compiled->backend_set, backend, &cause)
                                 : TN_OK;
    pthread_mutex_unlock(&compiled->lock);
    return status == TN_OK ? TN_OK : tn_fail(why, status, "%s", cause.text);
}

static tn_status find_space(const tn_runner* runner, const tn_device_buffer* buffer,
                            uint8_t* out_space, tn_message* why) {
    tn_compiled* compiled = runner->session->compiled;
    for (uint32_t i = 0; i < compiled->backend_set.count; i++) {
        tn_backend* backend = compiled->backend_set.backends[i];
        *out_space = (uint8_t)(i + 1);
        if (backend->is_deferred) {
            if (backend->deferred_module != buffer->module) continue;
            TN_TRY(start_deferred(compiled, backend, why));
        }
        if (backend->device && backend->module == buffer->module &&
            backend->device_index == buffer->device) {
            return TN_OK;
        }
    }
    const bool is_parents = tn_module_is_inherited(buffer->module);
    return tn_fail(why, TN_INVALID, "it is on device %u of backend %s, %s", buffer->device,
                   buffer->module->plugin.id,
                   is_parents ? "in the process that this one was forked from"
                              : "and the model is not compiled for that device in that runtime");
}

tn_status tn_find_buffer_spaces(tn_runner* runner, tn_message* why) {
    uint8_t* spaces = (uint8_t*)(runner->buffers + operand_count(runner));
    runner->spaces = (tn_buffer_spaces){0};
    for (uint32_t i = 0; i < operand_count(runner); i++) {
        spaces[i] = TN_HOST_SPACE;
        if (!runner->buffers[i]) continue;
        const tn_status status = find_space(runner, runner->buffers[i], &spaces[i], why);
        if (status != TN_OK) return refuse(runner, i, status, why);
        const uint64_t key = tn_hash_word(runner->spaces.key, (uint64_t)i << 8 | spaces[i]);
        runner->spaces = (tn_buffer_spaces){spaces, key | 1};
    }
    return TN_OK;
}

static tn_status check_use(const tn_runner* runner, uint32_t operand, const tn_slot* slot,
                           tn_message* why) {
    const tn_device_buffer* buffer = runner->buffers[operand];
    if (slot->bytes > buffer->bytes || slot->bytes + slot->over_read > buffer->readable_bytes) {
        tn_tensor_text text;
        tn_fail(why, TN_INVALID, "it has %zu bytes, and %s needs %zu", buffer->bytes,
                tn_tensor_describe(slot->tensor, &text), slot->bytes);
        if (slot->over_read)
            tn_message_append(why, ", and %u more that the backend reads", slot->over_read);
        return TN_INVALID;
    }
    for (uint32_t i = 0; operand >= runner->input_count && i < operand; i++) {
        if (runner->buffers[i] == buffer)
            return tn_fail(why, TN_INVALID, "an input or another output has it too");
    }
    return TN_OK;
}

tn_status tn_locate_buffers(tn_runner* runner, tn_message* why) {
    tn_instance* instance = runner->instances;
    for (uint32_t i = 0; i < operand_count(runner); i++) {
        if (!runner->buffers[i]) continue;
        const tn_slot* slot = instance->program->buffer_slots[i];
        if (check_use(runner, i, slot, why) != TN_OK) return refuse(runner, i, TN_INVALID, why);
        instance->externals[slot->external] = runner->buffers[i]->memory;
    }
    return TN_OK;
}

bool tn_reserve_buffers(tn_runner* runner, tn_region* region) {
    // The spaces follow the buffers.
    const size_t bytes = operand_count(runner) * (sizeof *runner->buffers + 1);
    if (!runner->buffers) runner->buffers = tn_region_allocate(region, bytes);
    return runner->buffers != NULL;
}

static void note_new_buffers(const tn_runner* runner) {
    for (tn_instance* each = runner->instances; each; each = each->older)
        each->has_new_buffers = true;
}

tn_status tn_lend_buffers(const tn_runner* runner, const tn_statement* statement,
                          tn_runner* borrower, tn_region* region, tn_message* why) {
    if (!tn_reserve_buffers(borrower, region)) return tn_no_memory(why);
    for (uint32_t i = 0; i < statement->input_count; i++) {
        const uint32_t variable = statement->inputs[i];
        borrower->buffers[i] = variable < runner->input_count ? runner->buffers[variable] : NULL;
        if (borrower->buffers[i]) note_new_buffers(borrower);
    }
    return tn_find_buffer_spaces(borrower, why);
}

void tn_drop_buffer(tn_runner* runner, uint32_t operand) {
    if (!tn_has_buffer(runner, operand)) return;
    tn_device_buffer_release(runner->buffers[operand]);
    runner->buffers[operand] = NULL;
    note_new_buffers(runner);
}

static bool is_carried(const tn_context* context, uint32_t operand) {
    const tn_runner* runner = &context->runner;
    for (uint32_t i = 0; i < runner->output_count; i++) {
        const int32_t input = tn_compiled_carried_input(context->session.compiled, i);
        if (input >= 0 && (operand == (uint32_t)input || operand == runner->input_count + i))
            return true;
    }
    return false;
}

/// The core itself reads a routine's conditions, the rows of its lists, and its results.
static bool only_graphs_read(const tn_context* context, uint32_t input) {
    const tn_bytecode* code = context->interpreter->code;
    for (uint32_t i = 0; i < code->instructions.count; i++) {
        const tn_instruction* each = code->instructions.items[i];
        const bool reads = each->opcode == TN_DO_APPEND || each->opcode == TN_DO_JUMP_UNLESS;
        if (reads && each->statement->inputs[0] == input) return false;
    }
    for (uint32_t i = 0; i < context->runner.output_count; i++) {
        if (code->routine->results[i] == input) return false;
    }
    return true;
}

static tn_status check_buffer(const tn_context* context, uint32_t operand,
                              const tn_device_buffer* buffer, tn_message* why) {
    const bool is_output = operand >= context->runner.input_count;
    if (context->interpreter && (is_output || !only_graphs_read(context, operand)))
        return tn_decline(why, "the model has stages, and needs it in host memory between them");
    if (is_carried(context, operand))
        return tn_fail(why, TN_INVALID, "it is carried, and so stays in the context");
    if (buffer->is_read_only && is_output)
        return tn_fail(why, TN_INVALID, "its file descriptor is read-only");
    uint8_t space = 0;
    return find_space(&context->runner, buffer, &space, why);
}

/// `value` is NULL for an output.
static tn_status set_buffer(tn_context* context, uint32_t index, const tn_tensor* value,
                            tn_device_buffer* buffer, tn_message* why) {
    tn_runner* runner = &context->runner;
    const uint32_t operand = value ? index : runner->input_count + index;
    // The calls for host memory report a wrong index.
    if (buffer && index < (value ? runner->input_count : runner->output_count)) {
        const tn_status status = check_buffer(context, operand, buffer, why);
        if (status != TN_OK) return refuse(runner, operand, status, why);
        if (!tn_reserve_buffers(runner, &context->region)) return tn_no_memory(why);
    }
    if (buffer) tn_reference_add(&buffer->references);
    const tn_status status = value ? tn_context_set_input(context, index, value, why)
                                   : tn_context_set_output(context, index, NULL, 0, why);
    if (status == TN_OK && buffer) {
        runner->buffers[operand] = buffer;
        context->has_new_inputs = true;
    } else {
        tn_device_buffer_release(buffer);
    }
    return status;
}

tn_status tn_context_set_input_buffer(tn_context* context, uint32_t index, const tn_tensor* value,
                                      tn_device_buffer* buffer, tn_message* why) {
    if (!value || !buffer) return tn_fail(why, TN_INVALID, "an input needs a shape and a buffer");
    tn_tensor shape = *value;
    shape.data = NULL;
    return set_buffer(context, index, &shape, buffer, why);
}

tn_status tn_context_set_output_buffer(tn_context* context, uint32_t index,
                                       tn_device_buffer* buffer, tn_message* why) {
    return set_buffer(context, index, NULL, buffer, why);
}
