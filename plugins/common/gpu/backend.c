#include "backend.h"

#include <tenon/kit/factory.h>

#include "extensions.h"
#include "language/language.h"
#include "queue.h"
#include "tuner/tuner.h"
#include "workload.h"

void gpu_report_device(const tn_device_info* info, tn_device_info* out_info) {
    out_info->flags = info->flags;
    memcpy(out_info->name, info->name, sizeof info->name);
    memcpy(out_info->driver, info->driver, sizeof info->driver);
}

tn_status gpu_device_open(gpu_device* device, tn_message* why) {
    TN_TRY(gpu_read_options(device, why));
    return gpu_tuner_open(device, why);
}

void gpu_device_close(gpu_device* device) {
    gpu_tuner_close(device);
    if (device->setup) gpu_queue_destroy(device->setup);
}

tn_status gpu_supports(tn_device* device, const tn_node* node, tn_message* why) {
    const gpu_op* op = NULL;
    // Not in the op's row, so that a workload whose sizes shrink is kept.
    if (node->op == TN_OP_ATTENTION && gpu_attention_is_better_lowered((gpu_device*)device, node)) {
        return tn_decline(why, "separate products suit many queries with small scores");
    }
    return gpu_find_op((gpu_device*)device, node, &op, why);
}

static tn_status create_alone(gpu_device* device, const tn_graph* graph, tn_workload** out_workload,
                              tn_message* why) {
    gpu_job job = {.node = graph->nodes[0]};
    TN_TRY(gpu_find_op(device, job.node, &job.op, why));
    return gpu_workload_create(device, &job, out_workload, why);
}

tn_status gpu_create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why) {
    const tn_graph graph = tn_kit_graph_of(&node);
    return gpu_create_as_stored((gpu_device*)device, &graph, create_alone, out_workload, why);
}

const void* gpu_extension(const char* id) {
    if (strcmp(id, TN_EXTENSION_MEMORY) == 0) return &gpu_memory_extension;
    if (strcmp(id, TN_EXTENSION_QUEUE) == 0) return &gpu_queue_extension;
    if (strcmp(id, TN_EXTENSION_TIMING) == 0) return &gpu_timing_extension;
    if (strcmp(id, TN_EXTENSION_GROUPING) == 0) return &gpu_grouping_extension;
    if (strcmp(id, TN_EXTENSION_LAYOUT) == 0) return &gpu_layout_extension;
    if (strcmp(id, TN_EXTENSION_COST) == 0) return &gpu_cost_extension;
    if (strcmp(id, TN_EXTENSION_FORECAST) == 0) return &gpu_forecast_extension;
    if (strcmp(id, TN_EXTENSION_TUNING) == 0) return &gpu_tuning_extension;
    return NULL;
}
