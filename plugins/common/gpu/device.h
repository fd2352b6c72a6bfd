/// An open device, and the little that OpenCL and Vulkan each have to supply.
#ifndef TENON_GPU_DEVICE_H
#define TENON_GPU_DEVICE_H

#include "choice.h"
#include "launch.h"

typedef struct gpu_device gpu_device;

/// Device memory during a run.
typedef struct gpu_range {
    tn_buffer* buffer;  ///< NULL for a slot that is not used.
    size_t offset;      ///< A multiple of 256.
    size_t bytes;       ///< The buffer goes on to the next multiple of 256.
} gpu_range;

/// Work that runs in order. The backend defines it. Thread: one at a time.
typedef struct gpu_stream gpu_stream;

/// The most pieces of staging memory that a stream has: see "staging.h".
enum { GPU_SLABS = 4 };

/// Those that take a device are called one at a time for it, but streams run beside them, and so
/// do other devices of the same driver.
typedef struct gpu_api {
    /// As in `tn_memory_extension`. A buffer's size is a multiple of 256.
    tn_status (*allocate)(gpu_device* device, size_t bytes, tn_buffer** out_buffer,
                          tn_message* why);
    tn_status (*import)(gpu_device* device, const tn_import* memory, tn_buffer** out_buffer,
                        tn_message* why);
    void (*release)(gpu_device* device, tn_buffer* buffer);
    /// Compiles the kernel for the launch's constants, width, features and local size, or finds it
    /// compiled. Declines a local size that the compiled kernel cannot run. During a factory call.
    tn_status (*compile)(gpu_device* device, const gpu_launch* launch,
                         const gpu_pipeline** out_pipeline, tn_message* why);

    tn_status (*create_stream)(gpu_device* device, gpu_stream** out_stream, tn_message* why);
    void (*destroy_stream)(gpu_stream* stream);
    /// Enqueues `launch`, which lives until the next wait.
    tn_status (*dispatch)(gpu_stream* stream, const gpu_launch* launch,
                          const gpu_range slots[GPU_SLOTS], tn_message* why);
    /// Enqueues a transfer between `range` and `host`, which is NULL for MAP and UNMAP. The host's
    /// memory lasts until the next wait, and may have any alignment. Returns `TN_UNSUPPORTED`,
    /// with no reason, for an upload or a download that has to go through slabs.
    tn_status (*transfer)(gpu_stream* stream, tn_transfer kind, gpu_range range, void* host,
                          tn_message* why);
    /// As in `tn_timing_extension`.
    tn_status (*timestamp)(gpu_stream* stream, uint64_t* out_time, tn_message* why);
    /// Starts all that was enqueued. One wait follows, even if this fails.
    tn_status (*submit)(gpu_stream* stream, tn_message* why);
    tn_status (*wait)(gpu_stream* stream, tn_message* why);
    /// Makes an idle stream as it was when new, except that its first slab stays.
    void (*trim)(gpu_stream* stream);

    /// Gives the stream its next slab, which is aligned to 64. The stream frees it.
    tn_status (*create_slab)(gpu_stream* stream, uint32_t slab, size_t bytes, uint8_t** out_mapped,
                             tn_message* why);
    /// Enqueues an upload of what the host has written to a slab at `offset`, or a download that
    /// it can read there after the slab or the stream has been waited for.
    tn_status (*copy)(gpu_stream* stream, tn_transfer kind, gpu_range range, uint32_t slab,
                      size_t offset, tn_message* why);
    /// Starts all that was enqueued, which ends with the last copy of `slab`.
    tn_status (*flush_slab)(gpu_stream* stream, uint32_t slab, tn_message* why);
    /// Waits for what that started. The stream's own wait may stand in for it.
    tn_status (*await_slab)(gpu_stream* stream, uint32_t slab, tn_message* why);
} gpu_api;

/// Devices that want the same kernels and tiles. Shipped tuning data goes by this.
typedef enum gpu_family {
    GPU_GENERIC,
    GPU_CPU_VECTOR,  ///< A CPU on which one work-item fills the vector registers: PoCL.
    GPU_CPU_LANES,   ///< A CPU on which each work-item is one lane of them: lavapipe.
    GPU_MALI,
    GPU_ADRENO,
    GPU_INTEL,
    GPU_AMD,
    GPU_NVIDIA,
    GPU_FAMILIES,
} gpu_family;

