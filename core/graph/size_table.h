/// What a graph knows about its symbolic sizes: expressions, guards and shape rules, each after all
/// that it reads. One pass over them gives every size for new inputs, or finds that the graph does
/// not hold for those. A handle is an index into the table.
#ifndef TENON_CORE_SIZE_TABLE_H
#define TENON_CORE_SIZE_TABLE_H

#include <tenon/sizes.h>

#include "base/region.h"

typedef enum tn_entry_kind {
    TN_ENTRY_SYMBOL,      ///< Axis `b` of input `a`.
    TN_ENTRY_ELEMENT,     ///< A symbol too: element `b` of input `a`.
    TN_ENTRY_POLYNOMIAL,  ///< Over earlier entries.
    TN_ENTRY_OPERATION,   ///< The TN_SIZE_ op `op` of `a` and `b`.
    TN_ENTRY_CAPACITY,  ///< The room for a length `a`. It seldom changes, so it is a symbol of its
                        ///< own.
    TN_ENTRY_RULE_OUTPUT,  ///< A size that the rule before it sets.
    TN_ENTRY_RULE,         ///< A shape rule that must pass, and give the sizes that were predicted.
    TN_ENTRY_GUARD,        ///< `a` must be the number `b`.
} tn_entry_kind;

/// A set of symbols has a bit for each. All from the 64th on share this one.
#define TN_FURTHER_SYMBOLS (UINT64_C(1) << 63)

typedef struct tn_size_entry {
    int64_t value;     ///< For the inputs that the graph was built for, or last evaluated for.
    uint64_t symbols;  ///< Those that it depends on.
    tn_entry_kind kind;
    int32_t op;
    tn_size a;
    tn_size b;
    union {
        const struct tn_polynomial* polynomial;
        const struct tn_rule_use* rule;
    };
    const char* origin;  ///< The node that first needed it; may be NULL.
    bool is_never_negative;
    tn_size handle;
    uint64_t key;
    struct tn_size_entry* next;  ///< In its bucket.
} tn_size_entry;

typedef struct tn_size_table {
    tn_list entries;
    tn_list symbols;  ///< The entries of that kind, the elements and the capacities.
    tn_size_entry** buckets;
    uint64_t guarded_symbols;  ///< Guards hold these to one number each.
    uint64_t stale_symbols;    ///< An evaluation failed after it had changed these.
    // Room for one node with numbers in place of its handles.
    uint32_t operand_capacity;
    tn_tensor* operands;
    const tn_tensor** operand_list;
} tn_size_table;

/// The expression that `size` stands for; NULL for a number.
static inline tn_size_entry* tn_size_entry_of(const tn_size_table* table, tn_size size) {
    if (!tn_is_symbolic(size)) return NULL;
    const int64_t index = (size - TN_FIRST_HANDLE) / TN_HANDLE_STEP;
    tn_size_entry* entry = index < table->entries.count ? table->entries.items[index] : NULL;
    return entry && entry->kind < TN_ENTRY_RULE ? entry : NULL;
}

/// The number that `size` is now, with no guard. Nothing but speed may depend on it.
static inline int64_t tn_size_now(const tn_size_table* table, tn_size size) {
    const tn_size_entry* entry = tn_size_entry_of(table, size);
    return entry ? entry->value : size;
}

static inline uint64_t tn_size_symbols(const tn_size_table* table, tn_size size) {
    const tn_size_entry* entry = tn_size_entry_of(table, size);
    return entry ? entry->symbols : 0;
}

/// `size`, as a number if guards leave it no other value.
static inline tn_size tn_size_settled(const tn_size_table* table, tn_size size) {
    const tn_size_entry* entry = tn_size_entry_of(table, size);
    return entry && !(entry->symbols & ~table->guarded_symbols) ? entry->value : size;
}

#endif
