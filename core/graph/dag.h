/// A graph as the core holds it. A source builds one, which may have symbolic sizes. Each program
/// has a copy of that with numbers, of which plugins see `tn_graph` views.
#ifndef TENON_CORE_DAG_H
#define TENON_CORE_DAG_H

#include <tenon/build_ops.h>
#include <tenon/limits.h>
#include <tenon/runtime.h>

#include "base/file_set.h"
#include "base/id_set.h"
#include "base/region.h"
#include "graph/size_table.h"
#include "ops/op_table.h"

typedef struct tn_vertex tn_vertex;

/// A tensor of the graph.
typedef struct tn_value {
    tn_tensor tensor;
    struct tn_dag* dag;
    tn_vertex* producer;           ///< NULL for an input, a state or a given constant.
    struct tn_value* replacement;  ///< What a rewrite put in its place.
    tn_vertex* transposed_by;      ///< The latest transposition of it, to be used again.
    uint32_t stamp;                ///< For walks: see `tn_dag_new_stamp`.
    uint32_t tally;                ///< A walk's own count.
    uint32_t state;                ///< 1 + the index of the state whose `current` it is; or 0.
    bool is_shape_only;            ///< A carried input or output, whose data is a state's.
    bool is_cache;                 ///< What a state that grows in place becomes.
    const tn_tensor* handles;      ///< Where its elements are known as sizes: a constant of those.
    const char* guarded_by;        ///< Of an input whose data is guarded: the node that needs it.

    struct tn_value* original;  ///< While a vertex is lowered again: what it corresponds to.

    // In a copy with numbers.
    uint64_t symbols;      ///< Those that its shape depends on.
    uint8_t varying_axes;  ///< A bit for each axis that does.

    // A large constant has its data only while something holds it.
    const void* borrowed;  ///< The source's bytes, which may be misaligned or still in a file.
    void* owned;           ///< Its data, if that is on the heap.
    uint32_t holds;
    uint32_t depth;  ///< The longest chain of nodes to run in order to compute it.
    uint32_t computations;
    bool is_kept;
    bool is_watched;  ///< See `tn_constant_watch`.
    struct tn_value* next_kept;
} tn_value;

/// A node of the graph.
struct tn_vertex {
    tn_node node;
    const tn_op_row* row;
    tn_list lowering;  ///< Vertices that write the same outputs; empty if it has none.
    bool lowering_tried;
    bool runs_lowered;      ///< Its lowering has taken its place.
    tn_list absorbed;       ///< The names of the nodes that rewrites merged into it.
    uint64_t symbols;       ///< In a copy with numbers: those that its sizes depend on.
    bool reads_only_sizes;  ///< Likewise: its results depend on shapes, and on no data.
    // Set by placement.
    uint32_t backend;
    uint32_t origin;  ///< The index of the node that it was lowered from, or its own.
    uint32_t level;
    uint32_t position;
};

/// Runs nodes on constants, through a backend.
typedef struct tn_constant_folder tn_constant_folder;
struct tn_constant_folder {
    /// What `run` takes, within a small factor, in operations of about a nanosecond. Infinite if no
    /// backend accepts the vertex.
    double (*cost)(tn_constant_folder* folder, const tn_vertex* vertex);
    /// The inputs have their data. `outputs` has memory for each output.
    tn_status (*run)(tn_constant_folder* folder, const tn_vertex* vertex, void* const* outputs,
                     tn_message* why);
};

/// Recurrent state.
typedef struct tn_state {
    const char* name;
    tn_value* initial;  ///< NULL if it is carried from an output to an input.
    tn_value* current;
    tn_value* next;  ///< `current` if it is never updated.
    /// Its shapes before and after a run. Of a builder's state, both are `initial`.
    tn_value* before;
    tn_value* after;
    int32_t axis;  ///< Along it, `current` and `next` have room to grow; -1 for none.
    // Set by routing.
    uint32_t space;
    bool is_in_place;  ///< `next` is written over `current`.
} tn_state;

