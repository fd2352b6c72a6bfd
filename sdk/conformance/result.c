#include "result.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/kit/text.h>
#include <time.h>
#include <unistd.h>

const char* diagnosis_name(diagnosis kind) {
#define DIAGNOSIS_NAME(id, name) name,
    static const char* const names[] = {DIAGNOSES(DIAGNOSIS_NAME)};
    return names[kind];
}

bool result_fail(case_result* result, diagnosis kind, const char* format, ...) {
    if (result->outcome == OUTCOME_FAILED) return false;
    result->outcome = OUTCOME_FAILED;
    result->diagnosis = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->message, sizeof result->message, format, arguments);
    va_end(arguments);
    return false;
}

bool result_explain(case_result* result, const char* format, ...) {
    tn_message text;
    va_list arguments;
    va_start(arguments, format);
    const size_t used = (size_t)vsnprintf(text.text, sizeof result->message, format, arguments);
    va_end(arguments);
    if (used >= sizeof result->message) return false;
    snprintf(text.text + used, sizeof text.text - used, ": %s", result->message);
    snprintf(result->message, sizeof result->message, "%s", text.text);
    return false;
}

void give_up(const char* reason) {
    fputs("tenon-host: ", stderr);
    tn_kit_print_text(reason, 0, stderr);
    fputc('\n', stderr);
    _exit(EXIT_FAILURE);
}

void* must_allocate(size_t bytes) {
    void* memory = calloc(1, bytes ? bytes : 1);
    if (!memory) give_up("out of memory");
    return memory;
}

double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
