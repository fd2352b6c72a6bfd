/// A model as several graphs, with branches and loops between them. Since ABI 1.1.
///
/// One graph must know all its sizes before it runs. Where data decides a size, a branch or the end
/// of a loop, a source gives a routine instead: statements over numbered variables, each of which
/// holds a tensor. The core runs them. A graph is built and placed when it is first reached, and
/// its inputs' sizes and short integer values are symbols, as a model's are. Backends see only its
/// nodes.
#ifndef TENON_ROUTINE_H
#define TENON_ROUTINE_H

#include <tenon/builder.h>

enum {
    /// Runs the graph that `emit` builds. Its inputs and outputs are the statement's. One that
    /// updates a state should come last, so that a run which fails leaves the state as it was.
    TN_STATEMENT_GRAPH = 1,
    /// Runs `body` if its one input, a tensor of one bool, is true; and else `otherwise`.
    TN_STATEMENT_IF = 2,
    /// Runs `body` for as long as such an input is true.
    TN_STATEMENT_WHILE = 3,
    /// Joins its one input to the end of its one output, along axis 0, in time that does not grow
    /// with the output. An output whose axis 0 is empty takes any type and shape.
    TN_STATEMENT_APPEND = 4,
};

/// All that it points to lives as long as the source.
typedef struct tn_statement tn_statement;
struct tn_statement {
    uint32_t struct_size;
    int32_t kind;
    const char* name;  ///< Of the model's node, for errors. May be NULL.
    uint32_t input_count;
    uint32_t output_count;
    const uint32_t* inputs;   ///< Variables. None is quantized per channel.
    const uint32_t* outputs;  ///< Likewise, each at most once. An input may be among them.
    /// As `tn_source.emit`, with `takes_symbols`. The inputs may have other types and ranks in each
    /// call, and an input that was a short constant in the graph that wrote it is one here too.
    void (*emit)(const tn_statement* statement, tn_builder* builder);
    const tn_statement* const* body;       ///< Ends with NULL. May be NULL.
    const tn_statement* const* otherwise;  ///< Likewise.
};

typedef struct tn_routine {
    uint32_t struct_size;
    /// The first are the model's inputs, which no statement writes. To read a variable that has not
    /// been written in this run is an error.
    uint32_t variable_count;
    const char* const* names;         ///< Of the variables. It and its entries may be NULL.
    const tn_statement* const* body;  ///< Ends with NULL.
    const uint32_t* results;          ///< The variable of each of the model's outputs.
    /// Only the inputs' shapes decide its sizes, branches and loops. So a plan needs no data, and
    /// is made by a run on zeros.
    bool follows_shapes;
} tn_routine;

#endif
