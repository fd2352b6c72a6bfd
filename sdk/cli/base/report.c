#include "base/report.h"

#include <errno.h>
#include <stdlib.h>
#include <tenon/kit/text.h>

#include "base/allocation.h"

enum { NOTICE_INDENT = 2, FIELD_INDENT = 10 };

void print_untrusted(const char* text, FILE* stream) {
    tn_kit_print_text(text, 0, stream);
}

void print_line(FILE* stream, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char* line = format_text_list(format, arguments);
    va_end(arguments);
    print_untrusted(line, stream);
    fputc('\n', stream);
    free(line);
}

void print_field(const char* label, const char* text) {
    printf("  %-8s", label);
    tn_kit_print_text(text, FIELD_INDENT, stdout);
    putchar('\n');
}

void print_tensor(const tn_tensor* tensor, const tn_symbols* symbols) {
    tn_message shape;
    putchar('"');
    print_untrusted(name_of(tensor), stdout);
    fputs("\": ", stdout);
    print_untrusted(tn_symbols_describe(symbols, tensor, &shape), stdout);
}

void notice(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char* text = NULL;
    const bool formatted = vasprintf(&text, format, arguments) >= 0;
    va_end(arguments);
    flockfile(stderr);
    fputs("tenon: ", stderr);
    tn_kit_print_text(formatted ? text : "out of memory.", NOTICE_INDENT, stderr);
    fputc('\n', stderr);
    funlockfile(stderr);
    if (formatted) free(text);
}

bool finish_standard_output(void) {
    const bool is_flushed = fflush(stdout) == 0;
    if (is_flushed && !ferror(stdout)) return true;
    notice("cannot write to standard output%s%s.", is_flushed ? "" : ": ",
           is_flushed ? "" : strerror(errno));
    return false;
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
