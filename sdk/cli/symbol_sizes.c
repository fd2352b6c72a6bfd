#include "symbol_sizes.h"

#include "base/allocation.h"
#include "base/report.h"

symbol_size* symbol_sizes_find(const symbol_sizes* sizes, const char* name, size_t length) {
    for (size_t i = 0; i < sizes->count; i++) {
        const char* known = sizes->items[i].name;
        if (strncmp(known, name, length) == 0 && !known[length]) return &sizes->items[i];
    }
    return NULL;
}

static const char* name_at(const tn_model_info* model, uint32_t index, uint32_t axis) {
    return tn_symbols_at(model->input_symbols, index)->names[axis];
}

static symbol_size* symbol_at(const symbol_sizes* sizes, uint32_t index, uint32_t axis) {
    const char* name = name_at(sizes->model, index, axis);
    return name ? symbol_sizes_find(sizes, name, strlen(name)) : NULL;
}

symbol_sizes symbol_sizes_of(const tn_model_info* model) {
    symbol_sizes sizes = {model, allocate(model->input_count, TN_MAX_RANK * sizeof(symbol_size))};
    for (uint32_t index = 0; index < model->input_count; index++) {
        for (uint32_t axis = 0; axis < model->inputs[index]->rank; axis++) {
            const char* name = name_at(model, index, axis);
            if (!name || symbol_at(&sizes, index, axis)) continue;
            sizes.items[sizes.count++] = (symbol_size){name, -1};
        }
    }
    return sizes;
}

void symbol_sizes_learn(symbol_sizes* sizes, uint32_t index, const tn_tensor* tensor) {
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        symbol_size* symbol = symbol_at(sizes, index, axis);
        if (symbol && symbol->size < 0) symbol->size = tensor->dims[axis];
    }
}

void symbol_sizes_apply(const symbol_sizes* sizes, uint32_t index, tn_tensor* tensor) {
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        const symbol_size* symbol = symbol_at(sizes, index, axis);
        if (symbol && tensor->dims[axis] < 0) tensor->dims[axis] = symbol->size;
    }
}

void symbol_sizes_compare(const symbol_sizes* sizes, uint32_t index, const tn_tensor* tensor) {
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        const symbol_size* symbol = symbol_at(sizes, index, axis);
        if (!symbol || symbol->size < 0 || symbol->size == tensor->dims[axis]) continue;
        notice("input \"%s\" keeps its file's size of %lld for \"%s\", not %lld.", name_of(tensor),
               (long long)tensor->dims[axis], symbol->name, (long long)symbol->size);
    }
}
