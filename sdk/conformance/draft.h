/// A draft: the graph and data of one case, drawn from its name and the seed.
///
/// A model declares its inputs before its graph is built, and a case makes them up as it goes. So
/// `builder` only records nodes, to be replayed for each backend. It infers nothing: the tensor
/// that a node returns has the stated type, or else that of input 0, and input 0's shape.
#ifndef TENON_CONFORMANCE_DRAFT_H
#define TENON_CONFORMANCE_DRAFT_H

#include "choices.h"

enum { DRAFT_MAX_TENSORS = 320, DRAFT_MAX_NODES = 24, DRAFT_MAX_OUTPUTS = 304 };

typedef tn_shape_desc shape;
#define SHAPE(...) tn_shape_desc_of(TN_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
#define SCALAR_SHAPE tn_shape_desc_of(0, NULL)

/// A `tn_node` with these inputs, valid to the end of the block.
#define NODE(op, desc, ...)                                                 \
    tn_node_of((op), (desc), TN_COUNT(((const tn_tensor*[]){__VA_ARGS__})), \
               (const tn_tensor*[]){__VA_ARGS__})

static inline interval within(double bound) {
    return (interval){-bound, bound};
}

/// Tolerances assume that sums are of about unit size: activations lie in this interval, and
/// weights shrink with the square root of the number of terms.
#define ACTIVATIONS within(2)
#define SUMS within(3)

typedef enum tensor_role { ROLE_CONSTANT, ROLE_INPUT, ROLE_RESULT, ROLE_STATED_RESULT } tensor_role;

/// What the terms of an integer product add up to.
typedef enum sum_style {
    SUMS_RANDOM,
    SUMS_COHERENT,    ///< They have one sign, and fill the accumulator.
    SUMS_CANCELLING,  ///< They fill it and then empty it, so that a rounded partial sum shows.
    SUMS_BIASED,      ///< The bias fills it.
    SUMS_AMPLIFIED,   ///< They are so small that the multiplier is above 1.
    SUMS_STYLES,
} sum_style;

