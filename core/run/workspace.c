#include "run/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/// Host memory with a file descriptor, owned by a workspace and each device that imported it.
typedef struct tn_shared_memory {
    tn_references references;
    tn_runtime* runtime;
    int fd;
    void* data;
    size_t bytes;
} tn_shared_memory;

static tn_allocator* heap_of(const tn_workspace* workspace) {
    return workspace->backend_set->shared.runtime->heap;
}

static tn_status no_room_for_activations(size_t bytes, tn_message* why) {
    return tn_fail(why, TN_NO_MEMORY, "out of memory for %zu bytes of activations", bytes);
}

static void release_shared(void* user) {
    tn_shared_memory* shared = user;
    if (!tn_reference_drop(&shared->references)) return;
    if (shared->data != MAP_FAILED) munmap(shared->data, shared->bytes);
    if (shared->fd >= 0) close(shared->fd);
    tn_budget_give_back(&shared->runtime->budget, shared->bytes);
    tn_heap_release(shared->runtime->heap, shared);
}

static tn_status create_shared(tn_workspace* workspace, size_t bytes, tn_message* why) {
    tn_runtime* runtime = workspace->backend_set->shared.runtime;
    const size_t mapped_bytes = tn_align_up(bytes ? bytes : 1, (size_t)sysconf(_SC_PAGESIZE));
    tn_shared_memory* shared = tn_heap_allocate(runtime->heap, sizeof *shared);
    if (!shared || !tn_budget_take(&runtime->budget, mapped_bytes)) {
        tn_heap_release(runtime->heap, shared);
        return no_room_for_activations(bytes, why);
    }
    const int fd = memfd_create("tenon-arena", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    *shared = (tn_shared_memory){1, runtime, fd, MAP_FAILED, mapped_bytes};
    // Sealed, since an isolated plugin that shortened it would crash this process.
    if (fd >= 0 && ftruncate(fd, (off_t)mapped_bytes) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0) {
        shared->data = mmap(NULL, shared->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, shared->fd, 0);
    }
    if (shared->data == MAP_FAILED) {
        tn_fail(why, TN_NO_MEMORY, "cannot get %zu bytes of shared memory: %s", bytes,
                strerror(errno));
        release_shared(shared);
        return TN_NO_MEMORY;
    }
    workspace->shared = shared;
    workspace->host = shared->data;
    return TN_OK;
}

static void release_buffer(tn_workspace* workspace, uint32_t index) {
    const tn_backend* backend = workspace->backend_set->backends[index];
    if (workspace->buffers[index]) {
        backend->module->memory.release_buffer(backend->device, workspace->buffers[index]);
    }
    workspace->buffers[index] = NULL;
    workspace->capacity[index + 1] = 0;
    workspace->generation++;
}

static void release_host(tn_workspace* workspace) {
    for (uint32_t i = 0; i < workspace->backend_set->count; i++) {
        if (workspace->backend_set->backends[i]->imports) release_buffer(workspace, i);
    }
    if (workspace->shared) {
        release_shared(workspace->shared);
    } else {
        tn_heap_release(heap_of(workspace), workspace->host);
    }
    workspace->shared = NULL;
    workspace->host = NULL;
    workspace->capacity[TN_HOST_SPACE] = 0;
    workspace->generation++;
}

/// An arena that has been too small will be so again, and a new one has all its pages to fault in.
/// The room is less than a lean run leaves, and none under a budget.
static size_t with_room_to_grow(const tn_workspace* workspace, size_t bytes) {
    return workspace->backend_set->shared.runtime->budget.limit ? bytes : bytes + bytes / 2;
}

static tn_status reserve_host(tn_workspace* workspace, size_t bytes, bool shared, tn_message* why) {
    if (bytes <= workspace->capacity[TN_HOST_SPACE] && (!shared || workspace->shared)) return TN_OK;
    if (bytes < workspace->capacity[TN_HOST_SPACE]) bytes = workspace->capacity[TN_HOST_SPACE];
    const bool grows =
        workspace->capacity[TN_HOST_SPACE] && bytes > workspace->capacity[TN_HOST_SPACE];
    const size_t needed = bytes;
    if (grows) bytes = with_room_to_grow(workspace, bytes);
    release_host(workspace);
    if (shared) {
        TN_TRY(create_shared(workspace, bytes, why));
    } else {
        workspace->host = tn_heap_allocate(heap_of(workspace), bytes);
        if (!workspace->host) return no_room_for_activations(bytes, why);
        if (grows) tn_prefer_huge_pages(workspace->host, bytes);
        // A large arena is left to fault, as a plan alone or a cancelled run uses little of it.
        if (needed <= 16 << 20) tn_prefault(workspace->host, needed);
    }
    workspace->capacity[TN_HOST_SPACE] = bytes;
    return TN_OK;
}

static tn_status import_host(tn_workspace* workspace, const tn_backend* backend,
                             tn_buffer** out_buffer, tn_message* why) {
    tn_shared_memory* shared = workspace->shared;
    const tn_import memory = {sizeof memory, shared->fd,     shared->data,
                              shared->bytes, release_shared, shared};
    tn_reference_add(&shared->references);
    const tn_status status =
        backend->module->memory.import_buffer(backend->device, &memory, out_buffer, why);
    if (status != TN_OK) release_shared(shared);
    return status;
}

static tn_status reserve_device(tn_workspace* workspace, uint32_t index, size_t bytes,
                                tn_message* why) {
    const tn_backend* backend = workspace->backend_set->backends[index];
    const tn_module* module = backend->module;
    why->text[0] = '\0';
    if (tn_backend_has_queue(backend) && !workspace->has_queue[index]) {
        TN_TRY(module->queue.create_queue(backend->device, &workspace->queues[index], why));
        workspace->has_queue[index] = true;
    }
    tn_buffer* buffer = workspace->buffers[index];
    if (backend->imports && workspace->shared && !buffer) {
        TN_TRY(import_host(workspace, backend, &buffer, why));
    } else if (bytes > workspace->capacity[index + 1]) {
        // A device's memory is scarcer, and is not left untouched.
        if (workspace->capacity[index + 1]) bytes += bytes / 8;
        release_buffer(workspace, index);
        bytes = tn_align_up(bytes, TN_BUFFER_ALIGNMENT);
        TN_TRY(module->memory.allocate_buffer(backend->device, bytes, &buffer, why));
        workspace->capacity[index + 1] = bytes;
    }
    workspace->buffers[index] = buffer;
    return TN_OK;
}

/// An arena that is made anew has room for the other recent runs too.
static size_t wanted_bytes(const tn_workspace* workspace, const tn_program* program,
                           uint32_t space) {
    const size_t peak = workspace->demand[space].peak;
    return program->arena_bytes[space] > peak ? program->arena_bytes[space] : peak;
}

tn_status tn_workspace_reserve(tn_workspace* workspace, const tn_program* program,
                               tn_message* why) {
    // Once shared, always shared, so that alternating between two shapes allocates nothing.
    bool shared = workspace->shared != NULL;
    for (uint32_t i = 0; i < workspace->backend_set->count; i++) {
        shared |= (program->used_backends >> i & 1) && workspace->backend_set->backends[i]->imports;
    }
    TN_TRY(reserve_host(workspace, wanted_bytes(workspace, program, TN_HOST_SPACE), shared, why));
    for (uint32_t i = 0; i < workspace->backend_set->count; i++) {
        if (!(program->used_backends >> i & 1)) continue;
        const tn_status status =
            reserve_device(workspace, i, wanted_bytes(workspace, program, i + 1), why);
        TN_TRY(tn_backend_blame(workspace->backend_set->backends[i], status,
                                "cannot set up a context", why));
    }
    return TN_OK;
}

/// Pages that a device has imported must stay.
static void discard_host_from(const tn_workspace* workspace, size_t first) {
    if (workspace->shared) return;
    tn_discard_pages(workspace->backend_set->shared.runtime, workspace->host, first,
                     workspace->capacity[TN_HOST_SPACE]);
}

uint32_t tn_workspace_count_run(tn_workspace* workspace, const size_t* arena_bytes) {
    uint32_t too_large = 0;
    for (uint32_t space = 0; space <= workspace->backend_set->count; space++) {
        const size_t needed = arena_bytes[space];
        const tn_demand_advice advice =
            tn_demand_count(&workspace->demand[space], needed, workspace->capacity[space]);
        if (advice == TN_DISCARD_UNUSED && space == TN_HOST_SPACE)
            discard_host_from(workspace, needed);
        if (advice == TN_REPLACE_BLOCK) too_large |= 1U << space;
    }
    return too_large;
}

void tn_workspace_trim(tn_workspace* workspace, uint32_t spaces) {
    if (spaces >> TN_HOST_SPACE & 1) {
        discard_host_from(workspace, 0);
        release_host(workspace);
    }
    tn_workspace_vacate(workspace, spaces >> 1);
}

void tn_workspace_vacate(tn_workspace* workspace, uint32_t backends) {
    for (uint32_t i = 0; i < workspace->backend_set->count; i++) {
        if (backends >> i & 1) release_buffer(workspace, i);
    }
}

void tn_workspace_release(tn_workspace* workspace) {
    for (uint32_t i = 0; i < workspace->backend_set->count; i++) {
        const tn_backend* backend = workspace->backend_set->backends[i];
        if (workspace->has_queue[i]) {
            backend->module->queue.destroy_queue(backend->device, workspace->queues[i]);
        }
        release_buffer(workspace, i);
    }
    release_host(workspace);
}
