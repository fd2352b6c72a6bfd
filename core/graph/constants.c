#include "graph/constants.h"

#include <math.h>

#include "base/hash.h"
#include "graph/hashing.h"
#include "graph/sizes/numbers.h"
#include "registry/registry.h"

/// A constant further than this from given data is kept, which bounds recursion and recomputation.
/// Weights that a reader repacks and a lowering then dequantizes are up to 16 steps away.
enum { DEEPEST = 16 };
/// One that is computed this often is kept until planning ends, which makes the total work linear.
enum { MOST_COMPUTATIONS = 4 };

/// The default limit on folding: a fraction of a second, and on top of that enough to unpack, scale
/// and rearrange every weight.
enum { BASE_OPERATIONS = 1 << 28, OPERATIONS_PER_ELEMENT = 512 };
/// Arithmetic on shapes is folded even past the limit. The limit on nodes bounds it.
enum { FREE_OPERATIONS = 1024 };
/// So is a lowering's table over all 16-bit codes, which is only exact if it is folded.
enum { FREE_TABLE_ENTRIES = 1 << 16 };

static bool is_small(const tn_value* value) {
    return tn_tensor_count(&value->tensor) <= TN_SMALL_CONSTANT;
}

/// The id covers type and shape too, so that a packing tag need not.
static void set_id(tn_tensor* tensor, uint64_t hash) {
    hash = tn_hash_type_and_shape(hash, tensor);
    tensor->constant_id = hash ? hash : 1;
}

static void borrow_bytes(const tn_dag* dag, tn_value* value, const void* data) {
    value->borrowed = data;
    if (tn_is_aligned(data, tn_dtype_size(value->tensor.dtype)) &&
        tn_file_set_is_readable(dag->files, data, tn_tensor_bytes(&value->tensor))) {
        value->tensor.data = data;
    }
}

/// A source may add one constant many times, or the same bytes under many shapes and offsets. So
/// borrowed ones count by the page. Constants that do not overlap share at most their end pages.
static void count_given(tn_dag* dag, const tn_value* value) {
    enum { PAGE = 4096 };
    const tn_tensor* tensor = &value->tensor;
    if (!value->borrowed) {
        if (tn_dag_remember(dag, &dag->given_constants, tensor->constant_id)) {
            dag->given_elements += (double)tn_tensor_count(tensor);
        }
        return;
    }
    const uintptr_t first = (uintptr_t)value->borrowed / PAGE;
    const uintptr_t last = ((uintptr_t)value->borrowed + tn_tensor_bytes(tensor) - 1) / PAGE;
    for (uintptr_t page = first; page <= last; page++) {
        if (tn_dag_remember(dag, &dag->given_constants, tn_hash_word(0, page))) {
            dag->given_elements += PAGE / (double)tn_dtype_size(tensor->dtype);
        } else if (page > first) {
            return;
        }
    }
}

void tn_constant_define(tn_dag* dag, tn_value* value, const void* data, bool borrow) {
    const size_t bytes = tn_tensor_bytes(&value->tensor);
    if (borrow && !is_small(value)) {
        borrow_bytes(dag, value, data);
        set_id(&value->tensor, (uintptr_t)data);
    } else {
        tn_model_files* files = &dag->files->base;
        tn_message why;
        if (!tn_dag_check(dag, files->fetch(files, data, bytes, &why), &why)) return;
        value->tensor.data = tn_dag_copy(dag, data, bytes);
        set_id(&value->tensor, tn_hash_bytes(0, data, bytes));
    }
    if (dag->given) count_given(dag, value);
}

static uint64_t hash_vertex(const tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    uint64_t hash = tn_hash_operation(0, node);
    for (uint32_t i = 0; i < node->input_count; i++) {
        hash = tn_hash_word(hash, node->inputs[i] ? node->inputs[i]->constant_id : 0);
    }
    // One output may depend on the others: a part of a split starts where those before it end.
    for (uint32_t i = 0; i < node->output_count; i++) {
        hash = tn_hash_type_and_shape(hash, node->outputs[i]);
    }
    return hash;
}

/// A reshape of bytes that stay where they are needs no copy.
static bool share_bytes(const tn_dag* dag, const tn_vertex* vertex) {
    if (vertex->node.op != TN_OP_RESHAPE) return false;
    const tn_value* input = tn_input_of(vertex, 0);
    tn_value* output = tn_output_of(vertex, 0);
    if (input->borrowed) {
        borrow_bytes(dag, output, input->borrowed);
    } else if (!input->owned) {
        output->tensor.data = input->tensor.data;
    }
    return output->borrowed || output->tensor.data;
}

