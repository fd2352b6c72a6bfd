/// A test backend, PROXY_ID, that hands its work to the plugin file PROXY_OF, and then misbehaves
/// or poses as an accelerator as its options say:
///
/// - `decline=OP,...` declines these ops;
/// - `transfer_us=N` claims that nodes take 1 ns, and each transfer N microseconds;
/// - `fault=NODE` spoils one element of any workload that holds the node of this name;
/// - `when=grouped` does so only in groups of several nodes;
/// - `after=NODE` does so only if the same device has a workload with that node too;
/// - `how=crash|fail` crashes or fails there instead.
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <tenon/kit.h>

enum { SPOIL, CRASH, FAIL };

typedef struct proxy {
    tn_device base;
    void* library;
    const tn_plugin* plugin;
    const tn_grouping_extension* grouping;
    tn_device* inner;
    const char* declined;
    const char* fault;
    const char* after;
    bool has_after;
    int64_t transfer_us;
    int32_t only_grouped;
    int32_t how;
} proxy;

typedef struct faulty_workload {
    tn_kit_workload base;
    tn_workload* inner;
    const tn_tensor* output;
    int32_t how;
} faulty_workload;

static const faulty_workload* faulty(const tn_workload* workload) {
    return (const faulty_workload*)workload;
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const faulty_workload* self = faulty(workload);
    if (self->how == CRASH) raise(SIGKILL);
    if (self->how == FAIL) return tn_fail(why, TN_DEVICE_ERROR, "it overheated");
    TN_TRY(self->inner->vtable->execute(self->inner, execution, why));
    void* data = execution->outputs[0]->data;
    const int64_t last = tn_tensor_count(self->output) - 1;
    if (self->output->dtype == TN_F32) {
        ((float*)data)[last] += 0.01F * (1 + fabsf(((float*)data)[last]));
    } else {
        ((uint8_t*)data)[(size_t)last * tn_dtype_size(self->output->dtype)] ^= 1;
    }
    return TN_OK;
}

static void destroy(tn_workload* workload) {
    faulty(workload)->inner->vtable->destroy(faulty(workload)->inner);
    tn_kit_workload_destroy(workload);
}

static void requirements(const tn_workload* workload, tn_requirements* out_requirements) {
    const tn_workload* inner = faulty(workload)->inner;
    if (inner->vtable->requirements) inner->vtable->requirements(inner, out_requirements);
    out_requirements->flags = 0;
    out_requirements->strided_outputs = 0;
}

static tn_status create_state(const tn_workload* workload, void** out_state, tn_message* why) {
    const tn_workload* inner = faulty(workload)->inner;
    return inner->vtable->create_state ? inner->vtable->create_state(inner, out_state, why) : TN_OK;
}

static tn_status bind(const tn_workload* workload, const tn_execution* execution, tn_message* why) {
    const tn_workload* inner = faulty(workload)->inner;
    return inner->vtable->bind ? inner->vtable->bind(inner, execution, why) : TN_OK;
}

static void destroy_state(const tn_workload* workload, void* state) {
    const tn_workload* inner = faulty(workload)->inner;
    if (inner->vtable->destroy_state) inner->vtable->destroy_state(inner, state);
}

/// Replaces `*workload`, which runs `graph`, with one that has the fault if that is asked for.
static tn_status plant(proxy* self, const tn_graph* graph, tn_workload** workload,
                       tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute,      destroy, NULL,
                                        requirements,  create_state, bind,    destroy_state};
    bool holds_node = false;
    for (uint32_t i = 0; i < graph->node_count && self->after; i++)
        self->has_after |= strcmp(graph->nodes[i]->name, self->after) == 0;
    if (self->after && !self->has_after) return TN_OK;
    for (uint32_t i = 0; i < graph->node_count && self->fault; i++)
        holds_node |= strcmp(graph->nodes[i]->name, self->fault) == 0;
    if (!holds_node || (self->only_grouped && graph->node_count == 1)) return TN_OK;
    faulty_workload* wrapper = tn_kit_workload_new(&self->base, &vtable, sizeof *wrapper, why);
    if (!wrapper) {
        (*workload)->vtable->destroy(*workload);
        return TN_NO_MEMORY;
    }
    *wrapper = (faulty_workload){wrapper->base, *workload, graph->outputs[0], self->how};
    *workload = &wrapper->base.base;
    return TN_OK;
}

