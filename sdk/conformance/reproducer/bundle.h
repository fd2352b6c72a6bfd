/// A file of named reproducers: the cases that `tenon conform --model` makes, on their way to the
/// child process. It lasts for one run, so it has no version.
#ifndef TENON_CONFORMANCE_BUNDLE_H
#define TENON_CONFORMANCE_BUNDLE_H

#include "../case.h"
#include "reproducer.h"

/// Appends a case, whose name reads "layer/case". The stream's error flag tells of a failure.
void bundle_add(FILE* stream, const char* name, case_type type, const reproducer* source);

bool is_bundle(const char* path);

/// The cases, layer by layer, with the layer "model" last. The caller frees `cases`.
tn_status bundle_list(const char* path, catalogue* out_catalogue, tn_message* why);

/// One of them. `reproducer_file_release` is due after a failure too.
tn_status bundle_read(const char* path, const test_case* test, reproducer_file* out_file,
                      tn_message* why);

#endif
