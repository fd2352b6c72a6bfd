#include "registry/host.h"

#include "base/heap.h"

static tn_runtime* runtime_of(const tn_host* host) {
    return ((const tn_runtime_host*)host)->runtime;
}

static void* host_allocate(const tn_host* host, size_t bytes) {
    return tn_heap_zeroed(runtime_of(host)->heap, bytes);
}

static void host_release(const tn_host* host, void* memory) {
    tn_heap_release(runtime_of(host)->heap, memory);
}

static void host_log(const tn_host* host, tn_log_level level, const char* text) {
    tn_log(runtime_of(host), level, "%s", text);
}

static const char* no_option(const tn_host* host, const char* key) {
    (void)host;
    (void)key;
    return NULL;
}

static bool host_has_custom_op(const tn_host* host, const char* name) {
    return tn_registry_defines(runtime_of(host), name);
}

static bool never_measure(const tn_host* host, const char* subject, double fraction) {
    (void)host;
    (void)subject;
    (void)fraction;
    return false;
}

tn_runtime_host tn_runtime_host_of(tn_runtime* runtime) {
    const tn_host host = {
        .struct_size = sizeof host,
        .abi_major = TN_ABI_MAJOR,
        .abi_minor = TN_ABI_MINOR,
        .thread_count = 1,
        .allocate = host_allocate,
        .release = host_release,
        .log = host_log,
        .option = no_option,
        .has_custom_op = host_has_custom_op,
        .may_measure = never_measure,
    };
    return (tn_runtime_host){host, runtime};
}
