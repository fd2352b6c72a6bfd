/// Seeded nodes from the corners of each op: every type, empty and single axes, windows that lie in
/// the padding, extreme scales. Many are invalid, and it is the rules' job to say so.
#ifndef TENON_TESTS_RANDOM_NODE_H
#define TENON_TESTS_RANDOM_NODE_H

#include <tenon/build_ops.h>

#include "fixture.h"

typedef struct drawing {
    tn_builder* builder;
    uint64_t state;
    const tn_tensor* condition;  ///< A bool input, which keeps operands from being constants.
    tn_tensor type;              ///< That of the main operands.
    tn_node node;
    const tn_tensor* inputs[TN_LSTM_INPUT_COUNT];
    tn_tensor stated[MOST_OPERANDS];
    int64_t desc[32];  ///< Room for any descriptor.
    double multipliers[16];
} drawing;

/// Fills in the operands and descriptor of `d->node`, whose op is set.
void draw_node(drawing* d);
/// The same for the ops that move or index elements.
void draw_movement(drawing* d);

/// Starts the node's descriptor, and returns it. Initialisers run in no fixed order, so they draw
/// at most once.
#define DESCRIBE(d, type, ...) \
    ((type*)((d)->node.desc = memcpy((d)->desc, TN_DESC(type, __VA_ARGS__), sizeof(type))))

/// Bounds are inclusive.
int32_t draw(drawing* d, int64_t low, int64_t high);
bool one_in(drawing* d, uint32_t chances);
/// From 1 to 5, or seldom 0.
int64_t draw_size(drawing* d);
tn_tensor draw_shape(drawing* d, uint32_t min_rank, uint32_t max_rank);
/// A shape that broadcasts to `shape`.
tn_tensor draw_part_of(drawing* d, tn_tensor shape);

tn_tensor draw_type(drawing* d);
tn_tensor draw_quantization(drawing* d, tn_dtype dtype);
/// The main type, with a quantization of its own if it has one.
tn_tensor draw_similar_type(drawing* d);
/// `type`, quantized along `axis` of `shape`.
tn_tensor draw_channel_type(drawing* d, tn_tensor type, tn_tensor shape, int32_t axis);

/// Appends an input of random values. Integers lie from `low` to `high`, or anywhere if both are 0.
void add_values(drawing* d, tn_tensor type, tn_tensor shape, int64_t low, int64_t high);
void add_input(drawing* d, tn_tensor type, tn_tensor shape);
/// The same, or sometimes an absent input.
void add_optional(drawing* d, tn_tensor type, tn_tensor shape);

#define SHAPE F32
#define PLAIN(dtype) tn_tensor_of((dtype), 0, NULL)

#endif
