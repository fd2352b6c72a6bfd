/// The ops. The headers under ops/ give each one's operands, descriptor and meaning.
///
/// Common rules:
/// - Spatial ops are channels-last. Axes in descriptors are not negative.
/// - An operand in (parentheses) is optional: a NULL input, or one past `input_count`.
/// - An output has the type and quantization of input 0, unless the op says otherwise or computes
///   new quantized values, when whoever builds the node states them.
/// - f16 and bf16 ops compute in at least f32, and round once. Integer arithmetic wraps, and
///   division by zero gives 0. Conversions to quantized types saturate.
/// - A backend that declines a composite op is offered its lowering, so one with the primitives
///   runs every op but the few that say they have none. Variants of a primitive are lowered too
///   where they can be: quantized forms to integer ones, f16 and bf16 to f32.
#ifndef TENON_OPS_H
#define TENON_OPS_H

#include <tenon/ops/blocks.h>
#include <tenon/ops/convolution.h>
#include <tenon/ops/custom.h>
#include <tenon/ops/detection.h>
#include <tenon/ops/elementwise.h>
#include <tenon/ops/indexing.h>
#include <tenon/ops/matrix.h>
#include <tenon/ops/movement.h>
#include <tenon/ops/normalization.h>
#include <tenon/ops/quantization.h>
#include <tenon/ops/random.h>
#include <tenon/ops/recurrent.h>
#include <tenon/ops/reduction.h>
#include <tenon/ops/roi_align.h>
#include <tenon/ops/selection.h>

typedef int32_t tn_op;
enum {
    // Primitives.
    TN_OP_UNARY = 1,
    TN_OP_BINARY = 2,
    TN_OP_COMPARE = 3,
    TN_OP_SELECT = 4,
    TN_OP_CAST = 5,
    TN_OP_QUANTIZE = 6,
    TN_OP_DEQUANTIZE = 7,
    TN_OP_RESCALE = 8,
    TN_OP_TABLE = 9,
    TN_OP_MATMUL = 10,
    TN_OP_CONV2D = 11,
    TN_OP_POOL2D = 12,
    TN_OP_RESIZE = 13,
    TN_OP_REDUCE = 14,
    TN_OP_ARG_MIN_MAX = 15,
    TN_OP_CUMSUM = 16,
    TN_OP_TOP_K = 17,
    TN_OP_RESHAPE = 18,
    TN_OP_TRANSPOSE = 19,
    TN_OP_SLICE = 20,
    TN_OP_CONCAT = 21,
    TN_OP_PAD = 22,
    TN_OP_BROADCAST_TO = 23,
    TN_OP_GATHER = 24,
    TN_OP_SCATTER_ND = 25,
    TN_OP_DETECTION_POST_PROCESS = 26,

    // Composites.
    TN_OP_CLAMP = 32,
    TN_OP_ACTIVATION = 33,
    TN_OP_PRELU = 34,
    TN_OP_ADD_MUL_ADD = 35,
    TN_OP_FAKE_QUANTIZE = 36,
    TN_OP_FULLY_CONNECTED = 37,
    TN_OP_EINSUM = 38,
    TN_OP_ATTENTION = 39,
    TN_OP_DEPTHWISE_CONV2D = 40,
    TN_OP_TRANSPOSE_CONV2D = 41,
    TN_OP_CONV3D = 42,
    TN_OP_POOL3D = 43,
    TN_OP_SOFTMAX = 44,
    TN_OP_LOG_SOFTMAX = 45,
    TN_OP_BATCH_NORM = 46,
    TN_OP_INSTANCE_NORM = 47,
    TN_OP_LAYER_NORM = 48,
    TN_OP_RMS_NORM = 49,
    TN_OP_L2_NORM = 50,
    TN_OP_LOCAL_RESPONSE_NORM = 51,
    TN_OP_PERMUTE = 52,
    TN_OP_SPLIT = 53,
    TN_OP_STACK = 54,
    TN_OP_TILE = 55,
    TN_OP_REVERSE = 56,
    TN_OP_CHANNEL_SHUFFLE = 57,
    TN_OP_DEPTH_TO_SPACE = 58,
    TN_OP_SPACE_TO_DEPTH = 59,
    TN_OP_BATCH_TO_SPACE = 60,
    TN_OP_SPACE_TO_BATCH = 61,
    TN_OP_CONSTANT = 62,
    TN_OP_FILL = 63,
    TN_OP_SHAPE = 64,
    TN_OP_RANK = 65,
    TN_OP_RANGE = 66,
    TN_OP_DEBUG = 67,
    TN_OP_GATHER_ND = 68,
    TN_OP_GATHER_ELEMENTS = 69,
    TN_OP_ONE_HOT = 70,
    TN_OP_LSTM = 71,
    TN_OP_QUANTIZED_LSTM = 72,
    TN_OP_GRU = 73,
    TN_OP_CHECK = 74,
    TN_OP_ROTARY = 75,
    TN_OP_DYNAMIC_QUANTIZE = 76,
    TN_OP_MATMUL_INTEGER = 77,
    TN_OP_BLOCK_MATMUL = 78,
    TN_OP_BLOCK_GATHER = 79,
    TN_OP_CACHE_UPDATE = 80,
    TN_OP_NONZERO = 81,
    TN_OP_NON_MAX_SUPPRESSION = 82,
    TN_OP_UNIQUE = 83,
    TN_OP_RANDOM = 84,
    TN_OP_ROI_ALIGN = 85,

    // Defined by a plugin.
    TN_OP_CUSTOM = 127,
};

#ifndef __cplusplus
/// A pointer to a descriptor with its size set: `TN_DESC(tn_axis_desc, .axis = 1)`.
#define TN_DESC(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})
#endif

#endif
