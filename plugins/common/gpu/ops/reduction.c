// Reductions and cumulative sums.

#include "general.h"
#include "span.h"

tn_status gpu_supports_reduce(const gpu_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const tn_tensor* x = node->inputs[0];
    const int32_t kind = node->reduce->kind;
    if (tn_dtype_is_float(x->dtype) || kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN) return TN_OK;
    if (tn_is_quantized(x)) return tn_decline(why, "it computes new quantized values");
    if (kind == TN_REDUCE_MEAN) return tn_decline(why, "an integer mean needs a 64-bit division");
    return TN_OK;
}

static int32_t operation_of(int32_t kind) {
    switch (kind) {
        case TN_REDUCE_MAX: return OPERATION_MAX;
        case TN_REDUCE_MIN: return OPERATION_MIN;
        case TN_REDUCE_PRODUCT: return OPERATION_MUL;
        default: return OPERATION_ADD;
    }
}

/// Finds the innermost run of the `axes` of `shape`, gives them size 1, and returns their span.
static gpu_span take_run(tn_tensor* shape, uint32_t axes) {
    uint32_t end = shape->rank;
    while (end > 0 && (!(axes >> (end - 1) & 1U) || shape->dims[end - 1] == 1)) end--;
    uint32_t first = end;
    while (first > 0 && (axes >> (first - 1) & 1U || shape->dims[first - 1] == 1)) first--;
    const gpu_span span = gpu_span_of(shape, first, end);
    for (uint32_t axis = first; axis < end; axis++) shape->dims[axis] = 1;
    return span;
}

/// Reduces one run of neighbouring axes after another.
void gpu_write_reduce(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    tn_tensor shape = *node->inputs[0];
    gpu_reduction pass = {.operation = operation_of(node->reduce->kind),
                          .x = gpu_operand(recipe, node->inputs[0]),
                          .type = shape.dtype,
                          .term = node->reduce->kind == TN_REDUCE_MEAN ? TERM_MEAN : TERM_PLAIN};
    const bool is_empty = tn_tensor_count(&shape) == 0;
    pass.span =
        is_empty ? (gpu_span){1, 0, tn_tensor_count(y)} : take_run(&shape, node->reduce->axes);
    while (pass.span.outer * pass.span.inner > tn_tensor_count(y)) {
        pass.result_type = gpu_partial_type(pass.type);
        pass.result = gpu_span_scratch(recipe, (gpu_span){pass.span.outer, 1, pass.span.inner},
                                       pass.result_type);
        gpu_reduce(recipe, pass);
        pass.x = pass.result;
        pass.type = pass.result_type;
        pass.span = take_run(&shape, node->reduce->axes);
    }
    pass.result = gpu_operand(recipe, y);
    pass.result_type = y->dtype;
    gpu_reduce(recipe, pass);
}

tn_status gpu_supports_cumsum(const gpu_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (!tn_is_quantized(node->inputs[0])) return TN_OK;
    return tn_decline(why, "it computes new quantized values");
}

/// Each chunk starts from the exclusive cumulative sum of the chunks' sums.
static void accumulate(gpu_recipe* recipe, tn_cumsum_desc desc, gpu_span span, tn_dtype type,
                       gpu_view x, gpu_view y) {
    const int64_t chunk = gpu_line_chunk(recipe, span);
    const struct span_parameters p = {(int)span.size, (int)span.inner, (int)chunk,
                                      .exclusive = desc.exclusive, .reverse = desc.reverse};
    gpu_view starts = {GPU_NOWHERE};
    if (chunk < span.size) {
        const gpu_span chunks = {span.outer, gpu_steps(span.size, chunk), span.inner};
        const tn_dtype partial = gpu_partial_type(type);
        const gpu_view sums = gpu_span_scratch(recipe, chunks, partial);
        gpu_reduce_chunks(recipe, &(gpu_reduction){span, OPERATION_ADD, x, type, sums, partial},
                          chunk);
        starts = gpu_span_scratch(recipe, chunks, partial);
        desc.exclusive = 1;
        accumulate(recipe, desc, chunks, partial, sums, starts);
    }
    gpu_launch* launch = gpu_add_line_launch(recipe, "cumsum", span, chunk, type);
    launch->constants[SPAN_CONTINUES] = chunk < span.size;
    launch->slots[IN0] = x;
    launch->slots[IN1] = starts;
    launch->slots[OUT0] = y;
    GPU_SET_PARAMETERS(launch, p);
}

void gpu_write_cumsum(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const uint32_t axis = (uint32_t)node->cumsum->axis;
    const gpu_view from = gpu_operand(recipe, x);
    accumulate(recipe, *node->cumsum, gpu_span_of(x, axis, axis + 1), x->dtype, from,
               gpu_operand(recipe, node->outputs[0]));
}
