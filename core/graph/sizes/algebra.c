#include "graph/sizes/algebra.h"

#include "base/hash.h"
#include "graph/sizes/entries.h"
#include "graph/sizes/polynomial.h"

static bool compute(int32_t kind, int64_t a, int64_t b, int64_t* out_result) {
    switch (kind) {
        case TN_SIZE_ADD: return !__builtin_add_overflow(a, b, out_result);
        case TN_SIZE_SUB: return !__builtin_sub_overflow(a, b, out_result);
        case TN_SIZE_MUL: return !__builtin_mul_overflow(a, b, out_result);
        case TN_SIZE_FLOOR_DIV:
            if (b == 0 || (b == -1 && a == INT64_MIN)) return false;
            *out_result = a / b - (a % b != 0 && (a < 0) != (b < 0));
            return true;
        case TN_SIZE_MIN: *out_result = a < b ? a : b; return true;
        case TN_SIZE_MAX: *out_result = a > b ? a : b; return true;
        case TN_SIZE_EQUAL: *out_result = a == b; return true;
        case TN_SIZE_LESS: *out_result = a < b; return true;
        default: return false;
    }
}

/// The least is large enough that a short answer needs one set of shapes.
static int64_t capacity_for(int64_t length) {
    int64_t capacity = 128;
    while (capacity < length && capacity <= INT64_MAX / 2) capacity *= 2;
    return capacity;
}

tn_size tn_size_capacity(tn_dag* dag, tn_size length) {
    length = tn_size_settled(&dag->sizes, length);
    const int64_t now = capacity_for(tn_size_now(&dag->sizes, length));
    if (!tn_size_entry_of(&dag->sizes, length)) return now;
    const uint64_t key = tn_entry_key(TN_ENTRY_CAPACITY, (uint64_t)length);
    const tn_size_entry* entry = tn_add_symbol(
        dag, (tn_size_entry){now, .kind = TN_ENTRY_CAPACITY, .a = length, .key = key});
    return entry ? entry->handle : now;
}

bool tn_compute_entry(const tn_size_table* table, tn_size_entry* entry) {
    if (entry->kind == TN_ENTRY_CAPACITY) {
        entry->value = capacity_for(tn_size_now(table, entry->a));
        return true;
    }
    if (entry->kind == TN_ENTRY_OPERATION) {
        return compute(entry->op, tn_size_now(table, entry->a), tn_size_now(table, entry->b),
                       &entry->value);
    }
    entry->value = 0;
    for (uint64_t at = 0; at < entry->polynomial->count; at++) {
        const tn_term* term = &entry->polynomial->terms[at];
        int64_t product = term->coefficient;
        for (int i = 0; i < TN_MOST_FACTORS && term->factors[i]; i++) {
            const int64_t factor = tn_size_now(table, term->factors[i]);
            if (!compute(TN_SIZE_MUL, product, factor, &product)) return false;
        }
        if (!compute(TN_SIZE_ADD, entry->value, product, &entry->value)) return false;
    }
    return true;
}

static tn_size fail(tn_dag* dag) {
    tn_build_fail(&dag->builder, TN_INVALID, "arithmetic on sizes overflows, or divides by 0");
    return 0;
}

/// Among handles, a number that looks like one cannot be told from it.
static tn_size as_size(tn_dag* dag, int64_t number) {
    return dag->sizes.entries.count && tn_is_symbolic(number) ? fail(dag) : number;
}

static tn_polynomial as_factor(const tn_dag* dag, tn_size size) {
    return tn_size_entry_of(&dag->sizes, size) ? tn_polynomial_of(1, (int32_t)size)
                                               : tn_polynomial_of(size, 0);
}

static tn_polynomial expanded(const tn_dag* dag, tn_size size) {
    const tn_size_entry* entry = tn_size_entry_of(&dag->sizes, size);
    return entry && entry->kind == TN_ENTRY_POLYNOMIAL ? *entry->polynomial : as_factor(dag, size);
}

static bool is_never_negative(const tn_dag* dag, tn_size size) {
    const tn_size_entry* entry = tn_size_entry_of(&dag->sizes, size);
    return entry ? entry->is_never_negative : size >= 0;
}

static bool has_no_negative_term(const tn_dag* dag, const tn_polynomial* p) {
    for (uint64_t at = 0; at < p->count; at++) {
        if (p->terms[at].coefficient < 0) return false;
        for (int i = 0; i < TN_MOST_FACTORS; i++) {
            if (!is_never_negative(dag, p->terms[at].factors[i])) return false;
        }
    }
    return true;
}

static tn_size add_expression(tn_dag* dag, tn_size_entry entry) {
    if (!tn_compute_entry(&dag->sizes, &entry)) return fail(dag);
    const tn_size_entry* added = tn_add_entry(dag, entry);
    return added ? added->handle : 0;
}

