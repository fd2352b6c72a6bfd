#include "graph/sizes/elements.h"

#include "graph/constants.h"
#include "graph/sizes/algebra.h"
#include "graph/sizes/entries.h"
#include "graph/sizes/numbers.h"

/// Enough for the pads of any tensor. Longer results are data, such as positions, and not shapes.
enum { MOST_ELEMENTS = 2 * TN_MAX_RANK, MOST_OPERANDS = MOST_ELEMENTS };

static void define(tn_dag* dag, tn_value* value, const tn_size* sizes) {
    int32_t narrow[TN_SMALL_CONSTANT];
    const bool is_narrow = value->tensor.dtype == TN_I32;
    for (int64_t i = 0; is_narrow && i < tn_tensor_count(&value->tensor); i++) {
        narrow[i] = (int32_t)sizes[i];
    }
    tn_constant_define(dag, value, is_narrow ? (const void*)narrow : sizes, false);
}

static void guard_i32(tn_builder* builder, tn_size size) {
    if (tn_size_is_less(builder, INT32_MAX, size) || tn_size_is_less(builder, size, INT32_MIN)) {
        tn_build_fail(builder, TN_UNSUPPORTED, "a size does not fit i32");
    }
}

tn_value* tn_new_size_tensor(tn_dag* dag, const tn_tensor* like, const tn_size* sizes) {
    tn_size settled[TN_SMALL_CONSTANT] = {0};
    bool varies = false;
    for (int64_t i = 0; i < tn_tensor_count(like); i++) {
        settled[i] = tn_size_settled(&dag->sizes, sizes[i]);
        varies |= tn_size_symbols(&dag->sizes, settled[i]) != 0;
        if (like->dtype == TN_I32) guard_i32(&dag->builder, settled[i]);
    }
    tn_value* handles = tn_dag_new_value(dag, like);
    tn_value* value = varies ? tn_dag_new_value(dag, like) : handles;
    if (!value || !handles) return NULL;
    define(dag, handles, settled);
    value->tensor.name = dag->origin;
    if (varies) value->handles = &handles->tensor;
    return tn_dag_ok(dag) ? value : NULL;
}

void tn_guard_elements(tn_dag* dag, tn_value* value) {
    if (!value->handles) return;
    int64_t numbers[TN_SMALL_CONSTANT] = {0};
    for (int64_t i = 0; i < tn_tensor_count(&value->tensor); i++) {
        numbers[i] = tn_build_guard(&dag->builder, tn_size_element(value->handles, i));
    }
    value->handles = NULL;
    define(dag, value, numbers);
}

static bool holds_sizes(const tn_tensor* tensor) {
    return (tensor->dtype == TN_I32 || tensor->dtype == TN_I64) && !tn_is_quantized(tensor);
}

void tn_symbolise_input(tn_dag* dag, uint32_t index, const void* data) {
    tn_value* input = dag->inputs[index];
    if (!data || !holds_sizes(&input->tensor) ||
        tn_count_now(dag, &input->tensor) > MOST_ELEMENTS) {
        return;
    }
    tn_guard_shape(dag, &input->tensor);
    tn_tensor given = input->tensor;
    given.data = data;
    tn_size sizes[MOST_ELEMENTS] = {0};
    for (int64_t i = 0; i < tn_tensor_count(&given); i++) {
        const uint64_t key = tn_entry_key(TN_ENTRY_ELEMENT, (uint64_t)index * MOST_ELEMENTS + i);
        const tn_size_entry* symbol =
            tn_add_symbol(dag, (tn_size_entry){tn_size_element(&given, i), .kind = TN_ENTRY_ELEMENT,
                                               .a = index, .b = i, .key = key});
        sizes[i] = symbol ? symbol->handle : 0;
    }
    const tn_value* symbols = tn_new_size_tensor(dag, &given, sizes);
    if (symbols) input->handles = symbols->handles;
}

bool tn_has_false_handle(const tn_dag* dag, const tn_tensor* tensor) {
    for (int64_t i = 0; dag->sizes.entries.count && i < tn_tensor_count(tensor); i++) {
        if (tn_is_symbolic(tn_size_element(tensor, i))) return true;
    }
    return false;
}

/// The constant that holds the tensor's handles and numbers; NULL if it has none.
static const tn_tensor* handles_of(const tn_dag* dag, const tn_tensor* tensor) {
    if (tn_value_of(tensor)->handles) return tn_value_of(tensor)->handles;
    if (!tn_is_constant(tensor) || tn_tensor_count(tensor) > TN_SMALL_CONSTANT) return NULL;
    return holds_sizes(tensor) && tn_has_false_handle(dag, tensor) ? NULL : tensor;
}

