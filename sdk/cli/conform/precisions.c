#include "precisions.h"

#include <conformance/precision.h>
#include <stdlib.h>
#include <tenon/plugin/precision.h>

#include "base/allocation.h"
#include "base/json.h"
#include "base/report.h"

static json_t* entry_for(json_t* entries, uint32_t precision) {
    precision_text words;
    precision_describe(precision, &words);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t* entry = json_array_get(entries, i);
        if (strcmp(member_text(entry, "description"), words.text) == 0) return entry;
    }
    const char* format = precision_format_name(precision);
    json_t* entry = json_pack(
        "{s:[], s:s, s:s, s:b, s:s}", "ops", "format", format ? format : "f32", "accumulators",
        format && (precision & TN_PRECISION_ACCUMULATORS) ? format : "f32", "propagates_nan",
        !(precision & TN_PRECISION_NO_NAN), "description", words.text);
    json_array_append_new(entries, entry);
    return entry;
}

json_t* json_precisions(const uint32_t* by_op, uint32_t count) {
    json_t* entries = json_array();
    for (uint32_t op = 0; op < count; op++) {
        const char* name = tn_op_name((tn_op)op);
        if (!name || !(by_op[op] & ~TN_PRECISION_ACCUMULATORS)) continue;
        json_array_append_new(json_object_get(entry_for(entries, by_op[op]), "ops"),
                              json_string(name));
    }
    return entries;
}

char* precision_entry_ops(const json_t* entry) {
    const json_t* ops = json_object_get(entry, "ops");
    char* names = allocate(1, 1);
    for (size_t i = 0; i < json_array_size(ops); i++) {
        char* longer =
            format_text("%s%s%s", names, i ? ", " : "", json_string_value(json_array_get(ops, i)));
        free(names);
        names = longer;
    }
    return names;
}

void print_precisions(const json_t* entries, const char* prefix) {
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t* entry = json_array_get(entries, i);
        char* ops = precision_entry_ops(entry);
        print_line(stdout, "%s%s: %s", prefix, ops, member_text(entry, "description"));
        free(ops);
    }
}
