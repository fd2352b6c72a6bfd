/// The example backend "npu" is shaped like an accelerator's, and uses every backend extension.
/// Each file holds one of them; plugin.c ties them together.
#ifndef NPU_NPU_H
#define NPU_NPU_H

#include <tenon/kit.h>

#include "chip.h"

#define NPU_DEVICE_NAME "Simulated NPU"

typedef struct npu_device {
    tn_device base;
    int64_t unified;       ///< Option: it shares the host's memory.
    int64_t latency_us;    ///< Option: what it takes to start the chip.
    int64_t instructions;  ///< Option: the most that one program holds.
    tn_kit_tuning tuning;
} npu_device;

/// memory.c
struct tn_buffer {
    uint8_t* bytes;
    tn_import imported;  ///< Zero for the device's own memory.
    void* mapping;       ///< Of a dma-buf; otherwise NULL.
    size_t mapped_bytes;
};
/// NULL without memory.
tn_buffer* npu_allocate(const tn_host* host, size_t bytes);
extern const tn_memory_extension npu_memory;

static inline uint8_t* npu_address_of(const tn_binding* binding) {
    return binding->buffer->bytes + binding->offset;
}

/// device_buffers.c
extern const tn_device_buffers_extension npu_device_buffers;

/// layout.c: the `pitch` of a tensor's address.
int64_t npu_pitch_of(const tn_tensor* tensor);
extern const tn_layout_extension npu_layout;

/// queue.c. Every workload's `execute` is `npu_enqueue`, and its `job` then runs on the chip's
/// thread.
typedef struct npu_workload {
    tn_kit_workload base;
    void (*job)(const struct npu_workload* workload, const tn_execution* execution);
} npu_workload;
tn_status npu_enqueue(const tn_workload* workload, const tn_execution* execution, tn_message* why);
extern const tn_queue_extension npu_queue;
extern const tn_timing_extension npu_timing;

/// select.c: the instruction for a node, without its addresses; or the reason why there is none.
tn_status npu_select(const tn_node* node, npu_instruction* out_instruction, tn_message* why);
extern const tn_custom_op_extension npu_custom_ops;
extern const tn_cost_extension npu_cost;

/// compiler.c
tn_status npu_create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why);
extern const tn_grouping_extension npu_grouping;

/// tuning.c: sets a convolution's burst from the tuning data, measuring it first if that is
/// allowed.
tn_status npu_tune(npu_device* device, npu_instruction* instruction, tn_message* why);
extern const tn_tuning_extension npu_tuning;

static inline tn_status npu_no_memory(tn_message* why) {
    tn_fail(why, TN_NO_MEMORY, "out of memory");
    return TN_NO_MEMORY;
}

#endif
