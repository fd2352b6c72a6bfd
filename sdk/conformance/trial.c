#include "trial.h"

#include <common/fnv.h>

#include "compare.h"
#include "precision.h"

static void emit(tn_source* source, tn_builder* builder) {
    const trial* self = (const trial*)source;
    const void* data[DRAFT_MAX_TENSORS];
    for (uint32_t id = 0; id < self->draft->tensor_count; id++) {
        data[id] = self->constants[id] ? self->constants[id]->data : self->draft->tensors[id].data;
    }
    draft_replay(self->draft, data, builder);
}

tn_status trial_compile(trial* self, rig* owner, const draft* d, tn_runtime* runtime,
                        const tn_compile_options* options, tn_message* why) {
    *self = (trial){.rig = owner, .draft = d, .declared_output = tn_tensor_of(TN_F32, 0, NULL)};
    self->source = (tn_source){.struct_size = sizeof self->source,
                               .output_count = d->output_count,
                               .inputs = self->inputs,
                               .outputs = self->outputs,
                               .emit = emit,
                               .takes_symbols = d->is_symbolic};
    uint32_t constant_count = 0;
    for (uint32_t id = 0; id < d->tensor_count; id++) {
        const tn_tensor* tensor = &d->tensors[id];
        if (d->roles[id] == ROLE_INPUT) self->inputs[self->source.input_count++] = tensor;
        if (d->roles[id] != ROLE_CONSTANT || runtime != owner->runtime || draft_is_sparse(d))
            continue;
        self->constants[id] = fenced_input(&owner->buffers, "constant", constant_count++,
                                           tensor->data, tn_tensor_bytes(tensor));
    }
    for (uint32_t i = 0; i < d->output_count; i++) self->outputs[i] = &self->declared_output;
    tn_model* model = NULL;
    TN_TRY(tn_model_create(runtime, &self->source, &model, why));
    const tn_status status = tn_compile(model, options, &self->compiled, why);
    tn_model_release(model);
    return status;
}

void trial_release(trial* self) {
    tn_compiled_release(self->compiled);
    for (size_t id = 0; self->rig && id < DRAFT_MAX_TENSORS; id++) {
        fenced_destroy(&self->rig->buffers, self->constants[id]);
    }
    *self = (trial){0};
}

static tn_status plan_on_reference(answer* self, rig* owner, const draft* d, tn_message* why) {
    const tn_compile_options options = rig_plain_options(&owner->reference);
    TN_TRY(trial_compile(&self->trial, owner, d, owner->reference_runtime, &options, why));
    TN_TRY(tn_context_create(self->trial.compiled, &self->context, why));
    for (uint32_t i = 0; i < self->trial.source.input_count; i++) {
        TN_TRY(tn_context_set_input(self->context, i, self->trial.inputs[i], why));
    }
    return tn_context_plan(self->context, &self->plan, why);
}

bool answer_plan(answer* self, rig* owner, const draft* d, case_result* result) {
    tn_message why;
    if (plan_on_reference(self, owner, d, &why) == TN_OK) return true;
    return result_fail(result, NO_REFERENCE, "the reference backend refuses the case: %s",
                       why.text);
}

bool answer_compute(answer* self, rig* owner, const draft* d, case_result* result) {
    tn_message why;
    if (!answer_plan(self, owner, d, result)) return false;
    if (tn_context_run(self->context, &why) == TN_OK) return true;
    return result_fail(result, NO_REFERENCE, "the reference backend fails the case: %s", why.text);
}

void answer_release(answer* self) {
    tn_context_release(self->context);
    trial_release(&self->trial);
    *self = (answer){0};
}

static void release_operands(rig* owner, const attempt* self) {
    for (size_t i = 0; i < TN_COUNT(self->inputs); i++)
        fenced_destroy(&owner->buffers, self->inputs[i]);
    for (size_t i = 0; i < TN_COUNT(self->outputs); i++)
        fenced_destroy(&owner->buffers, self->outputs[i]);
}

