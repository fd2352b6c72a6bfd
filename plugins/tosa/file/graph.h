/// A TOSA graph, written operator by operator. Its first error sticks, so that calls can be nested
/// and checked once.
#ifndef TOSA_FILE_GRAPH_H
#define TOSA_FILE_GRAPH_H

#include <tenon/numerics/quantize.h>

#include "file/flatbuffer.h"
#include "file/schema.h"

/// The names at a graph's boundary. They hold no user's text, and so are safe in any file.
#define TOSA_INPUT_NAME "input_%u"
#define TOSA_OUTPUT_NAME "output_%u"

/// Its rank and its sizes are at least 1.
typedef struct tosa_shape {
    uint32_t rank;
    int64_t dims[TOSA_MAX_RANK];
} tosa_shape;

#define TOSA_SHAPE(...) ((tosa_shape){TN_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/// A tensor of the graph.
typedef struct tosa_value {
    flat_ref name;
    tn_dtype dtype;  ///< f32, f16, i32, i16, i8 or bool.
    tosa_shape shape;
    /// What an integer's elements are known to lie in. TOSA leaves overflow undefined, and this
    /// tells where a guard against it can be left out.
    tn_range range;
} tosa_value;

typedef struct tosa_list {
    flat_ref* items;
    size_t count;
    size_t capacity;
} tosa_list;

/// Set `file.host` and `why`, and zero the rest. Without a host, the graph is only checked.
typedef struct tosa_graph {
    flat_buffer file;
    tn_message* why;
    tn_status status;
    flat_ref location;  ///< Of the operators that are added next.
    uint32_t name_count;
    tosa_list operators;
    tosa_list tensors;
    tosa_list shapes;
    tosa_list inputs;
    tosa_list outputs;
} tosa_graph;

/// Fails the graph as unsupported. The result stands in for the value that could not be made.
TN_PRINTF(2) tosa_value tosa_refuse(tosa_graph* g, const char* format, ...);

/// The product of the sizes `first` to `end - 1`.
int64_t tosa_extent(tosa_shape shape, uint32_t first, uint32_t end);

static inline int64_t tosa_count(tosa_shape shape) {
    return tosa_extent(shape, 0, shape.rank);
}

/// Describes a value of which only the type and shape are known.
tosa_value tosa_any(tn_dtype dtype, tosa_shape shape);

/// Describes a value that has elements of `x`, in another shape.
tosa_value tosa_from(tosa_value x, tosa_shape shape);

/// The TOSA_TYPE_ of a value's type.
int32_t tosa_type_of(tn_dtype dtype);

/// Says which of the model's nodes the next operators come from; NULL for none.
void tosa_locate(tosa_graph* g, const char* node_name);

tosa_value tosa_add_input(tosa_graph* g, tosa_value described);
void tosa_add_output(tosa_graph* g, tosa_value x);

/// Adds a constant as `value` describes it. Returns its zeroed elements, to be filled before the
/// graph is used again, or NULL if they are not wanted.
void* tosa_add_constant(tosa_graph* g, tosa_value* value);

/// A constant of the shape [1].
tosa_value tosa_scalar(tosa_graph* g, tn_dtype dtype, double number);

/// A constant of one element, with the type and rank of `x`.
tosa_value tosa_like(tosa_graph* g, tosa_value x, double number);

/// Stores `number` as one element of `dtype`.
void tosa_encode(tn_dtype dtype, void* element, double number);

/// A constant of TOSA's type for shapes. Only its name has a meaning.
tosa_value tosa_sizes(tosa_graph* g, uint32_t count, const int64_t* sizes);

/// Adds an operator whose one result is as described. `attributes` is a table, or 0 for none.
tosa_value tosa_add_operator(tosa_graph* g, tosa_op op, flat_ref attributes, tosa_value described,
                             size_t input_count, const tosa_value* inputs);

/// The same, for inputs that are spelt out.
#define TOSA_OPERATOR(g, op, attributes, described, ...)                        \
    tosa_add_operator((g), (op), (attributes), (described),                     \
                      sizeof((tosa_value[]){__VA_ARGS__}) / sizeof(tosa_value), \
                      (tosa_value[]){__VA_ARGS__})

/// A finished file. Its owner releases `memory` to the host.
typedef struct tosa_file {
    void* memory;
    const uint8_t* data;
    size_t size;
} tosa_file;

/// Ends the graph and frees it, whatever its status.
tn_status tosa_finish(tosa_graph* g, tosa_file* out_file);

#endif
