#include "base/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/kit/text.h>

#include "base/allocation.h"

bool is_utf8(const char* text, size_t size) {
    json_t* string = json_stringn(text, size);
    json_decref(string);
    return string != NULL;
}

json_t* json_text(const char* text) {
    static const char replacement[] = "\xEF\xBF\xBD";
    if (!text) return json_null();
    json_t* string = json_string(text);
    if (string) return string;
    char* clean = allocate(strlen(text) + 1, strlen(replacement));
    char* end = clean;
    while (*text) {
        uint32_t code = 0;
        const size_t length = tn_kit_decode_character(text, &code);
        end = code == TN_KIT_NOT_UTF8 ? stpcpy(end, replacement) : mempcpy(end, text, length);
        text += length;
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

void write_json(json_t* value, size_t flags, FILE* stream) {
    char* text = json_dumps(value, flags);
    json_decref(value);
    // jansson has escaped the C0 controls in strings, so those that are left are the layout.
    for (const char* rest = text; rest && *rest;) {
        uint32_t code = 0;
        const size_t length = tn_kit_decode_character(rest, &code);
        if (code >= ' ' && tn_kit_is_control(code)) {
            fprintf(stream, "\\u%04X", code);
        } else {
            fwrite(rest, 1, length, stream);
        }
        rest += length;
    }
    fputc('\n', stream);
    free(text);
}

void print_json(json_t* value) {
    // Nine digits give back any f32. `main` checks the stream for errors.
    write_json(value, JSON_INDENT(2) | JSON_REAL_PRECISION(9), stdout);
}
