#include "device/workload.h"
#include "base/sized.h"

static tn_status ask_needs(tn_work* work, tn_message* why) {
    tn_requirements* needs = &work->needs;
    *needs = (tn_requirements){.struct_size = sizeof *needs};
    if (work->vtable.requirements) work->vtable.requirements(work->workload, needs);
    if (needs->alignment > TN_ALIGNMENT || (needs->alignment & (needs->alignment - 1)) ||
        needs->over_read > TN_OVER_READ || needs->scratch_bytes > (size_t)1 << 40) {
        return tn_fail(why, TN_DEVICE_ERROR,
                       "it requires alignment %u, over-read %u and %zu bytes of scratch, which "
                       "tn_requirements does not allow",
                       needs->alignment, needs->over_read, needs->scratch_bytes);
    }
    return TN_OK;
}

static tn_status inspect(tn_work* work, tn_workload* workload, tn_message* why) {
    if (!workload || !workload->vtable) {
        return tn_fail(why, TN_DEVICE_ERROR, "the factory gave no workload");
    }
    tn_copy_table(&work->vtable, sizeof work->vtable, workload->vtable);
    work->workload = workload;
    if (!work->vtable.execute || !work->vtable.destroy) {
        return tn_fail(why, TN_DEVICE_ERROR,
                       "its tn_iworkload lacks execute or destroy within its struct_size");
    }
    return ask_needs(work, why);
}

tn_status tn_work_adopt(tn_work* work, const tn_backend* backend, tn_status status,
                        tn_workload* workload, tn_message* why) {
    if (status == TN_UNSUPPORTED) {
        return tn_backend_blame(backend, TN_DEVICE_ERROR, "claimed support, then declined", why);
    }
    if (status == TN_OK) status = inspect(work, workload, why);
    // A plugin that was only rebuilt may have the call from the kit, and count on 1.0's contract.
    if (backend->module->plugin.known_minor == 0) work->vtable.resize = NULL;
    return tn_backend_blame(backend, status, "cannot create the workload", why);
}

tn_status tn_work_resize(tn_work* work, tn_message* why) {
    why->text[0] = '\0';
    TN_TRY(work->vtable.resize(work->workload, why));
    return ask_needs(work, why);
}

void tn_work_release(tn_work* work) {
    if (work->workload && work->vtable.destroy) work->vtable.destroy(work->workload);
    work->workload = NULL;
}

static void ignore_report(const tn_execution* execution, const tn_debug_report* report) {
    (void)execution;
    (void)report;
}

static tn_status execute_and_wait(const tn_work* work, const tn_backend* backend,
                                  tn_execution* execution, tn_message* why) {
    const tn_iworkload* vtable = &work->vtable;
    if (vtable->create_state) TN_TRY(vtable->create_state(work->workload, &execution->state, why));
    tn_status status = vtable->bind ? vtable->bind(work->workload, execution, why) : TN_OK;
    if (status == TN_OK) status = vtable->execute(work->workload, execution, why);
    if (tn_backend_has_queue(backend)) {
        tn_message later;
        const tn_status waited =
            tn_backend_sync(backend, execution->queue, status == TN_OK ? why : &later);
        if (status == TN_OK) status = waited;
    }
    if (vtable->create_state && vtable->destroy_state) {
        vtable->destroy_state(work->workload, execution->state);
    }
    return status;
}

static tn_status run_on_new_queue(const tn_work* work, const tn_backend* backend,
                                  tn_execution* execution, tn_message* why) {
    const tn_queue_extension* queues = &backend->module->queue;
    if (queues->wait) TN_TRY(queues->create_queue(backend->device, &execution->queue, why));
    const tn_status status = execute_and_wait(work, backend, execution, why);
    if (queues->wait) queues->destroy_queue(backend->device, execution->queue);
    return status;
}

tn_status tn_work_run_once(const tn_work* work, const tn_backend* backend,
                           const tn_binding* const* bindings, uint32_t input_count,
                           uint32_t output_count, tn_message* why) {
    static const int32_t never = 0;
    const tn_memory_extension* memory = &backend->module->memory;
    tn_allocator* heap = backend->shared->runtime->heap;
    tn_binding scratch = {.struct_size = sizeof scratch};
    const size_t bytes = work->needs.scratch_bytes;
    why->text[0] = '\0';
    if (bytes && tn_backend_has_buffers(backend)) {
        TN_TRY(memory->allocate_buffer(backend->device, bytes, &scratch.buffer, why));
    } else if (bytes) {
        scratch.data = tn_heap_allocate(heap, bytes + TN_OVER_READ);
        if (!scratch.data) return tn_no_memory(why);
    }
    tn_execution execution = {
        .struct_size = sizeof execution,
        .input_count = input_count,
        .output_count = output_count,
        .inputs = bindings,
        .outputs = bindings + input_count,
        .scratch = &scratch,
        .threads = backend->shared->threads,
        .cancel = &never,
        .debug = ignore_report,
    };
    const tn_status status = run_on_new_queue(work, backend, &execution, why);
    if (scratch.buffer) memory->release_buffer(backend->device, scratch.buffer);
    tn_heap_release(heap, scratch.data);
    return status;
}

static tn_status run_and_destroy(const tn_backend* backend, tn_workload* workload,
                                 const tn_binding* const* bindings, uint32_t input_count,
                                 uint32_t output_count, tn_message* why) {
    tn_work work = {0};
    tn_status status = inspect(&work, workload, why);
    if (status == TN_OK) {
        status = tn_work_run_once(&work, backend, bindings, input_count, output_count, why);
    }
    tn_work_release(&work);
    return status;
}

tn_status tn_node_run_once(const tn_backend* backend, const tn_node* node,
                           const tn_binding* const* bindings, tn_message* why) {
    tn_shared_resources* shared = backend->shared;
    tn_leases leases = {.region.heap = shared->runtime->heap};
    shared->leases = &leases;
    tn_workload* workload = NULL;
    tn_status status =
        backend->module->plugin.create_workload(backend->device, node, &workload, why);
    shared->leases = NULL;
    if (status == TN_OK) {
        status = run_and_destroy(backend, workload, bindings, node->input_count, node->output_count,
                                 why);
    }
    tn_weights_end_leases(&shared->weights, &leases);
    return status;
}

tn_status tn_transfer_once(const tn_backend* backend, tn_transfer kind, const tn_tensor* tensor,
                           void* host, tn_buffer* buffer, tn_message* why) {
    if (tn_tensor_count(tensor) == 0) return TN_OK;
    why->text[0] = '\0';
    tn_workload* workload = NULL;
    TN_TRY(backend->module->memory.create_transfer(backend->device, kind, tensor, &workload, why));
    const int64_t row = tn_tensor_channels(tensor);
    const tn_binding on_host = {sizeof on_host, .data = host, .row_stride = row};
    const tn_binding on_device = {sizeof on_device, .buffer = buffer, .row_stride = row};
    const bool uploads = kind == TN_TRANSFER_UPLOAD;
    const tn_binding* bindings[] = {uploads ? &on_host : &on_device,
                                    uploads ? &on_device : &on_host};
    return run_and_destroy(backend, workload, bindings, 1, 1, why);
}
