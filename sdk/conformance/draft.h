/// A draft: the graph and data of one case, drawn from its name and the seed.
///
/// A model declares its inputs before its graph is built, and a case makes them up as it goes. So
/// `builder` only records nodes, to be replayed for each backend. It infers nothing: the tensor
/// that a node returns has the stated type, or else that of input 0, and input 0's shape.
#ifndef TENON_CONFORMANCE_DRAFT_H
#define TENON_CONFORMANCE_DRAFT_H

#include "case.h"

enum { DRAFT_MAX_TENSORS = 64, DRAFT_MAX_NODES = 24, DRAFT_MAX_OUTPUTS = 8 };

typedef tn_shape_desc shape;
#define SHAPE(...) tn_shape_desc_of(TN_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
#define SCALAR_SHAPE tn_shape_desc_of(0, NULL)

/// A `tn_node` with these inputs, valid to the end of the block.
#define NODE(op, desc, ...)                                                 \
    tn_node_of((op), (desc), TN_COUNT(((const tn_tensor*[]){__VA_ARGS__})), \
               (const tn_tensor*[]){__VA_ARGS__})

typedef struct interval {
    double low;
    double high;
} interval;

static inline interval within(double bound) {
    return (interval){-bound, bound};
}

/// Tolerances assume that sums are of about unit size: activations lie in this interval, and
/// weights shrink with the square root of the number of terms.
#define ACTIVATIONS within(2)
#define SUMS within(3)

typedef enum tensor_role { ROLE_CONSTANT, ROLE_INPUT, ROLE_RESULT, ROLE_STATED_RESULT } tensor_role;

struct draft {
    tn_builder builder;
    const test_case* test;
    int32_t kind;   ///< The family's.
    uint32_t edge;  ///< The case's.
    tn_dtype dtype;
    bool quantized;
    tn_rounding rounding;   ///< Given to every node.
    bool constant_weights;  ///< Otherwise they arrive at run time.
    bool f16_values;        ///< f32 data is such that f16 holds it exactly.
    /// How many times the data magnify rounding errors, as a norm's do that lie far from zero.
    double condition;
    uint64_t random;
    char note[256];  ///< The descriptors in words, for the report of a failure.

    uint32_t tensor_count;
    uint32_t node_count;
    uint32_t output_count;
    tn_tensor tensors[DRAFT_MAX_TENSORS];  ///< By `id`. Constants and inputs have their data.
    tensor_role roles[DRAFT_MAX_TENSORS];
    tn_node nodes[DRAFT_MAX_NODES];
    const tn_tensor* outputs[DRAFT_MAX_OUTPUTS];
    struct draft_block* blocks;

    // For a draft at other sizes: stretch.c.
    const draft* original;   ///< Its nodes are recorded with that one's tensors. Otherwise NULL.
    uint32_t leading_input;  ///< The id and axis of the first symbol.
    uint32_t leading_axis;
    bool is_symbolic;
};

// The life of a draft: draft.c. Running out of memory ends the child process, as a failed case.

/// Builds `test`. `allow` holds the run's TN_ALLOW_ bits.
draft* draft_create(const test_case* test, uint64_t seed, uint32_t allow);
/// The same for a case that is not in the catalogue: the caller goes on to build it.
draft* draft_begin(const test_case* test, uint64_t seed, uint32_t allow);
void draft_destroy(draft* d);

/// The `known_minor` that a plugin needs to be offered the case's nodes.
uint32_t draft_abi_minor(const draft* d);

/// Zeroed memory that lives as long as the draft.
void* draft_allocate(draft* d, size_t bytes);

/// Builds the recorded graph in `builder`. `data` has each constant's elements, by id.
void draft_replay(const draft* d, const void* const* data, tn_builder* builder);

/// The nodes, their operands and the note, in words.
void draft_describe(const draft* d, char* out_text, size_t size);

/// A constant of zeros, with the type and quantization of `type`.
tn_tensor* draft_tensor(draft* d, const tn_tensor* type, shape dims);
/// Turns a constant into an input of the model, and returns it.
tn_tensor* draft_feed(draft* d, tn_tensor* tensor);

