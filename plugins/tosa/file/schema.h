/// The numbers of TOSA 1.0's file format, as far as they are used here, and its 8K level's limits.
#ifndef TOSA_FILE_SCHEMA_H
#define TOSA_FILE_SCHEMA_H

/// An operator's number is also that of its attribute table's type.
typedef enum tosa_op {
    TOSA_ARGMAX = 1,
    TOSA_AVG_POOL2D = 2,
    TOSA_CONV2D = 3,
    TOSA_DEPTHWISE_CONV2D = 5,
    TOSA_MATMUL = 7,
    TOSA_MAX_POOL2D = 8,
    TOSA_TRANSPOSE_CONV2D = 10,
    TOSA_CLAMP = 11,
    TOSA_ERF = 12,
    TOSA_SIGMOID = 13,
    TOSA_TANH = 14,
    TOSA_ADD = 15,
    TOSA_ARITHMETIC_RIGHT_SHIFT = 16,
    TOSA_BITWISE_AND = 17,
    TOSA_BITWISE_OR = 18,
    TOSA_BITWISE_XOR = 19,
    TOSA_INTDIV = 20,
    TOSA_LOGICAL_AND = 21,
    TOSA_LOGICAL_LEFT_SHIFT = 22,
    TOSA_LOGICAL_OR = 24,
    TOSA_LOGICAL_XOR = 25,
    TOSA_MAXIMUM = 26,
    TOSA_MINIMUM = 27,
    TOSA_MUL = 28,
    TOSA_POW = 29,
    TOSA_SUB = 30,
    TOSA_TABLE = 31,
    TOSA_ABS = 32,
    TOSA_BITWISE_NOT = 33,
    TOSA_CEIL = 34,
    TOSA_COS = 36,
    TOSA_EXP = 37,
    TOSA_FLOOR = 38,
    TOSA_LOG = 39,
    TOSA_LOGICAL_NOT = 40,
    TOSA_NEGATE = 41,
    TOSA_RECIPROCAL = 42,
    TOSA_RSQRT = 43,
    TOSA_SIN = 44,
    TOSA_SELECT = 45,
    TOSA_EQUAL = 46,
    TOSA_GREATER = 47,
    TOSA_GREATER_EQUAL = 48,
    TOSA_REDUCE_ALL = 49,
    TOSA_REDUCE_ANY = 50,
    TOSA_REDUCE_MAX = 51,
    TOSA_REDUCE_MIN = 52,
    TOSA_REDUCE_PRODUCT = 53,
    TOSA_REDUCE_SUM = 54,
    TOSA_CONCAT = 55,
    TOSA_PAD = 56,
    TOSA_RESHAPE = 57,
    TOSA_REVERSE = 58,
    TOSA_SLICE = 59,
    TOSA_TILE = 60,
    TOSA_TRANSPOSE = 61,
    TOSA_GATHER = 62,
    TOSA_RESIZE = 64,
    TOSA_CAST = 65,
    TOSA_RESCALE = 66,
    TOSA_CONST = 67,
    TOSA_IDENTITY = 68,
    TOSA_CONST_SHAPE = 75,
} tosa_op;

enum {
    TOSA_TYPE_BOOL = 1,
    TOSA_TYPE_INT8 = 3,
    TOSA_TYPE_INT16 = 4,
    TOSA_TYPE_INT32 = 5,
    TOSA_TYPE_FP32 = 7,
    TOSA_TYPE_FP16 = 8,
};

enum { TOSA_NEAREST = 1, TOSA_BILINEAR = 2 };
enum { TOSA_PROPAGATE_NAN = 1 };
enum { TOSA_DOUBLE_ROUND = 3 };

enum {
    TOSA_MAX_RANK = 6,
    TOSA_MAX_WINDOW = 8192,  ///< Of a dilated kernel, a stride and a padding.
    TOSA_MAX_SCALE = 256,
    TOSA_MAX_OPERANDS = 64,
};

#endif
