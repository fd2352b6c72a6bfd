/// A small backend for f32 addition, max pooling and quantization, with one planted fault. The
/// environment names it, as some faults must be there before any option can be read.
#ifndef TENON_TESTS_FAULTY_H
#define TENON_TESTS_FAULTY_H

#include <stdlib.h>
#include <tenon/kit.h>

static inline bool fault(const char* name) {
    const char* planted = getenv("FAULT");
    return planted && strcmp(planted, name) == 0;
}

/// Listed like an extension, it gives the workloads and transfers `resize`.
#define RESIZE "tenon.resize"

/// Whether FAULTY_EXTENSIONS lists the extension with this id.
static inline bool offers(const char* id) {
    const char* listed = getenv("FAULTY_EXTENSIONS");
    return listed && strstr(listed, id);
}

/// A kernel call, which a queue can keep for later.
typedef struct job job;
struct job {
    void (*run)(const job* self);
    const tn_node* node;
    const void* inputs[2];
    void* output;
    size_t bytes;
    float* scratch;
    const tn_threads* threads;
};

struct tn_buffer {
    char* memory;
    tn_import import;
};

static inline void* address_of(const tn_binding* binding) {
    if (!binding->buffer) return binding->data;
    return binding->buffer->memory + (fault("lost_offset") ? 0 : binding->offset);
}

/// Runs `work` now, or enqueues it.
void dispatch(const tn_execution* execution, job work);

void run_add(const job* self);
void run_max_pool(const job* self);
void run_quantize(const job* self);
void run_clamped_gather(const job* self);

tn_status create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                          tn_message* why);
const void* find_extension(const char* id);

extern const tn_device_buffers_extension device_buffers_extension;

/// What the plugin is instead, if "tenon.dense" or "tenon.gate" is listed like an extension.
const tn_plugin* dense_plugin(void);
const tn_plugin* gate_plugin(void);

extern const tn_memory_extension memory_extension;
extern const tn_queue_extension queue_extension;
extern const tn_timing_extension timing_extension;

#endif
