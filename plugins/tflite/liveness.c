#include "liveness.h"

#include "ops/builtins.h"

static bool is_tensor(const tfl_subgraph* subgraph, int64_t index) {
    return index >= 0 && index < subgraph->tensors.count;
}

static bool has_variable(const tfl_subgraph* subgraph, fb_vector indices) {
    for (uint32_t each = 0; each < indices.count; each++) {
        const int64_t index = fb_int_at(indices, each);
        if (!is_tensor(subgraph, index)) continue;
        if (fb_byte(fb_table_at(subgraph->tensors, index), TENSOR_IS_VARIABLE)) return true;
    }
    return false;
}

bool tfl_is_needed(const tfl_subgraph* subgraph, tfl_operator source, const bool* read) {
    for (uint32_t each = 0; each < source.outputs.count; each++) {
        const int64_t index = fb_int_at(source.outputs, each);
        if (!is_tensor(subgraph, index) || read[index]) return true;
    }
    const tfl_builtin* builtin = tfl_find_builtin(&source);
    if (!builtin || source.outputs.count == 0) return true;
    const bool calls =
        builtin->emit == tfl_if || builtin->emit == tfl_while || builtin->emit == tfl_composite;
    return calls || builtin->emit == tfl_update_kv_cache || has_variable(subgraph, source.inputs) ||
           has_variable(subgraph, source.outputs);
}

static void mark(const tfl_subgraph* subgraph, int64_t index, bool* read) {
    if (is_tensor(subgraph, index)) read[index] = true;
}

static void mark_all(const tfl_subgraph* subgraph, fb_vector indices, bool* read) {
    for (uint32_t each = 0; each < indices.count; each++) {
        mark(subgraph, fb_int_at(indices, each), read);
    }
}

void tfl_mark_read(tfl_file* file, uint32_t index, bool* out_read, int64_t* steps_left) {
    const tfl_subgraph subgraph = tfl_subgraph_at(file, index);
    mark_all(&subgraph, subgraph.outputs, out_read);
    for (uint32_t each = subgraph.operators.count; each-- > 0 && *steps_left >= 0;) {
        const tfl_operator source = tfl_operator_at(file, &subgraph, each);
        *steps_left -= 1 + (int64_t)source.inputs.count + source.outputs.count;
        if (tfl_is_needed(&subgraph, source, out_read)) {
            mark_all(&subgraph, source.inputs, out_read);
        }
    }
}
