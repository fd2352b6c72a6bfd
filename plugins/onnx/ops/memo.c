#include "memo.h"

/// A model whose layers share nothing must not make the search quadratic.
#define MOST_SEARCHED 64

struct onnx_memo_entry {
    onnx_memo_key key;
    const tn_tensor* results[ONNX_MEMO_TENSORS];
    struct onnx_memo_entry* older;
};

static bool same_key(const onnx_memo_key* a, const onnx_memo_key* b) {
    return memcmp(a->tensors, b->tensors, sizeof a->tensors) == 0 &&
           memcmp(a->sizes, b->sizes, sizeof a->sizes) == 0 && strcmp(a->what, b->what) == 0;
}

const tn_tensor** onnx_memo(const onnx_call* call, onnx_memo_key key) {
    onnx_emitter* emitter = call->scope->emitter;
    struct onnx_memo_entry* entry = emitter->memo;
    for (int searched = 0; entry && searched < MOST_SEARCHED; searched++, entry = entry->older) {
        if (same_key(&entry->key, &key)) return entry->results;
    }
    entry = onnx_scratch(call, 1, sizeof *entry);
    if (!entry) return NULL;
    *entry = (struct onnx_memo_entry){key, .older = emitter->memo};
    emitter->memo = entry;
    return entry->results;
}
