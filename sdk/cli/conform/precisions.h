/// A backend's declared precisions, as `tenon backends` and `tenon conform` show them.
#ifndef TENON_CLI_CONFORM_PRECISIONS_H
#define TENON_CLI_CONFORM_PRECISIONS_H

#include <jansson.h>
#include <stdint.h>

/// An array with an entry for each distinct declaration among `by_op`, and the ops that have it.
json_t* json_precisions(const uint32_t* by_op, uint32_t count);

/// The names of such an entry's ops, with commas between. The caller frees them.
char* precision_entry_ops(const json_t* entry);

/// Prints a line for each entry, which starts with `prefix`.
void print_precisions(const json_t* entries, const char* prefix);

#endif
