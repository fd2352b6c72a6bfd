#include "graph/sizes/evaluation.h"

#include "graph/sizes/algebra.h"
#include "graph/sizes/elements.h"
#include "graph/sizes/rules.h"

bool tn_has_guarded_data(const tn_tensor* input, const tn_tensor* given) {
    const size_t bytes = tn_is_constant(input) ? tn_tensor_bytes(input) : 0;
    return !bytes || (given->data && memcmp(input->data, given->data, bytes) == 0);
}

bool tn_read_symbol(const tn_size_entry* symbol, const tn_tensor* inputs, int64_t* out_value) {
    const tn_tensor* input = &inputs[symbol->a];
    const bool is_element = symbol->kind == TN_ENTRY_ELEMENT;
    if (is_element && (!input->data || symbol->b >= tn_tensor_count(input))) return false;
    *out_value = is_element ? tn_size_element(input, symbol->b) : input->dims[symbol->b];
    return true;
}

static bool bind_symbols(tn_size_table* table, const tn_tensor* inputs) {
    for (uint32_t i = 0; i < table->symbols.count; i++) {
        tn_size_entry* symbol = table->symbols.items[i];
        const int64_t before = symbol->value;
        if (symbol->kind == TN_ENTRY_CAPACITY) continue;
        if (!tn_read_symbol(symbol, inputs, &symbol->value)) return false;
        if (symbol->value != before) table->stale_symbols |= symbol->symbols;
    }
    return true;
}

static bool has_shape(const tn_size_table* table, const tn_tensor* input, const tn_tensor* given) {
    for (uint32_t axis = 0; axis < input->rank; axis++) {
        if (tn_size_now(table, input->dims[axis]) != given->dims[axis]) return false;
    }
    return true;
}

static bool evaluate(const tn_dag* dag, tn_size_entry* entry) {
    switch (entry->kind) {
        case TN_ENTRY_POLYNOMIAL:
        case TN_ENTRY_OPERATION: return tn_compute_entry(&dag->sizes, entry);
        case TN_ENTRY_RULE: return tn_check_rule(dag, entry);
        case TN_ENTRY_GUARD: return tn_size_now(&dag->sizes, entry->a) == entry->b;
        default: return true;
    }
}

bool tn_evaluate_sizes(tn_dag* dag, const tn_tensor* inputs, const char** out_origin) {
    tn_size_table* table = &dag->sizes;
    *out_origin = NULL;
    for (uint32_t i = 0; i < dag->input_count; i++) {
        tn_message why;
        if (!tn_has_type_and_rank(&dag->inputs[i]->tensor, &inputs[i]) ||
            tn_check_tensor(&inputs[i], &why) != TN_OK) {
            return false;
        }
    }
    if (!bind_symbols(table, inputs)) return false;
    // Guards come first, so that one which fixed an input's shape is the one to be named.
    for (uint32_t i = 0; i < table->entries.count && table->stale_symbols; i++) {
        tn_size_entry* entry = table->entries.items[i];
        if (entry->kind == TN_ENTRY_CAPACITY) {
            const int64_t before = entry->value;
            tn_compute_entry(table, entry);
            if (entry->value != before) table->stale_symbols |= entry->symbols;
        }
        if (!(entry->symbols & table->stale_symbols) || evaluate(dag, entry)) continue;
        *out_origin = entry->origin;
        return false;
    }
    table->stale_symbols = 0;
    for (uint32_t i = 0; i < dag->input_count; i++) {
        const tn_value* input = dag->inputs[i];
        const bool fits = has_shape(table, &input->tensor, &inputs[i]);
        if (fits && tn_has_guarded_data(&input->tensor, &inputs[i])) continue;
        *out_origin = fits ? input->guarded_by : dag->numbers_needed_by;
        return false;
    }
    return true;
}
