#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/// `line_break` is what a newline becomes.
static void print_tamed(const char* text, const char* line_break, FILE* stream) {
    for (const unsigned char* c = (const unsigned char*)text; *c; c++) {
        const bool is_c1_control = c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0;
        c += is_c1_control;
        if (*c == '\n') {
            fputs(line_break, stream);
        } else {
            fputc(is_c1_control || *c < ' ' || *c == 0x7F ? '?' : *c, stream);
        }
    }
}

void print_untrusted(const char* text, FILE* stream) {
    print_tamed(text, "?", stream);
}

void print_field(const char* label, const char* text) {
    printf("  %-8s", label);
    print_tamed(text, "\n          ", stdout);
    putchar('\n');
}

void notice(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char* text = NULL;
    const bool formatted = vasprintf(&text, format, arguments) >= 0;
    va_end(arguments);
    flockfile(stderr);
    fputs("tenon: ", stderr);
    print_tamed(formatted ? text : "out of memory.", "\n", stderr);
    fputc('\n', stderr);
    funlockfile(stderr);
    if (formatted) free(text);
}

static _Noreturn void out_of_memory(void) {
    notice("out of memory.");
    _Exit(EXIT_FAILURE);
}

void* allocate(size_t count, size_t size) {
    void* memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory) out_of_memory();
    return memory;
}

void* reallocate(void* memory, size_t count, size_t size) {
    void* resized = reallocarray(memory, count ? count : 1, size);
    if (!resized) out_of_memory();
    return resized;
}

char* format_text(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char* text = NULL;
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) out_of_memory();
    return text;
}

/// The length of the well-formed UTF-8 sequence at `bytes`, or 0.
static size_t utf8_length(const uint8_t* bytes) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80) return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8) return 0;
    const size_t length = 2U + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

json_t* json_text(const char* text) {
    if (!text) return json_null();
    static const char replacement[] = "\xEF\xBF\xBD";
    char* clean = allocate(strlen(text) + 1, strlen(replacement));
    char* end = clean;
    while (*text) {
        const size_t length = utf8_length((const uint8_t*)text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
        text += length ? length : 1;
    }
    json_t* string = json_string(clean);
    free(clean);
    return string;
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

const char* describe_bytes(size_t bytes, char out[static 32]) {
    static const char* const units[] = {"B", "KiB", "MiB", "GiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < TN_COUNT(units); unit++) amount /= 1024;
    snprintf(out, 32, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
    return out;
}

const char* name_of(const tn_tensor* tensor) {
    return tensor->name ? tensor->name : "";
}
