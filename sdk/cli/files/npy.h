/// NumPy's .npy format.
#ifndef TENON_CLI_FILES_NPY_H
#define TENON_CLI_FILES_NPY_H

#include "files/array.h"
#include "files/claims.h"
#include "files/file.h"

bool npy_recognise(const file_contents* file);

/// Reads versions 1 to 3, in either byte order and either axis order.
tn_status npy_parse(const file_contents* file, stored_array* out_array, tn_message* why);

/// Writes version 1. bf16 is written as '<V2', as the ml_dtypes package does.
tn_status npy_write(const char* path, const tn_tensor* tensor, tn_message* why);

/// Whether `npy_write` wrote the file at `path`, as far as the spelling of its header tells.
bool npy_is_from_tenon(const char* path);

extern const file_kind npy_kind;

#endif
