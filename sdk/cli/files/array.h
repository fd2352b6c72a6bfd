/// An array as a file stores it, and its conversion to the type of an input.
#ifndef TENON_CLI_FILES_ARRAY_H
#define TENON_CLI_FILES_ARRAY_H

#include <tenon/symbols.h>

/// NumPy's letters.
typedef enum array_kind {
    ARRAY_FLOAT = 'f',
    ARRAY_SIGNED = 'i',
    ARRAY_UNSIGNED = 'u',
    ARRAY_BOOL = 'b',
    ARRAY_BF16 = 'V',
} array_kind;

typedef struct array_type {
    array_kind kind;
    uint32_t size;  ///< In bytes.
} array_type;

typedef struct stored_array {
    array_type type;
    uint32_t rank;
    int64_t dims[TN_MAX_RANK];
    uint8_t* data;  ///< Row-major and little-endian. The caller frees it.
} stored_array;

array_type array_type_of(tn_dtype dtype);

/// The size of the data; false if a dimension is negative or the size overflows.
bool array_bytes(const stored_array* array, size_t* out_bytes);

/// Gives `tensor`, which arrives as the input that the model wants, the array's shape and data.
/// Another type is converted, with a notice, if that keeps the values.
tn_status array_to_input(const stored_array* array, const char* path, const tn_symbols* symbols,
                         tn_tensor* tensor, tn_message* why);

/// Whether `dims` has the rank of `wanted`, and each size that it fixes.
bool shape_fits(const tn_tensor* wanted, uint32_t rank, const int64_t* dims);

#endif
