/// Puts nodes in an order in which they can run. The format asks for one, but converters that
/// append casts or quantization nodes do not keep it.
#ifndef TENON_ONNX_ORDER_H
#define TENON_ONNX_ORDER_H

#include <onnx.pb-c.h>

#include "memory.h"

/// Sorts `nodes` in place; nodes that are in order already stay so.
tn_status onnx_sort_nodes(const tn_host* host, Onnx__NodeProto** nodes, size_t count,
                          tn_message* why);

#endif
