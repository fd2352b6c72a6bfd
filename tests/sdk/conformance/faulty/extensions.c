#include "faulty.h"

static double estimate(tn_device* device, const tn_node* node) {
    (void)device;
    return fault("nan_estimate") ? NAN : (double)tn_tensor_count(node->outputs[0]);
}

static tn_status group(tn_device* device, const tn_graph* partition, int32_t* groups,
                       tn_message* why) {
    (void)device;
    (void)why;
    if (fault("cyclic_group") && partition->node_count > 2)
        groups[0] = groups[partition->node_count - 1] = 0;
    return TN_OK;
}

static tn_status create_group(tn_device* device, const tn_graph* nodes, tn_workload** out_workload,
                              tn_message* why) {
    return create_workload(device, nodes->nodes[0], out_workload, why);
}

static const char tuning_data[] = "tile=4\n";

static tn_status load_tuning(tn_device* device, const void* data, size_t size, tn_message* why) {
    (void)device;
    const bool own = size == sizeof tuning_data - 1 && memcmp(data, tuning_data, size) == 0;
    return own ? TN_OK : tn_fail(why, TN_INVALID, "this is no tuning data of faulty's");
}

static tn_status save_tuning(tn_device* device, tn_writer* writer, tn_message* why) {
    (void)device;
    return writer->write(writer, tuning_data,
                         sizeof tuning_data - (fault("unreadable_tuning") ? 2 : 1), why);
}

static tn_status infer(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    if (node->input_count != 1) return tn_fail(why, TN_INVALID, "it takes one input");
    if (!fault("shapeless_custom_op"))
        *outputs[0] = tn_tensor_of(TN_F32, node->inputs[0]->rank, node->inputs[0]->dims);
    return TN_OK;
}

static bool recognises(const tn_model_file* file) {
    const volatile char* bytes = file->data;
    return (file->size > 4 || fault("reader_over_read")) && bytes[4] == '#';
}

static tn_status open_model(const tn_host* host, const tn_model_file* file, tn_source** out_source,
                            tn_message* why) {
    (void)host;
    (void)file;
    (void)out_source;
    return tn_decline(why, "this format holds no models");
}

static const tn_cost_extension cost = {sizeof cost, estimate};
static const tn_grouping_extension grouping = {sizeof grouping, group, create_group};
static const tn_tuning_extension tuning = {sizeof tuning, load_tuning, save_tuning};
static const tn_custom_op_extension custom_ops = {
    sizeof custom_ops, (const char* const[]){"faulty.copy", NULL}, infer};
static const tn_reader_extension reader = {sizeof reader, recognises, open_model};

const void* find_extension(const char* id) {
    static const struct {
        const char* id;
        const void* table;
    } tables[] = {
        {TN_EXTENSION_COST, &cost},
        {TN_EXTENSION_CUSTOM_OP, &custom_ops},
        {TN_EXTENSION_DEVICE_BUFFERS, &device_buffers_extension},
        {TN_EXTENSION_GROUPING, &grouping},
        {TN_EXTENSION_MEMORY, &memory_extension},
        {TN_EXTENSION_QUEUE, &queue_extension},
        {TN_EXTENSION_READER, &reader},
        {TN_EXTENSION_TIMING, &timing_extension},
        {TN_EXTENSION_TUNING, &tuning},
    };
    for (size_t i = 0; i < TN_COUNT(tables); i++) {
        const size_t compared = strlen(tables[i].id) + !fault("extension_by_prefix");
        if (offers(tables[i].id) && strncmp(id, tables[i].id, compared) == 0)
            return tables[i].table;
    }
    return NULL;
}