/// Its builder's status is that of everything done to it, planning included: once that is an error,
/// `why` has the message and the graph is only good for `tn_dag_release`.
typedef struct tn_dag {
    tn_builder builder;
    tn_message why;
    const char* failed_origin;  ///< The node that `why` is about; may be NULL.
    tn_region region;
    tn_runtime* runtime;
    const struct tn_modules* definers;  ///< The plugins that define custom ops.
    tn_constant_folder* folder;
    tn_file_set* files;  ///< Where borrowed constants may lie.
    uint32_t allow;      ///< TN_ALLOW_ bits.
    uint64_t seed;
    bool folding;
    bool has_symbols;  ///< The source is given handles for the sizes that it leaves open.
    bool lists_names;  ///< `names` is wanted.
    bool is_lowering;
    bool keeps_factors;     ///< The rewrites do not fold factors into weights.
    bool watched_overflow;  ///< Weights that they did fold one into are not finite.
    double folded_operations;
    tn_id_set given_constants;  ///< The source's copied ones, and the pages of its borrowed ones.
    double given_elements;      ///< Of those, each counted once.
    bool folding_was_cut;       ///< A node was left unfolded for want of operations.
    uint32_t emitted_nodes;
    const char* origin;
    void* rule_memory;  ///< For the rewrite that is being applied.
    tn_size_table sizes;
    uint64_t growing_symbols;       ///< Those that change whenever a carried cache grows.
    const char* numbers_needed_by;  ///< The node that failed when the graph was built on symbols.

    uint32_t input_count;
    uint32_t output_count;
    tn_value** inputs;  ///< One that is constant decides a shape: the graph is for that value only.
    tn_value** outputs;
    const tn_tensor* given;  ///< The inputs, with any data, while the source emits.
    tn_list states;
    tn_list size_tensors;  ///< In a copy with numbers: a `tn_tensor` with the data of each.
    tn_id_set state_names;
    tn_id_set names;   ///< The hashes of those that the source gave its nodes.
    tn_list vertices;  ///< In an order in which they can run.
    tn_list values;    ///< All that were ever made, by id.
    tn_value* kept;    ///< See `tn_constants_let_go_kept`.
    uint32_t stamp;
    tn_value placeholder;
} tn_dag;

static inline tn_dag* tn_dag_of(tn_builder* builder) {
    return (tn_dag*)builder;
}

static inline tn_value* tn_value_of(const tn_tensor* tensor) {
    return (tn_value*)tensor;
}

static inline tn_value* tn_input_of(const tn_vertex* vertex, uint32_t index) {
    return tn_value_of(tn_node_input(&vertex->node, index));
}

static inline tn_value* tn_output_of(const tn_vertex* vertex, uint32_t index) {
    return tn_value_of(vertex->node.outputs[index]);
}

/// A copy of one of the graph's tensors has its id, but none of what the core keeps behind it.
static inline bool tn_dag_owns(const tn_dag* dag, const tn_tensor* tensor) {
    return tensor->id < dag->values.count && dag->values.items[tensor->id] == tensor;
}

static inline bool tn_dag_ok(const tn_dag* dag) {
    return dag->builder.status == TN_OK;
}

/// The inputs, then the states as they are.
static inline uint32_t tn_dag_source_count(const tn_dag* dag) {
    return dag->input_count + dag->states.count;
}

static inline tn_value* tn_dag_source(const tn_dag* dag, uint32_t index) {
    if (index < dag->input_count) return dag->inputs[index];
    return ((tn_state*)dag->states.items[index - dag->input_count])->current;
}

/// The outputs, then the states to come.
static inline uint32_t tn_dag_result_count(const tn_dag* dag) {
    return dag->output_count + dag->states.count;
}

static inline tn_value* tn_dag_result(const tn_dag* dag, uint32_t index) {
    if (index < dag->output_count) return dag->outputs[index];
    return ((tn_state*)dag->states.items[index - dag->output_count])->next;
}

/// A number that no value's `stamp` has yet.
static inline uint32_t tn_dag_new_stamp(tn_dag* dag) {
    return ++dag->stamp;
}

void tn_dag_release(tn_dag* dag);

/// Records `status` and the text in `why`, after the origin, unless it is `TN_OK` or there is an
/// error already. Returns whether the graph is still sound.
bool tn_dag_check(tn_dag* dag, tn_status status, const tn_message* why);

// These record a lack of memory, and return NULL or false.
void* tn_dag_allocate(tn_dag* dag, size_t bytes);
void* tn_dag_copy(tn_dag* dag, const void* data, size_t bytes);
const char* tn_dag_text(tn_dag* dag, const char* text);
bool tn_dag_push(tn_dag* dag, tn_list* list, void* item);
/// Adds `hash` to `set`, and says whether it is new there.
bool tn_dag_remember(tn_dag* dag, tn_id_set* set, uint64_t hash);

/// A new value with the type, shape and quantization of `like`, which may be NULL.
tn_value* tn_dag_new_value(tn_dag* dag, const tn_tensor* like);
/// Fails unless `tensor` has a known type, a sane size and sound quantization.
tn_status tn_check_tensor(const tn_tensor* tensor, tn_message* why);

/// Copies, checks and infers a node, without adding it. NULL on failure.
tn_vertex* tn_dag_new_vertex(tn_dag* dag, const tn_node* node);
/// Appends `vertex`, unless folding is on and it folds.
void tn_dag_append(tn_dag* dag, tn_vertex* vertex);

#endif
