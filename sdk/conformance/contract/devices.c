/// Checks of the extensions for device memory, queues and timing.
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "checks.h"

/// A device's queue; both fields are NULL for a device without queues.
typedef struct stream {
    const tn_queue_extension* functions;
    tn_queue* queue;
} stream;

static tn_status stream_open(stream* out_stream, const direct* self, tn_message* why) {
    const tn_queue_extension* functions = direct_extension(self, TN_EXTENSION_QUEUE);
    *out_stream = (stream){0};
    if (functions) TN_TRY(functions->create_queue(self->device, &out_stream->queue, why));
    out_stream->functions = functions;
    return TN_OK;
}

static tn_status stream_sync(const stream* work, tn_message* why) {
    if (!work->functions) return TN_OK;
    tn_fence fence = 0;
    TN_TRY(work->functions->submit(work->queue, &fence, why));
    return work->functions->wait(work->queue, fence, why);
}

static void stream_close(const stream* work, const direct* self) {
    if (work->functions) work->functions->destroy_queue(self->device, work->queue);
}

/// Long enough for work that nobody waited for to come to its end.
static void let_device_settle(void) {
    usleep(100 * 1000);
}

/// Not a multiple of any vector or word, and at an offset, as the core places operands.
enum { TRANSFER_BYTES = 1003, TRANSFER_OFFSET = 512, BUFFER_BYTES = 2048 };

typedef struct transfers {
    direct* plugin;
    const tn_memory_extension* memory;
    stream work;
    tn_buffer* buffer;
} transfers;

static void run_serially(const tn_threads* threads, size_t items, tn_task* task, void* user) {
    (void)threads;
    for (size_t i = 0; i < items; i++) task(user, i, 0);
}

static tn_status execute_once(const tn_workload* workload, tn_execution* execution,
                              const stream* work, tn_message* why) {
    const tn_iworkload* vtable = workload->vtable;
    tn_requirements needs = {.struct_size = sizeof needs};
    if (vtable->requirements) vtable->requirements(workload, &needs);
    if (vtable->create_state) TN_TRY(vtable->create_state(workload, &execution->state, why));
    tn_status status = vtable->bind ? vtable->bind(workload, execution, why) : TN_OK;
    if (status == TN_OK) status = vtable->execute(workload, execution, why);
    if (status == TN_OK) status = stream_sync(work, why);
    if (vtable->create_state && vtable->destroy_state)
        vtable->destroy_state(workload, execution->state);
    return status;
}

/// Moves bytes between `host`, or nothing for a map and an unmap, and the buffer at `offset`.
static tn_status transfer(const transfers* link, tn_transfer kind, void* host, size_t offset,
                          tn_message* why) {
    static const int32_t never = 0;
    static const tn_threads threads = {sizeof threads, 1, run_serially};
    const tn_tensor tensor = tn_tensor_of(TN_U8, 1, (int64_t[]){TRANSFER_BYTES});
    const tn_binding near = {sizeof near, .data = host, .row_stride = TRANSFER_BYTES};
    const tn_binding far = {sizeof far, .buffer = link->buffer, offset, TRANSFER_BYTES};
    const bool upload = kind == TN_TRANSFER_UPLOAD;
    const tn_binding* const operands[] = {upload ? &near : &far, upload ? &far : &near};
    tn_execution execution = {.struct_size = sizeof execution,
                              .input_count = 1,
                              .output_count = host != NULL,
                              .inputs = operands,
                              .outputs = operands + 1,
                              .scratch = &(tn_binding){.struct_size = sizeof(tn_binding)},
                              .threads = &threads,
                              .queue = link->work.queue,
                              .cancel = &never};
    tn_workload* workload = NULL;
    TN_TRY(link->memory->create_transfer(link->plugin->device, kind, &tensor, &workload, why));
    const tn_status status = execute_once(workload, &execution, &link->work, why);
    workload->vtable->destroy(workload);
    return status;
}

/// Uploads two neighbouring blocks, so that a lost offset shows, and downloads the first.
static void round_trip(transfers* link, case_result* result) {
    tn_message why = {""};
    if (!expect_ok(link->memory->allocate_buffer(
                       link->plugin->device, BUFFER_BYTES + TRANSFER_OFFSET, &link->buffer, &why),
                   "allocate_buffer", &why, result)) {
        return;
    }
    _Alignas(64) uint8_t sent[BUFFER_BYTES];
    _Alignas(64) uint8_t received[BUFFER_BYTES] = {0};
    for (size_t i = 0; i < sizeof sent; i++) sent[i] = (uint8_t)(1 + i % 251);
    const size_t second = BUFFER_BYTES / 2;
    tn_status status = transfer(link, TN_TRANSFER_UPLOAD, sent, TRANSFER_OFFSET, &why);
    if (status == TN_OK)
        status = transfer(link, TN_TRANSFER_UPLOAD, sent + second, TRANSFER_OFFSET + second, &why);
    if (status == TN_OK)
        status = transfer(link, TN_TRANSFER_DOWNLOAD, received, TRANSFER_OFFSET, &why);
    if (expect_ok(status, "a transfer", &why, result) &&
        memcmp(sent, received, TRANSFER_BYTES) != 0) {
        let_device_settle();
        result_fail(result, memcmp(sent, received, TRANSFER_BYTES) ? WRONG_VALUE : MISSING_SYNC,
                    "%d bytes uploaded to offset %d were not the same when the download ended",
                    TRANSFER_BYTES, TRANSFER_OFFSET);
    }
    if (received[TRANSFER_BYTES])
        result_fail(result, OVERRUN, "a download of %d bytes wrote more", TRANSFER_BYTES);
    link->memory->release_buffer(link->plugin->device, link->buffer);
}