static tn_status bind_operands(attempt* self, tn_message* why) {
    const trial* reference = &self->answer->trial;
    fenced** buffers = &self->trial->rig->buffers;
    for (uint32_t i = 0; i < reference->source.input_count; i++) {
        tn_tensor value = *reference->inputs[i];
        if (!draft_is_sparse(reference->draft)) {
            self->inputs[i] =
                fenced_input(buffers, "input", i, value.data, tn_tensor_bytes(&value));
            value.data = self->inputs[i]->data;
        }
        TN_TRY(tn_context_set_input(self->context, i, &value, why));
    }
    // The core stages an output that is less aligned than a workload asks, which hides overruns;
    // but a workload that asks for nothing must take any address.
    const bool aligned = reference->draft->test->number % 4 != 1;
    for (uint32_t i = 0; i < reference->source.output_count; i++) {
        const size_t bytes = tn_tensor_bytes(tn_context_output(self->answer->context, i));
        self->outputs[i] = fenced_output(buffers, i, bytes, aligned);
        TN_TRY(tn_context_set_output(self->context, i, self->outputs[i]->data, bytes, why));
    }
    return TN_OK;
}

tn_status attempt_bind(attempt* self, const answer* expected, tn_message* why) {
    // The old buffers stay until the new ones exist, so that no address comes up again.
    const attempt old = *self;
    *self = (attempt){.trial = old.trial, .answer = expected, .context = old.context};
    const tn_status status = bind_operands(self, why);
    release_operands(self->trial->rig, &old);
    return status;
}

tn_status attempt_open(attempt* self, const trial* compiled, const answer* expected,
                       tn_message* why) {
    *self = (attempt){.trial = compiled};
    TN_TRY(tn_context_create(compiled->compiled, &self->context, why));
    return attempt_bind(self, expected, why);
}

void attempt_refill(attempt* self, const answer* expected) {
    self->answer = expected;
    for (uint32_t i = 0; i < expected->trial.source.input_count; i++) {
        memcpy(self->inputs[i]->data, expected->trial.inputs[i]->data, self->inputs[i]->bytes);
    }
}

void attempt_poison(attempt* self) {
    for (uint32_t i = 0; i < self->trial->source.output_count; i++) {
        poison_output(tn_context_output(self->answer->context, i), self->outputs[i]->data);
    }
}

tn_status attempt_run(attempt* self, tn_message* why) {
    attempt_poison(self);
    return tn_context_run(self->context, why);
}

/// Checks an operand's guards, and that it still equals `original` unless that is NULL.
static bool is_intact(const fenced* buffer, const void* original, case_result* result) {
    ptrdiff_t offset = 0;
    if (!buffer) return true;
    if (fenced_is_damaged(buffer, &offset)) {
        return result_fail(result, OVERRUN, "%s has %zu bytes, but was written at byte %td",
                           buffer->name, buffer->bytes, offset);
    }
    if (!original || memcmp(buffer->data, original, buffer->bytes) == 0) return true;
    while (buffer->data[offset] == ((const uint8_t*)original)[offset]) offset++;
    return result_fail(result, CHANGED_INPUT, "%s was changed, first at byte %td", buffer->name,
                       offset);
}

bool attempt_judge(const attempt* self, case_result* result) {
    const trial* reference = &self->answer->trial;
    const rig* owner = reference->rig;
    for (uint32_t i = 0; i < reference->source.input_count; i++) {
        if (!is_intact(self->inputs[i], reference->inputs[i]->data, result)) return false;
    }
    for (uint32_t id = 0; id < reference->draft->tensor_count; id++) {
        if (!is_intact(self->trial->constants[id], reference->draft->tensors[id].data, result))
            return false;
    }
    for (uint32_t i = 0; i < reference->source.output_count; i++) {
        const tn_tensor* expected = tn_context_output(self->answer->context, i);
        tolerance limit =
            tolerance_of(self->answer->plan, expected, owner->settings->allow, owner->plugin.flags);
        result->relaxed |= precision_widen(&limit, owner->runtime, self->context, expected,
                                           owner->settings->allow, 0);
        limit.relative *= reference->draft->condition;
        limit.scale *= reference->draft->magnitude;
        // A step that one node is allowed grows in the nodes after it.
        if (tn_is_quantized(expected) && reference->draft->node_count > 1)
            limit.absolute *= reference->draft->condition;
        if (!is_intact(self->outputs[i], NULL, result)) return false;
        if (!compare_output(i, expected, self->outputs[i]->data, limit, result)) return false;
    }
    return true;
}

