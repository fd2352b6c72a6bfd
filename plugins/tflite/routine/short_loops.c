// Unrolling loops whose counters and limits are constants, to see whether one graph will do.
//
// The numbers here only count the turns. That graph is built with the ops' own arithmetic.
#include "steps.h"

// A turn of a region costs about half a microsecond, and a device has to wait for the host. An
// unrolled operator costs some microseconds to compile. The steps are those of `steps_left`, of
// which an operator takes about six.
enum { MOST_TURNS = 256, MOST_UNROLLED_STEPS = TFL_MAX_STEPS_IN_CALLS };

static tfl_number known(int64_t value) {
    return value == (int32_t)value ? (tfl_number){true, (int32_t)value} : (tfl_number){0};
}

tfl_number tfl_number_at(tfl_schedule* s, const tfl_scope* scope, int64_t index) {
    if (!s->unrolls || index < 0 || index >= scope->subgraph.tensors.count) return (tfl_number){0};
    if (scope->links[index].wire) return scope->links[index].number;
    const fb_table tensor = fb_table_at(scope->subgraph.tensors, index);
    tn_tensor type;
    if (tfl_tensor_type(tensor, &type, &(tn_message){0}) != TN_OK ||
        (type.dtype != TN_I32 && type.dtype != TN_I64) || fb_byte(tensor, TENSOR_IS_VARIABLE)) {
        return (tfl_number){0};
    }
    tfl_bytes bytes = tfl_tensor_bytes(s->file, tensor);
    if (bytes.size != tn_dtype_size(type.dtype)) return (tfl_number){0};
    bytes = tfl_fetch(s->file, bytes);
    return bytes.size ? known(fb_load_signed(bytes.data, bytes.size)) : (tfl_number){0};
}

static tfl_number combine(int32_t kind, int64_t a, int64_t b) {
    switch (kind) {
        case TN_BINARY_ADD: return known(a + b);
        case TN_BINARY_SUB: return known(a - b);
        case TN_BINARY_AND: return known(a && b);
        default: return (tfl_number){0};
    }
}

static tfl_number compare(int32_t kind, int64_t a, int64_t b) {
    switch (kind) {
        case TN_COMPARE_LESS: return known(a < b);
        case TN_COMPARE_LESS_EQUAL: return known(a <= b);
        case TN_COMPARE_GREATER: return known(a > b);
        case TN_COMPARE_GREATER_EQUAL: return known(a >= b);
        case TN_COMPARE_NOT_EQUAL: return known(a != b);
        default: return (tfl_number){0};
    }
}

tfl_number tfl_work_out(tfl_schedule* s, const tfl_site* site, const tfl_builtin* builtin) {
    if (!builtin || (builtin->emit != tfl_binary && builtin->emit != tfl_compare) ||
        site->source.inputs.count != 2) {
        return (tfl_number){0};
    }
    const tfl_number a = tfl_number_at(s, site->scope, fb_int_at(site->source.inputs, 0));
    const tfl_number b = tfl_number_at(s, site->scope, fb_int_at(site->source.inputs, 1));
    if (!a.is_known || !b.is_known) return (tfl_number){0};
    return (builtin->emit == tfl_binary ? combine : compare)(builtin->kind, a.value, b.value);
}

const tfl_link* tfl_unroll_while(tfl_schedule* s, const tfl_site* site, const tfl_link* values) {
    s->has_unrolled = true;
    for (uint32_t turn = 0; turn <= MOST_TURNS; turn++) {
        // Set, not added to, so that an inner loop counts once.
        const int64_t total = s->unrolled_steps + s->steps_left;
        const tfl_number goes_on = tfl_walk_condition(s, site, values).number;
        if (!goes_on.is_known) break;
        if (goes_on.value) values = tfl_walk_body(s, site, values);
        s->unrolled_steps = total - s->steps_left;
        if (s->base.has_stages || s->unrolled_steps > MOST_UNROLLED_STEPS) break;
        if (!goes_on.value) return values;
    }
    reader_give_up(&s->base, TN_UNSUPPORTED);
}
