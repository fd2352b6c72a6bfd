/// Memory whose lack ends the command on the spot.
#ifndef TENON_CLI_BASE_ALLOCATION_H
#define TENON_CLI_BASE_ALLOCATION_H

#include <tenon/status.h>

/// Zeroed memory, never NULL: without it the command ends with a message.
__attribute__((returns_nonnull)) void* allocate(size_t count, size_t size);
/// Resizes a block from `allocate`, or NULL. What it adds is not zeroed.
__attribute__((returns_nonnull)) void* reallocate(void* memory, size_t count, size_t size);
/// A formatted string, which the caller frees.
TN_PRINTF(1) __attribute__((returns_nonnull)) char* format_text(const char* format, ...);
__attribute__((format(printf, 1, 0), returns_nonnull)) char* format_text_list(const char* format,
                                                                              va_list arguments);

#endif
