/// Cases, their types and their families. A family is one row of a table.
#ifndef TENON_CONFORMANCE_CASE_H
#define TENON_CONFORMANCE_CASE_H

#include <tenon/tenon.h>

#include "covering.h"
#include "settings.h"

/// The type of a case's main operands. Those that start with Q are quantized.
typedef enum case_type {
    TYPE_F32,
    TYPE_F16,
    TYPE_BF16,
    TYPE_QU8,
    TYPE_QI8,
    TYPE_QI8C,  ///< i8, with weights quantized per channel.
    TYPE_QI16,
    TYPE_I64,
    TYPE_I32,
    TYPE_I16,
    TYPE_I8,
    TYPE_U8,
    TYPE_BOOL,
    TYPE_F64,
    TYPE_U64,
    TYPE_U32,
    TYPE_U16,
    TYPE_QU16,   ///< It is only converted and moved, so it is not among the `QUANTIZED`.
    TYPE_COUNT,  ///< Also the type of a contract check, which has none.
} case_type;

/// Sets of types.
enum {
    F32 = 1 << TYPE_F32,
    F16 = 1 << TYPE_F16,
    BF16 = 1 << TYPE_BF16,
    QU8 = 1 << TYPE_QU8,
    QI8 = 1 << TYPE_QI8,
    QI8C = 1 << TYPE_QI8C,
    QI16 = 1 << TYPE_QI16,
    I64 = 1 << TYPE_I64,
    I32 = 1 << TYPE_I32,
    I16 = 1 << TYPE_I16,
    I8 = 1 << TYPE_I8,
    U8 = 1 << TYPE_U8,
    BOOL = 1 << TYPE_BOOL,
    F64 = 1 << TYPE_F64,
    U64 = 1 << TYPE_U64,
    U32 = 1 << TYPE_U32,
    U16 = 1 << TYPE_U16,
    QU16 = 1 << TYPE_QU16,
    FLOATS = F32 | F16 | BF16 | F64,
    QUANTIZED = QU8 | QI8 | QI16,
    INDICES = I64 | I32,
    INTEGERS = INDICES | I16 | I8 | U8 | U64 | U32 | U16,
    REALS = FLOATS | QUANTIZED,
    WEIGHTED = REALS | QI8C,
    NUMBERS = REALS | INTEGERS,
    ALL_TYPES = NUMBERS | BOOL,
};

/// What sets a case apart from the numbered ones of its family.
enum {
    SCALAR = 1 << 0,      ///< Rank 0.
    EMPTY = 1 << 1,       ///< An axis of size 0.
    RANK8 = 1 << 2,       ///< The highest rank.
    LARGE = 1 << 3,       ///< Enough work to be split over cache blocks and threads.
    SPECIAL = 1 << 4,     ///< Many of NaN, infinity, zeros, ones and an integer type's limits.
    NONFINITE = 1 << 5,   ///< A few of NaN and infinity, so that some sums stay finite.
    TIES = 1 << 6,        ///< Scales are powers of two, so that results fall half way.
    SATURATION = 1 << 7,  ///< The output's range is too narrow for the results.

    // Cases in bulk, which a family has if it asks for `bulk_elements`. To it, they are LARGE.
    ELEMENTS_1M = 1 << 8,   ///< Past 2^20 elements. It comes with LARGE.
    ELEMENTS_16M = 1 << 9,  ///< Past 2^24. At the deep level it comes with LARGE too.
    BYTES_2G = 1 << 10,     ///< Past 2 GiB, at the deep level.

    // The series, from the standard level on. Their cases are the rows of a covering array.
    PAIRS = 1 << 11,   ///< Every pair of the family's choices.
    SIZES = 1 << 12,   ///< Each of its dimensions is long in turn.
    VALUES = 1 << 13,  ///< Each of its kinds of extreme values.
    /// Of a family: each long dimension meets each value of each choice.
    CROSSED = 1 << 14,
    NO_SERIES = 1 << 15,  ///< Of a family whose sizes are fixed, and large.
    IN_FULL = 1 << 16,    ///< Of a family: the rarer types have all its numbered cases too.
    VAST = 1 << 17,       ///< Of a family whose operands are vast, and mostly never touched.

    // The themes, from the standard level on. Each bends one thing in a family's numbered cases.
    RUNS = 1 << 18,     ///< The data has long runs of one value, or is in order.
    AXES = 1 << 19,     ///< A high rank, of which no two axes can be merged.
    CUBE = 1 << 20,     ///< Each axis has one and the same size, or 1.
    RELATED = 1 << 21,  ///< Scales and zero points are equal, partly equal or far apart.
    /// The graph's inputs and outputs are intermediates, as inside a model. Of a family: in all its
    /// cases.
    INNER = 1 << 22,

    THEMES = RUNS | AXES | CUBE | RELATED | INNER,
    BULK = ELEMENTS_1M | ELEMENTS_16M | BYTES_2G,
    SERIES = PAIRS | SIZES | VALUES,
    SHAPES = EMPTY | RANK8 | LARGE,
    ROUNDINGS = TIES | SATURATION,
    POINTWISE = SCALAR | EMPTY | LARGE | SPECIAL,
};

typedef struct draft draft;

typedef struct family {
    const char* layer;
    const char* variant;
    void (*build)(draft* d);
    int32_t kind;  ///< Tells `build` the variant.
    uint32_t types;
    uint32_t count;  ///< Numbered cases for each common type; the other types get a third.
    uint32_t edges;
    conform_level level;  ///< The first that has it.
} family;

/// Each ends with a row of zeros.
extern const family attention_families[], block_families[], convolution_families[],
    detection_families[], elementwise_families[], fusion_families[], graph_families[],
    indexing_families[], matrix_families[], movement_families[], normalization_families[],
    pooling_families[], quantization_families[], random_families[], recurrent_families[],
    reduction_families[], roi_align_families[], selection_families[], chain_families[],
    sparse_families[], lookalike_families[], accumulator_families[];

#define CONTRACT_LAYER "contract"

typedef struct test_case {
    char name[80];
    const char* layer;
    case_type type;
    const family* family;  ///< NULL for a contract check.
    uint32_t number;
    uint32_t edge;                       ///< One of the bits above, or 0.
    const struct contract_check* check;  ///< NULL for a numeric case.
    const char* subject;                 ///< The layer that a contract check tries, or NULL.
    uint8_t row[MAX_CHOICES];            ///< In a series: the value of each choice.
} test_case;

/// The numeric cases, layer by layer in alphabetical order, and then the contract checks.
typedef struct catalogue {
    conform_level level;
    size_t count;
    test_case* cases;  ///< A row of zeros follows them.
    size_t capacity;
    bool is_incomplete;  ///< Memory ran out.
} catalogue;

/// Appends a copy of `test` with this name.
TN_PRINTF(3) void catalogue_add(catalogue* list, const test_case* test, const char* format, ...);

/// Whether `filter`, a glob or NULL for all, selects the case.
bool case_matches(const test_case* test, const char* filter);

const char* case_type_name(case_type type);
tn_dtype case_type_dtype(case_type type);

static inline bool case_type_in(case_type type, uint32_t types) {
    return types >> type & 1;
}

#endif
