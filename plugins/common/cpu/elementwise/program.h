/// Elementwise nodes as a short program of maps, which is run on one tile after another.
#ifndef TENON_CPU_PROGRAM_H
#define TENON_CPU_PROGRAM_H

#include "map.h"
#include "workload.h"

/// With three inputs and an output each, connected nodes of this number have at most 61 operands,
/// which the masks of `tn_requirements` can hold.
#define CPU_PROGRAM_MAX_NODES 20
#define CPU_PROGRAM_MAX_OPERANDS 64

/// A place is one of the workload's inputs, one of its outputs, or a temporary tile, numbered in
/// that order.
typedef struct cpu_instruction {
    cpu_map* map;
    uint8_t input_count;
    uint8_t places[CPU_MAP_MAX_INPUTS + 1];  ///< The inputs, and then the output.
    uint8_t sizes[CPU_MAP_MAX_INPUTS + 1];   ///< Of their elements.
    cpu_map_params params;
} cpu_instruction;

typedef struct cpu_program {
    size_t count;
    size_t temporaries;
    uint64_t in_place_inputs;
    cpu_instruction instructions[CPU_PROGRAM_MAX_NODES];
} cpu_program;

/// Declines a node that no map computes.
tn_status cpu_map_supports(const tn_node* node, tn_message* why);

/// The map of a binary op on f32, f64 or plain integers. It fills `out_params`, without a clamp.
cpu_map* cpu_binary_map(const cpu_map_kernels* maps, int32_t kind, tn_dtype dtype,
                        cpu_map_params* out_params);

/// Translates supported nodes whose outputs all have one shape.
void cpu_program_compile(const cpu_map_kernels* maps, const tn_graph* graph,
                         cpu_program* out_program);

/// Whether `node` only repeats each pixel a whole number of times, as feature pyramids do. All such
/// nodes of a program need inputs of one shape, which is that of `zoomed` unless that is NULL.
bool cpu_is_zoom(const tn_node* node, const tn_tensor* zoomed);

/// A workload that runs such nodes. A nearest resize by whole factors may be among them, if its
/// result is no output.
tn_status cpu_program_create(tn_device* device, const tn_graph* graph, tn_workload** out_workload,
                             tn_message* why);

#endif