/// Adds a node with one output, of `type` unless that is NULL.
const tn_tensor* draft_apply(draft* d, tn_node node, const tn_tensor* type);
void draft_output(draft* d, const tn_tensor* tensor);
/// Adds a node whose one output is the model's.
void draft_finish(draft* d, tn_node node, const tn_tensor* type);
/// The same for `count` outputs. `types`, or any entry, may be NULL.
void draft_finish_all(draft* d, tn_node node, uint32_t count, const tn_tensor* const* types);

TN_PRINTF(2) void draft_note(draft* d, const char* format, ...);

// Random choices: choices.c. Bounds are inclusive.

uint64_t draw_bits(draft* d);
int32_t draw(draft* d, int64_t low, int64_t high);
double draw_real(draft* d, interval range);
bool one_in(draft* d, int32_t chances);
#define PICK(d, ...) \
    ((const int32_t[]){__VA_ARGS__})[draw((d), 0, TN_COUNT(((int32_t[]){__VA_ARGS__})) - 1)]

/// A size on or beside a multiple of the common vector widths, of at most `limit`.
int32_t draw_channels(draft* d, int32_t limit);
/// A shape of at least this rank, which shows the case's edge.
shape draw_shape(draft* d, uint32_t min_rank);
/// The batch size of a spatial or matrix op, which shows the case's edge.
int32_t draw_batch(draft* d);
/// A shape that broadcasts to `full`.
shape draw_broadcast(draft* d, shape full);
int32_t draw_axis(draft* d, shape dims);
void draw_permutation(draft* d, uint32_t count, int32_t* out_order);
/// `node`, with a fused clamp in some cases.
tn_node draw_clamp(draft* d, tn_node node);

// Random tensors: operands.c.

/// A type without quantization.
const tn_tensor* draft_plain(draft* d, tn_dtype dtype);
const tn_tensor* draft_quantized(draft* d, tn_dtype dtype, double scale, int32_t zero_point);
/// An integer type, quantized so that it roughly covers `range`.
const tn_tensor* draft_covering(draft* d, tn_dtype dtype, interval range);
/// The case's type, for values in `range`.
const tn_tensor* draft_type(draft* d, interval range);
/// What a node states for results in `range`: NULL unless the case is quantized.
const tn_tensor* draft_result(draft* d, interval range);
/// `type`, with a scale of its own for each index along `axis` of `dims`.
const tn_tensor* draft_per_channel(draft* d, const tn_tensor* type, shape dims, int32_t axis);

/// A constant with real values from `range`. Plain integers take 25 times the range.
tn_tensor* draft_values(draft* d, const tn_tensor* type, shape dims, interval range);
/// A constant with raw values from `low` to `high`.
tn_tensor* draft_integers(draft* d, const tn_tensor* type, shape dims, int64_t low, int64_t high);
/// Overwrites an element of a float tensor.
void draft_set(draft* d, tn_tensor* tensor, int64_t index, double value);
/// Refills a float tensor from a handful of values, so that equal elements are common.
void draft_coarsen(draft* d, tn_tensor* tensor);

/// An input of the case's type, with the values of its edge.
tn_tensor* draft_input(draft* d, shape dims, interval range);
/// The same for a given type.
tn_tensor* draft_input_of(draft* d, const tn_tensor* type, shape dims, interval range);
/// Makes `tensor` an input if the case has its weights arrive at run time, and returns it.
tn_tensor* draft_parameter(draft* d, tn_tensor* tensor);
/// Weights for sums of `terms` products, whose output channels run along `channel_axis`.
tn_tensor* draft_weights(draft* d, shape dims, int32_t channel_axis, int64_t terms);
/// A bias for the products of `x` and `weights`; NULL in some cases.
tn_tensor* draft_bias(draft* d, const tn_tensor* x, const tn_tensor* weights, int64_t channels);
/// Finishes a convolution or matrix product: with a clamp and multipliers of its own in some cases,
/// and with the bare accumulator for plain integers.
void draft_finish_product(draft* d, tn_node node, int64_t channels);

#endif
