/// The words that the table and the page share.
#include <stdlib.h>

#include "base/allocation.h"
#include "base/json.h"
#include "base/report.h"
#include "plan/document.h"

size_t plan_entry_number(const char* key) {
    return strtoull(key, NULL, 10);
}

const char* plan_entry_name(const char* key, const json_t* entry) {
    const char* name = json_string_value(json_array_get(json_object_get(entry, "source"), 0));
    return name ? name : key;
}

char* plan_join(const json_t* strings) {
    size_t size = 1;
    for (size_t i = 0; i < json_array_size(strings); i++)
        size += json_string_length(json_array_get(strings, i)) + 2;
    char* text = allocate(size, 1);
    char* end = text;
    for (size_t i = 0; i < json_array_size(strings); i++) {
        end = stpcpy(stpcpy(end, i ? ", " : ""), json_string_value(json_array_get(strings, i)));
    }
    return text;
}

const char* describe_time(const json_t* us, char out[static 32]) {
    const double time = json_number_value(us);
    if (!json_is_number(us)) return "";
    if (time < 1) {
        snprintf(out, 32, "%.0f ns", time * 1e3);
    } else if (time < 1e3) {
        snprintf(out, 32, "%.1f us", time);
    } else {
        snprintf(out, 32, "%.2f ms", time / 1e3);
    }
    return out;
}

static long long integer(const json_t* object, const char* member) {
    return json_integer_value(json_object_get(object, member));
}

static void add_shares(json_t* document, json_t* lines) {
    json_t* shares = json_object();
    const char* key;
    json_t* entry;
    json_object_foreach(document, key, entry) {
        const char* backend = member_text(entry, "dispatch");
        const json_t* share = json_object_get(shares, backend);
        const double cost = json_number_value(json_object_get(share, "cost")) +
                            json_number_value(json_object_get(entry, "cost"));
        json_object_set_new(
            shares, backend,
            json_pack("{s:I, s:o}", "nodes", (json_int_t)integer(share, "nodes") + 1, "cost",
                      json_measure(cost)));
    }
    json_object_foreach(shares, key, entry) {
        json_array_append_new(lines,
                              json_sprintf("%s: %lld of %zu nodes, %.1f%% of the cost", key,
                                           integer(entry, "nodes"), json_object_size(document),
                                           json_number_value(json_object_get(entry, "cost"))));
    }
    json_decref(shares);
}

/// "[batch=8, 3, 224, 224] f32"; NULL for an input without a named size.
static json_t* named_shape(const json_t* input) {
    json_t* axes = json_array();
    bool has_name = false;
    size_t axis;
    const json_t* size;
    json_array_foreach(json_object_get(input, "shape"), axis, size) {
        const char* name =
            json_string_value(json_array_get(json_object_get(input, "symbols"), axis));
        const long long number = json_integer_value(size);
        json_array_append_new(
            axes, name ? json_sprintf("%s=%lld", name, number) : json_sprintf("%lld", number));
        has_name |= name != NULL;
    }
    char* joined = plan_join(axes);
    json_t* text = has_name ? json_sprintf("[%s] %s", joined, member_text(input, "type")) : NULL;
    free(joined);
    json_decref(axes);
    return text;
}

/// Inputs of one shape share a line, as a decoder has dozens.
static void add_named_shapes(const json_t* inputs, json_t* lines) {
    json_t* names_by_shape = json_object();
    size_t index;
    const json_t* input;
    json_array_foreach(inputs, index, input) {
        json_t* shape = named_shape(input);
        const char* key = json_string_value(shape);
        if (!key) continue;
        if (!json_object_get(names_by_shape, key))
            json_object_set_new(names_by_shape, key, json_array());
        json_array_append_new(json_object_get(names_by_shape, key),
                              json_string(member_text(input, "name")));
        json_decref(shape);
    }
    const char* shape;
    json_t* names;
    json_object_foreach(names_by_shape, shape, names) {
        const char* first = json_string_value(json_array_get(names, 0));
        const size_t others = json_array_size(names) - 1;
        json_array_append_new(
            lines, others ? json_sprintf("input %s and %zu more: %s", first, others, shape)
                          : json_sprintf("input %s: %s", first, shape));
    }
    json_decref(names_by_shape);
}

static void add_stages(json_t* document, json_t* lines) {
    size_t count = 0;
    long long last = 0;
    const char* key;
    json_t* entry;
    json_object_foreach(document, key, entry) {
        count += integer(entry, "stage") != last;
        last = integer(entry, "stage");
    }
    if (!count) return;
    json_array_append_new(
        lines,
        json_sprintf("stages: %zu, as these inputs reach them; a loop counts as one turn", count));
}

json_t* plan_summary_lines(json_t* document) {
    json_t* lines = json_array();
    add_shares(document, lines);
    const json_t* totals =
        json_object_get(json_object_iter_value(json_object_iter(document)), "totals");
    if (!totals) return lines;
    char time[32];
    char transfers[32];
    char memory[32];
    json_array_append_new(
        lines, json_sprintf("partitions: %lld, transfers: %s, peak memory: %s, estimated time: %s",
                            integer(totals, "partitions"),
                            describe_bytes((size_t)integer(totals, "transfer_bytes"), transfers),
                            describe_bytes((size_t)integer(totals, "peak_bytes"), memory),
                            describe_time(json_object_get(totals, "estimated_us"), time)));
    add_stages(document, lines);
    add_named_shapes(json_object_get(totals, "inputs"), lines);
    size_t index;
    const json_t* op;
    json_array_foreach(json_object_get(totals, "missing_ops"), index, op) {
        json_array_append_new(
            lines,
            json_sprintf(
                "%s would gain most from %s: it declines %lld such node%s, at a cost of about %s",
                member_text(op, "backend"), member_text(op, "op"), integer(op, "nodes"),
                integer(op, "nodes") == 1 ? "" : "s",
                describe_time(json_object_get(op, "cost_us"), time)));
    }
    return lines;
}
