/// Tensors that the layers of a model would each compute alike, such as a step's positions.
#ifndef TENON_ONNX_OPS_MEMO_H
#define TENON_ONNX_OPS_MEMO_H

#include "call.h"

enum { ONNX_MEMO_TENSORS = 4 };

/// All that the tensors depend on. Entries that are not needed stay zero.
typedef struct onnx_memo_key {
    const char* what;
    const tn_tensor* tensors[3];
    tn_size sizes[3];
} onnx_memo_key;

/// Room for `ONNX_MEMO_TENSORS` results, which are NULL the first time that `key` is given, and
/// afterwards what the caller left there. NULL on failure.
const tn_tensor** onnx_memo(const onnx_call* call, onnx_memo_key key);

#endif
