// The packing of an integer layer's weights, together with its bias and multipliers.
#include <string.h>

#include "integer/layer.h"

typedef struct pack_job {
    const cpu_integer_layer* layer;
    const uint8_t* weights;
    const int32_t* bias;
    char* packed;
} pack_job;

/// All but the bias.
static cpu_column column_at(const tn_node* node, size_t channel) {
    const tn_tensor* weights = node->inputs[1];
    cpu_column column = {.zero_point = tn_zero_point_at(weights, (int64_t)channel) +
                                       cpu_codes_of(weights).flip};
    if (node->multiplier_count) {
        const double multiplier = tn_multiplier_at(node, (int64_t)channel);
        column.multiplier = (cpu_multiplier){tn_fixed_multiplier_of(multiplier), (float)multiplier};
    }
    return column;
}

static void pack_block(const pack_job* job, size_t index) {
    const cpu_integer_layer* layer = job->layer;
    const cpu_filter_layout* layout = &layer->layout;
    const size_t group = index / cpu_group_blocks(layer);
    const size_t first = index % cpu_group_blocks(layer) * layer->kernels->columns;
    cpu_filters filters = {
        .weights = job->weights + group * layout->group_stride + first * layout->column_stride,
        .count = cpu_min(layer->kernels->columns, layout->columns - first),
        .repeats = layout->repeats,
        .depth = layout->depth,
        .column_stride = layout->column_stride,
        .depth_stride = layout->depth_stride,
        .flip = (uint8_t)cpu_codes_of(layer->node->inputs[1]).flip,
        .x_zero_point = layout->x_zero_point,
        .scaling = (cpu_scaling)layout->scaling,
        .widened = layout->widened,
    };
    for (size_t i = 0; i < filters.count; i++) {
        const size_t channel = group * layout->group_channels + first + i;
        filters.columns[i] = column_at(layer->node, channel);
        filters.columns[i].bias = job->bias ? job->bias[channel] : 0;
        const tn_fixed_multiplier fixed = filters.columns[i].multiplier.fixed;
        if (filters.scaling == CPU_SCALING_RECTIFIED && fixed.mantissa && fixed.exponent >= 0) {
            filters.scaling = CPU_SCALING_FIXED;
        }
    }
    char* block = job->packed + index * layout->block_bytes;
    if (layout->is_depthwise) {
        layer->kernels->pack_depthwise(&filters, block);
    } else {
        layer->kernels->pack_panel(&filters, block);
    }
}

static size_t block_count(const cpu_integer_layer* layer) {
    return layer->layout.groups * cpu_group_blocks(layer);
}

static tn_status fill_packed(void* user, void* packed, tn_message* why) {
    (void)why;
    const cpu_integer_layer* layer = user;
    const tn_tensor* bias = tn_node_input(layer->node, 2);
    const pack_job job = {layer, layer->node->inputs[1]->data, bias ? bias->data : NULL, packed};
    for (size_t index = 0; index < block_count(layer); index++) pack_block(&job, index);
    return TN_OK;
}

typedef struct pack_tag {
    cpu_filter_layout layout;
    cpu_column columns[];
} pack_tag;

tn_status cpu_filters_prepare(const tn_host* host, cpu_integer_layer* layer, tn_message* why) {
    const tn_node* node = layer->node;
    const tn_tensor* sources[] = {node->inputs[1], tn_node_input(node, 2)};
    if (!tn_is_constant(sources[0]) || (sources[1] && !tn_is_constant(sources[1]))) return TN_OK;
    const bool per_channel = node->multiplier_count > 1 || sources[0]->channel_zero_points;
    const size_t columns = per_channel ? (size_t)tn_tensor_channels(node->outputs[0]) : 1;
    const size_t tag_size = sizeof(pack_tag) + columns * sizeof(cpu_column);
    pack_tag* tag = host->allocate(host, tag_size);
    if (!tag) return tn_fail(why, TN_NO_MEMORY, "out of memory for %zu multipliers", columns);
    tag->layout = layer->layout;
    for (size_t i = 0; i < columns; i++) tag->columns[i] = column_at(node, i);
    // Equal bytes with an equal zero code are still other weights in the other type.
    tag->columns[0].bias = sources[0]->dtype;
    const tn_pack_request request = {
        .struct_size = sizeof request,
        .source_count = TN_COUNT(sources),
        .sources = sources,
        .tag = tag,
        .tag_size = tag_size,
        .bytes = cpu_filters_bytes(layer),
        .fill = fill_packed,
        .user = layer,
    };
    const void* packed = NULL;
    const tn_status status = host->pack(host, &request, &packed, why);
    host->release(host, tag);
    layer->packed = packed;
    return status;
}

static void pack_blocks(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const pack_job* job = user;
    const size_t bytes = job->layer->layout.block_bytes;
    memset(job->packed + begin * bytes, 0, (end - begin) * bytes);
    for (size_t index = begin; index < end; index++) pack_block(job, index);
}

void cpu_filters_pack(const cpu_integer_layer* layer, const tn_execution* execution, char* packed) {
    const pack_job job = {layer, execution->inputs[layer->weights_input]->data,
                          layer->bias_input < 0 ? NULL : execution->inputs[layer->bias_input]->data,
                          packed};
    cpu_parallel(execution, block_count(layer), layer->layout.block_bytes, pack_blocks, &job);
}
