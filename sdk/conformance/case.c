#include "case.h"

#include <fnmatch.h>
#include <stdlib.h>

static const struct {
    const char* name;
    tn_dtype dtype;
} types[TYPE_COUNT] = {
    {"f32", TN_F32}, {"f16", TN_F16},  {"bf16", TN_BF16}, {"qu8", TN_U8},  {"qi8", TN_I8},
    {"qi8c", TN_I8}, {"qi16", TN_I16}, {"i64", TN_I64},   {"i32", TN_I32}, {"i16", TN_I16},
    {"i8", TN_I8},   {"u8", TN_U8},    {"bool", TN_BOOL}, {"f64", TN_F64}, {"u64", TN_U64},
    {"u32", TN_U32}, {"u16", TN_U16},  {"qu16", TN_U16},
};

const char* case_type_name(case_type type) {
    return types[type].name;
}

tn_dtype case_type_dtype(case_type type) {
    return types[type].dtype;
}

bool case_matches(const test_case* test, const char* filter) {
    return !filter || fnmatch(filter, test->name, FNM_EXTMATCH) == 0;
}

void catalogue_add(catalogue* list, const test_case* test, const char* format, ...) {
    if (list->count + 2 > list->capacity) {
        const size_t capacity = 2 * list->capacity + 1024;
        test_case* cases = realloc(list->cases, capacity * sizeof *cases);
        list->is_incomplete |= !cases;
        if (!cases) return;
        list->cases = cases;
        list->capacity = capacity;
    }
    test_case* added = &list->cases[list->count++];
    added[0] = *test;
    added[1] = (test_case){0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(added->name, sizeof added->name, format, arguments);
    va_end(arguments);
}
