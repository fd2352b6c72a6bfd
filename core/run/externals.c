#include "run/externals.h"

#include <stdalign.h>

#include "run/buffers.h"

/// Feeding an output back as an input is tempting, and would give wrong results without a word.
static tn_status check_overlap(const tn_runner* runner, uint32_t index, const void* memory,
                               size_t bytes, tn_message* why) {
    const tn_tensor* input = tn_spans_find(runner->spans, runner->input_count, memory, bytes);
    if (!input) return TN_OK;
    return tn_fail(why, TN_INVALID,
                   "input \"%s\" overlaps the memory of output %u; copy it, or give that output "
                   "another buffer",
                   tn_name_of(input), index);
}

/// Gives back what an output's own memory has to spare, in a run that needs `bytes` of it.
static void trim_output(tn_runner* runner, tn_output* out, size_t bytes) {
    const tn_demand_advice advice = tn_demand_count(&out->demand, bytes, out->own_capacity);
    if (advice == TN_KEEP_BLOCK) return;
    // An earlier result may be an input, while the output goes to the caller's memory.
    if (tn_spans_find(runner->spans, runner->input_count, out->own, out->own_capacity)) return;
    const size_t kept = advice == TN_REPLACE_BLOCK ? 0 : bytes;
    tn_discard_pages(runner->session->compiled->model->runtime, out->own, kept, out->own_capacity);
    if (advice != TN_REPLACE_BLOCK) return;
    tn_heap_release(runner->session->compiled->heap, out->own);
    out->own = NULL;
    out->own_capacity = 0;
}

tn_status tn_locate_output(tn_runner* runner, uint32_t index, tn_message* why) {
    tn_output* out = &runner->outputs[index];
    const size_t bytes = tn_tensor_bytes(&out->tensor);
    if (!out->given) TN_TRY(check_overlap(runner, index, out->own, out->own_capacity, why));
    trim_output(runner, out, out->given ? 0 : bytes);
    if (out->given) {
        if (bytes > out->given_capacity ||
            !tn_is_aligned(out->given, tn_dtype_size(out->tensor.dtype))) {
            tn_tensor_text text;
            return tn_fail(why, TN_INVALID,
                           "output \"%s\" is %s and needs %zu aligned bytes; its buffer has %zu",
                           tn_name_of(&out->tensor), tn_tensor_describe(&out->tensor, &text), bytes,
                           out->given_capacity);
        }
        TN_TRY(check_overlap(runner, index, out->given, bytes, why));
    } else if (!out->own || bytes > out->own_capacity) {
        tn_heap_release(runner->session->compiled->heap, out->own);
        const size_t capacity = bytes > out->demand.peak ? bytes : out->demand.peak;
        out->own = tn_heap_allocate(runner->session->compiled->heap, capacity);
        out->own_capacity = out->own ? capacity : 0;
        if (!out->own) {
            return tn_fail(why, TN_NO_MEMORY, "out of memory for the %zu bytes of output \"%s\"",
                           bytes, tn_name_of(&out->tensor));
        }
    }
    out->tensor.data = out->given ? out->given : out->own;
    return TN_OK;
}

tn_status tn_locate_externals(tn_runner* runner, tn_message* why) {
    static alignas(TN_ALIGNMENT) const uint8_t nothing[1];
    const tn_dag* dag = &runner->instances->program->dag;
    void** inputs = runner->instances->externals;
    void** states = inputs + dag->input_count;
    void** outputs = states + dag->states.count;
    for (uint32_t i = 0; i < dag->input_count; i++) {
        const tn_tensor* input = &runner->inputs[i];
        if (dag->inputs[i]->is_shape_only || tn_has_buffer(runner, i)) continue;
        if (!input->data && tn_tensor_count(input)) {
            return tn_fail(why, TN_NEEDS_INPUT, "input \"%s\" has no data", tn_name_of(input));
        }
        inputs[i] = (void*)(input->data ? input->data : nothing);
    }
    tn_spans_of(runner->inputs, dag->input_count, runner->spans);
    for (uint32_t i = 0; i < dag->output_count; i++) {
        if (dag->outputs[i]->is_shape_only || tn_has_buffer(runner, dag->input_count + i)) continue;
        TN_TRY(tn_locate_output(runner, i, why));
        outputs[i] = (void*)runner->outputs[i].tensor.data;
    }
    if (runner->buffers) TN_TRY(tn_locate_buffers(runner, why));
    const tn_status status =
        tn_recurrence_locate(&runner->session->recurrence, runner->instances->program, states,
                             outputs + dag->output_count, why);
    runner->session->environment.failed_backend = runner->session->recurrence.failed_backend;
    return status;
}