extern const char* const gpu_family_names[GPU_FAMILIES];

/// The family of a real GPU, by its PCI or Khronos vendor id.
gpu_family gpu_family_of_vendor(uint32_t vendor);

/// The sizes of one product of matrices: `rows` by `terms`, times `terms` by `columns`. Each is 8,
/// 16 or 32, and there are at least as many results as a subgroup has work-items.
typedef struct gpu_matrix_shape {
    int32_t rows;
    int32_t columns;
    int32_t terms;
} gpu_matrix_shape;

/// What goes with GPU_MATRIX and GPU_MATRIX_I8.
typedef struct gpu_matrices {
    gpu_matrix_shape f16;
    gpu_matrix_shape i8;
    int32_t subgroup_items;  ///< The work-items that hold a matrix together.
} gpu_matrices;

typedef struct gpu_limits {
    uint32_t most_local[3];
    uint32_t most_items;    ///< In one group.
    uint32_t shared_bytes;  ///< Of one group.
    uint32_t most_lanes;    ///< Of `vec`: 16 in OpenCL, 4 in Vulkan.
    uint32_t units;         ///< Compute units; 0 if the device does not say.
    size_t most_range;      ///< Bytes that one slot can reach.
    uint32_t native_lanes;  ///< Of a CPU's f32 registers; 0 if the device does not say.
} gpu_limits;

/// The start of a backend's own device. The backend fills all above `algorithm`, then calls
/// `gpu_device_open`.
struct gpu_device {
    tn_device base;
    const gpu_api* api;
    const char* backend;         ///< "cl" or "vulkan".
    const char* shipped_tuning;  ///< The text of the backend's own tuning file.
    tn_device_info info;
    gpu_family family;
    uint32_t features;  ///< GPU_ bits.
    bool unified;       ///< It can import host memory.
    gpu_limits limits;
    gpu_matrices matrices;

    gpu_algorithm algorithm;  ///< Forced wherever it applies, unless GPU_AUTOMATIC.
    bool fuses;
    bool narrows;     ///< It may store activations as f16, where the user allows f16.
    tn_queue* setup;  ///< For factories' own work: see `gpu_setup_queue`.
    struct gpu_tuner* tuner;
    struct gpu_shared_table* tables;  ///< Those of resized workloads.
    uint64_t resizes;                 ///< So far. Streams read it, so it is accessed atomically.
};

/// Reads the options that both backends have, which may change `family`, `features` and `unified`.
tn_status gpu_read_options(gpu_device* device, tn_message* why);

/// Whether the device can run groups of this size, as far as is known before compiling.
bool gpu_local_fits(const gpu_device* device, const uint32_t local[3]);

/// The same for a group of one row.
static inline bool gpu_group_fits(const gpu_device* device, int64_t items) {
    return gpu_local_fits(device, (const uint32_t[]){(uint32_t)items, 1, 1});
}

/// The size of the largest view. Kernels index with `int`.
static inline size_t gpu_most_bytes(const gpu_device* device) {
    return (device->limits.most_range < INT32_MAX ? device->limits.most_range : INT32_MAX) / 256 *
           256;
}

static inline bool gpu_is_cpu(const gpu_device* device) {
    return device->family == GPU_CPU_VECTOR || device->family == GPU_CPU_LANES;
}

/// Of a family with tens of multiprocessors, and many registers for each work-item.
static inline bool gpu_is_large(const gpu_device* device) {
    return device->family == GPU_NVIDIA || device->family == GPU_AMD;
}

/// The multiprocessors, or those of a large GPU if the device does not say.
static inline int64_t gpu_units(const gpu_device* device) {
    return device->limits.units ? device->limits.units : 64;
}

/// The lanes of `vec` that suit a kernel which streams through memory.
static inline uint32_t gpu_stream_lanes(const gpu_device* device) {
    return device->family == GPU_CPU_VECTOR ? device->limits.most_lanes : 4;
}

/// Whether the user allows TN_ALLOW_ bit `what`.
static inline bool gpu_allows(const gpu_device* device, uint32_t what) {
    return (device->base.host->allow & what) != 0;
}

#endif
