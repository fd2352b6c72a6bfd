/// A backend that takes the nodes that the plugin PROBED takes, and computes them with the
/// reference backend's kernels. Its conformance report is thus a survey of what PROBED accepts,
/// which compiles none of that plugin's kernels and says nothing of their results.
#include <string.h>
#include <tenon/kit.h>

const tn_plugin* PROBED(void);
const tn_plugin* tn_plugin_entry_ref(void);

typedef struct probe {
    tn_device base;
    tn_device* probed;
    tn_device* reference;
} probe;

static tn_status start_driver(void** out_driver, tn_message* why) {
    return PROBED()->start_driver ? PROBED()->start_driver(out_driver, why) : TN_OK;
}

static void stop_driver(void* driver) {
    if (PROBED()->stop_driver) PROBED()->stop_driver(driver);
}

static void close_device(tn_device* device) {
    probe* self = (probe*)device;
    if (self->probed) PROBED()->close_device(self->probed);
    if (self->reference) tn_plugin_entry_ref()->close_device(self->reference);
    device->host->release(device->host, self);
}

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    probe* self = host->allocate(host, sizeof *self);
    if (!self) return tn_fail(why, TN_NO_MEMORY, "out of memory for the probe");
    self->base.host = host;
    tn_status status = PROBED()->open_device(host, index, &self->probed, why);
    if (status == TN_OK)
        status = tn_plugin_entry_ref()->open_device(host, 0, &self->reference, why);
    if (status != TN_OK) {
        close_device(&self->base);
        return status;
    }
    *out_device = &self->base;
    return TN_OK;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    return PROBED()->supports(((probe*)device)->probed, node, why);
}

static tn_status create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                 tn_message* why) {
    tn_device* reference = ((probe*)device)->reference;
    return tn_plugin_entry_ref()->create_workload(reference, node, out_workload, why);
}

/// Keeps the refusals, and none of the groups.
static tn_status group(tn_device* device, const tn_graph* partition, int32_t* groups,
                       tn_message* why) {
    const tn_grouping_extension* grouping = PROBED()->extension(TN_EXTENSION_GROUPING);
    TN_TRY(grouping->group(((probe*)device)->probed, partition, groups, why));
    for (uint32_t i = 0; i < partition->node_count; i++) {
        if (groups[i] != TN_GROUP_REJECT) groups[i] = TN_GROUP_ALONE;
    }
    return TN_OK;
}

static tn_status create_group(tn_device* device, const tn_graph* nodes, tn_workload** out_workload,
                              tn_message* why) {
    (void)device;
    (void)nodes;
    (void)out_workload;
    return tn_fail(why, TN_INVALID, "the probe forms no groups");
}

static const void* extension(const char* id) {
    static const tn_grouping_extension grouping = {sizeof grouping, group, create_group};
    return strcmp(id, TN_EXTENSION_GROUPING) == 0 ? &grouping : NULL;
}

const tn_plugin* tn_plugin_entry(void) {
    static tn_plugin plugin = {
        TN_PLUGIN_HEADER,
        .id = "probe",
        .description = "Another backend's answers to `supports`, over the reference kernels",
        .open_device = open_device,
        .close_device = close_device,
        .supports = supports,
        .create_workload = create_workload,
        .extension = extension,
        .start_driver = start_driver,
        .stop_driver = stop_driver,
    };
    plugin.known_minor = PROBED()->known_minor;
    return &plugin;
}