/// Whether the op's result has copies of its inputs' elements, so that it can be run on handles.
static bool only_copies(const tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    switch (node->op) {
        case TN_OP_GATHER:
        case TN_OP_GATHER_ND:
        case TN_OP_GATHER_ELEMENTS: return tn_is_constant(node->inputs[1]);
        case TN_OP_SCATTER_ND:
            return tn_is_constant(node->inputs[1]) && node->scatter->kind == TN_SCATTER_UPDATE;
        case TN_OP_RESHAPE: return node->inputs[0]->dtype == node->outputs[0]->dtype;
        case TN_OP_CAST:
        case TN_OP_CACHE_UPDATE:
        case TN_OP_TABLE:
        case TN_OP_ONE_HOT:
        case TN_OP_DEBUG: return false;
        default: return vertex->row->flags & TN_ROW_EXACT;
    }
}

static bool read_sizes(tn_dag* dag, const tn_tensor* constant, tn_size* out_sizes) {
    if (!tn_dag_ok(dag) || !constant->data) return false;
    for (int64_t i = 0; i < tn_tensor_count(constant); i++) {
        out_sizes[i] = tn_size_element(constant, i);
    }
    return true;
}

static tn_size magnitude(tn_builder* builder, tn_size a) {
    return tn_size_is_less(builder, a, 0) ? tn_size_difference(builder, 0, a) : a;
}

static tn_size truncated_quotient(tn_builder* builder, tn_size a, tn_size b) {
    const tn_size quotient =
        tn_size_quotient(builder, magnitude(builder, a), magnitude(builder, b));
    const bool is_negative = tn_size_is_less(builder, a, 0) != tn_size_is_less(builder, b, 0);
    return is_negative ? tn_size_difference(builder, 0, quotient) : quotient;
}

static bool fold_binary(tn_builder* builder, int32_t kind, tn_size a, tn_size b, tn_size* out_y) {
    static const int32_t kinds[] = {
        [TN_BINARY_ADD] = TN_SIZE_ADD, [TN_BINARY_SUB] = TN_SIZE_SUB,
        [TN_BINARY_MUL] = TN_SIZE_MUL, [TN_BINARY_FLOOR_DIV] = TN_SIZE_FLOOR_DIV,
        [TN_BINARY_MAX] = TN_SIZE_MAX, [TN_BINARY_MIN] = TN_SIZE_MIN,
    };
    if (kind > TN_BINARY_MIN) return false;
    if (kinds[kind]) *out_y = builder->size_op(builder, kinds[kind], a, b);
    if (kind == TN_BINARY_FLOOR_MOD) *out_y = tn_size_remainder(builder, a, b);
    if (kind == TN_BINARY_DIV || kind == TN_BINARY_MOD) *out_y = truncated_quotient(builder, a, b);
    if (kind == TN_BINARY_MOD) {
        *out_y = tn_size_difference(builder, a, tn_size_product(builder, *out_y, b));
    }
    return true;
}

static bool fold_comparison(tn_builder* builder, int32_t kind, tn_size a, tn_size b) {
    switch (kind) {
        case TN_COMPARE_EQUAL: return tn_size_equals(builder, a, b);
        case TN_COMPARE_NOT_EQUAL: return !tn_size_equals(builder, a, b);
        case TN_COMPARE_LESS: return tn_size_is_less(builder, a, b);
        case TN_COMPARE_LESS_EQUAL: return !tn_size_is_less(builder, b, a);
        case TN_COMPARE_GREATER: return tn_size_is_less(builder, b, a);
        default: return !tn_size_is_less(builder, a, b);
    }
}

/// Element `index` of the result, from those of the inputs at that position.
static bool fold_element(tn_builder* builder, const tn_node* node, int64_t index, tn_size a,
                         tn_size b, tn_size* out_y) {
    switch (node->op) {
        case TN_OP_BINARY: return fold_binary(builder, node->binary->kind, a, b, out_y);
        case TN_OP_COMPARE:
            *out_y = fold_comparison(builder, node->compare->kind, a, b);
            return true;
        case TN_OP_RANGE:
            *out_y = tn_size_sum(builder, a, tn_size_product(builder, index, b));
            return true;
        case TN_OP_UNARY:
            if (node->unary->kind > TN_UNARY_NEG) return false;
            *out_y = node->unary->kind == TN_UNARY_ABS ? magnitude(builder, a)
                                                       : tn_size_difference(builder, 0, a);
            return true;
        case TN_OP_CHECK:
            *out_y = a;
            return node->check->kind == TN_CHECK_DIVISOR && !tn_size_equals(builder, a, 0);
        default: *out_y = a; return node->op == TN_OP_CAST;
    }
}