static tn_status create_node(tn_device* device, const tn_node* node, tn_workload** out_workload,
                             tn_message* why) {
    proxy* self = (proxy*)device;
    TN_TRY(self->plugin->create_workload(self->inner, node, out_workload, why));
    const tn_graph alone = {.node_count = 1, .nodes = &node, .outputs = node->outputs};
    return plant(self, &alone, out_workload, why);
}

static tn_status create_group(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                              tn_message* why) {
    proxy* self = (proxy*)device;
    TN_TRY(self->grouping->create_workload(self->inner, group, out_workload, why));
    return plant(self, group, out_workload, why);
}

static tn_status group_nodes(tn_device* device, const tn_graph* partition, int32_t* groups,
                             tn_message* why) {
    const proxy* self = (const proxy*)device;
    return self->grouping ? self->grouping->group(self->inner, partition, groups, why) : TN_OK;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    const proxy* self = (const proxy*)device;
    for (const char* op = self->declined; op && *op; op += strspn(op, ",")) {
        const size_t length = strcspn(op, ",");
        if (length == strlen(node->op_name) && strncmp(op, node->op_name, length) == 0)
            return tn_decline(why, "it has no <%s> unit", node->op_name);
        op += length;
    }
    return self->plugin->supports(self->inner, node, why);
}

static double estimate(tn_device* device, const tn_node* node) {
    (void)node;
    return ((const proxy*)device)->transfer_us < 0 ? -1 : 1;
}

static void overheads(tn_device* device, tn_overheads* out_overheads) {
    out_overheads->transfer_ns = 1000 * fmax((double)((const proxy*)device)->transfer_us, 0);
}

static void close_device(tn_device* device) {
    proxy* self = (proxy*)device;
    if (self->inner && self->inner != device) self->plugin->close_device(self->inner);
    if (self->library) dlclose(self->library);
    device->host->release(device->host, self);
}

static tn_status configure(proxy* self, tn_message* why) {
    static const char* const whens[] = {"always", "grouped"};
    static const char* const hows[] = {"spoil", "crash", "fail"};
    const tn_host* host = self->base.host;
    self->declined = host->option(host, "decline");
    self->fault = host->option(host, "fault");
    self->after = host->option(host, "after");
    TN_TRY(tn_kit_option_integer(host, "transfer_us", 0, INT32_MAX, &self->transfer_us, why));
    TN_TRY(tn_kit_option_choice(host, "when", whens, TN_COUNT(whens), &self->only_grouped, why));
    TN_TRY(tn_kit_option_choice(host, "how", hows, TN_COUNT(hows), &self->how, why));
    self->library = dlopen(PROXY_OF, RTLD_NOW);
    const tn_plugin* (*entry)(void) = NULL;
    if (self->library) *(void**)&entry = dlsym(self->library, "tn_plugin_entry");
    if (!entry) return tn_fail(why, TN_IO_ERROR, "cannot load " PROXY_OF);
    self->plugin = entry();
    if (self->plugin->extension) self->grouping = self->plugin->extension(TN_EXTENSION_GROUPING);
    if (self->plugin->open_device) return self->plugin->open_device(host, 0, &self->inner, why);
    self->inner = &self->base;
    return TN_OK;
}

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    (void)index;
    proxy* self = host->allocate(host, sizeof *self);
    if (!self) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    *self = (proxy){{host}, .transfer_us = -1};
    const tn_status status = configure(self, why);
    if (status == TN_OK) {
        *out_device = &self->base;
    } else {
        close_device(&self->base);
    }
    return status;
}

static const void* extension(const char* id) {
    static const tn_cost_extension cost = {sizeof cost, estimate, overheads};
    static const tn_grouping_extension grouping = {sizeof grouping, group_nodes, create_group};
    if (strcmp(id, TN_EXTENSION_COST) == 0) return &cost;
    return strcmp(id, TN_EXTENSION_GROUPING) == 0 ? &grouping : NULL;
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        TN_PLUGIN_HEADER,
        .id = PROXY_ID,
        .rank = 400,
        .open_device = open_device,
        .close_device = close_device,
        .supports = supports,
        .create_workload = create_node,
        .extension = extension,
    };
    return &plugin;
}
