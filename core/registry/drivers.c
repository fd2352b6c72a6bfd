#include "registry/drivers.h"

#include "base/hash.h"
#include "registry/isolation.h"

enum { MOST_DRIVERS = 256 };

/// For each backend that has been started, 32 bits of its id's hash and then the generation of the
/// process that was first. It is the process's, since a driver outlives the runtime that loaded it.
static _Atomic uint64_t started[MOST_DRIVERS];

static uint64_t key_of(const tn_module* module) {
    return tn_hash_bytes(0, module->plugin.id, strlen(module->plugin.id)) >> 32 | 1;
}

bool tn_survives_fork(const tn_module* module) {
    return (module->plugin.flags & (TN_BACKEND_HOST_CPU | TN_BACKEND_REFERENCE)) &&
           !module->queue.wait && !module->memory.allocate_buffer;
}

void tn_note_driver_start(const tn_module* module) {
    if (module->proxy || tn_survives_fork(module)) return;
    const uint64_t key = key_of(module);
    for (size_t i = 0; i < MOST_DRIVERS; i++) {
        uint64_t seen = 0;
        if (atomic_compare_exchange_strong(&started[i], &seen, key << 32 | tn_process_generation()))
            return;
        if (seen >> 32 == key) return;
    }
}

bool tn_driver_is_inherited(const tn_module* module) {
    if (module->proxy || tn_survives_fork(module)) return false;
    const uint64_t key = key_of(module);
    for (size_t i = 0; i < MOST_DRIVERS && started[i]; i++) {
        if (started[i] >> 32 == key) return (uint32_t)started[i] != tn_process_generation();
    }
    return false;
}

/// One that has no way to keep anything between calls is unlikely to have threads.
static bool is_only_kernels(const tn_module* module) {
    return !module->plugin.start_driver && !module->plugin.open_device && !module->queue.wait &&
           !module->memory.allocate_buffer;
}

tn_status tn_usable_module(tn_runtime* runtime, tn_module* module, tn_module** out_module,
                           tn_message* why) {
    if (tn_driver_is_inherited(module)) {
        tn_message cause;
        const tn_status status = tn_isolate_module(runtime, module, out_module, &cause);
        if (status == TN_OK) return TN_OK;
        if (status == TN_NO_MEMORY) return tn_no_memory(why);
        if (!is_only_kernels(module)) {
            tn_fail(why, TN_DEVICE_ERROR,
                    "it was started before this process was forked, and cannot be started again in "
                    "a child process: %s",
                    cause.text);
            return TN_DEVICE_ERROR;
        }
    }
    tn_reference_add(&module->references);
    *out_module = module;
    return TN_OK;
}
