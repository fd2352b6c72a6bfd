#include "base/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"

bool is_utf8(const char* text, size_t size) {
    json_t* string = json_stringn(text, size);
    json_decref(string);
    return string != NULL;
}

/// The length of the well-formed character that `text` starts with, or 0.
static size_t character_length(const char* text) {
    enum { LONGEST = 4 };
    const size_t available = strnlen(text, LONGEST);
    for (size_t length = 1; length <= available; length++) {
        if (is_utf8(text, length)) return length;
    }
    return 0;
}

json_t* json_text(const char* text) {
    static const char replacement[] = "\xEF\xBF\xBD";
    if (!text) return json_null();
    json_t* string = json_string(text);
    if (string) return string;
    char* clean = allocate(strlen(text) + 1, strlen(replacement));
    char* end = clean;
    while (*text) {
        const size_t length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
        text += length ? length : 1;
    }
    string = json_string(clean);
    free(clean);
    return string;
}

const char* member_text(const json_t* object, const char* key) {
    const char* text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

json_t* json_measure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t* json_tensor(const tn_tensor* tensor) {
    json_t* shape = json_array();
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        json_array_append_new(shape, json_integer(tensor->dims[axis]));
    }
    json_t* object = json_pack("{s:o, s:s, s:o}", "name", json_text(tensor->name), "type",
                               tn_dtype_name(tensor->dtype), "shape", shape);
    if (tensor->scale != 0) {
        json_object_set_new(object, "scale", json_measure(tensor->scale));
        json_object_set_new(object, "zero_point", json_integer(tensor->zero_point));
    }
    return object;
}

void print_json(json_t* value) {
    // Nine digits give back any f32. `main` checks the stream for errors.
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(value);
}
