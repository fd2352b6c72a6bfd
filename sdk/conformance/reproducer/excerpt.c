#include "excerpt.h"

#include <stdlib.h>
#include <tenon/kit/elements.h>

#include "compare.h"
#include "precision.h"

double largest_magnitude(const tn_tensor* tensor) {
    double peak = 0;
    if (!tensor || !tensor->data || !tn_dtype_is_float(tensor->dtype)) return 0;
    const size_t count = (size_t)tn_tensor_count(tensor);
    for (size_t i = 0; i < count; i++) {
        const double size = fabs(tn_get_real(tensor, tensor->data, i));
        if (size > peak && isfinite(size)) peak = size;
    }
    return peak;
}

static tn_status bind_inputs(const excerpt* self, tn_message* why) {
    const tn_model_info* info = tn_model_describe(self->model);
    const reproducer* source = self->source;
    if (info->input_count != source->input_count) {
        return tn_fail(why, TN_INVALID, "the graph has %u inputs, but there is data for %u",
                       info->input_count, source->input_count);
    }
    for (uint32_t i = 0; i < info->input_count; i++) {
        tn_tensor value = *info->inputs[i];
        if (tn_tensor_bytes(&value) != source->inputs[i].size) {
            return tn_fail(why, TN_INVALID, "input %u needs %zu bytes, but has %zu", i,
                           tn_tensor_bytes(&value), source->inputs[i].size);
        }
        value.data = source->inputs[i].data;
        TN_TRY(tn_context_set_input(self->context, i, &value, why));
    }
    return TN_OK;
}

/// The nodes are already those that a backend was given, so nothing may rewrite them again.
static tn_status open_excerpt(excerpt* self, tn_runtime* runtime, tn_compile_options options,
                              tn_message* why) {
    const byte_span graph = self->source->graph;
    options.struct_size = sizeof options;
    options.flags = TN_COMPILE_STRICT | TN_COMPILE_NO_REWRITES;
    options.thread_count = self->source->threads;
    if (!self->model)
        TN_TRY(tn_model_load_memory(runtime, graph.data, graph.size, NULL, &self->model, why));
    TN_TRY(tn_compile(self->model, &options, &self->compiled, why));
    TN_TRY(tn_context_create(self->compiled, &self->context, why));
    TN_TRY(bind_inputs(self, why));
    return tn_context_plan(self->context, &self->plan, why);
}

static void note_peak(void* user, uint32_t step, const tn_tensor* tensor) {
    (void)step;
    ((double*)user)[tensor->id] = largest_magnitude(tensor);
}

/// Runs, and finds the size of the largest term or result of any node.
static tn_status run_and_gauge(excerpt* self, double* peaks, tn_message* why) {
    const tn_plan* plan = self->plan;
    for (uint32_t i = 0; i < plan->source_count; i++) {
        tn_tensor input = *plan->sources[i];
        input.data = self->source->inputs[i].data;
        peaks[input.id] = largest_magnitude(&input);
    }
    const tn_observer observer = {sizeof observer, peaks, .tensor = note_peak};
    tn_context_observe(self->context, &observer, NULL);
    const tn_status status = tn_context_run(self->context, why);
    tn_context_observe(self->context, NULL, NULL);
    for (uint32_t at = 0; at < plan->node_count; at++) {
        const tn_node* node = plan->nodes[at]->node;
        double operands[2] = {0};
        for (uint32_t i = 0; i < TN_COUNT(operands); i++) {
            const tn_tensor* input =
                tn_node_input(node, node->op == TN_OP_BLOCK_MATMUL ? 2 * i : i);
            if (input)
                operands[i] = tn_is_constant(input) ? largest_magnitude(input) : peaks[input->id];
        }
        self->operand_peak = fmax(self->operand_peak, fmax(operands[0], operands[1]));
        self->magnitude =
            fmax(self->magnitude, tolerance_magnitude(node, operands, peaks[node->outputs[0]->id]));
    }
    return status;
}

tn_status excerpt_compute(excerpt* out_excerpt, const reproducer* source, tn_runtime* runtime,
                          const char* reference, tn_message* why) {
    excerpt* self = out_excerpt;
    *self = (excerpt){.source = source};
    tn_status status =
        open_excerpt(self, runtime, (tn_compile_options){.backends = reference}, why);
    self->is_reference = status == TN_OK;
    if (status == TN_UNSUPPORTED && self->model && !self->compiled) {
        char both[2 * 64];
        snprintf(both, sizeof both, "%s,%s", reference, source->backend);
        status = open_excerpt(self, runtime, (tn_compile_options){.backends = both}, why);
    }
    TN_TRY(status);
    if (self->plan->node_count == 0) return tn_fail(why, TN_INVALID, "the graph has no nodes");
    double* peaks = calloc(self->plan->tensor_id_limit, sizeof *peaks);
    if (!peaks) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    status = run_and_gauge(self, peaks, why);
    free(peaks);
    return status;
}

void excerpt_release(excerpt* self) {
    tn_context_release(self->context);
    tn_compiled_release(self->compiled);
    tn_model_release(self->model);
    *self = (excerpt){0};
}

uint32_t backend_flags_of(tn_runtime* runtime, const char* id) {
    const tn_plugin_info* info;
    for (uint32_t i = 0; (info = tn_runtime_plugin(runtime, i)); i++) {
        if (info->is_backend && strcmp(info->id, id) == 0) return info->flags;
    }
    return 0;
}

