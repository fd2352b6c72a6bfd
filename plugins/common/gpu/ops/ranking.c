// Arg-max and top-k, as passes that each leave fewer candidates.
#include "kernels/ranking.h"

#include "general.h"
#include "span.h"

/// Binds a pass's input, and as its result `indices` or, if that is NULL, scratch for `span`.
static gpu_view bind_pass(gpu_recipe* recipe, gpu_launch* launch, const tn_tensor* x,
                          gpu_view candidates, const tn_tensor* indices, gpu_span span) {
    launch->constants[SPAN_CONTINUES] = candidates.place != GPU_NOWHERE;
    launch->constants[SPAN_RESULT_TYPE] = indices ? indices->dtype : TN_I32;
    launch->slots[IN0] = gpu_operand(recipe, x);
    launch->slots[IN1] = candidates;
    launch->slots[OUT0] =
        indices ? gpu_operand(recipe, indices) : gpu_span_scratch(recipe, span, TN_I32);
    return launch->slots[OUT0];
}

void gpu_write_arg_min_max(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const uint32_t axis = (uint32_t)node->arg->axis;
    gpu_span span = gpu_span_of(x, axis, axis + 1);
    struct ranking_parameters p = {
        .inner = (int)span.inner, .places = (int)span.size, .largest = node->arg->largest};
    gpu_view candidates = {GPU_NOWHERE};
    do {
        p.size = (int)span.size;
        p.chunk = (int)gpu_line_chunk(recipe, span);
        gpu_launch* launch = gpu_add_line_launch(recipe, "arg_min_max", span, p.chunk, x->dtype);
        launch->constants[RANKING_LAST_WINS] = node->arg->last != 0;
        GPU_SET_PARAMETERS(launch, p);
        span.size = gpu_steps(span.size, p.chunk);
        candidates = bind_pass(recipe, launch, x, candidates,
                               span.size == 1 ? node->outputs[0] : NULL, span);
    } while (span.size > 1);
}

tn_status gpu_supports_top_k(const gpu_device* device, const tn_node* node, tn_message* why) {
    const int64_t bytes = tn_tensor_count(node->inputs[0]) * (int64_t)sizeof(int32_t);
    if ((size_t)bytes <= gpu_most_bytes(device)) return TN_OK;
    return tn_decline(why,
                      "the indices of all elements take %lld bytes, more than a kernel can reach",
                      (long long)bytes);
}

void gpu_write_top_k(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const uint32_t axis = (uint32_t)node->top_k->axis;
    gpu_span span = gpu_span_of(x, axis, axis + 1);
    struct ranking_parameters p = {(int)span.size, (int)span.inner, .chunk = 1,
                                   .places = (int)span.size, .largest = node->top_k->largest};
    gpu_view candidates = {GPU_NOWHERE};
    while (!p.has_values) {
        const int64_t merged = (int64_t)p.chunk * RANKING_MERGED;
        p.kept = (int)gpu_min(merged, node->top_k->k);
        p.result_size = (int)(p.size / merged * p.kept + gpu_min(p.size % merged, p.kept));
        p.has_values = merged >= p.size;
        gpu_launch* launch = gpu_add_launch(recipe, "top_k", p.size, span.outer * span.inner, 1);
        launch->loose = true;
        launch->constants[SPAN_TYPE] = x->dtype;
        GPU_SET_PARAMETERS(launch, p);
        span.size = p.result_size;
        candidates =
            bind_pass(recipe, launch, x, candidates, p.has_values ? node->outputs[1] : NULL, span);
        if (p.has_values) launch->slots[OUT1] = gpu_operand(recipe, node->outputs[0]);
        p.size = p.result_size;
        p.chunk = p.kept;
    }
}
