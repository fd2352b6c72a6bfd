/// Speaking to the user: notices, JSON, and the one error that ends the command on the spot.
#ifndef TENON_CLI_REPORT_H
#define TENON_CLI_REPORT_H

#include <jansson.h>
#include <tenon/tensor.h>

/// Prints "tenon: " and a line to standard error.
TN_PRINTF(1) void notice(const char* format, ...);

/// Prints text that came from a file, with '?' for each control character, so that it can neither
/// steer the terminal nor forge a line.
void print_untrusted(const char* text, FILE* stream);
/// Prints an indented label, and such text with its further lines aligned.
void print_field(const char* label, const char* text);

/// Zeroed memory, never NULL: without it the command ends with a message.
__attribute__((returns_nonnull)) void* allocate(size_t count, size_t size);
/// Resizes a block from `allocate`, or NULL. What it adds is not zeroed.
__attribute__((returns_nonnull)) void* reallocate(void* memory, size_t count, size_t size);
/// A formatted string, which the caller frees.
TN_PRINTF(1) __attribute__((returns_nonnull)) char* format_text(const char* format, ...);

/// A JSON string in which U+FFFD stands for each byte that is not UTF-8; null for NULL.
json_t* json_text(const char* text);
/// A JSON number; null if `value` is not finite.
json_t* json_measure(double value);
/// A tensor's name, type, shape and quantization.
json_t* json_tensor(const tn_tensor* tensor);
/// Prints `value` to standard output, and releases it.
void print_json(json_t* value);

/// Writes "512 B", "3.1 KiB" and so on into `out`, and returns it.
const char* describe_bytes(size_t bytes, char out[static 32]);

/// The tensor's name, or "" without one.
const char* name_of(const tn_tensor* tensor);

#endif