static tn_size size_of_polynomial(tn_dag* dag, const tn_polynomial* p) {
    const tn_term* first = &p->terms[0];
    if (tn_polynomial_is_number(p)) return p->count ? as_size(dag, first->coefficient) : 0;
    if (p->count == 1 && first->coefficient == 1 && !first->factors[1]) return first->factors[0];
    tn_size_entry entry = {.kind = TN_ENTRY_POLYNOMIAL};
    entry.key = tn_hash_bytes(entry.kind, p->terms, p->count * sizeof *first);
    const tn_size_entry* known = tn_find_entry(dag, entry.key);
    if (known) return known->handle;
    entry.is_never_negative = has_no_negative_term(dag, p);
    for (uint64_t at = 0; at < p->count; at++) {
        for (int i = 0; i < TN_MOST_FACTORS; i++) {
            entry.symbols |= tn_size_symbols(&dag->sizes, p->terms[at].factors[i]);
        }
    }
    entry.polynomial = tn_dag_copy(dag, p, sizeof *p);
    return entry.polynomial ? add_expression(dag, entry) : 0;
}

static tn_size add_operation(tn_dag* dag, int32_t kind, tn_size a, tn_size b) {
    const bool is_a_sound = is_never_negative(dag, a);
    const bool is_b_sound = is_never_negative(dag, b);
    tn_size_entry entry = {.kind = TN_ENTRY_OPERATION, .op = kind, .a = a, .b = b};
    entry.symbols = tn_size_symbols(&dag->sizes, a) | tn_size_symbols(&dag->sizes, b);
    entry.is_never_negative = kind == TN_SIZE_MAX
                                  ? is_a_sound || is_b_sound
                                  : kind >= TN_SIZE_EQUAL || (is_a_sound && is_b_sound);
    entry.key = tn_hash_bytes(entry.kind, (int64_t[]){kind, a, b}, 3 * sizeof(int64_t));
    return add_expression(dag, entry);
}

static bool combine(int32_t kind, tn_polynomial a, tn_polynomial b, tn_polynomial* out_result) {
    const tn_polynomial sign = tn_polynomial_of(kind == TN_SIZE_SUB ? -1 : 1, 0);
    *out_result = kind == TN_SIZE_MUL ? tn_polynomial_of(0, 0) : a;
    return tn_polynomial_multiply_add(out_result, kind == TN_SIZE_MUL ? &a : &sign, &b);
}

/// A result with too many terms has its operands as factors.
static tn_size add_or_multiply(tn_dag* dag, int32_t kind, tn_size a, tn_size b) {
    tn_polynomial result;
    const bool fits = combine(kind, expanded(dag, a), expanded(dag, b), &result) ||
                      combine(kind, as_factor(dag, a), as_factor(dag, b), &result);
    return fits ? size_of_polynomial(dag, &result) : fail(dag);
}

/// Whether a is at least b + `margin` for all inputs.
static bool exceeds(const tn_dag* dag, tn_size a, tn_size b, int64_t margin) {
    tn_polynomial rest;
    return combine(TN_SIZE_SUB, expanded(dag, a), expanded(dag, b), &rest) &&
           combine(TN_SIZE_SUB, rest, tn_polynomial_of(margin, 0), &rest) &&
           has_no_negative_term(dag, &rest);
}

static bool divide_exactly(tn_dag* dag, tn_size a, tn_size b, tn_size* out_quotient) {
    const tn_polynomial dividend = expanded(dag, a);
    const tn_polynomial divisor = expanded(dag, b);
    tn_polynomial quotient;
    if (b == 0 || !tn_polynomial_divide(&dividend, &divisor, &quotient)) return false;
    *out_quotient = size_of_polynomial(dag, &quotient);
    return true;
}

/// Terms that a number divides are taken out, so that (2n + 1) / 2 is n.
static tn_size divide(tn_dag* dag, tn_size a, tn_size b) {
    tn_size quotient = 0;
    if (tn_size_equals(&dag->builder, b, 0)) return fail(dag);
    if (divide_exactly(dag, a, b, &quotient)) return quotient;
    const tn_polynomial all = expanded(dag, a);
    tn_polynomial whole = {0};
    tn_polynomial rest = {0};
    for (uint64_t at = 0; at < all.count && b > 0; at++) {
        tn_polynomial* part = all.terms[at].coefficient % b ? &rest : &whole;
        part->terms[part->count++] = all.terms[at];
        if (part == &whole) whole.terms[whole.count - 1].coefficient /= b;
    }
    if (!whole.count) return add_operation(dag, TN_SIZE_FLOOR_DIV, a, b);
    quotient = tn_size_quotient(&dag->builder, size_of_polynomial(dag, &rest), b);
    return tn_size_sum(&dag->builder, size_of_polynomial(dag, &whole), quotient);
}

