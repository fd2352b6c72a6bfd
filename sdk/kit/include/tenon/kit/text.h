/// Text from a file or a plugin, on its way to a terminal. Thread: any.
#ifndef TENON_KIT_TEXT_H
#define TENON_KIT_TEXT_H

#include <tenon/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The code of a byte that is not part of well-formed UTF-8.
#define TN_KIT_NOT_UTF8 UINT32_MAX

/// Decodes the character that `text` starts with, and returns its length, which is at least 1.
size_t tn_kit_decode_character(const char* text, uint32_t* out_code);

/// Whether the character could steer a terminal, end a line or reorder the text after it: C0 and C1
/// controls, DEL, line separators, bidirectional embeddings, overrides and isolates, and
/// `TN_KIT_NOT_UTF8`.
bool tn_kit_is_control(uint32_t code);

/// Prints `text` with '?' for each such character. If `indent` is not 0, a newline is kept, and the
/// line after it starts with at least that many spaces, so that it cannot pass for another message.
void tn_kit_print_text(const char* text, int indent, FILE* stream);

#ifdef __cplusplus
}
#endif

#endif
