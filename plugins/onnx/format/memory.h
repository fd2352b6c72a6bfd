/// Where an ONNX model is kept.
#ifndef TENON_ONNX_MEMORY_H
#define TENON_ONNX_MEMORY_H

#include "arena.h"

static inline tn_status onnx_no_memory(tn_message* why) {
    return tn_fail(why, TN_NO_MEMORY, "out of memory while reading the ONNX model");
}

#endif