struct draft {
    tn_builder builder;
    const test_case* test;
    int32_t kind;     ///< The family's.
    uint32_t edge;    ///< The case's; 0 in a series, and LARGE in bulk.
    uint32_t series;  ///< PAIRS, SIZES, VALUES or 0.
    uint32_t theme;   ///< One of THEMES, or 0.
    tn_dtype dtype;
    bool quantized;
    tn_rounding rounding;   ///< Given to every node.
    bool constant_weights;  ///< Otherwise they arrive at run time.
    bool f16_values;        ///< f32 data is such that f16 holds it exactly.
    /// How many times the data magnify rounding errors, as a norm's do that lie far from zero.
    double condition;
    /// The size of the results, in place of 1. Tolerances, biases, clamps and the ranges of
    /// quantized results follow it.
    double magnitude;
    sum_style sums;
    uint32_t covering_types;          ///< How many the case has drawn.
    const tn_tensor* first_types[2];  ///< Of the theme RELATED: those that others follow.
    uint64_t key;                     ///< Of the name and the seed.
    uint64_t random;
    choice_list choices;
    bool is_rehearsal;  ///< It only finds the choices, and its tensors stay zeros.
    char note[256];     ///< The descriptors in words, for the report of a failure.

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

/// The choices that the family of `test` makes in its type and series.
choice_list draft_rehearse(const test_case* test);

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
/// The same in pages that take no memory until they are written.
tn_tensor* draft_sparse_tensor(draft* d, const tn_tensor* type, shape dims);
/// Whether the process has the address space for a case with such tensors.
bool draft_has_room_for_sparse(void);
/// Whether the case has them. Its operands must then be neither copied nor read through.
static inline bool draft_is_sparse(const draft* d) {
    return d->test->family && d->test->family->edges & VAST;
}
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

// Sizes and shapes: shapes.c. Those with a name are choices in PAIRS, and dimensions in SIZES.

/// A size on or beside a multiple of the common vector widths, of at most `limit`.
int32_t draw_channels(draft* d, int32_t limit);
/// The same as a choice, which may be twice `limit`; or as a dimension that goes past `most`.
int64_t choose_channels(draft* d, const char* name, int32_t limit, int64_t most);
int64_t choose_size(draft* d, const char* name, int64_t low, int64_t high, int64_t most);
/// A shape of at least this rank, which shows the case's edge.
shape draw_shape(draft* d, uint32_t min_rank);
/// The batch size of a spatial or matrix op, which shows the case's edge. It draws nothing.
int32_t draw_batch(draft* d);
/// `dims`, grown along `axis` in a case in bulk.
shape enlarge(draft* d, shape dims, uint32_t axis);
/// A shape that broadcasts to `full`.
shape draw_broadcast(draft* d, shape full);
/// `full`, with 1 for every other axis.
shape alternate_axes(shape full, uint32_t phase);
int32_t draw_axis(draft* d, shape dims);
/// The axis that an op works along.
int32_t choose_axis(draft* d, shape dims);
int32_t longest_axis(shape dims);

// Random tensors: operands.c.

double power_of_two_near(double value);
/// The raw value of an integer type that stands for `value`, which may be outside the type.
int64_t code_of(const tn_tensor* type, double value);
/// In the series VALUES, makes the choices of zero points and of the result's scale.
void choose_quantization(draft* d);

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
/// Gives a float tensor a NaN and both infinities.
void draft_add_nonfinite(draft* d, tn_tensor* tensor);

/// An input of the case's type, with the values of its edge.
tn_tensor* draft_input(draft* d, shape dims, interval range);
/// The same for a given type.
tn_tensor* draft_input_of(draft* d, const tn_tensor* type, shape dims, interval range);
/// Whether the case's weights are constant (0 or 1), arrive at run time (2), or are mixed (3).
uint32_t choose_constancy(draft* d);
/// Makes `tensor` an input if the case has its weights arrive at run time, and returns it.
tn_tensor* draft_parameter(draft* d, tn_tensor* tensor);

// Extreme values: values.c.

/// What an op does with its input, which decides how large that may be.
typedef enum value_use { SELECTED, SUMMED, SQUARED } value_use;
enum { RANGE_KINDS = 6 };

/// Whether the case's floats must fit f16.
bool draft_is_half(const draft* d);
/// In bits.
int32_t width_of(tn_dtype dtype);
interval scaled(interval range, double factor);
/// For an op whose results scale with its input: ACTIVATIONS, or in the series VALUES a range that
/// is positive, negative, large, vast or tiny. It sets the draft's `magnitude`.
interval choose_range(draft* d, value_use use);
/// The same for a family that has more kinds of values than these.
interval range_of_kind(draft* d, int32_t kind, value_use use);
/// The input of a function, of `type` unless that is NULL: from `range`, or in the series VALUES
/// from anywhere below 2^`most_exponent`.
tn_tensor* draft_argument(draft* d, const tn_tensor* type, shape dims, interval range,
                          int32_t most_exponent);
/// An input that is only moved or selected: in the series VALUES, it uses all its bits.
tn_tensor* draft_moved(draft* d, const tn_tensor* type, shape dims);
/// Refills `x` with either sign and exponents from `least` to `most`; integers take all their bits.
void draft_spread(draft* d, tn_tensor* x, int32_t least, int32_t most);
/// Refills `x` with large values that differ only in their last bits.
void draft_crowd(draft* d, tn_tensor* x);
/// Gives `value` to all but one in `chances` of a float tensor's elements.
void draft_sprinkle(draft* d, tn_tensor* x, double value, int32_t chances);
/// Puts both `peaks` near the end of most lanes along `axis`, if that is long.
void draft_plant_peaks(draft* d, tn_tensor* x, int32_t axis, interval peaks);

/// Gives an operand of a finished draft the data of the theme RUNS: patterns.c.
void draft_add_runs(draft* d);

// Convolutions and matrix products: products.c.

typedef struct weight_axes {
    int32_t channel;
    int32_t depth;  ///< -1 if there is none.
    bool has_bias;  ///< The op takes one.
} weight_axes;

/// `choose_range` for x. It also sets the draft's `sums`.
interval choose_product_range(draft* d);
/// The channels that the style of sums needs with a window of `taps`; or else `usual`.
int64_t product_depth(const draft* d, int64_t usual, int64_t taps);
/// Gives x and the weights the draft's style of sums, and sets its `magnitude` to suit.
void draft_style_sums(draft* d, tn_tensor* x, tn_tensor* weights, weight_axes axes, int64_t terms);
/// `node`, with a fused clamp in some cases. It draws nothing.
tn_node draw_clamp(draft* d, tn_node node);
/// Weights for sums of `terms` products, whose output channels run along `channel_axis`.
tn_tensor* draft_weights(draft* d, shape dims, int32_t channel_axis, int64_t terms);
/// A bias for the products of `x` and `weights`; NULL in some cases.
tn_tensor* draft_bias(draft* d, const tn_tensor* x, const tn_tensor* weights, int64_t channels);
/// Finishes a convolution or matrix product: with a clamp and multipliers of its own in some cases,
/// and with the bare accumulator for plain integers.
void draft_finish_product(draft* d, tn_node node, int64_t channels);

#endif