bool expect_ok(tn_status status, const char* action, const tn_message* why, case_result* result) {
    return status == TN_OK || result_fail(result, FAILED_RUN, "%s failed: %s", action, why->text);
}

/// It takes a word at a time, as weights may be large. Any change within one word changes it.
static uint64_t checksum(const uint8_t* data, size_t bytes) {
    uint64_t sum = 0;
    size_t at = 0;
    for (uint64_t word = 0; at + sizeof word <= bytes; at += sizeof word) {
        memcpy(&word, data + at, sizeof word);
        sum = (sum << 7 | sum >> 57) * 3 + word;
    }
    return fnv64_add(sum, data + at, bytes - at);
}

/// A hash of the constants as the core holds them, which may be in copies of its own.
static uint64_t hash_constants(tn_context* context) {
    const tn_plan* plan = NULL;
    uint64_t hash = 0;
    if (tn_context_plan(context, &plan, NULL) != TN_OK) return 0;
    for (uint32_t step = 0; step < plan->step_count; step++) {
        const tn_graph* graph = plan->steps[step]->graph;
        for (uint32_t i = 0; i < graph->input_count; i++) {
            const tn_tensor* input = graph->inputs[i];
            if (tn_is_constant(input) && input->data)
                hash += checksum(input->data, tn_tensor_bytes(input));
        }
    }
    return hash;
}

bool attempt_try(attempt* self, case_result* result) {
    tn_message why;
    const bool is_hashed = !draft_is_sparse(self->trial->draft);
    const uint64_t constants = is_hashed ? hash_constants(self->context) : 0;
    if (!expect_ok(attempt_run(self, &why), "the run", &why, result)) return false;
    if (is_hashed && hash_constants(self->context) != constants)
        return result_fail(result, CHANGED_INPUT, "a constant was changed");
    return attempt_judge(self, result);
}

void attempt_release(attempt* self) {
    tn_context_release(self->context);
    if (self->trial) release_operands(self->trial->rig, self);
    *self = (attempt){0};
}

involvement involvement_of(tn_context* context) {
    involvement found = {0};
    const tn_plan* plan = NULL;
    if (tn_context_plan(context, &plan, NULL) != TN_OK) return found;
    for (uint32_t i = 0; i < plan->node_count; i++) found.lowered |= plan->nodes[i]->lowered;
    for (uint32_t i = 0; i < plan->step_count; i++)
        found.computes |= plan->steps[i]->kind == TN_STEP_COMPUTE;
    return found;
}

memory_mark memory_mark_now(const rig* owner) {
    return (memory_mark){owner->allocator.live_blocks, owner->allocator.live_bytes};
}

bool memory_is_restored(rig* owner, memory_mark mark, case_result* result) {
    const long damaged = atomic_exchange(&owner->allocator.damaged_bytes, 0);
    if (damaged) {
        return result_fail(result, OVERRUN,
                           "a block of %ld bytes from the host (scratch, activations or the "
                           "plugin's own) was written outside its bounds",
                           damaged);
    }
    const memory_mark now = memory_mark_now(owner);
    if (now.blocks <= mark.blocks) return true;
    return result_fail(result, LEAK,
                       "%ld bytes from the host, in %ld blocks, were not released with the model",
                       now.bytes - mark.bytes, now.blocks - mark.blocks);
}
