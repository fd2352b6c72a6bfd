/// The workload that runs one layer, or a fused pair, by any of the algorithms.
#ifndef TENON_CPU_DENSE_PLAN_H
#define TENON_CPU_DENSE_PLAN_H

#include "layer.h"
#include "product.h"
#include "tiling.h"
#include "weights.h"
#include "window.h"
#include "workload.h"

#define CPU_MAX_STAGES 2

/// A layer as it is planned.
typedef struct cpu_stage {
    cpu_layer layer;
    /// Positions among the workload's inputs, or -1.
    int32_t x;
    int32_t raw_weights;
    int32_t bias;
    int32_t addend;

    /// The rest is zeroed whenever an algorithm is chosen.
    cpu_window window;    ///< Of a convolution.
    cpu_weights weights;  ///< Without panels, they are used as they are.
    const cpu_depthwise_kernel* depthwise;
    const cpu_dense_kernels* depthwise_kernels;  ///< Its table, which may not be the plan's.
    const cpu_winograd_kernel* winograd;
    bool needs_dense_input;
    bool reads_whole_vectors;  ///< Of the input and the bias.
    size_t packing_offset;     ///< Where in scratch weights that are not constant are packed.
} cpu_stage;

/// What an algorithm decides for a workload.
typedef struct cpu_dense_plan {
    const cpu_level* level;
    const char* algorithm;
    const char* kernel;  ///< The name of the main microkernel.
    size_t stage_count;
    cpu_stage stages[CPU_MAX_STAGES];
    cpu_tiling tiling;
    cpu_block_task* task;  ///< Its job is a `cpu_dense_job`.
    size_t thread_bytes;   ///< Scratch for each thread.
    size_t zero_count;     ///< Floats of padding that `task` needs.
} cpu_dense_plan;

/// A stage's operands during a run. Those between two stages are NULL.
typedef struct cpu_operands {
    const float* x;
    size_t x_stride;
    bool half_x;
    const float* weights;
    cpu_sink sink;
} cpu_operands;

typedef struct cpu_dense_job {
    const cpu_dense_plan* plan;
    const cpu_dense_kernels* kernels;
    cpu_operands stages[CPU_MAX_STAGES];
    const float* zeros;
    char* scratch;
} cpu_dense_job;

/// `count` rows of the operands' x, from `first` on.
static inline cpu_rows cpu_rows_of_x(const cpu_operands* operands, size_t first, size_t count,
                                     size_t depth) {
    const float* data = cpu_advance(operands->x, first * operands->x_stride, operands->half_x);
    return (cpu_rows){count, depth, 1, data, operands->x_stride, .half = operands->half_x};
}

/// The thread's `thread_bytes`, aligned to 64.
static inline void* cpu_thread_scratch(const cpu_dense_job* job, const cpu_block* block) {
    return job->scratch + block->thread * job->plan->thread_bytes;
}

/// Applies the stage's activation, if it has one, to finished rows while they are in cache.
void cpu_stage_activate(const cpu_dense_job* job, const cpu_stage* stage, float* data,
                        size_t stride, size_t rows, size_t columns);

/// The same for the columns of the block's panels. `sink` starts at column 0.
void cpu_stage_activate_panels(const cpu_dense_job* job, const cpu_stage* stage,
                               const cpu_block* block, const cpu_sink* sink, size_t rows);

/// Multiplies `a` by the block's panels, from `first_depth` on, into `sink`.
void cpu_stage_multiply(const cpu_dense_job* job, size_t stage_index, const cpu_rows* a,
                        size_t first_depth, const cpu_block* block, const cpu_sink* sink);

/// Makes the workload of a plan that has only its stages' layers. `group` lists the workload's
/// operands.
tn_status cpu_dense_workload_new(tn_device* device, const cpu_dense_plan* plan,
                                 const tn_graph* group, tn_workload** out_workload,
                                 tn_message* why);

#endif
