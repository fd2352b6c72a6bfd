/// JSON values, through jansson.
#ifndef TENON_CLI_BASE_JSON_H
#define TENON_CLI_BASE_JSON_H

#include <jansson.h>
#include <tenon/tensor.h>

bool is_utf8(const char* text, size_t size);

/// A JSON string in which U+FFFD stands for each byte that is not UTF-8; null for NULL.
json_t* json_text(const char* text);
/// A JSON number; null if `value` is not finite.
json_t* json_measure(double value);
/// A tensor's name, type, shape and quantization.
json_t* json_tensor(const tn_tensor* tensor);
/// Writes `value` with jansson's `flags`, and releases it. Every control character is escaped.
void write_json(json_t* value, size_t flags, FILE* stream);
/// The same, indented, to standard output.
void print_json(json_t* value);

/// A member's text; "" if it has none.
const char* member_text(const json_t* object, const char* key);

#endif