static void count_release(void* user) {
    ++*(atomic_int*)user;
}

static void import(transfers* link, case_result* result) {
    const size_t bytes = (size_t)sysconf(_SC_PAGESIZE);
    const int fd = memfd_create("tenon-conform", MFD_CLOEXEC);
    void* data = fd >= 0 && ftruncate(fd, (off_t)bytes) == 0
                     ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
    if (data == MAP_FAILED) give_up("cannot make shared memory");
    atomic_int releases = 0;
    const tn_import memory = {sizeof memory, fd, data, bytes, count_release, &releases};
    tn_message why = {""};
    if (expect_ok(link->memory->import_buffer(link->plugin->device, &memory, &link->buffer, &why),
                  "import_buffer", &why, result)) {
        tn_status status = transfer(link, TN_TRANSFER_UNMAP, NULL, TRANSFER_OFFSET, &why);
        if (status == TN_OK) status = transfer(link, TN_TRANSFER_MAP, NULL, TRANSFER_OFFSET, &why);
        expect_ok(status, "an unmap or a map", &why, result);
        link->memory->release_buffer(link->plugin->device, link->buffer);
        if (releases != 1) {
            result_fail(
                result, releases ? BROKEN_CONTRACT : LEAK,
                "imported memory was released %d times by the end of release_buffer, and not once",
                releases);
        }
    }
    munmap(data, bytes);
    close(fd);
}

static void memory(direct* self, const void* table, case_result* result) {
    tn_message why = {""};
    transfers link = {self, table};
    if (!expect_ok(stream_open(&link.work, self, &why), "create_queue", &why, result)) return;
    round_trip(&link, result);
    if (link.memory->can_import && link.memory->can_import(self->device)) import(&link, result);
    stream_close(&link.work, self);
}

void check_memory(rig* owner, case_result* result) {
    direct_run(owner, TN_EXTENSION_MEMORY, memory, result);
}

/// A queue can be waited for with nothing in it, and again afterwards.
static void idle_queue(direct* self, const void* table, case_result* result) {
    (void)table;
    tn_message why = {""};
    stream work;
    tn_status status = stream_open(&work, self, &why);
    for (int i = 0; i < 2 && status == TN_OK; i++) status = stream_sync(&work, &why);
    stream_close(&work, self);
    expect_ok(status, "submitting and waiting on an idle queue", &why, result);
}

/// A wrong result that mends itself, in place or by the next run, came before its work had ended.
static void explain_lateness(attempt* run, case_result* result) {
    case_result later = {0};
    let_device_settle();
    if (attempt_judge(run, &later)) {
        blame(result, MISSING_SYNC, "the result was right only some time after wait returned");
        return;
    }
    later = (case_result){0};
    if (attempt_try(run, &later))
        blame(result, MISSING_SYNC, "the result was right only one run later");
    let_device_settle();
}

void check_queue(rig* owner, case_result* result) {
    direct_run(owner, TN_EXTENSION_QUEUE, idle_queue, result);
    if (result->outcome != OUTCOME_PASSED) return;
    // The more work there is, the likelier that it outlasts a wait that does not wait.
    const test_case* sample = choose_sample(owner, "*_large", result);
    if (!sample) return;
    fixture setup;
    bool right = fixture_open(&setup, owner, sample, &owner->options, result);
    for (int i = 1; right && i <= 20; i++) {
        attempt_refill(&setup.first, &setup.answers[i % 2]);
        right = attempt_try(&setup.first, result);
    }
    if (!right && setup.first.context && result->diagnosis != FAILED_RUN)
        explain_lateness(&setup.first, result);
    fixture_close(&setup);
}

static void timing(direct* self, const void* table, case_result* result) {
    const tn_timing_extension* clock = table;
    tn_message why = {""};
    stream work;
    if (!expect_ok(stream_open(&work, self, &why), "create_queue", &why, result)) return;
    if (!work.functions) {
        result_fail(result, BROKEN_CONTRACT, "the timing extension needs the queue extension");
        return;
    }
    uint64_t times[] = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    tn_status status = TN_OK;
    for (size_t i = 0; i < TN_COUNT(times) && status == TN_OK; i++) {
        status = clock->timestamp(work.queue, &times[i], &why);
        if (status == TN_OK && i > 0) status = stream_sync(&work, &why);
    }
    expect_ok(status, "taking a timestamp", &why, result);
    for (size_t i = 0; i < TN_COUNT(times); i++) {
        if (times[i] == UINT64_MAX)
            result_fail(result, MISSING_SYNC, "a timestamp was not there when wait returned");
        if (i > 0 && times[i] < times[i - 1])
            result_fail(result, BROKEN_CONTRACT, "the device's clock ran backwards");
    }
    stream_close(&work, self);
}

void check_timing(rig* owner, case_result* result) {
    direct_run(owner, TN_EXTENSION_TIMING, timing, result);
}