double tn_folding_limit(const tn_dag* dag) {
    if (dag->runtime->folding_limit) return (double)dag->runtime->folding_limit;
    return BASE_OPERATIONS + OPERATIONS_PER_ELEMENT * dag->given_elements;
}

static bool is_table(const tn_dag* dag, const tn_vertex* vertex) {
    const bool maps = (vertex->row->flags & TN_ROW_ELEMENTWISE) || vertex->node.op == TN_OP_RESHAPE;
    return dag->is_lowering && maps &&
           tn_tensor_count(vertex->node.outputs[0]) <= FREE_TABLE_ENTRIES;
}

/// Books the work of folding `vertex`, if a backend takes it and that is within the limit.
static bool afford(tn_dag* dag, const tn_vertex* vertex) {
    const double operations = dag->folder->cost(dag->folder, vertex);
    if (isinf(operations)) return false;
    if (operations <= FREE_OPERATIONS || is_table(dag, vertex)) return true;
    if (dag->folded_operations + operations <= tn_folding_limit(dag)) {
        dag->folded_operations += operations;
        return true;
    }
    if (!dag->folding_was_cut) {
        tn_log(dag->runtime, TN_LOG_DETAIL, "node \"%s\" is past the limit on folding constants",
               vertex->node.name);
    }
    dag->folding_was_cut = true;
    return false;
}

static bool can_fold(tn_dag* dag, const tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    if (node->op == TN_OP_CUSTOM || node->op == TN_OP_DEBUG) return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !tn_is_constant(node->inputs[i])) return false;
    }
    if (tn_node_symbols(&dag->sizes, node)) return false;
    return share_bytes(dag, vertex) || afford(dag, vertex);
}

/// Two reshapes of the same bytes to one shape give one id, so that their readers share a copy.
static void set_folded_id(const tn_vertex* vertex, tn_value* output, uint64_t derivation) {
    const tn_tensor* input = vertex->node.inputs[0];
    tn_tensor* tensor = &output->tensor;
    if (vertex->node.op == TN_OP_RESHAPE && tn_same_shape(input, tensor) &&
        tn_same_type(input, tensor)) {
        tensor->constant_id = input->constant_id;
    } else {
        set_id(tensor, output->borrowed ? (uintptr_t)output->borrowed : derivation);
    }
}

bool tn_constant_fold(tn_dag* dag, tn_vertex* vertex) {
    if (!can_fold(dag, vertex)) return false;
    uint32_t depth = 0;
    for (uint32_t i = 0; i < vertex->node.input_count; i++) {
        const tn_value* input = tn_input_of(vertex, i);
        if (input && input->depth > depth) depth = input->depth;
    }
    const uint64_t hash = hash_vertex(vertex);
    for (uint32_t i = 0; i < vertex->node.output_count; i++) {
        tn_value* output = tn_output_of(vertex, i);
        set_folded_id(vertex, output, tn_hash_word(hash, i));
        if (is_small(output) || depth >= DEEPEST) {
            output->holds++;
        } else {
            output->depth = depth + 1;
        }
    }
    for (uint32_t i = 0; i < vertex->node.output_count; i++) {
        if (tn_output_of(vertex, i)->holds) tn_constant_materialise(dag, tn_output_of(vertex, i));
    }
    return true;
}

static void* allocate_data(tn_dag* dag, const tn_value* value) {
    const size_t bytes = tn_tensor_bytes(&value->tensor);
    void* data = tn_heap_resident(dag->region.heap, bytes + TN_OVER_READ);
    if (!data) {
        tn_build_fail(&dag->builder, TN_NO_MEMORY, "out of memory for a constant of %zu bytes",
                      bytes);
    }
    return data;
}

/// Keeps a constant that is computed often, or again when there is no work to spare for that.
static void count_computation(tn_dag* dag, tn_value* value) {
    value->computations++;
    const bool is_spent = value->computations > 1 && dag->folded_operations > tn_folding_limit(dag);
    if (value->is_kept || (value->computations < MOST_COMPUTATIONS && !is_spent)) return;
    value->is_kept = true;
    value->holds++;
    value->next_kept = dag->kept;
    dag->kept = value;
}