static bool fold_elementwise(tn_dag* dag, const tn_node* node, tn_size* out_sizes) {
    const tn_tensor* y = node->outputs[0];
    tn_size operands[2][MOST_ELEMENTS] = {{0}};
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tn_tensor* x = node->inputs[i];
        if (i == TN_COUNT(operands) || x->rank > y->rank || !holds_sizes(x)) return false;
        if (!tn_same_shape(x, y)) x = tn_build_broadcast(&dag->builder, x, y->rank, y->dims);
        if (!read_sizes(dag, x, operands[i])) return false;
    }
    for (int64_t i = 0; i < tn_tensor_count(y); i++) {
        if (!fold_element(&dag->builder, node, i, operands[0][i], operands[1][i], &out_sizes[i])) {
            return false;
        }
    }
    return true;
}

static bool fold_reduction(tn_dag* dag, const tn_node* node, tn_size* out_size) {
    static const int32_t kinds[] = {[TN_REDUCE_SUM] = TN_SIZE_ADD,
                                    [TN_REDUCE_MAX] = TN_SIZE_MAX,
                                    [TN_REDUCE_MIN] = TN_SIZE_MIN,
                                    [TN_REDUCE_PRODUCT] = TN_SIZE_MUL};
    const tn_tensor* x = node->inputs[0];
    const int32_t kind = kinds[node->reduce->kind];
    if (!kind || tn_tensor_count(node->outputs[0]) != 1) return false;
    *out_size = tn_size_element(x, 0);
    for (int64_t i = 1; i < tn_tensor_count(x); i++) {
        *out_size = tn_build_size_op(&dag->builder, kind, *out_size, tn_size_element(x, i));
    }
    return true;
}

/// `node` has the constants that hold its inputs' handles.
static bool fold(tn_dag* dag, const tn_vertex* vertex, const tn_node* node, tn_size* out_sizes) {
    const tn_tensor* y = node->outputs[0];
    // A comparison is guarded, so a long one, such as a mask, would hold for too few inputs.
    if (node->op == TN_OP_COMPARE) {
        return tn_tensor_count(y) <= TN_MAX_RANK && fold_elementwise(dag, node, out_sizes);
    }
    if (!holds_sizes(y)) return false;
    if (node->op == TN_OP_REDUCE) return fold_reduction(dag, node, out_sizes);
    if (only_copies(vertex)) {
        return read_sizes(dag, tn_build_node(&dag->builder, node, y), out_sizes);
    }
    const bool maps = (vertex->row->flags & TN_ROW_ELEMENTWISE) || node->op == TN_OP_RANGE ||
                      node->op == TN_OP_CHECK;
    return maps && fold_elementwise(dag, node, out_sizes);
}

static const tn_tensor* result_of(tn_dag* dag, const tn_tensor* y, const tn_size* sizes) {
    if (y->dtype != TN_BOOL) return (const tn_tensor*)tn_new_size_tensor(dag, y, sizes);
    uint8_t truths[MOST_ELEMENTS];
    for (int64_t i = 0; i < tn_tensor_count(y); i++) truths[i] = (uint8_t)sizes[i];
    return tn_build_constant(&dag->builder, TN_BOOL, y->rank, y->dims, truths);
}

const tn_tensor* tn_fold_sizes(tn_dag* dag, const tn_vertex* vertex) {
    tn_node node = vertex->node;
    const tn_tensor* y = node.outputs[0];
    if (!dag->sizes.entries.count) return NULL;
    if (node.op == TN_OP_SHAPE) return result_of(dag, y, node.inputs[0]->dims);
    if (node.output_count != 1 || node.input_count > MOST_OPERANDS || node.has_clamp) return NULL;
    const tn_tensor* inputs[MOST_OPERANDS];
    bool reads_sizes = false;
    for (uint32_t i = 0; i < node.input_count; i++) {
        inputs[i] = node.inputs[i] ? handles_of(dag, node.inputs[i]) : NULL;
        if (node.inputs[i] && !inputs[i]) return NULL;
        reads_sizes |= inputs[i] != node.inputs[i];
    }
    if (!reads_sizes || tn_node_symbols(&dag->sizes, &node) || tn_tensor_count(y) > MOST_ELEMENTS) {
        return NULL;
    }
    node.inputs = inputs;
    tn_size sizes[MOST_ELEMENTS];
    return fold(dag, vertex, &node, sizes) ? result_of(dag, y, sizes) : NULL;
}