/// A bound that is a number is guarded instead, which has only two outcomes and keeps the size a
/// polynomial: a slice of a table of 512 positions has the length that was asked for.
static tn_size choose(tn_dag* dag, int32_t kind, tn_size a, tn_size b) {
    const bool is_min = kind == TN_SIZE_MIN;
    if (exceeds(dag, a, b, 0)) return is_min ? b : a;
    if (exceeds(dag, b, a, 0)) return is_min ? a : b;
    if (!tn_size_entry_of(&dag->sizes, a)) return choose(dag, kind, b, a);
    if (tn_size_entry_of(&dag->sizes, b)) return add_operation(dag, kind, a, b);
    // Where the two are equal, either is right, so each guard holds there too.
    const int64_t now = tn_size_now(&dag->sizes, a);
    const bool is_bounded = is_min ? b < now : now < b;
    tn_size_is_less(&dag->builder, is_bounded == is_min ? a : b, is_bounded == is_min ? b : a);
    return is_bounded ? b : a;
}

static tn_size compare(tn_dag* dag, int32_t kind, tn_size a, tn_size b) {
    if (a == b) return kind == TN_SIZE_EQUAL;
    if (exceeds(dag, b, a, 1)) return kind == TN_SIZE_LESS;
    return exceeds(dag, a, b, kind == TN_SIZE_EQUAL) ? 0 : add_operation(dag, kind, a, b);
}

tn_size tn_build_size_op(tn_builder* builder, int32_t kind, tn_size a, tn_size b) {
    tn_dag* dag = tn_dag_of(builder);
    a = tn_size_settled(&dag->sizes, a);
    b = tn_size_settled(&dag->sizes, b);
    int64_t now = 0;
    if (!compute(kind, tn_size_now(&dag->sizes, a), tn_size_now(&dag->sizes, b), &now)) {
        return fail(dag);
    }
    const bool varies = tn_size_symbols(&dag->sizes, a) | tn_size_symbols(&dag->sizes, b);
    if (!varies || !tn_dag_ok(dag)) return as_size(dag, now);
    switch (kind) {
        case TN_SIZE_FLOOR_DIV: return divide(dag, a, b);
        case TN_SIZE_MIN:
        case TN_SIZE_MAX: return choose(dag, kind, a, b);
        case TN_SIZE_EQUAL:
        case TN_SIZE_LESS: return compare(dag, kind, a, b);
        default: return add_or_multiply(dag, kind, a, b);
    }
}

/// Whether `size` is a multiple of one symbol plus a number, so that its value gives the symbol's.
static bool determines_symbol(const tn_dag* dag, tn_size size) {
    const tn_polynomial p = expanded(dag, size);
    const tn_size_entry* factor = tn_size_entry_of(&dag->sizes, p.terms[0].factors[0]);
    return factor && factor->kind <= TN_ENTRY_ELEMENT && !p.terms[0].factors[1] &&
           (p.count == 1 || !p.terms[1].factors[0]);
}

int64_t tn_build_guard(tn_builder* builder, tn_size size) {
    tn_dag* dag = tn_dag_of(builder);
    size = tn_size_settled(&dag->sizes, size);
    const tn_size_entry* entry = tn_size_entry_of(&dag->sizes, size);
    if (!entry) return size;
    const uint64_t key = tn_entry_key(TN_ENTRY_GUARD, (uint64_t)size);
    tn_add_entry(dag, (tn_size_entry){.symbols = entry->symbols,
                                      .kind = TN_ENTRY_GUARD,
                                      .a = size,
                                      .b = entry->value,
                                      .key = key});
    if (determines_symbol(dag, size)) {
        dag->sizes.guarded_symbols |= entry->symbols & ~TN_FURTHER_SYMBOLS;
    }
    return entry->value;
}

bool tn_sizes_match(tn_dag* dag, tn_size a, tn_size b) {
    if (a == b) return true;
    // A size that happens to equal a number would be held to that, and the graph with it.
    a = tn_size_settled(&dag->sizes, a);
    b = tn_size_settled(&dag->sizes, b);
    return tn_is_symbolic(a) == tn_is_symbolic(b) &&
           tn_size_now(&dag->sizes, a) == tn_size_now(&dag->sizes, b) &&
           tn_size_equals(&dag->builder, a, b);
}

bool tn_dims_match(tn_dag* dag, const tn_tensor* a, const tn_tensor* b) {
    if (a->rank != b->rank) return false;
    // No guard is added unless all the axes are equal.
    for (uint32_t axis = 0; axis < a->rank; axis++) {
        if (tn_size_now(&dag->sizes, a->dims[axis]) != tn_size_now(&dag->sizes, b->dims[axis])) {
            return false;
        }
    }
    for (uint32_t axis = 0; axis < a->rank; axis++) {
        if (!tn_sizes_match(dag, a->dims[axis], b->dims[axis])) return false;
    }
    return true;
}

bool tn_size_divides(tn_dag* dag, tn_size divisor, tn_size dividend, tn_size* out_quotient) {
    divisor = tn_size_settled(&dag->sizes, divisor);
    dividend = tn_size_settled(&dag->sizes, dividend);
    if (divide_exactly(dag, dividend, divisor, out_quotient)) return true;
    if (!tn_sizes_match(dag, divisor, dividend)) return false;
    *out_quotient = 1;
    return true;
}

int64_t tn_count_now(const tn_dag* dag, const tn_tensor* tensor) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        count *= tn_size_now(&dag->sizes, tensor->dims[axis]);
    }
    return count;
}
