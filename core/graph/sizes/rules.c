#include "graph/sizes/rules.h"

#include "base/hash.h"
#include "graph/infer.h"
#include "graph/sizes/entries.h"
#include "graph/sizes/numbers.h"
#include "graph/sizes/prediction.h"

typedef struct tn_rule_use {
    tn_node node;  ///< With its own copies of the inputs, the stated outputs and the descriptor.
    tn_tensor results[];
} tn_rule_use;

static uint64_t hash_operand(uint64_t hash, const tn_tensor* tensor) {
    if (!tensor) return tn_hash_word(hash, 0);
    hash = tn_hash_word(hash, (uint64_t)tensor->dtype);
    return tn_hash_bytes(hash, tensor->dims, tensor->rank * sizeof tensor->dims[0]);
}

/// Covers all that decides whether the rule passes for other sizes, and which sizes it gives.
static uint64_t key_of(const tn_node* node) {
    if (node->op == TN_OP_CUSTOM) return tn_entry_key(TN_ENTRY_RULE, (uintptr_t)node->desc);
    uint64_t key = tn_hash_word((uint64_t)node->op, node->multiplier_count);
    key = tn_hash_bytes(key, node->desc, tn_op_find(node->op)->desc_size);
    for (uint32_t i = 0; i < node->input_count; i++) key = hash_operand(key, node->inputs[i]);
    for (uint32_t i = 0; i < node->output_count; i++) {
        const tn_tensor* stated = node->outputs[i];
        key = tn_hash_word(key, (uint64_t)stated->dtype);
        if (node->op == TN_OP_SPLIT) key = tn_hash_bytes(key, stated->dims, sizeof stated->dims);
    }
    return key;
}

/// Rewrites change a node's operands, and guards its handles.
static const tn_tensor** copy_operands(tn_dag* dag, const tn_tensor* const* given, uint32_t count) {
    const tn_tensor** copies = tn_dag_allocate(dag, count * sizeof *copies);
    for (uint32_t i = 0; copies && i < count; i++) {
        tn_tensor* copy = given[i] ? tn_dag_copy(dag, given[i], sizeof *copy) : NULL;
        if (copy && copy->data && tn_tensor_count(copy) > TN_SMALL_CONSTANT) copy->data = NULL;
        copies[i] = copy;
    }
    return copies;
}

/// Gives each size that was not predicted, or wrongly, an entry that the rule sets.
static void add_outputs(tn_dag* dag, const tn_size_entry* rule, const tn_tensor* y, uint32_t index,
                        tn_size* dims) {
    for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) {
        if (axis >= y->rank) dims[axis] = 0;
        if (tn_size_now(&dag->sizes, dims[axis]) == y->dims[axis]) continue;
        const tn_size_entry* output = tn_add_entry(
            dag, (tn_size_entry){y->dims[axis], rule->symbols, TN_ENTRY_RULE_OUTPUT,
                                 .is_never_negative = true,
                                 .key = tn_hash_word(rule->key, index * TN_MAX_RANK + axis)});
        dims[axis] = output ? output->handle : 0;
    }
}

static const tn_size_entry* add_rule(tn_dag* dag, const tn_node* node, const tn_node* numeric,
                                     uint64_t key) {
    tn_rule_use* use =
        tn_dag_allocate(dag, sizeof *use + node->output_count * sizeof use->results[0]);
    if (!use) return NULL;
    use->node = *node;
    use->node.inputs = copy_operands(dag, node->inputs, node->input_count);
    use->node.outputs = copy_operands(dag, node->outputs, node->output_count);
    if (node->desc) use->node.desc = tn_dag_copy(dag, node->desc, tn_op_find(node->op)->desc_size);
    for (uint32_t i = 0; i < node->output_count; i++) {
        use->results[i] = *numeric->outputs[i];
        tn_predict_dims(dag, node, i, numeric->outputs[i], use->results[i].dims);
    }
    const tn_size_entry* rule =
        tn_add_entry(dag, (tn_size_entry){.symbols = tn_node_symbols(&dag->sizes, node),
                                          .kind = TN_ENTRY_RULE,
                                          .rule = use,
                                          .key = key});
    for (uint32_t i = 0; rule && i < node->output_count; i++) {
        add_outputs(dag, rule, numeric->outputs[i], i, use->results[i].dims);
    }
    return rule;
}

/// Where such an output's scales start, and which axis they run along, go by the numbers.
static bool has_channel_scales(const tn_node* node) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]->channel_scales) return true;
    }
    return false;
}

void tn_infer_symbolic(tn_dag* dag, const tn_node* node, const tn_tensor* const* stated) {
    if (!tn_reserve_operands(dag, node)) return;
    tn_numeric_node copy;
    const tn_node* numeric = &copy.node;
    tn_message why = {"a size does not fit its field"};
    const tn_status status = tn_copy_with_numbers(&dag->sizes, node, &copy)
                                 ? tn_infer_node(dag, numeric, stated, &why)
                                 : TN_INVALID;
    if (!tn_dag_check(dag, status, &why)) return;
    const tn_size_entry* rule = NULL;
    if (has_channel_scales(numeric)) {
        tn_guard_node(dag, node);
    } else {
        const uint64_t key = key_of(node);
        rule = tn_find_entry(dag, key);
        if (!rule) rule = add_rule(dag, node, numeric, key);
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        tn_tensor* y = (tn_tensor*)node->outputs[i];
        *y = *numeric->outputs[i];
        if (rule) memcpy(y->dims, rule->rule->results[i].dims, sizeof y->dims);
    }
}

static bool check_result(const tn_size_table* table, const tn_size_entry* rule, const tn_tensor* y,
                         const tn_tensor* predicted) {
    if (y->rank != predicted->rank || y->dtype != predicted->dtype || y->channel_scales ||
        y->scale != predicted->scale || y->zero_point != predicted->zero_point) {
        return false;
    }
    for (uint32_t axis = 0; axis < y->rank; axis++) {
        tn_size_entry* entry = tn_size_entry_of(table, predicted->dims[axis]);
        if (entry && entry->handle > rule->handle) entry->value = y->dims[axis];
        if ((entry ? entry->value : predicted->dims[axis]) != y->dims[axis]) return false;
    }
    return true;
}

bool tn_check_rule(const tn_dag* dag, const tn_size_entry* entry) {
    const tn_rule_use* use = entry->rule;
    tn_numeric_node copy;
    tn_message why;
    if (!tn_copy_with_numbers(&dag->sizes, &use->node, &copy) ||
        tn_infer_node(dag, &copy.node, use->node.outputs, &why) != TN_OK) {
        return false;
    }
    for (uint32_t i = 0; i < use->node.output_count; i++) {
        if (!check_result(&dag->sizes, entry, copy.node.outputs[i], &use->results[i])) return false;
    }
    return true;
}
