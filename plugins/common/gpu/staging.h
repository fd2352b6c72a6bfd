/// Transfers through a ring of slabs: host memory that the device reaches at the speed of its bus.
/// The host fills or empties one slab while the device copies the others, and the ring's size is
/// bounded whatever is transferred. Thread: the stream's.
#ifndef TENON_GPU_STAGING_H
#define TENON_GPU_STAGING_H

#include "device.h"

/// Bytes of a slab that go to the host once the device has written them.
typedef struct gpu_delivery {
    void* host;
    uint32_t offset;
    uint32_t bytes;
} gpu_delivery;

typedef struct gpu_slab {
    uint8_t* mapped;
    size_t bytes;
    bool is_flushed;  ///< Its copies have been started, and not waited for.
    uint32_t delivery_count;
    gpu_delivery deliveries[128];  ///< With this many, the slab counts as full.
} gpu_slab;

/// It starts as zeros, with its device and stream.
typedef struct gpu_staging {
    gpu_device* device;
    gpu_stream* stream;
    const tn_threads* threads;  ///< Those that share large copies; may be NULL.
    uint32_t most_slabs;
    uint32_t slab_count;
    uint32_t current;
    size_t used;      ///< Of the current slab.
    size_t uploaded;  ///< Bytes since the last wait.
    size_t downloaded;
    gpu_slab slabs[GPU_SLABS];
} gpu_staging;

/// An upload has read `host` when this returns, and a download has written it after the next
/// `gpu_staging_wait`. It starts the stream's work and waits for some, if it needs the room.
tn_status gpu_staging_transfer(gpu_staging* staging, tn_transfer kind, gpu_range range, void* host,
                               tn_message* why);

/// The stream's wait, which also completes the downloads, unless `status` or the work has failed.
/// Returns the first failure.
tn_status gpu_staging_wait(gpu_staging* staging, tn_status status, tn_message* why);

/// Trims the idle stream, and with it the ring to one slab. That may then grow to `most_slabs`.
void gpu_staging_reset(gpu_staging* staging, uint32_t most_slabs);

#endif
