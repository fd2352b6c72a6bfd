#include "graph/sizes/entries.h"

#include "base/hash.h"

/// A model has some hundreds of entries. The limit keeps the chains short where a loop is unrolled.
enum { BUCKET_COUNT = 1024, MOST_ENTRIES = 1 << 16 };

tn_size_entry* tn_find_entry(const tn_dag* dag, uint64_t key) {
    tn_size_entry* entry = dag->sizes.buckets ? dag->sizes.buckets[key % BUCKET_COUNT] : NULL;
    while (entry && entry->key != key) entry = entry->next;
    return entry;
}

tn_size_entry* tn_add_entry(tn_dag* dag, tn_size_entry entry) {
    tn_size_table* table = &dag->sizes;
    tn_size_entry* known = tn_find_entry(dag, entry.key);
    if (known) return known;
    if (table->entries.count == MOST_ENTRIES) {
        tn_build_fail(&dag->builder, TN_UNSUPPORTED, "there are over %d symbolic sizes",
                      MOST_ENTRIES);
    }
    if (!table->buckets) table->buckets = tn_dag_allocate(dag, BUCKET_COUNT * sizeof(void*));
    if (!tn_dag_ok(dag)) return NULL;
    tn_size_entry** bucket = &table->buckets[entry.key % BUCKET_COUNT];
    entry.origin = dag->origin;
    entry.handle = TN_FIRST_HANDLE + (tn_size)table->entries.count * TN_HANDLE_STEP;
    entry.next = *bucket;
    tn_size_entry* added = tn_dag_copy(dag, &entry, sizeof entry);
    if (!added || !tn_dag_push(dag, &table->entries, added)) return NULL;
    *bucket = added;
    return added;
}

tn_size_entry* tn_add_symbol(tn_dag* dag, tn_size_entry entry) {
    tn_size_entry* symbol = tn_find_entry(dag, entry.key);
    if (symbol) return symbol;
    tn_list* symbols = &dag->sizes.symbols;
    entry.symbols = symbols->count < 63 ? UINT64_C(1) << symbols->count : TN_FURTHER_SYMBOLS;
    entry.is_never_negative = entry.kind != TN_ENTRY_ELEMENT;
    symbol = tn_add_entry(dag, entry);
    return symbol && tn_dag_push(dag, symbols, symbol) ? symbol : NULL;
}

static void add_symbol(tn_dag* dag, uint32_t input, uint32_t axis, const char* name) {
    tn_size* size = &dag->inputs[input]->tensor.dims[axis];
    const uint64_t key = name ? tn_hash_bytes((uint64_t)*size, name, strlen(name))
                              : tn_entry_key(TN_ENTRY_SYMBOL, (uint64_t)input * TN_MAX_RANK + axis);
    const tn_size_entry* symbol = tn_add_symbol(
        dag, (tn_size_entry){*size, .kind = TN_ENTRY_SYMBOL, .a = input, .b = axis, .key = key});
    if (symbol) *size = symbol->handle;
}

void tn_add_symbols(tn_dag* dag, const tn_source* source) {
    for (uint32_t i = 0; i < dag->input_count && tn_dag_ok(dag); i++) {
        const tn_symbols* names = tn_symbols_at(source->input_symbols, i);
        const tn_tensor* input = &dag->inputs[i]->tensor;
        for (uint32_t axis = 0; axis < input->rank; axis++) {
            if (source->inputs[i]->dims[axis] >= 0 || input->dims[axis] == 1) continue;
            add_symbol(dag, i, axis, names->names[axis]);
        }
    }
}