tn_status excerpt_open(excerpt* out_excerpt, const reproducer* source, tn_runtime* runtime,
                       const char* fallback, const char* device, const char* cache,
                       tn_message* why) {
    char backends[2 * 64];
    const bool has_two = fallback && strcmp(fallback, source->backend) != 0;
    snprintf(backends, sizeof backends, "%s%s%s", source->backend, has_two ? "," : "",
             has_two ? fallback : "");
    const tn_compile_options options = {.allow = source->allow,
                                        .backends = backends,
                                        .device = device,
                                        .options = source->options,
                                        .option_count = source->option_count,
                                        .cache_directory = cache,
                                        .tuning_data = source->tuning.data,
                                        .tuning_size = source->tuning.size};
    *out_excerpt = (excerpt){source};
    return open_excerpt(out_excerpt, runtime, options, why);
}

void excerpt_note_refusal(tn_status status, const tn_message* why, case_result* result) {
    if (status != TN_UNSUPPORTED) {
        result_fail(result, FAILED_RUN, "%s", why->text);
        return;
    }
    result->outcome = OUTCOME_UNSUPPORTED;
    snprintf(result->message, sizeof result->message, "%s", why->text);
}

/// Says whether `tried`, which may be NULL, declares a precision that widens them.
static bool set_limits(excerpt_outputs* outputs, const excerpt* expected, tn_runtime* runtime,
                       const excerpt* tried) {
    const reproducer* source = expected->source;
    const uint32_t backend_flags = backend_flags_of(runtime, source->backend);
    bool is_relaxed = false;
    for (uint32_t i = 0; i < outputs->count; i++) {
        const tn_tensor* wanted = tn_context_output(expected->context, i);
        tolerance* limit = &outputs->limits[i];
        *limit = tolerance_of(expected->plan, wanted, source->allow, backend_flags);
        is_relaxed |= tried && precision_widen(limit, runtime, tried->context, wanted,
                                               source->allow, expected->operand_peak);
        limit->scale *= expected->magnitude;
    }
    return is_relaxed;
}

excerpt_outputs excerpt_outputs_of(const excerpt* expected, tn_runtime* runtime) {
    const uint32_t count = tn_model_describe(expected->model)->output_count;
    excerpt_outputs outputs = {count, must_allocate(count * sizeof *outputs.data),
                               must_allocate(count * sizeof *outputs.limits)};
    set_limits(&outputs, expected, runtime, NULL);
    return outputs;
}

void excerpt_outputs_release(excerpt_outputs* self) {
    for (uint32_t i = 0; i < self->count; i++) free(self->data[i]);
    free((void*)self->data);
    free(self->limits);
}

/// Runs into `outputs`, which it allocates and poisons.
static tn_status run_poisoned(const excerpt* tried, const excerpt* expected, void** outputs,
                              tn_message* why) {
    const tn_tensor* wanted;
    for (uint32_t i = 0; (wanted = tn_context_output(expected->context, i)); i++) {
        outputs[i] = must_allocate(tn_tensor_bytes(wanted));
        poison_output(wanted, outputs[i]);
        TN_TRY(tn_context_set_output(tried->context, i, outputs[i], tn_tensor_bytes(wanted), why));
    }
    return tn_context_run(tried->context, why);
}

void excerpt_run(const excerpt* expected, tn_runtime* runtime, const char* device,
                 const char* cache, excerpt_outputs* outputs, case_result* result) {
    excerpt tried;
    tn_message why;
    const tn_status status =
        excerpt_open(&tried, expected->source, runtime, NULL, device, cache, &why);
    if (status == TN_OK) {
        for (uint32_t i = 0; i < tried.plan->node_count; i++)
            result->lowered |= tried.plan->nodes[i]->lowered;
        result->outcome = OUTCOME_PASSED;
        if (run_poisoned(&tried, expected, outputs->data, &why) != TN_OK)
            result_fail(result, FAILED_RUN, "the run failed: %s", why.text);
        result->relaxed |= set_limits(outputs, expected, runtime, &tried);
    } else {
        excerpt_note_refusal(status, &why, result);
    }
    excerpt_release(&tried);
}

void excerpt_judge(const excerpt* expected, tn_runtime* runtime, const char* device,
                   const char* cache, case_result* result) {
    excerpt_outputs outputs = excerpt_outputs_of(expected, runtime);
    excerpt_run(expected, runtime, device, cache, &outputs, result);
    for (uint32_t i = 0; i < outputs.count && result->outcome == OUTCOME_PASSED; i++) {
        compare_output(i, tn_context_output(expected->context, i), outputs.data[i],
                       outputs.limits[i], result);
    }
    excerpt_outputs_release(&outputs);
}

void excerpt_describe(const excerpt* self, char* out_text, size_t size) {
    tn_message words = {""};
    for (uint32_t at = 0; at < self->plan->node_count && strlen(words.text) < size; at++) {
        const tn_node* node = self->plan->nodes[at]->node;
        tn_tensor_text type;
        tn_message_append(&words, "%s\"%s\" = %s(", at ? "; " : "", node->name, node->op_name);
        for (uint32_t i = 0; i < node->input_count; i++) {
            tn_message_append(&words, "%s%s", i ? ", " : "",
                              node->inputs[i] ? tn_tensor_describe(node->inputs[i], &type) : "-");
        }
        tn_message_append(&words, ") -> %s", tn_tensor_describe(node->outputs[0], &type));
    }
    snprintf(out_text, size, "%s", words.text);
}
