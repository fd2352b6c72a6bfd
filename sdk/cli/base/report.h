/// Speaking to the user: notices, and text that is safe at a terminal.
#ifndef TENON_CLI_BASE_REPORT_H
#define TENON_CLI_BASE_REPORT_H

#include <tenon/symbols.h>

/// Prints "tenon: " and a line to standard error.
TN_PRINTF(1) void notice(const char* format, ...);

/// Prints text that came from a file, with '?' for each control character, so that it can neither
/// steer the terminal nor forge a line.
void print_untrusted(const char* text, FILE* stream);
/// Formats one line, prints it in that way, and ends it.
TN_PRINTF(2) void print_line(FILE* stream, const char* format, ...);
/// Prints an indented label, and such text with its further lines aligned.
void print_field(const char* label, const char* text);
/// Prints its name in quotes, its shape, its type and its symbols.
void print_tensor(const tn_tensor* tensor, const tn_symbols* symbols);

/// Flushes standard output. False, after a notice, if anything could not be written to it.
bool finish_standard_output(void);

/// Writes "512 B", "3.1 KiB" and so on into `out`, and returns it.
const char* describe_bytes(size_t bytes, char out[static 32]);

/// The tensor's name, or "" without one.
const char* name_of(const tn_tensor* tensor);

#endif
