/// Describing a model: the interface that model readers and applications share.
#ifndef TENON_BUILDER_H
#define TENON_BUILDER_H

#include <tenon/metadata.h>
#include <tenon/node.h>
#include <tenon/symbols.h>

/// A number, or a handle that stands for a size that varies: see <tenon/sizes.h>. Since ABI 1.1.
typedef int64_t tn_size;
enum {
    TN_SIZE_ADD = 1,
    TN_SIZE_SUB = 2,
    TN_SIZE_MUL = 3,
    TN_SIZE_FLOOR_DIV = 4,
    TN_SIZE_MIN = 5,
    TN_SIZE_MAX = 6,
    TN_SIZE_EQUAL = 7,  ///< 1 or 0; so is LESS.
    TN_SIZE_LESS = 8,
};

/// Builds the graph of one specialisation. It infers each node's outputs as the node is added,
/// and folds nodes whose inputs are all constant.
///
/// Errors are sticky, so that calls can be chained: the first one is kept in `status`, later calls
/// do nothing, and each returns a placeholder scalar in place of a tensor. Check `status` before
/// trusting a shape. Returned tensors live as long as the graph. A tensor that is an input, an
/// output or a state is the very pointer that this builder returned. Other arguments are copied,
/// unless stated. Thread: the one that was handed the builder, until it returns.
typedef struct tn_builder tn_builder;
struct tn_builder {
    uint32_t struct_size;
    tn_status status;
    /// The model's input `index`, with the shape of this specialisation.
    const tn_tensor* (*input)(tn_builder* builder, uint32_t index);
    /// Makes `tensor` the model's output `index`.
    void (*output)(tn_builder* builder, uint32_t index, const tn_tensor* tensor);
    /// A constant with the type, shape and `data` of `value`; the data needs no alignment. With
    /// `borrow` it is not copied, and must stay unchanged until the source is destroyed.
    const tn_tensor* (*constant)(tn_builder* builder, const tn_tensor* value, bool borrow);
    /// Adds `node`, and writes its `output_count` results to `out_outputs`. `node->outputs`, or
    /// any entry of it, may be NULL for the op's default; an entry states a type and quantization.
    /// With `channel_scales`, it also has the output's size on their axis.
    void (*node)(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs);
    /// The elements of `tensor`, now; NULL on failure. Where they depend on model inputs of at
    /// most `TN_SMALL_CONSTANT` elements, the graph is specialised to those inputs' values.
    const void* (*value)(tn_builder* builder, const tn_tensor* tensor);
    /// Recurrent state: a tensor that each context keeps between runs, under `name`. It starts,
    /// and is reset to, the constant `initial`.
    const tn_tensor* (*state)(tn_builder* builder, const char* name, const tn_tensor* initial);
    /// Makes `next` what `state` holds in the following run.
    void (*update_state)(tn_builder* builder, const tn_tensor* state, const tn_tensor* next);
    /// Names the source node that what follows comes from, for plans and errors.
    void (*origin)(tn_builder* builder, const char* name);
    /// Records an error, unless there is one already. The origin is added to `text`.
    void (*record_error)(tn_builder* builder, tn_status status, const char* text);
    /// Zeroed memory that lives as long as the graph; NULL on failure.
    void* (*allocate)(tn_builder* builder, size_t bytes);

    // Since ABI 1.1.
    uint32_t allow;  ///< The model's TN_ALLOW_ bits; but see `TN_BACKEND_PREFERS_F32`.
    uint64_t seed;   ///< For random ops that have none of their own: `tn_compile_options.seed`.
    /// A TN_SIZE_ op, with no guard. An overflow or a division by 0 is an error, and gives 0.
    tn_size (*size_op)(tn_builder* builder, int32_t kind, tn_size a, tn_size b);
    /// The number that `size` is now. The graph then holds only while it stays that.
    int64_t (*guard)(tn_builder* builder, tn_size size);
    /// Guards all that is symbolic about `tensor`, for code that takes only numbers. Its `dims`
    /// become numbers, and it becomes a constant if its elements are sizes.
    void (*guard_tensor)(tn_builder* builder, const tn_tensor* tensor);
    /// As `value`, for an i64 tensor. Elements that were computed from shapes stay symbolic.
    const tn_size* (*sizes)(tn_builder* builder, const tn_tensor* tensor);
    /// An i64 tensor of at most `TN_SMALL_CONSTANT` elements, which are `sizes`. Integer arithmetic
    /// on such a tensor is folded, as is that on the result of TN_OP_SHAPE.
    const tn_tensor* (*size_tensor)(tn_builder* builder, uint32_t rank, const int64_t* dims,
                                    const tn_size* sizes);
};

/// Something that a model needs and its reader lacks. Since ABI 1.1.
typedef struct tn_unsupported {
    uint32_t struct_size;
    const char* op;  ///< In the format's words; NULL if it concerns no node.
    const char* reason;
} tn_unsupported;

/// Where a model's graphs come from: a file that a reader opened, or an application's code. Embed
/// it as the first member of a struct. All that it points to lives until `destroy`. As with a
/// plugin's tables, fields that the runtime does not know are ignored.
typedef struct tn_source tn_source;
struct tn_source {
    uint32_t struct_size;
    uint32_t input_count;
    uint32_t output_count;
    uint32_t op_count;
    const tn_tensor* const* inputs;   ///< Names, types and shapes; -1 for a symbolic size.
    const tn_tensor* const* outputs;  ///< Names; types and shapes as far as they are declared.
    const char* const* ops;           ///< Each node's op, in the format's words. May be NULL.
    /// Builds the graph for the shapes of the builder's inputs, and sets every output. Failures go
    /// to the builder. Thread: any, but one call at a time.
    void (*emit)(tn_source* source, tn_builder* builder);
    /// Called when nothing uses the source any more, on any thread. May be NULL.
    void (*destroy)(tn_source* source);
    const tn_metadata* const* metadata;  ///< Ends with NULL. May be NULL. Since ABI 1.1.
    /// An entry for each input, and for each output. A list or an entry may be NULL. Since ABI 1.1.
    const tn_symbols* const* input_symbols;
    const tn_symbols* const* output_symbols;
    /// Since ABI 1.1. True: `emit` follows <tenon/sizes.h>, and is called once for many shapes.
    /// False: it sees only numbers, and is called for each new set of shapes.
    bool takes_symbols;
    /// Since ABI 1.1. Not NULL: the model is this, and `emit` is not called. See <tenon/routine.h>.
    const struct tn_routine* routine;
    /// Since ABI 1.1. Ends with NULL, and may be NULL. With an entry, the source is only described:
    /// it needs no `emit`, and an input's type may be 0.
    const tn_unsupported* const* unsupported;
};

/// Records a formatted error in `builder`.
TN_PRINTF(3)
static inline void tn_build_fail(tn_builder* builder, tn_status status, const char* format, ...) {
    tn_message why;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    builder->record_error(builder, status, why.text);
}

#endif