static bool is_finite(const tn_tensor* tensor) {
    // Adding 1 to an exponent of all ones carries into the sign. Whole blocks are vectorised.
    enum { BLOCK = 16, EXPONENT = 0x7F800000, ONE = 0x00800000 };
    const size_t count = (size_t)tn_tensor_count(tensor);
    const float* values = tensor->data;
    uint32_t carries[BLOCK] = {0};
    size_t at = 0;
    for (; at + BLOCK <= count; at += BLOCK) {
#pragma GCC unroll 16
        for (size_t i = 0; i < BLOCK; i++) {
            uint32_t bits = 0;
            memcpy(&bits, values + at + i, sizeof bits);
            carries[i] |= (bits & EXPONENT) + ONE;
        }
    }
    bool finite = true;
    for (size_t i = 0; i < BLOCK; i++) finite &= !(carries[i] >> 31);
    for (; at < count; at++) finite &= isfinite(values[at]) != 0;
    return finite;
}

bool tn_constant_watch(tn_dag* dag, tn_value* value) {
    if (!tn_dag_ok(dag) || !tn_is_constant(&value->tensor)) return false;
    value->is_watched = true;
    return !value->tensor.data || is_finite(&value->tensor);
}

/// Runs `vertex`, whose inputs have their data. `wanted` and the outputs that are held keep theirs.
static void compute(tn_dag* dag, const tn_vertex* vertex, const tn_value* wanted) {
    const uint32_t count = vertex->node.output_count;
    void** results = tn_dag_allocate(dag, count * sizeof *results);
    if (!results) return;
    if (wanted->computations) dag->folded_operations += dag->folder->cost(dag->folder, vertex);
    for (uint32_t i = 0; i < count; i++) {
        // All outputs count, or a split would be run again for each of its parts.
        count_computation(dag, tn_output_of(vertex, i));
        results[i] = allocate_data(dag, tn_output_of(vertex, i));
    }
    const char* reader = dag->origin;
    dag->origin = vertex->node.name;
    tn_message why;
    if (tn_dag_ok(dag))
        tn_dag_check(dag, dag->folder->run(dag->folder, vertex, results, &why), &why);
    dag->origin = reader;
    for (uint32_t i = 0; i < count; i++) {
        tn_value* output = tn_output_of(vertex, i);
        if (!tn_dag_ok(dag) || output->tensor.data || (output != wanted && !output->holds)) {
            tn_heap_release(dag->region.heap, results[i]);
        } else {
            output->tensor.data = output->owned = results[i];
            if (output->is_watched && !is_finite(&output->tensor)) dag->watched_overflow = true;
        }
    }
}

static bool copy_borrowed(tn_dag* dag, tn_value* value) {
    count_computation(dag, value);
    void* copy = allocate_data(dag, value);
    if (!copy) return false;
    tn_message why;
    const tn_status status =
        tn_file_set_read(dag->files, value->borrowed, tn_tensor_bytes(&value->tensor), copy, &why);
    if (status == TN_OK) {
        value->tensor.data = value->owned = copy;
    } else {
        tn_heap_release(dag->region.heap, copy);
    }
    return tn_dag_check(dag, status, &why);
}

bool tn_constant_materialise(tn_dag* dag, tn_value* value) {
    if (!tn_dag_ok(dag) || value->tensor.data) return tn_dag_ok(dag);
    if (value->borrowed) return copy_borrowed(dag, value);
    const tn_vertex* vertex = value->producer;
    if (!vertex) {
        tn_build_fail(&dag->builder, TN_UNSUPPORTED, "a stand-in for a constant has no data");
        return false;
    }
    for (uint32_t i = 0; i < vertex->node.input_count; i++) {
        tn_value* input = tn_input_of(vertex, i);
        if (!input) continue;
        input->holds++;
        tn_constant_materialise(dag, input);
    }
    compute(dag, vertex, value);
    for (uint32_t i = 0; i < vertex->node.input_count; i++) {
        if (tn_input_of(vertex, i)) tn_constant_let_go(dag, tn_input_of(vertex, i));
    }
    return tn_dag_ok(dag);
}

void tn_constant_let_go(tn_dag* dag, tn_value* value) {
    if (--value->holds || !value->owned) return;
    tn_heap_release(dag->region.heap, value->owned);
    value->tensor.data = value->owned = NULL;
}

void tn_constants_let_go_kept(tn_dag* dag) {
    for (; dag->kept; dag->kept = dag->kept->next_kept) {
        dag->kept->computations = 0;
        dag->kept->is_kept = false;
        tn_constant_let_go(dag, dag->kept);
    }
}

bool tn_constant_suits(const tn_dag* dag, const tn_value* value, uint32_t alignment,
                       uint32_t over_read) {
    const void* data = value->tensor.data;
    if (alignment && !tn_is_aligned(data, alignment)) return false;
    if (!over_read || data != value->borrowed) return true;
    return tn_file_set_find(dag->files, data, tn_tensor_bytes(&value->tensor)) != NULL;
}
