#include "base/report.h"

#include <stdlib.h>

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

void print_tensor(const tn_tensor* tensor) {
    tn_tensor_text shape;
    putchar('"');
    print_untrusted(name_of(tensor), stdout);
    printf("\": %s", tn_tensor_describe(tensor, &shape));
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
