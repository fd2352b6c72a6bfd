/// A recipe: the launches that compute one node, or one fused group. Ops write recipes, and know
/// nothing of OpenCL or Vulkan.
///
/// The first failure sticks: after it, calls do nothing and return harmless values, so an op checks
/// none of them.
#ifndef TENON_GPU_RECIPE_H
#define TENON_GPU_RECIPE_H

#include "device.h"
#include "joined.h"

typedef struct gpu_op gpu_op;
typedef struct gpu_attention gpu_attention;
typedef struct gpu_chain gpu_chain;
typedef struct gpu_weights gpu_weights;

/// How closely a recipe follows its node's sizes.
typedef enum gpu_fit {
    GPU_FIXED,  ///< The sizes have never changed, and anything may be compiled for them.
    /// They change. Kernels may rely on what holds of the present ones, such as their alignment,
    /// but not on an extent.
    GPU_FITTED,
    /// They change, and the kernels and their constants are the same for all of them.
    GPU_GENERAL,
} gpu_fit;

enum { GPU_JOINED_CONSTANTS = 2 };

/// What a workload is to compute.
typedef struct gpu_job {
    const gpu_op* op;
    const tn_node* node;
    const gpu_chain* chain;  ///< The elementwise nodes fused behind `node`, or NULL.
    const tn_graph* graph;   ///< Its inputs and outputs are the workload's.
    gpu_fit fit;
    /// Constants that the core does not bind, since the workload's first recipe had packed them.
    uint64_t unbound_inputs;
    const gpu_attention* attention;  ///< What a group around an attention node does, or NULL.
    gpu_joined* joined;              ///< NULL, or GPU_JOINED_CONSTANTS that `node` may read.
    const tn_node* residual_sum;     ///< The quantized addition fused behind `node`, or NULL.
} gpu_job;

typedef struct gpu_recipe {
    gpu_device* device;
    const gpu_job* job;  ///< Only while it is written.
    gpu_choice choice;
    char name[64];  ///< For plans and profiles. Default: that of the last kernel.
    gpu_launch* launches;
    uint32_t launch_count;
    uint32_t launch_capacity;
    size_t scratch_bytes;
    uint64_t bound_inputs;      ///< Those of the first 64 that a launch uses.
    uint32_t last_operand;      ///< Where `gpu_operand` starts to look.
    const tn_tensor* inner[2];  ///< NULL, or results that are no outputs and have `inner_views`.
    gpu_view inner_views[2];
    tn_status status;
    tn_message* why;
    gpu_launch* spare;  ///< What `gpu_add_launch` returns after a failure.
    /// While it is written: the list that its weights join, or NULL if the host keeps them.
    gpu_weights** owner;
    struct gpu_table_hold* tables;  ///< Unless the job is GPU_FIXED.
} gpu_recipe;

/// Whether no constant, width or choice of kernel may follow from a size that can vary.
static inline bool gpu_is_general(const gpu_recipe* recipe) {
    return recipe->job->fit == GPU_GENERAL;
}

/// Whether a kernel may be told that `size`, which can vary, is a multiple of `step`.
static inline bool gpu_is_multiple(const gpu_recipe* recipe, int64_t size, int64_t step) {
    return !gpu_is_general(recipe) && size % step == 0;
}

/// The job's joined constant that `tensor` is, or NULL.
static inline gpu_joined* gpu_joined_of(const gpu_job* job, const tn_tensor* tensor) {
    for (int i = 0; job->joined && i < GPU_JOINED_CONSTANTS; i++) {
        if (&job->joined[i].whole == tensor) return &job->joined[i];
    }
    return NULL;
}

/// Appends a launch with `x * y * z` work-items and 4 lanes; with none, it is dropped. The pointer
/// is valid until the next launch is added.
gpu_launch* gpu_add_launch(gpu_recipe* recipe, const char* kernel, int64_t x, int64_t y, int64_t z);

/// Copies a kernel's struct of parameters into `launch`.
#define GPU_SET_PARAMETERS(launch, value)                                                    \
    do {                                                                                     \
        _Static_assert(sizeof(value) <= sizeof((launch)->arguments.parameters), "too many"); \
        memcpy((launch)->arguments.parameters, &(value), sizeof(value));                     \
    } while (0)

/// An input or output of the job; nowhere for NULL. A constant that no launch uses is not uploaded.
gpu_view gpu_operand(gpu_recipe* recipe, const tn_tensor* tensor);

/// Memory for the length of one execution. It is not initialised.
gpu_view gpu_scratch(gpu_recipe* recipe, size_t bytes);

/// A word for OUT1. A kernel that meets an index out of range stores 1 there and touches no memory
/// by that index; the run then fails with `TN_INVALID`.
static inline gpu_view gpu_fault_flag(void) {
    return (gpu_view){GPU_FAULT, .bytes = sizeof(int32_t)};
}

/// A copy of `data` on the device. Equal tables share their memory.
gpu_view gpu_table(gpu_recipe* recipe, const void* data, size_t bytes);

/// A copy of a constant on the device, which every shape and context shares.
gpu_view gpu_constant_copy(gpu_recipe* recipe, const tn_tensor* constant);

/// Something that kernels make from operands, such as weights in a kernel's own layout.
typedef struct gpu_derivation {
    const tn_tensor* sources[4];  ///< Entries may be NULL.
    const void* tag;              ///< Bytes, without padding, that cover all else it depends on.
    size_t tag_size;
    size_t bytes;
    /// Adds the launches that fill `result`. They may use scratch, tables and the sources.
    void (*write)(gpu_recipe* recipe, gpu_view result, const void* user);
    const void* user;
    /// May be NULL. It is made instead if the first source is a constant of f32 whose values f16
    /// holds, as an f16 model's are. The result's size tells which was made.
    const struct gpu_derivation* in_halves;
} gpu_derivation;

/// If all sources are constants, the launches run once, now, and every shape and context shares the
/// result. Otherwise they join the recipe, and the result is scratch.
gpu_view gpu_derive(gpu_recipe* recipe, const gpu_derivation* derivation);

/// Frees a list of tables and derived weights that the host does not keep, and empties it.
void gpu_weights_release(gpu_weights** list);

/// Makes `launch` the one that writes the job's float result through "epilogue.inc": binds OUT0 and
/// IN3 to IN5, and sets the node's clamp, the fused chain and the type to store.
void gpu_attach_epilogue(gpu_recipe* recipe, gpu_launch* launch);

/// Zeroed host memory that the caller releases through the host; NULL after a failure.
void* gpu_recipe_allocate(gpu_recipe* recipe, size_t bytes);

/// Fails the recipe if a view cannot have this size. False after any failure.
bool gpu_recipe_can_reach(gpu_recipe* recipe, size_t bytes);

TN_PRINTF(2) void gpu_recipe_name(gpu_recipe* recipe, const char* format, ...);
TN_PRINTF(3) void gpu_recipe_fail(gpu_recipe* recipe, tn_status status, const char* format, ...);

/// Frees the launches and lets go of the tables, also of a recipe that has failed.
void gpu_recipe_release(gpu_recipe* recipe);

#endif
