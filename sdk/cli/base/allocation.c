#include "base/allocation.h"

#include <stdlib.h>

#include "base/report.h"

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

char* format_text_list(const char* format, va_list arguments) {
    char* text = NULL;
    if (vasprintf(&text, format, arguments) < 0) out_of_memory();
    return text;
}

char* format_text(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char* text = format_text_list(format, arguments);
    va_end(arguments);
    return text;
}
