/// The sizes that options and files have given to the named symbols of a model's inputs.
#ifndef TENON_CLI_SYMBOL_SIZES_H
#define TENON_CLI_SYMBOL_SIZES_H

#include <tenon/model.h>

typedef struct symbol_size {
    const char* name;
    int64_t size;  ///< -1 until it is known.
} symbol_size;

typedef struct symbol_sizes {
    const tn_model_info* model;
    symbol_size* items;  ///< Each symbol once. The caller frees them.
    size_t count;
} symbol_sizes;

symbol_sizes symbol_sizes_of(const tn_model_info* model);

/// The symbol whose name is these `length` bytes, or NULL.
symbol_size* symbol_sizes_find(const symbol_sizes* sizes, const char* name, size_t length);

/// Gives the symbols of input `index` that have no size yet the sizes that `tensor` has there.
void symbol_sizes_learn(symbol_sizes* sizes, uint32_t index, const tn_tensor* tensor);

/// Sets those sizes of input `index` that are still symbolic in `tensor`, and are known.
void symbol_sizes_apply(const symbol_sizes* sizes, uint32_t index, tn_tensor* tensor);

/// Gives a notice for each axis of input `index` that differs from its symbol's size.
void symbol_sizes_compare(const symbol_sizes* sizes, uint32_t index, const tn_tensor* tensor);

#endif
