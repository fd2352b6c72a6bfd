#include "staging.h"

enum {
    /// PCIe 5 takes 40 us for it, which is several times the cost of a submission.
    SLAB_BYTES = 2 << 20,
    LEAST_SLAB_BYTES = 4096,
    /// One thread copies less in about the time that it takes to wake the others. They would then
    /// also spin from one short run to the next.
    SHARED_FROM_BYTES = 1 << 20,
    PART_BYTES = 64 << 10,
};

typedef struct host_copy {
    uint8_t* to;
    const uint8_t* from;
    size_t bytes;
} host_copy;

static void copy_part(void* user, size_t index, uint32_t thread) {
    (void)thread;
    const host_copy* whole = user;
    const size_t first = index * PART_BYTES;
    const size_t left = whole->bytes - first;
    memcpy(whole->to + first, whole->from + first, left < PART_BYTES ? left : PART_BYTES);
}

/// One core copies at a fifth of the bus's speed. The copy is one of `total` bytes in its
/// direction.
static void copy_on_host(const tn_threads* threads, size_t total, host_copy whole) {
    if (threads && total >= SHARED_FROM_BYTES) {
        threads->parallel_for(threads, (whole.bytes + PART_BYTES - 1) / PART_BYTES, copy_part,
                              &whole);
    } else {
        memcpy(whole.to, whole.from, whole.bytes);
    }
}

/// When memory is short, the first slab is smaller and there are no others.
static tn_status add_slab(gpu_staging* staging, tn_message* why) {
    gpu_slab* slab = &staging->slabs[staging->slab_count];
    const size_t least = staging->slab_count ? SLAB_BYTES : LEAST_SLAB_BYTES;
    tn_status status = TN_NO_MEMORY;
    for (size_t bytes = SLAB_BYTES; bytes >= least && status == TN_NO_MEMORY; bytes /= 2) {
        slab->bytes = bytes;
        status = staging->device->api->create_slab(staging->stream, staging->slab_count, bytes,
                                                   &slab->mapped, why);
    }
    if (status == TN_OK) staging->slab_count++;
    if (status != TN_NO_MEMORY || staging->slab_count == 0) return status;
    staging->most_slabs = staging->slab_count;
    return TN_OK;
}

/// Leaves the slab empty, after `status` of the wait for its copies.
static tn_status deliver(gpu_staging* staging, gpu_slab* slab, tn_status status) {
    for (uint32_t i = 0; i < slab->delivery_count && status == TN_OK; i++) {
        const gpu_delivery* each = &slab->deliveries[i];
        copy_on_host(staging->threads, staging->downloaded,
                     (host_copy){each->host, slab->mapped + each->offset, each->bytes});
    }
    slab->delivery_count = 0;
    slab->is_flushed = false;
    return status;
}

static tn_status reclaim(gpu_staging* staging, uint32_t index, tn_status status, tn_message* why) {
    gpu_slab* slab = &staging->slabs[index];
    if (!slab->is_flushed) return status;
    if (status == TN_OK) status = staging->device->api->await_slab(staging->stream, index, why);
    return deliver(staging, slab, status);
}

/// Makes a slab with room the current one.
static tn_status make_room(gpu_staging* staging, tn_message* why) {
    if (staging->slab_count == 0) return add_slab(staging, why);
    gpu_slab* slab = &staging->slabs[staging->current];
    if (staging->used < slab->bytes && slab->delivery_count < TN_COUNT(slab->deliveries)) {
        return TN_OK;
    }
    const uint32_t next = staging->current + 1;
    if (next == staging->slab_count && next < staging->most_slabs) TN_TRY(add_slab(staging, why));
    TN_TRY(staging->device->api->flush_slab(staging->stream, staging->current, why));
    slab->is_flushed = true;
    staging->current = next % staging->slab_count;
    staging->used = 0;
    return reclaim(staging, staging->current, TN_OK, why);
}

tn_status gpu_staging_transfer(gpu_staging* staging, tn_transfer kind, gpu_range range, void* host,
                               tn_message* why) {
    *(kind == TN_TRANSFER_UPLOAD ? &staging->uploaded : &staging->downloaded) += range.bytes;
    for (size_t done = 0; done < range.bytes;) {
        TN_TRY(make_room(staging, why));
        gpu_slab* slab = &staging->slabs[staging->current];
        const size_t offset = staging->used;
        const size_t left = range.bytes - done;
        const size_t bytes = left < slab->bytes - offset ? left : slab->bytes - offset;
        uint8_t* part = (uint8_t*)host + done;
        if (kind == TN_TRANSFER_UPLOAD) {
            copy_on_host(staging->threads, staging->uploaded,
                         (host_copy){slab->mapped + offset, part, bytes});
        }
        TN_TRY(staging->device->api->copy(staging->stream, kind,
                                          (gpu_range){range.buffer, range.offset + done, bytes},
                                          staging->current, offset, why));
        if (kind == TN_TRANSFER_DOWNLOAD) {
            slab->deliveries[slab->delivery_count++] =
                (gpu_delivery){part, (uint32_t)offset, (uint32_t)bytes};
        }
        staging->used += gpu_whole_blocks(bytes);
        done += bytes;
    }
    return TN_OK;
}

tn_status gpu_staging_wait(gpu_staging* staging, tn_status status, tn_message* why) {
    for (uint32_t i = 1; i < staging->slab_count; i++) {
        status = reclaim(staging, (staging->current + i) % staging->slab_count, status, why);
    }
    tn_message later;
    const tn_status waited =
        staging->device->api->wait(staging->stream, status == TN_OK ? why : &later);
    status = deliver(staging, &staging->slabs[staging->current], status == TN_OK ? waited : status);
    // Equal work then makes equal commands.
    staging->current = 0;
    staging->used = staging->uploaded = staging->downloaded = 0;
    return status;
}

void gpu_staging_reset(gpu_staging* staging, uint32_t most_slabs) {
    staging->device->api->trim(staging->stream);
    if (staging->slab_count > 1) staging->slab_count = 1;
    staging->most_slabs = most_slabs;
    staging->threads = NULL;
}
